"""A shortcut on the desktop to the install's launcher."""

import re
import sys
from pathlib import Path

import platformdirs

from radtune.changes.plan import Make, Step, WriteFile
from radtune.comfy.install import Install
from radtune.core.files import is_writable
from radtune.core.progress import Job


def desktop_shortcut(install: Install) -> list[Step]:
    desktop, suffix = platformdirs.user_desktop_path(), ".lnk" if install.windows else ".desktop"
    names = ["ComfyUI", *(f"ComfyUI {number}" for number in range(2, 100))]
    target = next((path for name in names if not (path := desktop / (name + suffix)).exists()), None)
    # Defender can guard the desktop, and a shortcut that fails would take the whole install back.
    if target is None or not is_writable(desktop):
        return []
    summary = f"Put a shortcut named {target.stem} on the desktop"

    def build(destination: Path, job: Job) -> None:
        if sys.platform == "win32":
            from radtune.core.win32_shell import save_shortcut

            save_shortcut(destination, install.launcher)

    if install.windows:
        return [Make(target, summary, build)]
    # Quoted once for the command line, and once more for the file.
    command = re.sub(r'["`$\\]', r"\\\g<0>", str(install.launcher)).replace("\\", "\\\\").replace("%", "%%")
    entry = f'[Desktop Entry]\nType=Application\nName={target.stem}\nExec="{command}"\nTerminal=true\n'
    return [WriteFile(target, entry.encode(errors="surrogateescape"), summary, executable=True)]
