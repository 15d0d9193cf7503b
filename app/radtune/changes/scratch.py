"""A scratch directory that belongs to one operation, and outlives the install's lock during a review."""

import contextlib
import tempfile
import weakref
from pathlib import Path

import filelock

from radtune.core.trees import remove_tree


class ScratchDirectory:
    """A unique directory in `parent`, removed when this object is collected or the process exits."""

    def __init__(self, parent: Path) -> None:
        parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(parent.with_suffix(".lock")):  # Keeps the sweep from a half-created directory.
            _remove_abandoned_directories(parent)
            self.path = Path(tempfile.mkdtemp(dir=parent))
            lock = _create_owner_lock(self.path)
            lock.acquire()
        weakref.finalize(self, _release_and_remove, lock, self.path)


def _create_owner_lock(directory: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(directory / "owner.lock", timeout=0, thread_local=False)


def _release_and_remove(lock: filelock.BaseFileLock, directory: Path) -> None:
    lock.release()
    remove_tree(directory)


def _remove_abandoned_directories(parent: Path) -> None:
    """Remove what killed processes left: the operating system has released their locks."""
    for directory in list(parent.iterdir()):
        with contextlib.suppress(OSError):  # Includes filelock.Timeout, for a directory that is in use.
            lock = _create_owner_lock(directory)
            lock.acquire()
            _release_and_remove(lock, directory)
