"""The ComfyUI that the user started here. It has a thread of its own, so the window stays free."""

import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from radtune.comfy.install import locate
from radtune.core.progress import Job, Progress
from radtune.gui.pages.doctor import DoctorPage
from radtune.gui.words import tr
from radtune.gui.worker import Worker
from radtune.setup import launching

if TYPE_CHECKING:
    from radtune.gui.window import Window


class Launching(QObject):
    changed = Signal()

    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._window = window
        self._worker: Worker | None = None
        self.root = Path()
        self.progress = Progress("")
        self.address: str | None = None

    @property
    def running(self) -> bool:
        return self._worker is not None

    def action(self) -> str | None:
        """The main button's text, on a page that launches."""
        if not self.running:
            return tr("Launch ComfyUI")
        return tr("Open in the browser") if self.address else None

    def act(self, root: Path) -> None:
        if self.address:
            webbrowser.open(self.address)
        else:
            self.start(root)

    def start(self, root: Path) -> None:
        def run(job: Job) -> None:
            launching.launch(locate(root), job)

        if not self.running:
            self.root, self.address = root, None
            self._worker = Worker(self, run, self._ended, self._progressed)
            self._progressed(Progress(tr("Starting ComfyUI")))
            self._window.refresh()

    def stop(self) -> None:
        if self._worker:
            self._worker.cancel()
            self._progressed(Progress(tr("Stopping ComfyUI")))

    def _progressed(self, progress: Progress) -> None:
        known, self.progress = self.address, progress
        self.address = known or launching.address_in(progress)
        self.changed.emit()
        if self.address != known:
            self._window.refresh()

    def _ended(self, worker: Worker) -> None:
        window, self._worker, self.address = self._window, None, None
        self.changed.emit()
        if worker.error and not worker.cancelled:
            if isinstance(worker.error, launching.LaunchError) and not window.engaged:
                doctor = DoctorPage(window)
                window.visit(doctor, lambda: doctor.explain_failed_launch(self.root))
            else:
                window.fail(worker.error)
        window.refresh()
