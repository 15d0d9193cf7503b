"""What the user should know about a set-up before agreeing to it."""

import shlex
import subprocess
from collections.abc import Iterator

from radtune.changes.entries import Undone
from radtune.comfy.install import KIND_NAMES
from radtune.core.findings import Finding
from radtune.core.launch import Command, Launch
from radtune.setup.examine import Setup
from radtune.setup.target import AMD_ROUTES

_WHERE_TO_PASTE = {
    "desktop": "ComfyUI's start-up settings in Comfy Desktop",
    "stability-matrix": "the package's Extra Launch Arguments and Stability Matrix's environment variables",
}


def advise(setup: Setup) -> Iterator[Finding]:
    runtime, machine, target = setup.runtime, setup.machine, setup.target
    amd = [gpu for gpu in machine.gpus if gpu.vendor == "amd"]
    unasked = target.route == "cpu" and setup.choices.route is None
    if unasked and machine.selected is not None and not (runtime.torch.hip or runtime.zluda):
        yield Finding(
            "wrong-torch-build",
            "warning",
            f"This ComfyUI cannot use the {machine.gpus[machine.selected].name}, so it will run on the "
            "processor.",
            f"PyTorch {runtime.torch.version} is not built for AMD, and the install has no ZLUDA.",
            "To use the card, let Radtune install a new ComfyUI into an empty folder.",
        )
    if target.route in AMD_ROUTES and target.hip_index is None and len(amd) > 1:
        yield Finding(
            "igpu-selected",
            "warning",
            "HIP did not say which number the card has, so ComfyUI may open another GPU.",
            fix="Reinstall the AMD driver, then run set-up again.",
        )
    if setup.sdk_pack and target.sdk:
        yield Finding(
            "sdk-changed",
            "warning",
            f"The kernels for your card will be copied into {target.sdk.path}, which other programs share. "
            "Windows will ask for admin rights.",
            setup.sdk_pack.details,
            f'The replaced files are kept there, and radtune undo "{target.sdk.path}" puts them back.',
        )
    if target.route == "zluda" and runtime.zluda:
        if not runtime.zluda.cublas_swapped:
            yield Finding(
                "zluda-dlls-not-patched",
                "warning",
                "PyTorch does not hold this ZLUDA's libraries. Reinstalling PyTorch removes them.",
                f"cublas64_11.dll in {runtime.torch.folder / 'lib'} is not ZLUDA's cublas.dll",
                "Run radtune doctor --fix.",
            )
        if runtime.zluda.nvidia_nvrtc is None:
            yield Finding(
                "zluda-dlls-not-patched",
                "warning",
                "NVIDIA's original NVRTC library is gone, as happens when ZLUDA is patched in twice.",
                fix="Run radtune doctor --fix.",
            )


def settings_to_paste(setup: Setup, launch: Launch, command: Command) -> Iterator[Finding]:
    install = setup.install
    if install.kind not in _WHERE_TO_PASTE:
        return
    join = subprocess.list2cmdline if install.windows else shlex.join
    ours = {*(variable.name for variable in launch.variables), *setup.amendment.variables}
    lines = [f"{name}={value}" for name, value in command.env.items() if value and name in ours]
    if install.data == install.code and command.args:
        lines.append(f"Arguments: {join([arg for arg in command.args if arg != '--auto-launch'])}")
    program = KIND_NAMES[install.kind]
    yield Finding(
        "launcher-ignored",
        "warning",
        f"{program} starts ComfyUI itself and ignores {install.launcher.name}. The tuning node works "
        "either way.",
        "\n".join(lines),
        f"Paste these into {_WHERE_TO_PASTE[install.kind]}, or start ComfyUI with {install.launcher.name}."
        if lines
        else "There is nothing to paste.",
    )


def recovery(undone: Undone | None) -> Iterator[Finding]:
    if undone:
        yield Finding(
            "change-interrupted", "warning", f"An earlier change was interrupted. {undone.sentence}"
        )
