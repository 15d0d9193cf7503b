"""The tuner's journal: what is about to run and what is settled, so that an interrupted run resumes."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec
import psutil
from msgspec import Struct

from radtune.core.errors import BadInputError
from radtune.core.files import load_record, save_record

_SAME_BOOT_SECONDS = 30  # Windows works its boot time out from the clock, so it wobbles.
_TOOK_THE_PC_DOWN = "the PC went down while it ran"
_WAS_RUNNING = "it was running when Radtune was killed"


class _Running(Struct, frozen=True):
    trial: str
    optional: bool
    boot_time: float


class _Pages(Struct, kw_only=True):
    format: Literal[1] = 1
    stack: str
    task: str
    running: _Running | None = None
    culprits: dict[str, str] = {}
    suspects: list[str] = []
    settled: dict[str, Any] = {}


class Logbook:
    def __init__(self, path: Path, stack: str, task: str) -> None:
        """Culprits hold for one stack, and settled races for one task on it."""
        self._path, self._pages = path, _Pages(stack=stack, task=task)
        with contextlib.suppress(BadInputError):  # Without one, tuning starts from the beginning.
            if (old := load_record(path, _Pages)).stack == stack:
                self._pages.culprits, self._pages.suspects = old.culprits, old.suspects
                self._blame(old.running)
                self._pages.settled = old.settled if old.task == task else {}
        self.resumed = bool(self._pages.settled)

    def objection(self, trial: str) -> str | None:
        return self._pages.culprits.get(trial)

    @contextlib.contextmanager
    def running(self, trial: str, *, optional: bool) -> Iterator[None]:
        outer = self._pages.running
        self._note(_Running(trial, optional, psutil.boot_time()))
        try:
            yield
        finally:
            self._note(outer)

    def recall[T](self, key: str, kind: type[T], settle: Callable[[], T]) -> T:
        if key in self._pages.settled:
            with contextlib.suppress(msgspec.ValidationError):  # A damaged entry is measured again.
                return msgspec.convert(self._pages.settled[key], kind)
        self._pages.settled[key] = msgspec.to_builtins(settle())
        save_record(self._path, self._pages)
        return msgspec.convert(self._pages.settled[key], kind)

    def close(self) -> None:
        """Only what took the PC down is remembered for later runs."""
        self._pages.culprits = {k: why for k, why in self._pages.culprits.items() if why == _TOOK_THE_PC_DOWN}
        self._pages.settled, self._pages.suspects = {}, []
        self._note(None)

    def _note(self, running: _Running | None) -> None:
        self._pages.running = running
        save_record(self._path, self._pages)

    def _blame(self, running: _Running | None) -> None:
        """A shutdown looks like a crash, so what cannot be done without is blamed only the second time."""
        if running is None:
            return
        rebooted = abs(running.boot_time - psutil.boot_time()) > _SAME_BOOT_SECONDS
        if running.optional or (rebooted and running.trial in self._pages.suspects):
            self._pages.culprits[running.trial] = _TOOK_THE_PC_DOWN if rebooted else _WAS_RUNNING
        elif rebooted:
            self._pages.suspects.append(running.trial)
