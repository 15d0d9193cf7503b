"""The Python that a new install's environment is made from."""

import shutil
import sys
from pathlib import Path
from typing import Any

from radtune.catalog.stack import Recipe
from radtune.changes.entries import STATE_FOLDER
from radtune.changes.plan import Make
from radtune.changes.transport import cache_folder
from radtune.changes.uv import installed_pythons, run_uv
from radtune.core.errors import BadInputError
from radtune.core.progress import Job


def find_python(recipe: Recipe, named: Path | None, job: Job) -> Path | None:
    found = installed_pythons(job, named.absolute() if named else None)
    for version in recipe.pythons:
        for python in found:
            if python["version"].startswith(f"{version}.") and _is_plain(python):
                return Path(python["path"]).absolute()
    if named:
        raise BadInputError(
            f"{named} will not do: this route needs 64-bit Python {' or '.join(recipe.pythons)}, "
            "and not the Microsoft Store's."
        )
    return None


def own_python_folder(root: Path) -> Path:
    return root / STATE_FOLDER / "python"


def download_python(root: Path, recipe: Recipe, *, windows: bool) -> tuple[Make, Path]:
    """The step, and where the program will be: inside the install, which must outlive Radtune."""
    version, folder = recipe.pythons[0], own_python_folder(root)

    def build(destination: Path, job: Job) -> None:
        cache = cache_folder() / "python" / version
        args = ["python", "install", version, "--no-bin", "--no-registry", "--install-dir", str(cache)]
        run_uv(f"Downloading Python {version}", args, job)
        shutil.copytree(max(cache.glob(f"cpython-{version}.*")), destination, symlinks=True)

    details = "Astral's stand-alone build, fetched and checked by uv. It stays inside this folder."
    program = folder / ("python.exe" if windows else f"bin/python{version}")
    return Make(folder, f"Download Python {version}", build, details), program


def _is_plain(python: dict[str, Any]) -> bool:
    return (
        (python["implementation"], python["variant"]) == ("cpython", "default")
        and (python["arch"] == "x86_64" or sys.platform != "win32")
        and "windowsapps" not in python["path"].lower()
    )
