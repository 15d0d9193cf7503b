"""An install's ZLUDA, and how it is wired into torch."""

import filecmp
import re
from pathlib import Path

import pefile
from msgspec import Struct

from radtune.comfy.install import Install
from radtune.core import processes

_FOLDERS = ("zluda", ".zluda")
ESSENTIAL_FILES = ("zluda.exe", "nvcuda.dll", "nccl.dll")
TORCH_NVRTC, SAVED_NVRTC = "nvrtc64_112_0.dll", "nvrtc_cuda.dll"


class Zluda(Struct, frozen=True):
    program: Path
    missing: tuple[str, ...] = ()  # Files that every build has, and this one lacks.
    version: str | None = None
    hip_major: str | None = None  # The HIP runtime that this build imports.
    nvidia_nvrtc: Path | None = None  # None if NVIDIA's original is lost.
    cublas_swapped: bool = False
    cudnn_swapped: bool = False
    lt_swapped: bool = False


def read_zluda(install: Install, torch_lib: Path) -> Zluda | None:
    folders = (base / name for base in (install.code, install.root) for name in _FOLDERS)
    folder = next((folder for folder in folders if folder.is_dir()), None)
    if folder is None:
        return None
    program = folder / "zluda.exe"
    originals = (torch_lib / name for name in (SAVED_NVRTC, TORCH_NVRTC))
    return Zluda(
        program,
        missing=tuple(name for name in ESSENTIAL_FILES if not (folder / name).is_file()),
        version=_version(program) if install.runs_here else None,
        hip_major=_hip_major(folder / "nvcuda.dll"),
        nvidia_nvrtc=next(
            (dll for dll in originals if dll.is_file() and not is_nvrtc_shim(dll, folder)), None
        ),
        cublas_swapped=same_content(folder / "cublas.dll", torch_lib / "cublas64_11.dll"),
        cudnn_swapped=any(same_content(folder / "cudnn.dll", dll) for dll in torch_lib.glob("cudnn64_*.dll")),
        lt_swapped=same_content(folder / "cublasLt.dll", torch_lib / "cublasLt64_11.dll"),
    )


def same_content(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)


def is_nvrtc_shim(dll: Path, zluda: Path) -> bool:
    """Patching twice saves the shim over the original, perhaps the shim of an earlier ZLUDA."""
    return same_content(dll, zluda / "nvrtc.dll") or b"ZLUDA_NVRTC_LIB" in dll.read_bytes()


def _version(program: Path) -> str | None:
    try:
        match = re.search(r"ZLUDA (\d\S*)", processes.run([program, "--version"], timeout=10).output)
    except OSError:
        return None
    return match[1] if match else None


def _hip_major(nvcuda: Path) -> str | None:
    try:
        image = pefile.PE(data=nvcuda.read_bytes(), fast_load=True)
    except OSError, pefile.PEFormatError:
        return None
    image.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]])
    for entry in getattr(image, "DIRECTORY_ENTRY_IMPORT", []):
        if match := re.fullmatch(r"amdhip64(?:_(\d+))?\.dll", entry.dll.decode().lower()):
            return match[1] or "5"
    return None
