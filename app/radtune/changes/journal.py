"""Apply a plan so that it can be undone to the byte, whenever it is interrupted.

Everything new is built in the change's new/ folder first. Then entry.json lists it, and only then is
each target renamed into old/ and replaced. A stage repeats this with further items in the same entry.
"""

import contextlib
import errno
import functools
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from radtune.changes.digests import digest_of, matches
from radtune.changes.entries import (
    RECORD,
    Entry,
    Item,
    Undone,
    change_folders,
    entry_in,
    has_unfinished_change,
    journal_folder,
)
from radtune.changes.locks import locked
from radtune.changes.ownership import find_foreign_indexes
from radtune.changes.plan import Make, Plan, Stage, Step, WriteFile, unused_name
from radtune.core.errors import RadtuneError, explain
from radtune.core.files import save_record
from radtune.core.progress import Job
from radtune.core.trees import move, remove_empty_directories, remove_tree

_MAX_LISTED_ITEMS = 5


class UndoPreview(Struct, frozen=True):
    entry: Entry
    items: list[Item]  # Those that undo would restore or remove.
    edited_paths: list[Path]  # Modified since the change, so undo would keep them under another name.
    foreign_paths: list[Path]  # Outside this install, so undo would skip them.

    def describe_items(self) -> Iterator[str]:
        groups: dict[str, list[Item]] = {}
        for item in self.items:
            groups.setdefault(item.summary, []).append(item)
        for summary, items in groups.items():
            if len(items) > _MAX_LISTED_ITEMS:
                yield f'{len(items)} files from "{summary}"'
            else:
                yield from (f"{'Restore' if item.replaced else 'Remove'} {item.target}" for item in items)


def apply(
    plan: Plan,
    job: Job,
    verify: Callable[[], object] = lambda: None,
    precondition: Callable[[], object] = lambda: None,
) -> None:
    """All of the plan or none of it. If verify raises, the change is taken back.

    `precondition` runs under the lock, before anything is written.
    """
    # Before the lock, which creates the root.
    missing_directories = [path for path in (plan.root, *plan.root.parents) if not path.exists()]
    with locked(plan.root), contextlib.ExitStack() as errands:
        if has_unfinished_change(plan.root):
            raise RadtuneError("Another change was interrupted since this review was made. Review again.")
        precondition()
        if not plan.steps:
            verify()
            return
        for errand in plan.errands:
            errand.start()
            errands.callback(errand.stop)
        change = _Change(plan, missing_directories)
        try:
            change.save()
            change.make(plan.steps, job)
            change.save(steps_complete=True)
            verify()
            change.save(finished=True)
        except BaseException as error:
            ending = "Everything was left as it was."
            try:
                _revert(plan.root, change.folder)
            except OSError as obstacle:
                ending = f"The change could not be taken back. {explain(obstacle).message} Then run undo."
            if not isinstance(error, OSError | RadtuneError):
                raise
            cause = explain(error) if isinstance(error, OSError) else error
            cause.message += f" {ending}"
            raise cause from None


def undo(root: Path, reviewed: Entry | None = None) -> Undone | None:
    """Take back the newest change, provided that it is still the `reviewed` one."""
    with locked(root):
        if reviewed and next(filter(None, map(entry_in, reversed(change_folders(root)))), None) != reviewed:
            raise RadtuneError(f"{root} changed after this review was made. Review again.")
        reverted = (_revert(root, folder) for folder in reversed(change_folders(root)))
        undone = next(filter(None, reverted), None)
    _remove_created_root(root, undone)
    return undone


def recover(root: Path) -> Undone | None:
    """Take back a change that a crash or a power cut left half made."""
    with locked(root):
        undone = _revert(root, change_folders(root)[-1]) if has_unfinished_change(root) else None
    _remove_created_root(root, undone)
    return undone


