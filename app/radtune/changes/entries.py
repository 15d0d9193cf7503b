"""The journal's records: one numbered folder in the install for each change."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from radtune.changes.locks import is_locked
from radtune.core.files import load_record

STATE_FOLDER = ".radtune"
RECORD = "entry.json"
_NAMED_EDITS = 5


class Item(Struct, frozen=True, omit_defaults=True):
    summary: str
    target: str  # Relative to the install if inside it, so that the install can be moved.
    replaced: bool
    digest: str  # Empty if the change removed it.
    external_parent: str = ""  # The resolved parent of target, if that was outside the install.
    is_symlink_target: bool = False  # Written through a symlink, so other installs may share it.


class Entry(Struct, frozen=True, omit_defaults=True):
    format: Literal[2]
    title: str
    time: str
    finished: bool
    items: tuple[Item, ...]
    new_folders: tuple[str, ...]
    # Entries of Radtune's first release have neither of these.
    root: str | None = None  # The install's resolved path when the change was made.
    steps_complete: bool | None = None  # Set before the closing test, and cleared before a rollback.

    @property
    def summaries(self) -> list[str]:
        return list(dict.fromkeys(item.summary for item in self.items))


class Undone(Struct, frozen=True):
    entry: Entry
    kept_edits: list[Path]
    foreign_paths: list[Path] = []
    backup_directory: Path | None = None  # Holds the previous versions of foreign_paths, if they had any.

    @property
    def sentence(self) -> str:
        kept = f" What had been changed since is kept as {few(self.kept_edits)}." if self.kept_edits else ""
        if any((path / "pyvenv.cfg").is_file() for path in self.kept_edits) and self.entry.title != "Install":
            kept += " A custom node added since then may need its packages installed again."
        if self.foreign_paths:
            kept += f" Not changed, because outside this install: {few(self.foreign_paths)}."
        if self.backup_directory:
            kept += f" Their previous versions are in {self.backup_directory}."
        return f"{self.entry.title} of {self.entry.time[:10]} was taken back.{kept}"


def few(paths: list[Path]) -> str:
    more = len(paths) - _NAMED_EDITS
    return ", ".join(map(str, paths[:_NAMED_EDITS])) + (f" and {more} more" if more > 0 else "")


def journal_folder(root: Path) -> Path:
    return root / STATE_FOLDER / "journal"


def change_folders(root: Path) -> list[Path]:
    """Oldest first."""
    numbered = (path for path in journal_folder(root).glob("*") if path.name.isdecimal())
    return sorted(numbered, key=lambda path: int(path.name))


def entry_in(folder: Path) -> Entry | None:
    # Format 2 only added kinds of digest.
    return load_record(folder / RECORD, Entry, [dict]) if (folder / RECORD).is_file() else None


def history(root: Path) -> list[Entry]:
    return [entry for folder in change_folders(root) if (entry := entry_in(folder))]


def has_unfinished_change(root: Path) -> bool:
    """Whether the newest change is running or was interrupted."""
    return any(not (entry and entry.finished) for entry in map(entry_in, change_folders(root)[-1:]))


def is_interrupted(root: Path) -> bool:
    # Read again after the lock check, because a running change may have finished in between.
    return has_unfinished_change(root) and not is_locked(root) and has_unfinished_change(root)
