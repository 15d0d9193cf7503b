"""Keep two Radtunes, or two of its threads, out of each other's way."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

import filelock

from radtune.core.errors import RadtuneError
from radtune.core.progress import Job
from radtune.core.trees import remove_empty_directories

# Inside the install, so that it depends on neither the data directory nor the spelling of the path.
LOCK_FILE_NAME = ".radtune.lock"
_TIMEOUT_SECONDS = 0.2  # Outlasts an is_locked call in another process.


class InstallLockedError(RadtuneError):
    def __init__(self, root: Path) -> None:
        super().__init__(f"Another Radtune is working on {root}. Wait for it, or close it.")


@contextlib.contextmanager
def locked(root: Path) -> Iterator[None]:
    """Reentrant within a thread. Leaves neither its lock file nor an empty directory that it created."""
    path = root / LOCK_FILE_NAME
    missing_directories = [directory for directory in path.parents if not directory.exists()]
    root.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path, timeout=_TIMEOUT_SECONDS, is_singleton=True)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise InstallLockedError(root) from error
    try:
        yield
    finally:
        # On Windows filelock unlinks the file. Elsewhere that is race-free only before the release.
        if sys.platform != "win32" and lock.lock_counter == 1:
            with contextlib.suppress(OSError):
                path.unlink()
        lock.release()
        remove_empty_directories(missing_directories)


def is_locked(root: Path) -> bool:
    """Whether any thread or process holds the lock of `root`."""
    path = root / LOCK_FILE_NAME
    if not path.exists():
        return False
    try:
        with filelock.FileLock(path, timeout=0, preserve_lock_file=True):
            return False
    except filelock.Timeout:
        return True
    except PermissionError:  # An admin's file. The elevated process that changes root takes the lock.
        return False


@contextlib.contextmanager
def waiting_for(lock: Path, job: Job) -> Iterator[None]:
    def cancelled() -> bool:
        job.check()
        return False

    with filelock.FileLock(lock).acquire(cancel_check=cancelled):
        yield
