"""The list on the left: the wizard's steps, or the tabs."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QApplication, QLabel, QPushButton

from radtune.gui import theme
from radtune.gui.badge import draw_badge
from radtune.gui.widgets import Column, label, row

# Strokes on a grid of 16 by 16.
_PICTURES: dict[str, list[list[tuple[float, float]]]] = {
    "home": [[(2, 7), (8, 2), (14, 7), (14, 14), (10, 14), (10, 9.5), (6, 9.5), (6, 14), (2, 14), (2, 7)]],
    "tuning": [[(9.5, 1.5), (3, 9), (7.5, 9), (6.5, 14.5), (13, 7), (8.5, 7), (9.5, 1.5)]],
    "doctor": [[(1, 8.5), (4.5, 8.5), (6.5, 3), (9.5, 13.5), (11.5, 8.5), (15, 8.5)]],
    "history": [
        [(5.5, 2), (2, 5.5), (5.5, 9)],
        [(2, 5.5), (10.5, 5.5), (13, 6.8), (14, 9.5), (13, 12.2), (10.5, 13.5), (6, 13.5)],
    ],
    "settings": [
        [(2, 5), (14, 5)],
        [(2, 11), (14, 11)],
        [(10.5, 2.5), (10.5, 7.5)],
        [(5.5, 8.5), (5.5, 13.5)],
    ],
}


class Entry(NamedTuple):
    text: str
    picture: str  # A tab's name, or a kind of badge.
    current: bool
    go: Callable[[], object] | None


class _Item(QPushButton):
    def __init__(self, entry: Entry) -> None:
        super().__init__(entry.text)
        self._entry = entry
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setCheckable(entry.current)  # How a screen reader learns which page is open.
        self.setChecked(entry.current)
        self.setEnabled(entry.go is not None)
        if go := entry.go:
            self.clicked.connect(lambda: go())

    def sizeHint(self) -> QSize:
        line = self.fontMetrics().height()
        return QSize(self.fontMetrics().horizontalAdvance(self.text()) + line + 40, line + 20)

    def paintEvent(self, event: QPaintEvent) -> None:
        palette, shape, side = self.palette(), QRectF(self.rect()), self.fontMetrics().height() + 1
        square = QRectF(14, (shape.height() - side) / 2, side, side)
        ink = theme.ink(
            palette, 255 if self._entry.current or self.isEnabled() or self._entry.picture == "good" else 150
        )
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            lit = self._entry.current or (self.isEnabled() and self.underMouse())
            painter.setPen(QPen(ink, 1) if self.hasFocus() else QPen(Qt.PenStyle.NoPen))
            painter.setBrush(theme.ink(palette, 18 if lit else 0))
            painter.drawRoundedRect(shape.adjusted(0.5, 0.5, -0.5, -0.5), 5, 5)
            painter.setPen(ink)
            text = shape.adjusted(square.right() + 12, 0, 0, 0)
            painter.drawText(text, Qt.AlignmentFlag.AlignVCenter, self.text())
            if self._entry.picture not in _PICTURES:
                draw_badge(painter, self, square, self._entry.picture)
                return
            if self._entry.current:
                painter.fillRect(QRectF(1, square.top(), 3, side), palette.accent())
            painter.translate(square.topLeft())
            painter.scale(side / 16, side / 16)
            painter.setPen(QPen(ink, 1.2, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin))
            for stroke in _PICTURES[self._entry.picture]:
                painter.drawPolyline([QPointF(x, y) for x, y in stroke])


class Sidebar(Column):
    def __init__(self) -> None:
        self._logo, self._top, self._bottom = QLabel(), Column(spacing=2), Column(spacing=2)
        self._shown: object = None
        brand = row(self._logo, label("Radtune", scale=1.3, bold=True), stretch=1)
        brand.setContentsMargins(8, 0, 0, 12)
        super().__init__(brand, self._top)
        self.box.addStretch()
        self.box.addWidget(self._bottom)
        self.box.setContentsMargins(12, 24, 12, 16)
        self.setFixedWidth(self.fontMetrics().height() * 10 + 36)

    def show_entries(self, top: Sequence[Entry], bottom: Sequence[Entry]) -> None:
        wanted = [(entry.text, entry.picture, entry.current, entry.go is None) for entry in (*top, *bottom)]
        if wanted != self._shown:  # Building them anew would take the keyboard's focus away.
            self._shown = wanted
            self._logo.setPixmap(QApplication.windowIcon().pixmap(28))
            self._top.fill(map(_Item, top))
            self._bottom.fill(map(_Item, bottom))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.ink(self.palette(), 7))
            painter.fillRect(self.width() - 1, 0, 1, self.height(), theme.ink(self.palette(), 22))
