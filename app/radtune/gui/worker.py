"""Run a job off the window's thread. The job's thread never touches Qt, so it may outlive the window."""

import queue
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, QTimer

from radtune.core.progress import Job, Progress

_THREAD_NAME = "window job"
_POLL_MILLISECONDS = 15
_REPORTS_PER_POLL = 8  # A burst of them must not hold the event loop.


class Worker:
    def __init__(
        self,
        owner: QObject,
        task: Callable[[Job], Any],
        ended: Callable[[Worker], object],
        progressed: Callable[[Progress], object] = lambda _: None,
    ) -> None:
        # Each call into Qt gives up the interpreter, and waits this long to get it back from a busy job.
        sys.setswitchinterval(0.0005)
        self._reports: queue.SimpleQueue[Progress] = queue.SimpleQueue()
        self._ended, self._progressed = ended, progressed
        self.job = Job(self._reports.put)
        self.cancelled = False
        self.value: Any = None
        self.error: Exception | None = None
        self._thread = threading.Thread(target=self._run, args=(task,), name=_THREAD_NAME, daemon=True)
        self._timer = QTimer(owner, interval=_POLL_MILLISECONDS)
        self._timer.timeout.connect(self._poll)
        self._timer.start()
        self._thread.start()

    def cancel(self) -> None:
        self.cancelled = True
        self.job.cancel()

    def drop(self) -> None:
        """Cancel it, and hear no more of it."""
        self.cancel()
        self._stop_listening()

    def _run(self, task: Callable[[Job], Any]) -> None:
        try:
            self.value = task(self.job)
        except Exception as error:
            self.error = error

    def _poll(self) -> None:
        over = not self._thread.is_alive()
        for _ in range(min(self._reports.qsize(), _REPORTS_PER_POLL)):
            progress = self._reports.get()
            if not self.cancelled:
                self._progressed(progress)
        if over and self._reports.empty() and self._timer.isActive():
            self._stop_listening()
            self._ended(self)

    def _stop_listening(self) -> None:
        self._timer.stop()
        self._timer.deleteLater()


def wait_for_dropped_jobs(seconds: float) -> None:
    """So that they can stop the processes they started."""
    deadline = time.monotonic() + seconds
    for thread in threading.enumerate():
        if thread.name == _THREAD_NAME:
            thread.join(max(0, deadline - time.monotonic()))