def is_resumable(root: Path) -> bool:
    """Whether the newest change is unfinished although every one of its steps was applied."""
    folder = next(reversed(change_folders(root)), None)
    if not (folder and (entry := entry_in(folder))) or entry.finished:
        return False
    steps_complete = entry.steps_complete
    if steps_complete is None:  # Not recorded. A plan writes the launcher after the code and the packages.
        steps_complete = any(item.target in ("comfyui-user.bat", "comfyui-user.sh") for item in entry.items)
    return steps_complete and all(_is_applied(folder, index, item) for index, item in enumerate(entry.items))


def mark_finished(root: Path) -> None:
    """Keep a resumable change as an ordinary one, which undo can take back later."""
    with locked(root):
        if not is_resumable(root):
            raise RadtuneError(f"{root} changed after this review was made. Review again.")
        folder = change_folders(root)[-1]
        entry = entry_in(folder)
        assert entry
        save_record(folder / RECORD, replace(entry, finished=True))


def preview_undo(root: Path) -> UndoPreview | None:
    """What `undo` would do."""
    return next(filter(None, (_preview_revert(root, path) for path in reversed(change_folders(root)))), None)


def preview_rollback(root: Path) -> UndoPreview | None:
    """What `recover` would do. Unlike `undo`, it never reaches past a change that has no entry."""
    return next((_preview_revert(root, folder) for folder in change_folders(root)[-1:]), None)


def _preview_revert(root: Path, folder: Path) -> UndoPreview | None:
    if not (entry := entry_in(folder)):
        return None
    foreign_indexes = find_foreign_indexes(root, entry)
    own_items = {index: item for index, item in enumerate(entry.items) if index not in foreign_indexes}
    applied = {
        root / item.target: item for index, item in own_items.items() if _is_applied(folder, index, item)
    }
    holders = {parent for target in applied for parent in target.parents}  # Altered by the change itself.
    edited_paths = [
        target
        for target, item in applied.items()
        if target not in holders and target.exists() and _is_edited(root, item)
    ]
    return UndoPreview(
        entry, list(own_items.values()), edited_paths, _get_existing_targets(root, entry, foreign_indexes)
    )


class _Change:
    def __init__(self, plan: Plan, missing_directories: Iterable[Path]) -> None:
        self._root, self._resolved_root = plan.root, plan.root.resolve()
        last = max((int(folder.name) for folder in change_folders(plan.root)), default=0)
        self.folder = journal_folder(plan.root) / f"{last + 1:04}"
        now = datetime.now(UTC).isoformat(timespec="seconds")
        created = (*map(self._portable, missing_directories), *self._missing([self.folder]))
        self._entry = Entry(2, plan.title, now, False, (), created, str(self._resolved_root), False)

    def save(self, **changes: object) -> None:
        self._entry = replace(self._entry, **changes)
        save_record(self.folder / RECORD, self._entry)

    def make(self, parts: Sequence[Step | Stage], job: Job) -> None:
        for _, group in itertools.groupby(parts, lambda part: isinstance(part, Stage)):
            steps: list[Step] = []
            for part in group:
                if isinstance(part, Stage):
                    job.report(part.summary)
                    self.make([step for step in part.steps(job) if not step.is_done()], job)
                else:
                    steps.append(part)
            if steps:
                self._swap_in(steps, job)

    def _swap_in(self, steps: Sequence[Step], job: Job) -> None:
        first, new, old = len(self._entry.items), self.folder / "new", self.folder / "old"
        new.mkdir(exist_ok=True)
        items, targets, resolve = [], [], functools.cache(Path.resolve)
        for index, step in enumerate(steps, first):
            job.report(step.summary)
            step.build(new / str(index), job)
            digest = digest_of(new / str(index), by_dates=isinstance(step, Make))
            is_symlink = isinstance(step, WriteFile) and step.follow_symlink and step.target.is_symlink()
            targets.append(target := step.target.resolve() if is_symlink else step.target)
            parent, replaced = resolve(target.parent), os.path.lexists(target)
            external_parent = "" if parent.is_relative_to(self._resolved_root) else str(parent)
            items.append(
                Item(step.summary, self._portable(target), replaced, digest, external_parent, is_symlink)
            )
        job.check()
        folders = (*self._entry.new_folders, *self._missing(targets))
        self.save(items=(*self._entry.items, *items), new_folders=folders)
        for index, (target, item) in enumerate(zip(targets, items, strict=True), first):
            if item.replaced:
                move(target, old / str(index))
            if item.digest:
                move(new / str(index), target)

    def _missing(self, targets: Iterable[Path]) -> tuple[str, ...]:
        parents = {parent for target in targets for parent in target.parents}
        return tuple(sorted(self._portable(parent) for parent in parents if not parent.exists()))

    def _portable(self, path: Path) -> str:
        root = next((root for root in (self._root, self._resolved_root) if path.is_relative_to(root)), None)
        return (path.relative_to(root) if root else path).as_posix()


