"""The user's proxy and cache folder. Read from their settings at each use, so every front obeys them."""

import urllib.request
from pathlib import Path
from typing import Literal

from msgspec import Struct

from radtune.core.errors import BadInputError
from radtune.core.files import data_folder, load_record

CACHED = ("downloads", "uv", "comfyui", "python")  # The folders in the cache.


class Transport(Struct, frozen=True, kw_only=True):
    """The part of the user's settings that this layer needs."""

    format: Literal[1] = 1
    proxy: str = ""
    cache: str = ""


def settings_path() -> Path:
    return data_folder() / "settings.json"


def cache_folder() -> Path:
    # A folder of our own inside theirs, so that emptying the cache can never reach their files.
    return Path(chosen, "radtune-cache") if (chosen := _transport().cache) else data_folder()


def proxies() -> dict[str, str]:
    """By scheme: the user's own, else the system's, which on Windows is in the registry."""
    if proxy := _transport().proxy:
        return {"http": proxy, "https": proxy}
    return {kind: proxy for kind, proxy in urllib.request.getproxies().items() if kind in ("http", "https")}


def proxies_for(url: str) -> dict[str, str]:
    from requests.utils import should_bypass_proxies  # Slow to import, and only downloads need it.

    return {} if should_bypass_proxies(url, None) else proxies()


def load_settings[T: Transport](kind: type[T]) -> T:
    """Never the defaults in place of a damaged file: they would go round the user's proxy and mirrors."""
    try:
        return load_record(settings_path(), kind) if settings_path().is_file() else kind()
    except BadInputError as error:
        raise BadInputError(
            f"{error.message} Deleting it resets the settings, and harms no install."
        ) from error


def _transport() -> Transport:
    return load_settings(Transport)
