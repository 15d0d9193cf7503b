"""What is being done, how far it has come, and how long it has to go."""

import time
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer

from radtune.gui.bar import Bar
from radtune.gui.time_left import TimeLeft
from radtune.gui.widgets import Column, label, row
from radtune.gui.words import tr

if TYPE_CHECKING:
    from radtune.core.progress import Progress

_SECONDS_BEFORE_THE_CLOCK = 5


def describe_left(seconds: float) -> str:
    if seconds < 55:
        return tr("Less than a minute left")
    return tr("About {minutes} min left").format(minutes=round(seconds / 60))


class ProgressPanel(Column):
    def __init__(self) -> None:
        self._status, self._clock, self._detail, self._left = (label(quiet=n > 0) for n in range(4))
        self._bar = Bar()
        for text in (self._status, self._clock, self._detail, self._left):
            text.setWordWrap(False)  # A changing height would shake the page above.
        for text in (self._clock, self._left):
            text.setAlignment(Qt.AlignmentFlag.AlignRight)
            text.setMinimumWidth(0)
        top, bottom = row(self._status, self._clock, stretch=0), row(self._detail, self._left, stretch=0)
        super().__init__(top, self._bar, bottom, spacing=6)
        self._ticker = QTimer(self, interval=1000)
        self._ticker.timeout.connect(self._tick)
        self._began, self._time_left = 0.0, TimeLeft()
        self.hide()

    @property
    def status(self) -> str:
        return self._status.text()

    def begin(self) -> None:
        self._began, self._time_left = time.monotonic(), TimeLeft()
        self._tick()
        self._ticker.start()
        self.say(tr("One moment"))
        self.show()

    def end(self) -> None:
        self._ticker.stop()
        self.hide()

    def say(self, status: str, fraction: float | None = None, detail: str = "") -> None:
        self._status.setText(status)
        self._detail.setText(" ".join(detail.split()))
        self._bar.setAccessibleName(status)
        self._bar.setRange(0, 0 if fraction is None else 1000)
        self._bar.setValue(round(min(fraction or 0, 1) * 1000))
        left = self._time_left.estimate(status, fraction, time.monotonic())
        said = " left" in detail  # The tuner knows its own time better.
        self._left.setText("" if left is None or said else describe_left(left))

    def show_progress(self, progress: Progress) -> None:
        self.say(progress.message, progress.fraction, progress.detail)

    def _tick(self) -> None:
        """A running clock shows that a silent step is alive."""
        seconds = int(time.monotonic() - self._began)
        self._clock.setText(f"{seconds // 60}:{seconds % 60:02}" * (seconds >= _SECONDS_BEFORE_THE_CLOCK))
