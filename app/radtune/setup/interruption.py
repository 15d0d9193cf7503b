"""A change that a crash interrupted: what resolving it would do, and resolving it once that is approved."""

from pathlib import Path

from msgspec import Struct

from radtune.changes import journal
from radtune.changes.entries import Undone, few
from radtune.changes.journal import UndoPreview
from radtune.comfy.running import require_stopped
from radtune.core.errors import RadtuneError
from radtune.core.progress import Job
from radtune.machine.detect import Machine
from radtune.setup import undoing
from radtune.setup.applying import verify_existing_install
from radtune.setup.choices import Request
from radtune.setup.examine import examine
from radtune.setup.planner import propose


class Interruption(Struct, frozen=True):
    root: Path
    rollback: UndoPreview | None  # None if the change was interrupted before its entry was written.
    is_resumable: bool  # Every step was applied, and only the closing test is missing.

    @property
    def is_new_install(self) -> bool:
        return self.rollback is not None and self.rollback.entry.title == "Install"

    @property
    def description(self) -> str:
        entry = self.rollback and self.rollback.entry
        name = f'The change "{entry.title}" of {entry.time[:10]}' if entry else "A change"
        if self.is_resumable:
            return (
                f"{name} was interrupted during its closing test. All its files are in place, so Radtune "
                "will keep it and run the test again. Nothing is removed, even if the test fails."
            )
        if not (self.rollback and self.rollback.items):
            return (
                f"{name} was interrupted, and none of it is in place. Taking it back removes only "
                "Radtune's temporary files."
            )
        effect = (
            "removes the partly installed ComfyUI, its Python environment and its launcher"
            if self.is_new_install
            else "restores the files as they were before it"
        )
        edited = self.rollback.edited_paths
        kept = f" Changed since, and so kept under another name: {few(edited)}." if edited else ""
        return (
            f"{name} was interrupted, and is only partly in place. Taking it back {effect}. "
            f"Models, pictures, workflows and custom nodes stay.{kept}"
        )


def find_interruption(picked: Path) -> Interruption | None:
    """Changes nothing. Raises RadtuneError if the unfinished change is still running."""
    root = undoing.find_interrupted_root(picked)
    if root is None:
        return None
    return Interruption(root, journal.preview_rollback(root), journal.is_resumable(root))


def require_unchanged(reviewed: Interruption) -> None:
    if find_interruption(reviewed.root) != reviewed:
        raise RadtuneError(f"{reviewed.root} changed after this review was made. Review again.")


def roll_back_change(reviewed: Interruption) -> Undone | None:
    require_unchanged(reviewed)
    return undoing.recover(reviewed.root, allowed=True)


def resume_change(
    reviewed: Interruption, machine: Machine, request: Request, job: Job, *, probe: bool
) -> None:
    """Mark the change as finished, then test it. A failed test keeps it: it may have been in use since."""
    require_unchanged(reviewed)
    require_stopped(reviewed.root)
    journal.mark_finished(reviewed.root)
    try:
        setup = examine(reviewed.root, machine, Request(catalog=request.catalog), job)
        verify_existing_install(propose(setup), job, probe=probe)
    except RadtuneError as error:
        error.message += " The change was kept. The doctor can look for a cause, and undo takes it back."
        raise
