"""What an install runs on: its Python, torch, ZLUDA and ComfyUI. None of this imports torch."""

import json
import re
from pathlib import Path

from msgspec import Struct

from radtune.comfy.flags import Flags, read_flags
from radtune.comfy.install import Install
from radtune.comfy.packages import SITE_PACKAGES
from radtune.comfy.zluda import Zluda, read_zluda
from radtune.core import processes
from radtune.core.errors import BadInputError
from radtune.core.progress import Job

_TAG = "radtune-python "
_IF_MOVED = "If Radtune installed it and the folder has been moved, run set-up."
_ASK_PYTHON = (
    "import importlib.util, json, sys; torch = importlib.util.find_spec('torch'); "
    f"print({_TAG!r} + json.dumps(['%d.%d.%d' % sys.version_info[:3], torch and torch.origin]))"
)


class NoTorchError(BadInputError):
    """Its Python runs, but has no PyTorch."""


class Torch(Struct, frozen=True):
    folder: Path
    version: str
    cuda: str | None
    hip: str | None


class Runtime(Struct, frozen=True):
    python: Path
    python_version: str | None
    torch: Torch
    zluda: Zluda | None
    comfyui_version: str | None
    flags: Flags
    manager: bool = False  # ComfyUI's Manager is installed as a package, and can be switched on.


def python_options(install: Install) -> tuple[str, ...]:
    """Portable's Python must not pick up packages from the user's profile."""
    return ("-s",) if install.kind == "portable" else ()


def inspect(install: Install, job: Job | None = None, *, ask: bool = True) -> Runtime:
    """Without ask, its Python is not run, and the files alone answer."""
    python = install.python
    if python is None:
        raise BadInputError(
            f"No Python environment was found in {install.root} (venv, .venv, python_embeded or python_env). "
            "Name the Python that runs this ComfyUI."
        )
    version, torch_folder = _ask(install, python, job) if ask and install.runs_here else (None, _look(python))
    if torch_folder is None or not (torch_folder / "version.py").is_file():
        raise NoTorchError(f"This ComfyUI's Python environment is broken: {python} has no PyTorch.")
    stamps = _constants(torch_folder / "version.py")
    torch = Torch(torch_folder, stamps.get("__version__", "unknown"), stamps.get("cuda"), stamps.get("hip"))
    flags = read_flags(install.code)
    return Runtime(
        python,
        version,
        torch,
        read_zluda(install, torch_folder / "lib") if torch.cuda else None,
        _constants(install.code / "comfyui_version.py").get("__version__"),
        flags,
        manager="--enable-manager" in flags.options and (torch_folder.parent / "comfyui_manager").is_dir(),
    )


def _ask(install: Install, python: Path, job: Job | None) -> tuple[str, Path | None]:
    broken = f"This ComfyUI's Python environment is broken: {python} does not run"
    try:
        outcome = processes.run(
            [python, *python_options(install), "-B", "-c", _ASK_PYTHON],
            60,
            job,
            cwd=install.root,
            answer_tag=_TAG,
        )
    except OSError as error:
        raise BadInputError(f"{broken} ({error.strerror}). {_IF_MOVED}") from error
    answer = outcome.tagged(_TAG)
    if answer is None:
        raise BadInputError(f"{broken} ({processes.last_line(outcome.output)}). {_IF_MOVED}", outcome.output)
    version, origin = json.loads(answer)
    return version, Path(origin).parent if origin else None


def _look(python: Path) -> Path | None:
    found = (
        path for base in python.parents[:2] for site in SITE_PACKAGES for path in base.glob(f"{site}/torch")
    )
    return next(found, None)


def _constants(module: Path) -> dict[str, str]:
    return constants(module.read_text("utf-8", "replace") if module.is_file() else "")


def constants(text: str) -> dict[str, str]:
    return dict(re.findall(r"""^(\w+)(?::[^=\n]+)? *= *["']([^"'\n]*)["']""", text, re.MULTILINE))
