"""Run uv on Radtune's terms, but with the user's mirror, proxy and certificates."""

import configparser
import json
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import platformdirs

from radtune.changes.transport import cache_folder, proxies
from radtune.changes.uv_failures import explain_failure
from radtune.core import processes
from radtune.core.credentials import without_credentials
from radtune.core.errors import RadtuneError
from radtune.core.files import decode, read_bytes
from radtune.core.progress import Job

_LIMIT_SECONDS = 6 * 3600
# The rest could change what is installed, or where.
_USERS_OWN = re.compile(
    r"UV_(HTTP_|CONCURRENT_|INSECURE_HOST|ASTRAL_MIRROR|PYTHON_(INSTALL_MIRROR|DOWNLOADS))"
)


def run_uv(
    message: str,
    args: Sequence[str | Path],
    job: Job,
    *,
    index: str | None = None,
    cwd: Path | None = None,
    disposable_cache: Path | None = None,
    may_fail: bool = False,
) -> processes.Outcome:
    env = {name: "" for name in os.environ if name.startswith("UV_") and not _USERS_OWN.match(name)}
    env |= {f"{kind.upper()}_PROXY": proxy for kind, proxy in proxies().items()}
    env |= {
        # Older installs have hard links into uv/ itself, so an edit in one may have corrupted that cache.
        "UV_CACHE_DIR": str(disposable_cache or cache_folder() / "uv" / "unlinked"),
        # "clone" falls back to hard links, which are safe only if the cache is deleted afterwards.
        "UV_LINK_MODE": "hardlink" if disposable_cache else "copy",
        "UV_DEFAULT_INDEX": index or "",
        "UV_NO_CONFIG": "1",
        "UV_SYSTEM_CERTS": "1",
        "NO_COLOR": "1",
    }
    outcome = processes.run([_program(), *args], _LIMIT_SECONDS, job, env, cwd, message)
    if outcome.exit_code != 0 and not may_fail:
        output = without_credentials(outcome.output)  # Before it is cut short, perhaps within a password.
        raise RadtuneError(explain_failure(message, output), output)
    return outcome


def installed_pythons(job: Job, only: Path | None = None) -> list[dict[str, Any]]:
    """As uv describes them: all that it can find, or the one at that path."""
    args = ["python", "list", "--only-installed", "--output-format=json", *([str(only)] if only else [])]
    listing = run_uv("Looking for Python", args, job, may_fail=True).tagged("[")
    return list(json.loads(f"[{listing}")) if listing else []


def users_index() -> str | None:
    """The mirror of PyPI that the user has set for uv or pip."""
    named = (os.environ.get(name) for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"))
    if index := next(filter(None, named), None):
        return index
    name = "pip.ini" if sys.platform == "win32" else "pip.conf"
    folders = [
        platformdirs.site_config_path("pip", appauthor=False),
        Path.home() / ("pip" if sys.platform == "win32" else ".pip"),
        platformdirs.user_config_path("pip", appauthor=False, roaming=True),
    ]
    settings = configparser.RawConfigParser(strict=False)
    for path in (*(folder / name for folder in folders), Path(os.environ.get("PIP_CONFIG_FILE", ""))):
        try:
            settings.read_file(decode(read_bytes(path)).splitlines() if path.is_file() else [], str(path))
        except configparser.Error as error:
            raise RadtuneError(f"pip's settings in {path} cannot be read.", str(error)) from error
    values = (
        settings.get(part, key, fallback=None)
        for part in ("install", "global")
        for key in ("index-url", "index_url")
    )
    return next(filter(None, values), None)


def _program() -> str:
    if bundle := getattr(sys, "_MEIPASS", None):
        return str(Path(bundle, "uv.exe"))
    import uv

    return uv.find_uv_bin()
