"""Work that runs beside the job, until the job needs its result."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait

from radtune.core.progress import Job, Progress

_POLL_SECONDS = 0.05
_SECONDS_TO_STOP = 0.3


class Errand[T]:
    def __init__(self, task: Callable[[Job], T]) -> None:
        self._task = task
        self._run: tuple[Job, Future[T]] | None = None
        self.progress: Progress | None = None

    def start(self) -> Future[T]:
        if self._run is None:
            self._run = Job(lambda progress: setattr(self, "progress", progress)), Future()
            # A daemon, so that a stalled connection holds up neither a cancel nor the exit.
            threading.Thread(target=self._work, args=self._run, daemon=True).start()
        return self._run[1]

    def result(self, job: Job) -> T:
        future = self.start()
        while not future.done():
            wait([future], _POLL_SECONDS)
            job.check()
            if shown := self.progress:
                job.report(shown.message, shown.fraction, shown.detail)
        return future.result()

    def stop(self) -> None:
        """Cancel it and forget its outcome, so that a second try starts afresh."""
        run, self._run = self._run, None
        if run:
            run[0].cancel()
            wait([run[1]], _SECONDS_TO_STOP)

    def _work(self, job: Job, future: Future[T]) -> None:
        try:
            future.set_result(self._task(job))
        except BaseException as error:
            future.set_exception(error)


def interruptibly[T](task: Callable[[Job], T], job: Job) -> T:
    """For a task that can block on the network, where it would not notice a cancel."""
    errand = Errand(task)
    try:
        return errand.result(job)
    finally:
        errand.stop()
