"""Whether a new ComfyUI may go into a folder."""

import sys
from pathlib import Path

from radtune.changes.entries import STATE_FOLDER
from radtune.changes.locks import LOCK_FILE_NAME

USERS_FOLDERS = ("models", "input", "output", "user", "custom_nodes", "temp")
_CLUTTER = ("desktop.ini", "thumbs.db", ".ds_store", "lost+found", "__pycache__", STATE_FOLDER)


def is_vacant(folder: Path) -> bool:
    """Empty, or left with only what undoing an install keeps: the user's own files."""
    if not folder.is_dir():
        return not folder.exists()
    allowed = {*USERS_FOLDERS, *_CLUTTER, LOCK_FILE_NAME, "extra_model_paths.yaml"}
    return all(path.name.lower() in allowed or ".edited" in path.name for path in folder.iterdir())


def suggested_folder(parent: Path | None = None) -> Path:
    """Short, plain, and outside the user's own folder, whose name may be neither."""
    parent = parent or (Path(Path.home().anchor) if sys.platform == "win32" else Path.home())
    names = ["ComfyUI", *(f"ComfyUI-{number}" for number in range(2, 100))]
    return next((parent / name for name in names if is_vacant(parent / name)), parent / names[0])
