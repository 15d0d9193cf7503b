"""Observe an install, and decide what it needs on this machine."""

import os
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from radtune.changes.entries import Undone
from radtune.comfy.flags import Flags
from radtune.comfy.install import Install, locate
from radtune.comfy.runtime import Runtime, inspect
from radtune.comfy.zluda import same_content
from radtune.core.errors import BadInputError
from radtune.core.progress import Job
from radtune.launcher.amendment import Amendment
from radtune.launcher.merge import Existing
from radtune.launcher.read import launcher_text, read_launcher
from radtune.launcher.trace import Reading
from radtune.machine.detect import Machine
from radtune.machine.sdks import sdk_version
from radtune.setup import undoing
from radtune.setup.choices import Choices, Request, load_choices, updated
from radtune.setup.constraints import constraints_path
from radtune.setup.libraries import needed_libraries
from radtune.setup.overlay import InstallPack, Overlay, has_miopen
from radtune.setup.sources import Sources, sources_for
from radtune.setup.target import Target, card_numbered, choose_target

# With no comfyui-user.bat yet, settings come from the launcher that the install came with.
_STOCK_LAUNCHERS = ("comfyui-rocm.bat", "run_amd_gpu.bat", "run_nvidia_gpu.bat")
_FORK_MODULES = {"zluda.py": "comfyui-n.bat", "zluda-default.py": "comfyui.bat"}  # Each with its launcher.


class Setup(Struct, frozen=True, kw_only=True):
    install: Install
    runtime: Runtime
    machine: Machine
    target: Target
    choices: Choices
    sources: Sources
    existing: Existing | None
    fork_module: Path | None
    constrained: bool  # Whether the launcher holds torch and NumPy to their versions.
    overlays: list[Overlay] = []
    packs: list[InstallPack] = []  # Those among them that are still to be fetched.
    sdk_pack: InstallPack | None = None  # One that goes into the SDK instead.
    recovered: Undone | None = None
    amendment: Amendment = Amendment()

    @property
    def versions(self) -> dict[str, str]:
        gpu, runtime = self.target.gpu, self.runtime
        known = {
            "GPU": gpu and gpu.name,
            "driver": gpu and (gpu.adrenalin or gpu.driver),
            "PyTorch": runtime.torch.version,
            "HIP": self.target.sdk.version if self.target.sdk else runtime.torch.hip,
            "ZLUDA": runtime.zluda and runtime.zluda.version,
            "ComfyUI": runtime.comfyui_version,
        }
        return {name: value for name, value in known.items() if value}


def examine(folder: Path, machine: Machine, request: Request, job: Job, *, ask: bool = True) -> Setup:
    job.report("Looking at ComfyUI")
    recovered = undoing.recover(folder, allowed=request.may_recover)
    install = locate(folder)
    stored = load_choices(install.root)
    choices = updated(
        Choices(tuned=stored.tuned, sdk=stored.sdk) if request.auto else stored, request, machine
    )
    setup = observe(install, machine, choices, existing_launcher(install), sources_for(request), job, ask=ask)
    return replace(setup, recovered=recovered)


def observe(
    install: Install,
    machine: Machine,
    choices: Choices,
    existing: Existing | None,
    sources: Sources,
    job: Job,
    *,
    ask: bool = True,
) -> Setup:
    present = read_launcher(existing.path, existing.text) if existing else None
    install = replace(install, python=python_of(install, choices, present))
    return setup_of(install, inspect(install, job, ask=ask), machine, choices, existing, sources)


def setup_of(
    install: Install,
    runtime: Runtime,
    machine: Machine,
    choices: Choices,
    existing: Existing | None,
    sources: Sources,
) -> Setup:
    present = read_launcher(existing.path, existing.text) if existing else None
    if install.windows and (bad := next((c for c in "%;" if c in str(install.root)), None)):
        raise BadInputError(f"A .bat launcher cannot handle the {bad} in {install.root}. Rename the folder.")
    request = sources.request
    if existing and request.gpu is None:
        in_use = card_numbered(_users_device(existing, runtime.flags), runtime, machine)
        if in_use is not None and (in_use != machine.selected or choices.gpu_name):
            choices = updated(choices, replace(request, gpu=in_use), machine)
    setup = Setup(
        install=install,
        runtime=runtime,
        machine=machine,
        target=choose_target(runtime, machine, choices, sources.catalog),
        choices=choices,
        sources=sources,
        existing=existing,
        fork_module=_fork_module(install, present),
        constrained=constraints_path(install.root).is_file(),
    )
    return with_libraries(setup)


def with_libraries(setup: Setup, *, miopen: bool = False) -> Setup:
    """With miopen, as it will be once the extension is in place."""
    root, target, zluda = setup.install.root, setup.target, setup.runtime.zluda
    if not (target.sdk and zluda):
        return setup
    needed = needed_libraries(root, target, setup.sources, hipblaslt=zluda.lt_swapped)
    if miopen or has_miopen(root, sdk_version(target.sdk)):
        needed.overlays.append("miopen")
        target = replace(target, sdk=replace(target.sdk, miopen=True))
    return replace(
        setup, target=target, overlays=needed.overlays, packs=needed.packs, sdk_pack=needed.sdk_pack
    )


def existing_launcher(install: Install) -> Existing | None:
    module = _fork_module(install, None)
    stock = [_FORK_MODULES[module.name]] if module else _STOCK_LAUNCHERS
    paths = [install.launcher, *(install.root / name for name in stock)]
    path = next((path for path in paths if path.is_file() and path.suffix == install.launcher.suffix), None)
    return Existing(path, launcher_text(path)) if path else None


def python_of(install: Install, choices: Choices, present: Reading | None) -> Path | None:
    """The user's choice, else the one that their launcher runs, else the install's own."""
    named = None
    if present and present.python:
        named = Path(os.path.normpath(install.root / present.python.replace("\\", "/")))
        named = named if named.is_file() else None
    if not choices.python:
        return named or install.python
    chosen = Path(choices.python)
    # The stored choice is absolute. For a Python inside the install, the launcher's path follows a move.
    if named and named.is_relative_to(install.root) and choices.python == load_choices(install.root).python:
        relative_parts = named.relative_to(install.root).parts
        if chosen.parts[-len(relative_parts) :] == relative_parts:
            return named
    return chosen


def _users_device(existing: Existing, flags: Flags) -> str:
    """The HIP index that the user set. Our own line holds yesterday's, which may be another card's today."""
    theirs = existing.users_settings()
    return flags.value_of("--cuda-device", theirs.args) or theirs.env.get("HIP_VISIBLE_DEVICES", "").strip()


def _fork_module(install: Install, present: Reading | None) -> Path | None:
    """Which of ComfyUI-Zluda's start-up modules is in use: the last one copied, else the one in place."""
    modules = [
        path for name in _FORK_MODULES if (path := install.code / "comfy" / "customzluda" / name).is_file()
    ]
    last_copy = present.copied[-1].lower() if present and present.copied else ""
    copied = [module for module in modules if last_copy.endswith(module.name)]
    in_place = [module for module in modules if same_content(module, install.code / "comfy" / "zluda.py")]
    return next(iter(copied or in_place), None)
