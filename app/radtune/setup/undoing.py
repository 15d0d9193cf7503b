"""Take changes back, also where a half-made one has left no ComfyUI to recognise."""

from pathlib import Path

from radtune.changes import journal
from radtune.changes.entries import (
    Entry,
    Undone,
    has_unfinished_change,
    history,
    is_interrupted,
    journal_folder,
)
from radtune.changes.locks import InstallLockedError
from radtune.comfy.install import locate, tidy
from radtune.comfy.running import require_stopped
from radtune.core.elevation import UNDO_IN_SDK, as_admin
from radtune.core.errors import BadInputError, RadtuneError
from radtune.core.files import is_writable
from radtune.setup.vacancy import is_vacant


def journal_root(picked: Path) -> Path:
    folder = tidy(picked)
    holder = next((f for f in (folder, folder / "ComfyUI") if journal_folder(f).is_dir()), None)
    if holder or (folder.is_dir() and is_vacant(folder)):
        return holder or folder
    try:
        return locate(folder).root
    except BadInputError:
        if journal_folder(folder.parent).is_dir():  # The ComfyUI folder of a portable build.
            return folder.parent
        raise


def find_interrupted_root(picked: Path) -> Path | None:
    """Return the install's root if its newest change was interrupted. Raise if that change is running."""
    try:
        root = journal_root(picked)
    except BadInputError:
        return None
    if is_interrupted(root):
        return root
    if has_unfinished_change(root):
        raise InstallLockedError(root)
    return None


def recover(picked: Path, *, allowed: bool) -> Undone | None:
    """Roll an interrupted change back. `allowed` means that the user has reviewed and approved that."""
    if not (root := find_interrupted_root(picked)):
        return None
    if not allowed:
        raise RadtuneError("A change to this install is unfinished. Run set-up to review it.")
    require_stopped(root)
    return journal.recover(root)


def undo(root: Path, reviewed: Entry | None = None) -> Undone | None:
    require_stopped(root)
    if not (journal_folder(root).is_dir() or is_writable(root)):  # No lock file can be created there.
        return None
    if not needs_admin(root):
        return journal.undo(root, reviewed)
    before = history(root)
    as_admin(UNDO_IN_SDK, root)
    return Undone(before[-1], []) if before else None


def needs_admin(root: Path) -> bool:
    return journal_folder(root).is_dir() and not is_writable(root)
