"""The user's settings and the installs that Radtune looks after. Both fronts obey them."""

import contextlib
import os
from pathlib import Path
from urllib.parse import urlsplit

from msgspec.structs import replace

from radtune.catalog.packs import load_catalog
from radtune.changes.plan import unused_name
from radtune.changes.transport import CACHED, Transport, cache_folder, load_settings, settings_path
from radtune.core.errors import BadInputError
from radtune.core.files import is_writable, save_record
from radtune.core.progress import Job
from radtune.core.trees import remove_tree
from radtune.setup.choices import Request


class Preferences(Transport, frozen=True, kw_only=True):
    """An empty text means the default."""

    mirror: str = ""
    index: str = ""
    torch_index: str = ""
    comfyui: str = ""
    catalog: str = ""
    open_browser: bool = True
    installs: tuple[str, ...] = ()  # The one in use comes first.

    def under(self, request: Request) -> Request:
        """What a run names for itself wins."""
        return replace(
            request,
            mirror=request.mirror or self.mirror or None,
            index=request.index or self.index or None,
            torch_index=request.torch_index or self.torch_index or None,
            comfyui=request.comfyui or self.comfyui or None,
            catalog=request.catalog or (Path(self.catalog) if self.catalog else None),
        )


def load_preferences() -> Preferences:
    return load_settings(Preferences)


def change_preferences(**changes: object) -> None:
    """Refuses what would otherwise fail later, in the middle of an install."""
    wanted = replace(load_preferences(), **changes)
    for name in changes.keys() & {"proxy", "index", "torch_index", "mirror", "comfyui"}:
        _check_place(getattr(wanted, name), may_be_local=name in ("mirror", "comfyui"))
    if changes.get("cache") and not (Path(wanted.cache).is_absolute() and is_writable(Path(wanted.cache))):
        raise BadInputError(f"{wanted.cache} is not a folder that you may write to. Nothing was saved.")
    if changes.get("catalog"):
        load_catalog(Path(wanted.catalog))
    save_record(settings_path(), wanted)


def reset_preferences() -> None:
    """For a file that no longer opens. It is kept under another name."""
    settings_path().replace(unused_name(settings_path(), "unreadable"))


def known_installs() -> list[Path]:
    return [Path(folder) for folder in load_preferences().installs]


def remember_install(root: Path) -> None:
    change_preferences(installs=(str(root), *_installs_other_than(root)))


def forget_install(root: Path) -> None:
    change_preferences(installs=_installs_other_than(root))


def cache_size(job: Job) -> int:
    total = 0
    for name in CACHED:
        for folder, _, files in os.walk(cache_folder() / name):
            job.check()
            with contextlib.suppress(OSError):  # Another Radtune may be at work in there.
                total += sum(Path(folder, file).lstat().st_size for file in files)
    return total


def clear_cache(job: Job) -> None:
    """Installs keep working: they hold copies or hard links, and never point into the cache."""
    for name in CACHED:
        job.report("Emptying the cache")
        remove_tree(cache_folder() / name)


def _installs_other_than(root: Path) -> tuple[str, ...]:
    return tuple(str(folder) for folder in known_installs() if folder != root)


def _check_place(place: str, *, may_be_local: bool) -> None:
    if not place or (may_be_local and Path(place).is_absolute() and Path(place).exists()):
        return
    with contextlib.suppress(ValueError):
        parts = urlsplit(place)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return
    other = ", nor a file or folder that exists" if may_be_local else ""
    raise BadInputError(
        f"{place} is not an address that starts with http:// or https://{other}. Nothing was saved."
    )
