"""Run an install's launcher for the user: open the browser when it is ready, and keep the log."""

import contextlib
import math
import re
import sys
import time
import webbrowser
from collections.abc import Callable
from pathlib import Path

from radtune.comfy.install import Install
from radtune.comfy.running import require_stopped
from radtune.comfy.server import COMPILING
from radtune.core.errors import BadInputError, RadtuneError
from radtune.core.files import data_folder_for
from radtune.core.processes import Child, last_line
from radtune.core.progress import Job, Progress
from radtune.launcher import document
from radtune.launcher.read import launcher_text, read_launcher
from radtune.setup.launch_output import LaunchLog
from radtune.setup.preferences import load_preferences

_READY = re.compile(r"To see the GUI go to: (https?://\S+)")
_EVERY_ADDRESS = re.compile(r"//(0\.0\.0\.0|\[::\]):")
_RUNNING = "ComfyUI is running at "
_RESTART_TIMEOUT_SECONDS = 10.0  # HIP can hang a process as it exits.
_OPENS_BROWSER = {"--auto-launch", "--windows-standalone-build"}


class LaunchError(RadtuneError):
    """ComfyUI ended by itself, with an error."""


def address_in(progress: Progress) -> str | None:
    """Where ComfyUI answers, once a launch has reported it."""
    return progress.message.removeprefix(_RUNNING) if progress.message.startswith(_RUNNING) else None


def launch_log(root: Path) -> Path:
    return data_folder_for(root) / "launch.log"


def launch(
    install: Install, job: Job, *, browser: bool = True, echo: Callable[[str], object] = lambda _: None
) -> None:
    """Returns when ComfyUI ends. Cancelling the job stops it."""
    launcher, log = install.launcher, launch_log(install.root)
    if not (
        install.runs_here and launcher.is_file() and document.recognise(launcher_text(launcher), launcher)
    ):
        raise BadInputError(f"{install.root} has no launcher by Radtune that runs here. Run set-up first.")
    require_stopped(install.code)
    browser = browser and load_preferences().open_browser
    # The flag also tells ComfyUI not to open a second tab.
    extra = ["--disable-auto-launch"] if _OPENS_BROWSER & set(read_launcher(launcher).args) else []
    argv = ["cmd", "/d", "/c", f".\\{launcher.name}"] if sys.platform == "win32" else [str(launcher)]
    addresses: list[str] = []
    compiled, began, reported_warning = 0, time.monotonic(), ""
    # The Manager's own restart would, on Windows, end our child and leave a ComfyUI that nobody follows.
    # Given __COMFY_CLI_SESSION__, it creates this file and exits instead.
    restart = log.with_name("manager.reboot")
    with LaunchLog(log) as log_file:

        def note(line: str) -> None:
            nonlocal compiled, reported_warning
            log_file.write_line(line)
            with contextlib.suppress(OSError):  # stdout can be redirected to the same full disk.
                if log_file.warning != reported_warning:
                    reported_warning = log_file.warning
                    echo(f"Warning: {reported_warning}")
                echo(line)
            compiled += COMPILING in line
            addresses.extend(_EVERY_ADDRESS.sub("//127.0.0.1:", found) for found in _READY.findall(line))

        def follow(child: Child) -> None:
            nonlocal browser
            exit_deadline = math.inf
            while child.exit_code is None and time.monotonic() < exit_deadline:
                if restart.exists():
                    exit_deadline = min(exit_deadline, time.monotonic() + _RESTART_TIMEOUT_SECONDS)
                if addresses and browser:
                    browser = False
                    webbrowser.open(addresses[0])
                if COMPILING in child.newest_line:
                    minutes = (time.monotonic() - began) // 60
                    job.report(
                        "ZLUDA is compiling for your card, once",
                        detail=f"Part {compiled}, after {minutes:.0f} minutes. It can take 30.",
                    )
                else:
                    job.report(
                        _RUNNING + addresses[0] if addresses else "Starting ComfyUI",
                        detail=log_file.warning or child.newest_line.rpartition("\r")[2][:200],
                    )
                job.sleep(0.1)

        env = {"PYTHONUNBUFFERED": "1", "__COMFY_CLI_SESSION__": str(restart.with_suffix(""))}
        while True:
            restart.unlink(missing_ok=True)
            with Child([*argv, *extra], env, install.root, note) as child:
                follow(child)
            if not restart.exists():
                break
    if child.exit_code:
        # The last line of a .bat that failed is its "press any key", in any language.
        output = child.output.rstrip().rpartition("\n")[0] if install.windows else child.output
        last = last_line(output).rstrip(".")
        message = f"ComfyUI ended with exit code {child.exit_code}: {last}."
        if log_file.warning:  # Not a LaunchError, for which the doctor would diagnose the truncated log.
            raise RadtuneError(f"{message} {log_file.warning}", child.output)
        raise LaunchError(f"{message} The log is in {log}", child.output)
