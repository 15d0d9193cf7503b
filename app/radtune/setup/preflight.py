"""What would stop an install, checked before anything large is downloaded. An error blocks it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from radtune.catalog.routes import RouteName
from radtune.catalog.stack import Recipe, Stack
from radtune.changes.transport import cache_folder
from radtune.core.files import free_space, is_writable, nearest_existing
from radtune.core.findings import Finding
from radtune.core.progress import format_bytes
from radtune.machine.evidence import Evidence, Windows
from radtune.machine.gpus import Gpu
from radtune.setup.target import AMD_ROUTES

_BETTER_FOLDER = "Choose a short, plain folder such as C:\\ComfyUI."
_LONGEST_ROCM_FOLDER = 70  # ROCm's own files reach 183 characters below the venv.
_LONGEST_FOLDER = 110
_LEAST_PAGE_FILE_MB = 16 * 1024
_PROTECTED = ("PROGRAMFILES", "PROGRAMFILES(X86)", "SYSTEMROOT")
_OVERRULED = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
_OBEYED = ("ROCBLAS_TENSILE_LIBPATH", "HIPBLASLT_TENSILE_LIBPATH", "GPU_DEVICE_ORDINAL")


def path_findings(root: Path, route: RouteName, evidence: Evidence) -> Iterator[Finding]:
    def bad(blocks: bool, message: str) -> Finding:
        return Finding(
            "bad-install-path", "error" if blocks else "warning", message, str(root), _BETTER_FOLDER
        )

    if evidence.os != "windows":
        return
    text, gpu = str(root), route in AMD_ROUTES
    if character := next((c for c in "%;" if c in text), None):
        yield bad(True, f"A .bat launcher cannot handle the {character} in the folder's path.")
    if character := next((c for c in '<>"|?*' if c in text.removeprefix("\\\\?\\")), None):
        yield bad(True, f"Windows does not allow the character {character} in a path.")
    if gpu and not text.isascii():
        yield bad(True, "AMD's libraries cannot open a path with letters outside plain English.")
    if route == "rocm" and " " in text:
        yield bad(False, "A space in the path breaks some of ROCm's tools.")
    if route == "zluda" and "rocm" in text.lower():
        yield bad(True, 'ComfyUI-Zluda hides every folder with "rocm" in its path from its own libraries.')
    limit = _LONGEST_ROCM_FOLDER if route == "rocm" else _LONGEST_FOLDER
    if len(text) > limit and not evidence.windows.long_paths:
        known = evidence.windows.long_paths is not None
        yield bad(known, f"The path is over {limit} characters, so some files would be too long for Windows.")
    if any(part.lower().startswith("onedrive") for part in root.parts) or _is_under(root, "ONEDRIVE"):
        yield bad(True, "OneDrive would lock ComfyUI's files and upload your models.")
    if any(_is_under(root, name) for name in _PROTECTED):
        yield bad(True, "Windows protects this folder, so ComfyUI could not write to it.")


def disk_findings(root: Path, recipe: Recipe) -> Iterator[Finding]:
    place = nearest_existing(root)
    if not is_writable(place):
        yield Finding("bad-install-path", "error", f"You may not write to {place}.", fix=_BETTER_FOLDER)
    needs: dict[int, tuple[Path, float]] = {}
    # The cache keeps the downloads, and the smaller packages unpacked.
    for folder, gigabytes in ((cache_folder(), recipe.download_gb + 1), (root, recipe.disk_gb)):
        drive = nearest_existing(folder).stat().st_dev
        needs[drive] = folder, gigabytes * 2**30 + needs.get(drive, (folder, 0))[1]
    for folder, needed in needs.values():
        if (free := free_space(folder)) < needed:
            message = f"About {format_bytes(needed)} is needed at {folder}, and {format_bytes(free)} is free."
            yield Finding("disk-full", "error", message, fix="Free some space, or choose another drive.")


def system_findings(
    route: RouteName, gpu: Gpu | None, recipe: Recipe | None, evidence: Evidence, stack: Stack
) -> Iterator[Finding]:
    yield from _windows_findings(evidence.windows, route, recipe, stack)
    if route not in AMD_ROUTES:
        return
    if (
        gpu
        and gpu.adrenalin
        and recipe
        and recipe.driver
        and _numbers(gpu.adrenalin) < _numbers(recipe.driver)
    ):
        yield Finding(
            "driver-too-old",
            "warning",
            f"Your AMD driver, {gpu.adrenalin}, is older than the tested {recipe.driver}.",
            fix="If the test fails, update the driver in AMD Software.",
        )
    yield from _variable_findings(evidence)


def _windows_findings(
    windows: Windows, route: RouteName, recipe: Recipe | None, stack: Stack
) -> Iterator[Finding]:
    if windows.build and recipe and windows.build < (recipe.windows_build or 0):
        message = "AMD lists only Windows 11 for this route. Some people report that Windows 10 works."
        yield Finding("windows-too-old", "warning", message, f"Windows build {windows.build}")
    if windows.vc_runtime is False:
        message = "Microsoft's Visual C++ runtime is missing, and PyTorch cannot start without it."
        yield Finding("vc-runtime-broken", "error", message, fix=f"Install it from {stack.vc_runtime}")
    if windows.smart_app_control:
        yield Finding(
            "smart-app-control",
            "error" if route in AMD_ROUTES else "warning",
            "Smart App Control is on. It blocks unsigned libraries, such as ROCm's and PyTorch's.",
            fix="It can be turned off in Windows Security, under App & browser control. "
            "That is your decision.",
        )
    if windows.page_file_mb is not None and windows.page_file_mb < _LEAST_PAGE_FILE_MB:
        yield Finding(
            "pagefile-too-small",
            "warning",
            f"Windows' page file is limited to {windows.page_file_mb} MB, so large models may fail to load.",
            fix="Under Advanced system settings, Performance, Virtual memory, let Windows manage its size.",
        )


def _variable_findings(evidence: Evidence) -> Iterator[Finding]:
    remove = "Remove it under Edit environment variables, unless another program needs it."
    for name, value in evidence.variables.items():
        if name in _OVERRULED:
            message = f"{name} is set on this PC, and can hide the card. Radtune's launcher overrules it."
            yield Finding("stale-variable", "info", message, f"{name}={value}")
        elif name in _OBEYED:
            message = f"{name} is set on this PC, and can send ComfyUI to the wrong GPU or kernels."
            yield Finding("stale-variable", "warning", message, f"{name}={value}", remove)
        elif name == "HIP_PATH" and not any(sdk.active for sdk in evidence.hip_sdks):
            message = "HIP_PATH names a HIP SDK that is no longer there."
            yield Finding("stale-variable", "info", message, f"{name}={value}", remove)


def _is_under(root: Path, variable: str) -> bool:
    return bool(folder := os.environ.get(variable)) and root.is_relative_to(folder or "")


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)]
