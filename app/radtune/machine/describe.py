"""A GPU or an SDK in one line, for both the window and the terminal."""

from radtune.core.progress import format_bytes
from radtune.machine.evidence import Sdk
from radtune.machine.gpus import Gpu
from radtune.machine.sdks import has_kernels, sdk_version


def gpu_details(gpu: Gpu) -> str:
    parts = [
        {True: "integrated", False: "graphics card", None: ""}[gpu.integrated],
        gpu.vram_bytes and format_bytes(gpu.vram_bytes),
        gpu.gfx or ("target unknown" if gpu.vendor == "amd" else "not an AMD GPU"),
        gpu.hip_index is not None and f"HIP device {gpu.hip_index}",
        gpu.driver and f"driver {gpu.adrenalin or gpu.driver}",
    ]
    return ", ".join(part for part in parts if part)


def sdk_line(sdk: Sdk, gfx: str | None) -> str:
    line = f"HIP SDK {sdk_version(sdk)} in {sdk.path}"
    if gfx is None:
        return line
    if has_kernels(sdk, gfx):
        return f"{line} has kernels for {gfx}."
    return f"{line} has no kernels for {gfx}. Set-up fetches them if your ComfyUI needs them."