def _is_applied(folder: Path, index: int, item: Item) -> bool:
    has_backup = os.path.lexists(folder / "old" / str(index))
    return not os.path.lexists(folder / "new" / str(index)) and (has_backup or not item.replaced)


def _is_edited(root: Path, item: Item) -> bool:
    target = root / item.target
    # No change creates a symlink directly in root, so one there, such as the launcher, is the user's.
    is_user_symlink = target.parent == root and target.is_symlink() and target.is_file()
    return is_user_symlink or not matches(target, item.digest)


def _get_existing_targets(root: Path, entry: Entry, indexes: Iterable[int]) -> list[Path]:
    return [target for index in sorted(indexes) if (target := root / entry.items[index].target).exists()]


def _revert(root: Path, folder: Path) -> Undone | None:
    """Safe to repeat: where each file is tells how far the change, or an earlier revert, got."""
    entry = entry_in(folder)
    undone = _revert_items(root, folder, entry) if entry else None
    (folder / RECORD).unlink(missing_ok=True)
    remove_tree(folder)
    remove_empty_directories([journal_folder(root), journal_folder(root).parent])
    return undone


def _revert_items(root: Path, folder: Path, entry: Entry) -> Undone:
    if entry.finished or entry.steps_complete is not False:
        try:  # So that an undo which is cut short is completed, and neither forgotten nor resumed.
            save_record(folder / RECORD, replace(entry, finished=False, steps_complete=False))
        except OSError as error:
            if error.errno != errno.ENOSPC:  # An undo only renames, and is a way out of a full disk.
                raise
    foreign_indexes, kept_edits = find_foreign_indexes(root, entry), []
    backup_directory = journal_folder(root).with_name("unrestored") / re.sub(
        r"\D", "", entry.time + folder.name
    )
    for index, item in reversed(list(enumerate(entry.items))):
        target, old, new = root / item.target, folder / "old" / str(index), folder / "new" / str(index)
        if index in foreign_indexes:
            if os.path.lexists(old):
                move(old, backup_directory / f"{index}-{target.name}")
            continue
        if _is_applied(folder, index, item) and target.exists():
            if not _is_edited(root, item):
                move(target, new)
            else:
                kept_edits.append(unused_name(target, "edited"))
                move(target, kept_edits[-1])
        if os.path.lexists(old):
            move(old, target)
    foreign_parents = {
        path for index in foreign_indexes for path in (root / entry.items[index].target).parents
    }
    module_directories = {(root / item.target).parent for item in entry.items if item.target.endswith(".py")}
    for directory in module_directories - foreign_parents:
        if not any(directory.glob("*.py")):
            remove_tree(directory / "__pycache__")
    remove_empty_directories({root / name for name in entry.new_folders} - foreign_parents)
    foreign_paths = _get_existing_targets(root, entry, foreign_indexes)
    return Undone(entry, kept_edits, foreign_paths, backup_directory if backup_directory.exists() else None)


def _remove_created_root(root: Path, undone: Undone | None) -> None:
    """Runs after the lock is released, because the lock file is in `root`."""
    created = {root / name for name in undone.entry.new_folders} if undone else set()
    remove_empty_directories(created & {root, *root.parents})
