"""What Radtune did to an install. One damaged record does not hide the others."""

import re
from collections.abc import Iterator
from pathlib import Path

from radtune.changes.entries import change_folders, entry_in
from radtune.core.errors import BadInputError
from radtune.doctor.bundle.locations import filter_path
from radtune.doctor.bundle.vocabulary import find_dropped_words, replace_words
from radtune.tuning.report import markdown
from radtune.tuning.store import find_result, run_ids

_CHANGES = 100
_FILES_OF_A_CHANGE = 12
_RUNS = 3
_EDIT_BACKUP = re.compile(r"Keep your .* as ")  # Repeats the target's name, in which any word may be private.


def changes(root: Path) -> Iterator[str]:
    for folder in change_folders(root)[-_CHANGES:]:
        try:
            entry = entry_in(folder)
        except BadInputError as error:
            yield f"{folder.name}. {error.message}"
            continue
        if entry is None:
            yield f"{folder.name}. Interrupted before it was recorded"
            continue
        yield f"{folder.name}. {entry.time}  {entry.title}{'' if entry.finished else ' (interrupted)'}"
        for item in entry.items[:_FILES_OF_A_CHANGE]:
            target = filter_path(item.target)
            summary = "Keep your version" if _EDIT_BACKUP.match(item.summary) else item.summary
            yield f"    {target}  ({replace_words(summary, find_dropped_words(item.target, target))})"
        if more := len(entry.items[_FILES_OF_A_CHANGE:]):
            yield f"    and {more} more files"


def tuning_runs(root: Path) -> Iterator[str]:
    """As reports, newest first. A stored result also has ComfyUI's error texts, which can quote a prompt."""
    for run in reversed(run_ids(root)[-_RUNS:]):
        try:
            yield markdown(find_result(root, run))
        except BadInputError as error:
            yield f"{error.message}\n"
