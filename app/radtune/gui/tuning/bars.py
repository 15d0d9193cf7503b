"""Two times as bars, each with the spread of its runs."""

import statistics
from collections.abc import Iterable, Sequence

from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from radtune.gui import theme
from radtune.gui.tuning import wording

_GAP, _TICK = 10, 3
_WIDEST_NAME = 14  # In lines' heights.


class Bars(QWidget):
    def __init__(
        self, title: str, rows: Sequence[tuple[str, list[float]]], longest: float, lit: int | None
    ) -> None:
        """Bars that share longest are drawn to one scale. The row at lit has the accent colour."""
        super().__init__()
        self.rows, self._longest, self._lit = rows, longest, lit
        self.setFixedHeight(len(rows) * self._row_height())
        told = ". ".join(f"{name}: {wording.times(seconds)}" for name, seconds in rows)
        self.setAccessibleName(f"{title}. {told}")

    def paintEvent(self, event: QPaintEvent) -> None:
        metrics, palette, height = self.fontMetrics(), self.palette(), self._row_height()
        names = [
            metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, _WIDEST_NAME * metrics.height())
            for name, _ in self.rows
        ]
        left = max(map(metrics.horizontalAdvance, names)) + _GAP
        text_width = metrics.horizontalAdvance(wording.times([88.88, 88.88])) + _GAP
        scale = max(_GAP, self.width() - left - text_width) / self._longest
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for index, (_, seconds) in enumerate(self.rows):
                line = QRectF(0, index * height, self.width(), height)
                end = left + max(2, max(seconds) * scale) + _GAP if seconds else left
                if seconds:
                    colour = palette.accent().color() if index == self._lit else theme.ink(palette, 70)
                    self._draw_bar(
                        painter, line.adjusted(left, 3, 0, -3), [s * scale for s in seconds], colour
                    )
                painter.setPen(theme.ink(palette))
                painter.drawText(line, Qt.AlignmentFlag.AlignVCenter, names[index])
                if not seconds:
                    painter.setPen(theme.status_colour(palette, "error"))
                painter.drawText(
                    line.translated(end, 0), Qt.AlignmentFlag.AlignVCenter, wording.times(seconds)
                )

    def _draw_bar(self, painter: QPainter, room: QRectF, lengths: list[float], colour: QColor) -> None:
        room.setWidth(max(2, statistics.median(lengths)))
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colour)
        painter.drawRoundedRect(room, 3, 3)
        best, worst, middle = room.left() + min(lengths), room.left() + max(lengths), room.center().y()
        if worst - best >= _TICK:  # Narrower, it would look like a speck of dirt.
            painter.setPen(theme.ink(self.palette()))
            painter.drawLine(QLineF(best, middle, worst, middle))
            for x in (best, worst):
                painter.drawLine(QLineF(x, middle - _TICK, x, middle + _TICK))

    def _row_height(self) -> int:
        return self.fontMetrics().height() + 4


def longest_of(times: Iterable[list[float]]) -> float:
    return max((max(seconds) for seconds in times if seconds), default=0) or 1
