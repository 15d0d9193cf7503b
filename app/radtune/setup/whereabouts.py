"""Where ComfyUI is on this PC, where a new one could go, and which of those to recommend."""

import contextlib
from pathlib import Path

from msgspec import Struct

from radtune.changes.entries import has_unfinished_change, is_interrupted
from radtune.comfy.discover import find_installs
from radtune.comfy.install import Install, locate, tidy
from radtune.core.errors import BadInputError
from radtune.core.progress import Job
from radtune.machine.detect import Machine
from radtune.setup.preferences import known_installs
from radtune.setup.survey import Summary, survey
from radtune.setup.undoing import journal_root
from radtune.setup.vacancy import is_vacant, suggested_folder


class Whereabouts(Struct, frozen=True):
    found: list[Summary]
    new_folder: Path
    recommended: int | None  # A position in found, or None for a new install.


def look_around(picked: Path | None, machine: Machine, job: Job) -> Whereabouts:
    job.report("Looking for ComfyUI")
    known, named = known_installs(), install_at(picked) if picked else None
    candidates = [named, *find_installs(), *map(install_at, known)]
    found = survey(list({install.root: install for install in candidates if install}.values()), machine, job)
    if named:
        return Whereabouts(found, suggested_folder(), 0)
    if picked:
        return Whereabouts(found, new_folder_in(picked), None)
    # One that runs on the processor would leave the card idle.
    has_card = machine.selected is not None
    worthwhile = (
        position
        for position, summary in enumerate(found)
        if not (summary.problem or summary.path in known or (has_card and summary.route == "cpu"))
    )
    return Whereabouts(found, suggested_folder(), next(worthwhile, None))


def new_folder_in(picked: Path) -> Path:
    """Whoever picks a drive or a full folder for a new install means a folder inside it."""
    folder = tidy(picked)
    with contextlib.suppress(BadInputError, OSError):
        if has_unfinished_change(journal_root(folder)):
            return folder
    return folder if is_vacant(folder) and folder.name else suggested_folder(folder)


def is_half_made(folder: Path) -> bool:
    with contextlib.suppress(BadInputError, OSError):
        return is_interrupted(journal_root(folder))
    return False


def install_at(folder: Path) -> Install | None:
    with contextlib.suppress(BadInputError, OSError):
        return locate(folder)
    return None
