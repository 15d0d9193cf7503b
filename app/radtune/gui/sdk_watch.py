"""Notice that the user has installed a HIP SDK, for as long as the notice that asks for it is shown."""

from collections.abc import Callable

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from radtune.gui.worker import Worker
from radtune.machine.detect import Machine, installed_sdks
from radtune.machine.evidence import Sdk

MILLISECONDS_BETWEEN_LOOKS = 3000


class SdkWatch(QTimer):
    def __init__(self, notice: QWidget, machine: Machine, changed: Callable[[], object]) -> None:
        super().__init__(notice, singleShot=True, interval=MILLISECONDS_BETWEEN_LOOKS)
        self._notice, self._changed = notice, changed
        self._known = machine.evidence.hip_sdks
        self._last: tuple[Sdk, ...] | None = None
        self.timeout.connect(self._look)
        self.start()

    def _look(self) -> None:
        self._worker = Worker(self, lambda _: installed_sdks(), self._compare)

    def _compare(self, worker: Worker) -> None:
        # Twice the same, since AMD's installer may still be copying.
        settled, self._last = not worker.error and worker.value == self._last, worker.value
        if settled and self._last != self._known and self._notice.isVisible():
            self._changed()
        else:
            self.start()
