"""Whole folders: copied cheaply, moved safely, and removed for sure."""

import contextlib
import errno
import os
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from radtune.core.progress import Job

_WAITS_FOR_A_SCANNER = (0.1,) * 10 + (1.0,) * 29


def any_length(path: Path) -> Path:
    """The same path, in the spelling that Windows does not limit to 260 characters."""
    text = str(path.absolute())
    return Path(f"\\\\?\\{text}") if sys.platform == "win32" and not text.startswith("\\\\") else path


def remove_tree(folder: Path) -> None:
    """As much of it as can be removed. Git marks its files read-only, which Windows will not delete."""

    def retry(remove: Callable[..., object], path: str, _: object) -> None:
        if remove is os.unlink:
            with contextlib.suppress(OSError):
                Path(path).chmod(stat.S_IWRITE)
                Path(path).unlink()

    shutil.rmtree(any_length(folder), onexc=retry)


def remove_empty_directories(directories: Iterable[Path]) -> None:
    """Deepest first. Links are skipped, because Windows removes one even if its destination has files."""
    for directory in sorted(directories, reverse=True):
        with contextlib.suppress(OSError):
            if not (directory.is_symlink() or directory.is_junction()):
                directory.rmdir()


def link_tree(source: Path, destination: Path, job: Job, copied: Callable[[str], bool]) -> None:
    """A copy that shares its files with the source, apart from those that will be written in place."""

    def place(old: str, new: str) -> None:
        job.check()
        with contextlib.suppress(OSError):  # Another drive, or one without hard links.
            if not copied(old):
                os.link(old, new)
                return
        shutil.copy2(old, new)

    shutil.copytree(any_length(source), any_length(destination), symlinks=True, copy_function=place)


def move(source: Path, destination: Path) -> None:
    """A file or a folder. However this ends, neither name holds only a part of it."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    try:
        _rename(source, destination)
    except OSError as error:
        if error.errno != errno.EXDEV:  # custom_nodes, or the desktop, can be on another drive.
            raise
        _copy_whole(source, destination)
        _discard(source)


def _rename(source: Path, destination: Path) -> None:
    """Windows will not rename a folder while a virus scanner reads any of its new files."""
    for seconds in _WAITS_FOR_A_SCANNER:
        with contextlib.suppress(PermissionError):
            source.replace(destination)
            return
        time.sleep(seconds)
    source.replace(destination)


def _copy_whole(source: Path, destination: Path) -> None:
    with _aside(destination) as draft:
        if source.is_dir() and not source.is_symlink():
            shutil.copytree(any_length(source), any_length(draft), symlinks=True)
            if destination.exists():  # From a move that was cut short between its copy and its removal.
                _discard(destination)
        else:
            shutil.copy2(source, draft, follow_symlinks=False)
        _rename(draft, destination)


def _discard(path: Path) -> None:
    with _aside(path) as doomed:
        _rename(path, doomed)


@contextlib.contextmanager
def _aside(path: Path) -> Iterator[Path]:
    """A passing name on the same drive, with the ending that makes ComfyUI skip it."""
    folder = path.with_name(".radtune-moving.disabled")
    remove_tree(folder)
    folder.mkdir()
    try:
        yield folder / "0"
    finally:
        remove_tree(folder)
