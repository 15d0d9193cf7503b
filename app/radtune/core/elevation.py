"""Have another Radtune do one step with admin rights, once Windows has asked the user."""

import sys
from pathlib import Path

from radtune.core.errors import RadtuneError

COPY_INTO_SDK, UNDO_IN_SDK = "copy-into-sdk", "undo-in-sdk"


def as_admin(command: str, folder: Path, *args: str) -> None:
    if sys.platform == "win32":
        from radtune.core import processes  # The command line reads the names above, and must start fast.
        from radtune.core.win32_shell import run_as_admin

        code = run_as_admin(processes.own_command(command, str(folder), *args))
        if code != 0:
            cause = "Admin rights were not given" if code is None else "The step with admin rights failed"
            raise RadtuneError(f"{cause}, so {folder} was not changed. Close any program that uses it.")
    else:
        raise RadtuneError(f"You may not write to {folder}.")
