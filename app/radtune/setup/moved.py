"""An environment names its base Python by a whole path, so moving an install that holds its own breaks it."""

import functools
import shutil
from pathlib import Path

from radtune.changes.plan import Make, Stage, Step
from radtune.comfy.install import Install
from radtune.core.files import data_folder_for, decode, read_bytes
from radtune.core.progress import Job
from radtune.core.trees import remove_tree
from radtune.setup.base_python import own_python_folder
from radtune.setup.environment import make_empty

_SUMMARY = "Point the Python environment at its new place, since the folder was moved"


def reattachment(install: Install) -> Stage | None:
    own, settings = own_python_folder(install.root), install.root / "venv" / "pyvenv.cfg"
    if not (install.runs_here and own.is_dir() and settings.is_file()):
        return None
    entries = (line.partition("=") for line in decode(read_bytes(settings)).splitlines())
    home = next((Path(value.strip()) for key, _, value in entries if key.strip() == "home"), own)
    was_own = own.parent.name in home.parts
    if not was_own or home.resolve().is_relative_to(own.resolve()):
        return None

    def steps(job: Job) -> list[Step]:
        model = data_folder_for(install.root) / "venv"
        remove_tree(model)
        python = make_empty(own, model, job)
        files = [model / settings.name, python, *python.parent.glob("pythonw.exe")]
        return [
            Make(settings.parent / file.relative_to(model), _SUMMARY, functools.partial(_copy, file))
            for file in files
        ]

    return Stage(settings, _SUMMARY, "", steps)


def _copy(source: Path, destination: Path, job: Job) -> None:
    shutil.copy(source, destination, follow_symlinks=False)
