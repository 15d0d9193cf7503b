"""Progress out of a long job, and cancellation into it."""

import threading
import time
from collections.abc import Callable

from msgspec import Struct

from radtune.core.errors import CancelledError

_SECONDS_BETWEEN_REPEATS = 0.1


class Progress(Struct, frozen=True):
    message: str
    fraction: float | None = None
    detail: str = ""


class Job:
    def __init__(self, listener: Callable[[Progress], None] = lambda _: None) -> None:
        self._listener = listener
        self._cancelled = threading.Event()
        self._last_message = ""
        self._last_time = 0.0

    def report(self, message: str, fraction: float | None = None, detail: str = "") -> None:
        """Tell the listener, and stop here if the job was cancelled."""
        self.check()
        now = time.monotonic()
        if message != self._last_message or now - self._last_time >= _SECONDS_BETWEEN_REPEATS:
            self._last_message, self._last_time = message, now
            self._listener(Progress(message, fraction, detail))

    def cancel(self) -> None:
        self._cancelled.set()

    def check(self) -> None:
        if self._cancelled.is_set():
            raise CancelledError

    def sleep(self, seconds: float) -> None:
        self._cancelled.wait(seconds)
        self.check()


def format_bytes(count: float) -> str:
    return f"{count / 2**30:.1f} GB" if count >= 2**30 else f"{count / 2**20:.1f} MB"
