"""Notice a ComfyUI that is already running from an install."""

import contextlib
from pathlib import Path

import psutil

from radtune.core.errors import RadtuneError


def require_stopped(folder: Path) -> None:
    """The folder is ComfyUI's own, or the one above it."""
    mains = {(folder / name).resolve() for name in ("main.py", "ComfyUI/main.py")}
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            program, *args = process.cmdline() or [""]
            scripts = [arg for arg in args if arg.lower().endswith("main.py")]
            if scripts and "python" in program.lower() and Path(process.cwd(), scripts[0]).resolve() in mains:
                raise RadtuneError(f"This ComfyUI is running (process {pid}). Close it, then try again.")
