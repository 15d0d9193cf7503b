"""The layout of one ComfyUI install."""

import os
import sys
from pathlib import Path
from typing import Literal

from msgspec import Struct

from radtune.core.errors import BadInputError
from radtune.core.launch import FOLDER
from radtune.core.untrusted import require_printable_path

Kind = Literal["git", "zluda-fork", "comfyui-rocm", "portable", "desktop", "stability-matrix"]
KIND_NAMES: dict[Kind, str] = {
    "git": "ComfyUI",
    "zluda-fork": "ComfyUI-Zluda",
    "comfyui-rocm": "comfyui-rocm",
    "portable": "ComfyUI portable",
    "desktop": "Comfy Desktop",
    "stability-matrix": "Stability Matrix",
}
_PYTHONS = (
    "python_embeded/python.exe",
    "python_env/python.exe",
    *(f"{venv}/{python}" for venv in ("venv", ".venv") for python in ("Scripts/python.exe", "bin/python")),
)


class Install(Struct, frozen=True):
    root: Path  # Where the launcher and Radtune's own folder go.
    code: Path  # Holds main.py.
    data: Path  # Holds models and custom_nodes, unless the launcher moves them.
    python: Path | None
    kind: Kind

    @property
    def windows(self) -> bool:
        return self.python.suffix.lower() == ".exe" if self.python else sys.platform == "win32"

    @property
    def runs_here(self) -> bool:
        """False for a Windows install seen from Linux, which can be read and planned for, but not run."""
        return self.windows == (sys.platform == "win32")

    @property
    def launcher(self) -> Path:
        return self.root / ("comfyui-user.bat" if self.windows else "comfyui-user.sh")

    def spell(self, path: Path) -> str:
        """The path as the launcher holds it: one that follows the install when moved, if it lies inside."""
        if not path.is_relative_to(self.root):
            return str(path)
        return FOLDER + (("\\" if self.windows else "/").join(path.relative_to(self.root).parts) or ".")


def is_comfyui(folder: Path) -> bool:
    return (folder / "main.py").is_file() and (folder / "comfy").is_dir()


def tidy(picked: Path) -> Path:
    return Path(os.path.normpath(picked.absolute()))


def locate(picked: Path) -> Install:
    """The install at this folder. Picking the folder just above or below it will do."""
    folder = tidy(picked)
    require_printable_path(folder)
    if not folder.is_dir():
        raise BadInputError(f"{folder} is not a folder.")
    bundled = Path(os.environ.get("LOCALAPPDATA", ""), "Programs", "ComfyUI", "resources", "ComfyUI")
    if is_comfyui(folder) or is_comfyui(folder / "ComfyUI"):
        code = folder if is_comfyui(folder) else folder / "ComfyUI"
        portable = (code.parent / "python_embeded").is_dir()
        root = code.parent if portable else code
        python = _python_in(root) or _python_in(code.parent)
        return Install(root, code, code, python, "portable" if portable else _kind(code))
    # The first Comfy Desktop keeps the code with the program, and the venv with the user's files.
    if (folder / ".venv").is_dir() and (folder / "custom_nodes").is_dir() and is_comfyui(bundled):
        return Install(folder, bundled, folder, _python_in(folder), "desktop")
    raise BadInputError(f"{folder} is not a ComfyUI folder: it has no main.py with a comfy folder beside it.")


def _python_in(folder: Path) -> Path | None:
    # A dangling link counts: that is a broken venv, which is worth saying.
    return next((folder / name for name in _PYTHONS if os.path.lexists(folder / name)), None)


def _kind(code: Path) -> Kind:
    if code.parent.name == "Packages" and (code.parent.parent / "settings.json").is_file():
        return "stability-matrix"
    if code.parent.parent.name.lower() == "comfyui-installs":
        return "desktop"
    if (code / "comfy" / "customzluda").is_dir():
        return "zluda-fork"
    return "comfyui-rocm" if (code / "python_env").is_dir() else "git"
