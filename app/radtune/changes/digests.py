"""Whether a file or folder is still as Radtune left it."""

import hashlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from radtune.core.files import sha256_of
from radtune.core.trees import any_length

_CACHES = {"__pycache__", ".cache"}  # Written by running what we installed; not edits.
_GIT_NOTES = {"index", "FETCH_HEAD"}  # Rewritten whenever git, or the Manager, merely looks.
_BY_DATES = "dates:"


def digest_of(path: Path, *, by_dates: bool) -> str:
    """By dates, a folder is judged on its files' names, sizes and times, so gigabytes need not be read."""
    if not path.is_dir():
        return sha256_of(path) if path.is_file() else ""
    describe = _size_and_time if by_dates else lambda file: sha256_of(Path(file))
    listing = "\n".join(sorted(_listing(any_length(path), "", describe)))
    return _BY_DATES * by_dates + hashlib.sha256(os.fsencode(listing)).hexdigest()


def matches(path: Path, digest: str) -> bool:
    return digest_of(path, by_dates=digest.startswith(_BY_DATES)) == digest


def _size_and_time(file: os.DirEntry[str]) -> str:
    status = os.stat(file.path)  # noqa: PTH116 (On Windows a folder's own listing is stale for hard links.)
    return f"{status.st_size} {int(status.st_mtime)}"


def _listing(folder: Path, prefix: str, describe: Callable[[os.DirEntry[str]], str]) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name in _CACHES or (entry.name in _GIT_NOTES and (folder / "HEAD").is_file()):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _listing(Path(entry), f"{prefix}{entry.name}/", describe)
            elif entry.is_file() and not (entry.is_symlink() and describe is _size_and_time):
                yield f"{prefix}{entry.name} {describe(entry)}"
