"""A thin progress bar. Fusion's own looks full when it means that it does not know."""

from PySide6.QtCore import QRectF, Qt, QTimer
from PySide6.QtGui import QHideEvent, QPainter, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QProgressBar

from radtune.gui import theme

_FRAMES = 50
_RUNNER = 0.25  # Its share of the width.


class Bar(QProgressBar):
    def __init__(self) -> None:
        super().__init__(textVisible=False, minimum=0, maximum=0)
        self.setFixedHeight(6)
        self._frame = _FRAMES // 3
        self._timer = QTimer(self, interval=40)
        self._timer.timeout.connect(self._step)

    def showEvent(self, event: QShowEvent) -> None:
        self._timer.start()

    def hideEvent(self, event: QHideEvent) -> None:
        self._timer.stop()

    def paintEvent(self, event: QPaintEvent) -> None:
        track = QRectF(self.rect())
        if self.maximum():
            start, share = 0.0, self.value() / self.maximum()
        else:
            start, share = self._frame / _FRAMES * (1 + _RUNNER) - _RUNNER, _RUNNER
        filled = QRectF(start * track.width(), 0, share * track.width(), track.height()) & track
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            for shape, colour in (
                (track, theme.ink(self.palette(), 36)),
                (filled, self.palette().accent().color()),
            ):
                painter.setBrush(colour)
                painter.drawRoundedRect(shape, 3, 3)

    def _step(self) -> None:
        if not self.maximum():
            self._frame = (self._frame + 1) % _FRAMES
            self.update()
