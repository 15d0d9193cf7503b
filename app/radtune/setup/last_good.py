"""What an install was made of when it last passed its test."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct

from radtune.catalog.routes import RouteName
from radtune.changes import repository
from radtune.comfy.packages import installed_packages
from radtune.core.files import data_folder_for, load_record, save_record, sha256_of
from radtune.setup.examine import Setup

_SWAPPED = ("cublas*64_11.dll", "cusparse64_*.dll", "cufft*64_*.dll", "nvrtc*.dll", "cudnn64_*.dll")
_LARGEST_HASHED = 64 * 2**20  # ZLUDA's are far smaller. NVIDIA's take seconds to read.


class State(Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    time: str
    route: RouteName
    versions: dict[str, str]
    commit: str | None
    packages: dict[str, str]
    files: dict[str, str]  # The launcher and the DLLs, by SHA-256, or by size if large.


def state_of(setup: Setup) -> State:
    install, runtime = setup.install, setup.runtime
    zluda = [runtime.zluda.program.parent] if runtime.zluda else []
    libraries = gpu_libraries(install.root, zluda, runtime.torch.folder / "lib" if zluda else None)
    return State(
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        route=setup.target.route,
        versions=setup.versions,
        commit=repository.head(install.code / ".git"),
        packages=installed_packages(runtime.torch.folder.parent),
        files=marks_of(install.root, [install.launcher, *libraries]),
    )


def gpu_libraries(root: Path, zluda_folders: Iterable[Path], torch_lib: Path | None) -> list[Path]:
    return [
        *(root / ".radtune" / "overlay").glob("*/*.dll"),
        *(file for folder in zluda_folders for file in folder.glob("*.[de][lx][le]")),
        *(dll for pattern in _SWAPPED if torch_lib for dll in torch_lib.glob(pattern)),
    ]


def marks_of(root: Path, files: Iterable[Path]) -> dict[str, str]:
    return {
        f"{file.parent.name}/{file.name}" if file.parent != root else file.name: _mark(file)
        for file in sorted(files)
        if file.is_file()
    }


def remember(setup: Setup) -> None:
    save_record(_path(setup.install.root), state_of(setup))


def last_good(root: Path) -> State | None:
    return load_record(_path(root), State) if _path(root).is_file() else None


def _mark(file: Path) -> str:
    return sha256_of(file) if (size := file.stat().st_size) <= _LARGEST_HASHED else f"{size} bytes"


def _path(root: Path) -> Path:
    return data_folder_for(root) / "last-good.json"
