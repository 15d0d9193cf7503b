"""Decide which items of a journal entry belong to another install, so that undo does not modify them."""

import functools
import os
from pathlib import Path

from radtune.changes.digests import matches
from radtune.changes.entries import Entry, Item, journal_folder
from radtune.comfy.install import is_comfyui

_SHORTCUT_SUFFIXES = (".lnk", ".desktop")
_DATA_DIRECTORIES = ("models", "input", "output", "user")


def find_foreign_indexes(root: Path, entry: Entry) -> set[int]:
    """Return the indexes of the `entry.items` that lie outside `root` and that this install does not own."""
    resolved_root, resolve = root.resolve(), functools.cache(Path.resolve)
    original_root = Path(entry.root) if entry.root else root
    # After a move, as opposed to a copy, no other journal remains at the original path.
    is_copy = journal_folder(original_root).is_dir() and not original_root.samefile(root)

    @functools.cache
    def is_in_other_install(directory: Path) -> bool:
        return any(map(is_comfyui, {directory, *directory.parents} - set(resolved_root.parents)))

    def is_foreign(item: Item) -> bool:
        target = root / item.target
        parent = resolve(target.parent)
        if parent.is_relative_to(resolved_root):
            return False
        if item.is_symlink_target:  # A later modification may be another install's, which must stay in use.
            return is_copy or (target.exists() and not matches(target, item.digest))
        if Path(item.target).is_absolute():
            if target.suffix in _SHORTCUT_SUFFIXES and target.is_file():
                is_unmodified = bool(entry.root) and not is_copy and matches(target, item.digest)
                return not (is_unmodified or _is_shortcut_to(target, root))
            return is_copy
        # The target is reached through a directory link.
        if is_copy or str(parent) == item.external_parent:
            return is_copy
        return item.target.partition("/")[0] in _DATA_DIRECTORIES or is_in_other_install(parent)

    return {index for index, item in enumerate(entry.items) if is_foreign(item)}


def _is_shortcut_to(shortcut: Path, root: Path) -> bool:
    if shortcut.suffix == ".desktop":
        return os.fsencode(f'Exec="{root}{os.sep}comfyui-user.') in shortcut.read_bytes()
    # A shell link stores its working directory as a 16-bit length and UTF-16, with or without a NUL.
    content = shortcut.read_bytes()
    encoded = (f"{root}{terminator}".encode("utf-16-le", "surrogatepass") for terminator in ("", "\0"))
    return any((len(text) // 2).to_bytes(2, "little") + text in content for text in encoded)
