"""The window's one job at a time: its progress, its failure, and stopping it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from PySide6.QtWidgets import QApplication

from radtune.gui import desktop
from radtune.gui.frame import Frame
from radtune.gui.words import tr

if TYPE_CHECKING:
    from radtune.core.progress import Job, Progress
    from radtune.gui.page import Page
    from radtune.gui.worker import Worker


class Workbench(Frame):
    page: Page

    def __init__(self) -> None:
        super().__init__()
        self._worker: Worker | None = None
        self._looking = False
        self._taskbar = desktop.Taskbar(self)
        self.cancel.clicked.connect(self.stop_work)

    @property
    def busy(self) -> bool:
        return self._worker is not None

    @property
    def engaged(self) -> bool:
        """Busy with work that cannot just be dropped."""
        return self.busy and not self._looking

    @property
    def stopping(self) -> bool:
        return self._worker is not None and self._worker.cancelled

    def work[T](self, task: Callable[[Job], T], then: Callable[[T], Any], *, looking: bool = False) -> None:
        from radtune.gui.worker import Worker

        if self.engaged:
            return  # Two changes at once are never wanted, and a double click can ask for them.
        self.drop_look()
        self._looking = looking
        if not looking or self.failure:
            self.tell()
        self.progress.begin()
        self._worker = Worker(self, task, lambda worker: self._ended(worker, then), self._progressed)
        if not looking:
            desktop.keep_awake(True)
            self._taskbar.show(None)
        self.refresh()

    def drop_look(self) -> None:
        if self._worker and self._looking:
            self._worker.drop()
            self._worker = None
            self.progress.end()

    def stop_work(self) -> None:
        if self._worker:
            self._worker.cancel()
            self.progress.say(tr("Stopping, and putting back what was changed"))
            self.refresh()

    def refresh(self) -> None:
        raise NotImplementedError

    def fail(self, error: Exception) -> None:
        raise NotImplementedError

    def _progressed(self, progress: Progress) -> None:
        self.progress.show_progress(progress)
        if self.engaged:
            self._taskbar.show(progress.fraction)
        self.page.progressed(progress)

    def _ended(self, worker: Worker, then: Callable[[Any], Any]) -> None:
        if self.engaged:
            desktop.keep_awake(False)
            self._taskbar.clear()
            QApplication.alert(self)
        self._worker = None
        self.progress.end()
        try:
            if worker.error:
                self.fail(worker.error)
                self.page.stopped()
            else:
                then(worker.value)
        finally:
            self.refresh()
