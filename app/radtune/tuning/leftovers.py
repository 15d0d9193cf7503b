"""Delete the scratch directories that killed runs left behind."""

import contextlib
import shutil
from pathlib import Path

from radtune.core.files import data_folder

SCRATCH_NAME = "trial"


def get_lock_path(scratch_directory: Path) -> Path:
    """A run holds this lock while it uses `scratch_directory`. The system releases it if the run dies."""
    return scratch_directory.with_suffix(".lock")


def remove_orphaned_scratch() -> None:
    for directory in data_folder().glob(f"installs/*/{SCRATCH_NAME}"):
        import filelock  # Slow to import, and most starts find no directory.

        # filelock.Timeout, raised for a live run, is an OSError.
        with contextlib.suppress(OSError), filelock.FileLock(get_lock_path(directory), timeout=0):
            shutil.rmtree(directory, ignore_errors=True)
