"""The one door for child processes: clean environment, captured output, no survivors."""

import collections
import contextlib
import ctypes
import functools
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Self

import psutil
from msgspec import Struct

from radtune.core.progress import Job

if sys.platform == "win32":
    from radtune.core import win32

_OUR_VARIABLES = ("PYTHONHOME", "PYTHONPATH", "QT_PLUGIN_PATH", "QML2_IMPORT_PATH", "_PYI_")
_ANSI_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_KEPT_LINES = 400
_SECONDS_TO_EXIT = 10.0  # On Windows, HIP can hang a process as it exits.
_PR_SET_PDEATHSIG = 1


def child_environment(changes: Mapping[str, str] | None = None) -> dict[str, str]:
    """The user's environment, less what only Radtune's own Python and Qt should see."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(_OUR_VARIABLES)}
    if bundle := getattr(sys, "_MEIPASS", None):
        entries = env.get("PATH", "").split(os.pathsep)
        env["PATH"] = os.pathsep.join(entry for entry in entries if not Path(entry).is_relative_to(bundle))
    for name, value in (changes or {}).items():
        if value:
            env[name] = value
        else:
            env.pop(name, None)
    return env


class Child:
    def __init__(
        self,
        argv: Sequence[str | Path],
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        on_line: Callable[[str], object] = lambda _: None,
        *,
        empty_variables: Collection[str] = (),
        exit_with_parent: bool = False,
    ) -> None:
        """On Linux, exit_with_parent kills the child when this thread ends. Windows has a job object."""
        self._on_line = on_line
        environment = dict.fromkeys(empty_variables, "") | child_environment(
            {"PYTHONIOENCODING": "utf-8", **(env or {})}
        )
        set_death_signal = None
        if sys.platform == "linux" and exit_with_parent:
            set_death_signal = functools.partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, signal.SIGKILL)

        def start(flags: int = 0) -> subprocess.Popen[bytes]:
            return subprocess.Popen(
                argv,
                env=environment,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                creationflags=flags,
                preexec_fn=set_death_signal,  # Safe beside threads: one C call, which takes no lock.
            )

        if sys.platform == "win32":
            self._process = win32.start_tied(start)
        else:
            self._process = start()
        self._lines: collections.deque[str] = collections.deque(maxlen=_KEPT_LINES)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as stream:
            for line in stream:
                self._lines.append(_ANSI_COLOUR.sub("", line.decode(errors="replace")).rstrip())
                self._on_line(self._lines[-1])

    @property
    def newest_line(self) -> str:
        return self._lines[-1].strip() if self._lines else ""

    @property
    def output(self) -> str:
        return "\n".join(self._lines.copy())

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    def stop(self) -> None:
        if self.exit_code is None:
            # zluda.exe and a Windows venv's python.exe both run the real Python as their child.
            with contextlib.suppress(psutil.Error, OSError):
                for descendant in psutil.Process(self._process.pid).children(recursive=True):
                    with contextlib.suppress(psutil.Error):
                        descendant.kill()
            self._process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):  # A process blocked in a driver survives a kill.
            self._process.wait(_SECONDS_TO_EXIT)
        self._reader.join(timeout=5)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Outcome(Struct, frozen=True):
    exit_code: int | None  # None: it ran past its time limit.
    output: str

    def tagged(self, tag: str) -> str | None:
        """The rest of the last line that starts with the tag: an answer amid other output."""
        lines = [line for line in self.output.splitlines() if line.startswith(tag)]
        return lines[-1].removeprefix(tag) if lines else None


def run(
    argv: Sequence[str | Path],
    timeout: float,
    job: Job | None = None,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    message: str = "",
    answer_tag: str = "",
    empty_variables: Collection[str] = (),
) -> Outcome:
    """With a message, the job's progress shows it, and the child's newest line.

    With a tag, the child is killed _SECONDS_TO_EXIT after its answer, which the output always includes.
    """
    job = job or Job()
    deadline = time.monotonic() + timeout

    answer = ""

    def watch(line: str) -> None:
        nonlocal deadline, answer
        if answer_tag and line.startswith(answer_tag):
            answer, deadline = line, min(deadline, time.monotonic() + _SECONDS_TO_EXIT)

    with Child(argv, env, cwd, watch, empty_variables=empty_variables) as child:
        while (exit_code := child.exit_code) is None and time.monotonic() < deadline:
            if message:
                job.report(message, detail=child.newest_line[:200])
            job.sleep(0.01)
    output = child.output  # Only the last _KEPT_LINES, which a crash dump at exit can fill.
    return Outcome(exit_code, output if answer in output else f"{answer}\n{output}")


def last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2].strip() or "it printed nothing"


def own_command(*args: str) -> list[str]:
    """The command line that starts another Radtune."""
    if getattr(sys, "frozen", False):
        return [str(Path(sys.executable).with_name("radtune.exe")), *args]
    return [sys.executable, "-m", "radtune", *args]
