"""Move ComfyUI, or PyTorch and ZLUDA, forward. The journal keeps the present state, to go back to."""

import functools
from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from radtune.catalog.stack import Recipe
from radtune.changes import repository
from radtune.changes.download import is_address
from radtune.changes.plan import Make, Plan, Stage, Step
from radtune.comfy.install import KIND_NAMES, Install
from radtune.comfy.packages import installed_packages
from radtune.core.errands import interruptibly
from radtune.core.errors import BadInputError
from radtune.core.files import data_folder_for, decode, read_bytes
from radtune.core.progress import Job
from radtune.setup import preflight
from radtune.setup.comfyui_code import code_steps, describe_local_changes, fetch_onto, origin_of
from radtune.setup.environment import Torch, build_changed, environment_of, is_satisfied
from radtune.setup.examine import Setup
from radtune.setup.fresh import recipe_for
from radtune.setup.planner import Proposal, propose
from radtune.setup.sources import Download
from radtune.setup.staging import staged
from radtune.setup.zluda_plan import wire_zluda


def propose_comfyui_update(setup: Setup, job: Job) -> Proposal:
    install, sources, now = setup.install, setup.sources, setup.runtime.comfyui_version
    _require_ours_to_update(setup)
    stack, git = sources.catalog.stack, install.code / ".git"
    wanted = stack.rocm.code
    if install.kind == "zluda-fork":
        wanted = stack.zluda["5" if _is_older(setup.runtime.torch.version, "2.4") else "6"].code
    own = repository.origin(git)
    usable = own if own and (is_address(own) or Path(own).is_dir()) else None
    origin = origin_of(sources.request.comfyui, usable or wanted.url, wanted.commit)
    scratch = data_folder_for(install.root) / "update"
    new = interruptibly(lambda job: fetch_onto(install.code, scratch, origin, sources, job), job)
    if not _is_newer(new.version, now, new.git, new.local_history.base):
        return _nothing_to_do(setup)

    summary = f"Update ComfyUI from {now or 'this version'} to {new.version or 'the newest'}"
    details = "\n".join([f"From {origin.shown}", *describe_local_changes(install.code, new)])
    requirements = new.requirements if setup.runtime.manager else new.own_requirements
    steps: list[Step | Stage] = [
        *package_steps(setup, requirements, job),
        Stage(install.code, summary, details, lambda _: code_steps(install.code, new, summary)),
    ]
    return staged(setup, "Update", steps, downloads=[Download(origin.source)])


def propose_runtime_update(setup: Setup, job: Job) -> Proposal:
    _require_ours_to_update(setup)
    recipe = recipe_of(setup)
    present = installed_packages(setup.runtime.torch.folder.parent)
    pins = [
        (present.get(wanted.name), spec.version)
        for line in recipe.torch
        for wanted in [Requirement(line.replace("{gfx}", "x"))]
        for spec in wanted.specifier
    ]
    # Where nothing is pinned, only the index knows whether it has something newer.
    behind = not pins or _is_older(pins[0][0], pins[0][1]) or any(have is None for have, _ in pins)
    proposal = propose_runtime(setup, "Update", new_torch=behind)
    return proposal if len(proposal.plan.steps) > 1 + len(setup.packs) else _nothing_to_do(setup)


def propose_runtime(expected: Setup, title: str, *, new_torch: bool) -> Proposal:
    """The catalogue's PyTorch, if asked for, and its ZLUDA."""
    install, sources, recipe = expected.install, expected.sources, recipe_of(expected)
    steps: list[Step | Stage] = []
    torch = Torch(recipe, expected.target.gfx, sources)
    if new_torch:
        folder = environment_of(expected.runtime.python, install.root)
        build = functools.partial(
            build_changed, expected.runtime.python, folder, requirements_of(install), torch, sources
        )
        steps.append(Make(folder, "Install PyTorch for this card", build, torch.details))
    if expected.target.route == "zluda":
        wiring = wire_zluda(expected, pinned=True, new_torch=new_torch)
        expected, steps = wiring.expected, [*steps, *wiring.steps]
    expected = replace(expected, constrained=expected.constrained or new_torch)
    proposal = staged(expected, title, steps, downloads=[torch.download] * new_torch)
    space = preflight.disk_findings(install.root, recipe) if new_torch else ()
    return replace(proposal, findings=[*space, *proposal.findings])


def package_steps(setup: Setup, requirements: str, job: Job) -> list[Step]:
    """PyTorch stays as it is, and so does a NumPy 1, which an older PyTorch needs."""
    python, root = setup.runtime.python, setup.install.root
    if is_satisfied(python, requirements, job):
        return []
    if _is_older(installed_packages(setup.runtime.torch.folder.parent).get("numpy", "2"), "2"):
        requirements += "\nnumpy<2"
    folder = environment_of(python, root)
    build = functools.partial(build_changed, python, folder, requirements, None, setup.sources)
    return [Make(folder, "Install the packages that it needs", build, "PyTorch stays as it is.")]


def requirements_of(install: Install) -> str:
    file = install.code / "requirements.txt"
    return decode(read_bytes(file)) if file.is_file() else ""


def recipe_of(setup: Setup) -> Recipe:
    stack, target = setup.sources.catalog.stack, setup.target
    recipe = recipe_for(target, stack, windows=setup.install.windows)
    row = stack.routes_of(target.gfx or "")
    for_processor = target.route == "cpu" and (setup.runtime.torch.hip or setup.runtime.zluda)
    if recipe is None or for_processor or (target.route == "rocm" and row and row.rocm == "not supported"):
        raise BadInputError("Radtune's catalogue has no PyTorch for this install's card and route.")
    return recipe


def _require_ours_to_update(setup: Setup) -> None:
    if setup.install.kind in ("desktop", "stability-matrix"):
        raise BadInputError(f"{KIND_NAMES[setup.install.kind]} updates this install itself.")
    if not setup.install.runs_here:
        raise BadInputError(f"{setup.install.root} is an install for another operating system.")


def _nothing_to_do(setup: Setup) -> Proposal:
    return replace(propose(setup), plan=Plan("Update", setup.install.root, ()), downloads=[], notes=[])


def _is_newer(new: str | None, now: str | None, git: Path, head: str | None) -> bool:
    if new != now:
        return not _is_older(new, now) if now else True
    # Between releases the number stays the same, and only history can tell.
    return head is not None and head != repository.head(git) and repository.descends_from(git, head)


def _is_older(one: str | None, other: str | None) -> bool:
    try:
        return one is None or Version(one) < Version(other or "0")
    except InvalidVersion:
        return False
