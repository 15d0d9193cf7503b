"""Radtune's first release hard-linked packages to uv's cache, so an edit in one install reached them all."""

import shutil
from pathlib import Path

from radtune.changes.entries import STATE_FOLDER, history
from radtune.changes.plan import Stage, Step
from radtune.comfy.packages import SITE_PACKAGES
from radtune.core.progress import Job
from radtune.core.trees import any_length, move
from radtune.setup.environment import MIN_LINKED_BYTES

# Nobody edits these, and Windows cannot replace one that another install has loaded.
_BINARY_SUFFIXES = (".dll", ".pyd", ".exe")


def plan_package_copy(root: Path) -> Stage | None:
    """Contents and timestamps stay the same, so the journal needs no item and its digests still match."""
    if not any(entry.title == "Install" and entry.root is None for entry in history(root)):
        return None
    environment = root / "venv"
    metadata_files = (
        path for site in SITE_PACKAGES for path in environment.glob(f"{site}/*.dist-info/METADATA")
    )
    if not any(map(_needs_copy, metadata_files)):
        return None

    def copy_files(job: Job) -> list[Step]:
        draft = any_length(root / STATE_FOLDER / "package-file.draft")
        paths = filter(_needs_copy, any_length(environment).rglob("*"))
        try:
            # METADATA last, so that the next set-up detects an interrupted copy.
            for path in sorted(paths, key=lambda path: path.name == "METADATA"):
                job.check()
                shutil.copy2(path, draft)
                move(draft, path)
        finally:
            draft.unlink(missing_ok=True)
        return []

    details = "It shares their files with other installs, so editing one would change them all."
    return Stage(environment, "Give this install its own copy of its packages", details, copy_files)


def _needs_copy(path: Path) -> bool:
    if path.suffix.lower() in _BINARY_SUFFIXES or not path.is_file(follow_symlinks=False):
        return False
    status = path.stat()
    return status.st_nlink > 1 and status.st_size < MIN_LINKED_BYTES
