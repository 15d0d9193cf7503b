"""Look for ComfyUI where people and other installers put it."""

import contextlib
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import platformdirs
import psutil

from radtune.comfy.install import Install, locate
from radtune.core.errors import BadInputError

_HOME_FOLDERS = ("", "Desktop", "Documents", "Downloads", "OneDrive/Desktop", "OneDrive/Documents")
# Folders that group installs, as opposed to being one.
_CONTAINERS = ("ai", "sd", "apps", "tools", "git", "data", "packages")
_DEPTH = 4


def find_installs(places: list[Path] | None = None) -> list[Install]:
    found: dict[Path, Install] = {}
    for place in _usual_places() if places is None else places:
        for install in _search(place, _DEPTH):
            found.setdefault(install.root.resolve(), install)
    return list(found.values())


def _usual_places() -> list[Path]:
    roaming = platformdirs.user_config_path(roaming=True)
    places = [Path.cwd(), *(Path.home() / name for name in _HOME_FOLDERS)]
    places += [platformdirs.user_data_path() / "Comfy-Desktop", roaming / "StabilityMatrix"]
    places += _named_in(roaming / "ComfyUI" / "config.json", "basePath")
    places += _named_in(roaming / "StabilityMatrix" / "library.json", "LibraryPath")
    if sys.platform == "win32":
        places += [Path(disk.mountpoint) for disk in psutil.disk_partitions() if "fixed" in disk.opts]
    return places


def _named_in(settings: Path, key: str) -> list[Path]:
    try:
        return [Path(json.loads(settings.read_bytes())[key])]
    except OSError, ValueError, LookupError, TypeError:
        return []


def _search(folder: Path, depth: int, *, any_child: bool = False) -> Iterator[Install]:
    """Descend only into promising names, so that a drive full of files costs one listing."""
    with contextlib.suppress(BadInputError, OSError):
        yield locate(folder)
    if depth == 0 or os.path.lexists(folder / "main.py"):
        return
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for name in sorted(entry.name for entry in entries):
            lowered = name.lower()
            holds_installs = lowered in _CONTAINERS or lowered == "comfyui-installs"
            if holds_installs or "comfy" in lowered or "stability" in lowered:
                yield from _search(folder / name, depth - 1, any_child=holds_installs)
            elif any_child:
                yield from _search(folder / name, 0)
