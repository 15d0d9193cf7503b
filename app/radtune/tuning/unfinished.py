"""The task of a run that was cut short. Given the same task again, the tuner keeps its finished races."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from radtune.core.errors import CancelledError, RadtuneError
from radtune.core.files import data_folder_for, save_record
from radtune.tuning.task import Task


@contextlib.contextmanager
def resumable(root: Path, task: Task) -> Iterator[None]:
    save_record(_file(root), task)
    try:
        yield
    except RadtuneError as error:
        if not isinstance(error, CancelledError):  # It would only fail again.
            _file(root).unlink(missing_ok=True)
        raise
    _file(root).unlink(missing_ok=True)


def was_cut_short(root: Path) -> bool:
    return unfinished_task(root) is not None


def unfinished_task(root: Path) -> Task | None:
    try:
        return msgspec.json.decode(_file(root).read_bytes(), type=Task, dec_hook=lambda _, text: Path(text))
    except OSError, TypeError, UnicodeError, msgspec.DecodeError:  # A new run is always on offer.
        return None


def _file(root: Path) -> Path:
    return data_folder_for(root) / "unfinished-task.json"
