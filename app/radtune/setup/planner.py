"""Turn what an install needs into a plan."""

import difflib
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from radtune.changes.plan import Plan, Step, WriteFile, plan_of, unused_name
from radtune.comfy.install import Install, is_comfyui
from radtune.comfy.model_paths import get_model_paths_file
from radtune.core.errors import ANTIVIRUS_ADVICE, BadInputError
from radtune.core.files import encode_record
from radtune.core.findings import Finding
from radtune.core.launch import Command, Launch
from radtune.core.progress import Job
from radtune.launcher import document
from radtune.launcher.merge import Merged, merge
from radtune.launcher.read import gaps, known_args, known_env, read_launcher
from radtune.launcher.trace import Reading
from radtune.launcher.user_section import SCRIPT_VARIABLES
from radtune.setup import advice
from radtune.setup.choices import choices_path, load_choices
from radtune.setup.constraints import write_constraints
from radtune.setup.examine import Setup, existing_launcher
from radtune.setup.launch import connected, describe_launch, objections
from radtune.setup.recommend import RouteOption
from radtune.setup.sources import Download
from radtune.setup.tuned import Tuned


class Proposal(Struct, frozen=True, kw_only=True):
    setup: Setup
    plan: Plan
    command: Command  # Read back from the launcher's text, so what is measured is what is launched.
    findings: list[Finding]
    notes: list[str]
    downloads: list[Download]
    # Where the plan changes ComfyUI or its packages, the fields above are a forecast, and this looks again.
    settle: Callable[[Job], Proposal] | None = None
    routes: list[RouteOption] = []  # For a new install, the recommended one first.
    size: str = ""

    @property
    def blockers(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def needs_start_check(self) -> bool:
        """Whether the plan changes ComfyUI's code, its packages or the model paths that it loads at start."""
        model_paths_file = get_model_paths_file(self.setup.install.code)
        return bool(self.settle) or any(step.target == model_paths_file for step in self.plan.steps)

    def is_stale(self) -> bool:
        return existing_launcher(self.setup.install) != self.setup.existing


def propose(
    setup: Setup, title: str = "Set-up", extra_steps: tuple[Step, ...] = (), tuned: Tuned | None = None
) -> Proposal:
    """Tuned settings are a new measurement, which may displace the user's own lines; the review says so."""
    install, target = setup.install, setup.target
    if target.route == "zluda" and (zluda := setup.runtime.zluda) and zluda.missing:
        raise BadInputError(
            f"{', '.join(zluda.missing)} is missing from {zluda.program.parent}. {ANTIVIRUS_ADVICE} "
            "Then radtune update --runtime fetches ZLUDA again."
        )
    choices = replace(setup.choices, tuned=tuned or setup.choices.tuned)
    launch = describe_launch(setup, choices.tuned)
    extras = connected(setup.runtime, target)
    merged = merge(
        launch,
        install.launcher,
        setup.existing,
        setup.runtime.flags,
        objections(launch, target),
        amendment=setup.amendment,
        conflicts=choices.tuned.get_conflicts(target.route, extras, is_new_result=tuned is not None),
    )
    steps: list[Step] = [*setup.packs, *_launcher_steps(setup, merged), *extra_steps]
    if setup.constrained:
        steps.append(write_constraints(install, setup.runtime))
    if setup.fork_module and setup.fork_module.is_file():
        summary = "Refresh comfy\\zluda.py, as the launcher does at each start"
        steps.append(WriteFile(install.code / "comfy" / "zluda.py", setup.fork_module.read_bytes(), summary))
    if choices != load_choices(install.root):
        steps.append(WriteFile(choices_path(install.root), encode_record(choices), "Remember these choices"))
    reading = read_launcher(install.launcher, merged.text)
    command = _command(setup, launch, reading)
    findings = [
        *advice.recovery(setup.recovered),
        *(replace(gap, fix="Tests and benchmarks run without them.") for gap in gaps(reading)),
        *(setup.machine.findings if target.route != "cpu" else []),
        *advice.advise(setup),
        *advice.settings_to_paste(setup, launch, command),
    ]
    plan = plan_of(title, install.root, steps)
    if any(step.target == install.launcher for step in plan.steps):
        findings += _check_launcher_symlink(install)
    downloads = [setup.sources.download_of(pack.file) for pack in (*setup.packs, setup.sdk_pack) if pack]
    return Proposal(
        setup=setup, plan=plan, command=command, findings=findings, notes=merged.notes, downloads=downloads
    )


def _launcher_steps(setup: Setup, merged: Merged) -> list[Step]:
    launcher, existing = setup.install.launcher, setup.existing
    old_lines = existing.text.splitlines() if existing else []
    difference = list(difflib.unified_diff(old_lines, merged.text.splitlines(), lineterm=""))[2:]
    write = WriteFile(
        launcher,
        document.encode(merged.text, windows=setup.install.windows),
        f"Write {launcher.name}, the file that starts ComfyUI",
        "\n".join(difference) if existing else merged.text,
        executable=not setup.install.windows,
        permissions_from=launcher,
        follow_symlink=True,
    )
    if merged.keeps_everything or not launcher.is_file():
        return [write]
    backup = unused_name(launcher, "before-radtune")
    summary = f"Keep your present launcher as {backup.name}"
    return [WriteFile(backup, launcher.read_bytes(), summary, permissions_from=launcher), write]


def _check_launcher_symlink(install: Install) -> list[Finding]:
    launcher, root = install.launcher, install.root.resolve()
    if not launcher.is_symlink():
        return []
    target = launcher.resolve()
    prefix, fix = (
        f"{launcher.name} is a link to {target}",
        f"Delete the link {launcher}, or replace it with a copy.",
    )
    if not target.is_file():
        return [Finding("launcher-link", "error", f"{prefix}, which is not an existing file.", fix=fix)]
    if not target.is_relative_to(root) and any(
        is_comfyui(directory) or is_comfyui(directory / "ComfyUI")
        for directory in set(target.parents) - set(root.parents)
    ):
        return [Finding("launcher-link", "error", f"{prefix}, which belongs to another install.", fix=fix)]
    return [Finding("launcher-link", "warning", f"{prefix}, so that file is rewritten. The link stays.")]


def _command(setup: Setup, launch: Launch, reading: Reading) -> Command:
    install, zluda = setup.install, setup.runtime.zluda
    if not reading.starts_comfyui:
        raise BadInputError(
            f"Your section of {install.launcher} stops ComfyUI from starting: look for an exit or an "
            "unclosed (."
        )
    # Where the user's section makes one of our variables unknowable, ours is the nearest thing to it.
    env = known_env(read_launcher(install.launcher, document.render(launch, []))) | known_env(reading)
    wrapper = (str(zluda.program), "--") if launch.zluda and zluda else ()
    return Command(
        (*wrapper, str(setup.runtime.python), *launch.python_options),
        install.code / "main.py",
        tuple(known_args(reading)),
        {name: value for name, value in env.items() if name not in SCRIPT_VARIABLES},
        install.root,
        reading.empty_variables,
    )
