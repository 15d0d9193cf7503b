"""A status as a shape, a colour and a spoken word, so that none of the three has to carry it alone."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from radtune.gui import theme
from radtune.gui.words import tr

# Strokes on a grid of 16 by 16.
_GLYPHS: dict[str, list[list[tuple[float, float]]]] = {
    "good": [[(4.8, 8.3), (7, 10.5), (11.2, 5.8)]],
    "info": [[(8, 4.6), (8, 4.7)], [(8, 7.4), (8, 11.4)]],
    "warning": [[(8, 4.4), (8, 8.6)], [(8, 11.3), (8, 11.4)]],
    "error": [[(5.4, 5.4), (10.6, 10.6)], [(10.6, 5.4), (5.4, 10.6)]],
    "current": [[(7, 5), (10, 8), (7, 11)]],
}


def draw_badge(painter: QPainter, owner: QWidget, square: QRectF, kind: str) -> None:
    """The kind is a severity, current or waiting."""
    palette = owner.palette()
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.translate(square.topLeft())
    painter.scale(square.width() / 16, square.height() / 16)
    if kind == "waiting":
        painter.setPen(QPen(theme.ink(palette, 110), 1.2))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawEllipse(QRectF(1, 1, 14, 14))
    else:
        ground = palette.accent().color() if kind == "current" else theme.status_colour(palette, kind)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(ground)
        painter.drawEllipse(QRectF(0.4, 0.4, 15.2, 15.2))
        pen = QPen(theme.ink_on(ground), 1.7)
        pen.setCapStyle(Qt.PenCapStyle.RoundCap)
        pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
        painter.setPen(pen)
        for stroke in _GLYPHS[kind]:
            painter.drawPolyline([QPointF(x, y) for x, y in stroke])
    painter.restore()


class Badge(QWidget):
    def __init__(self, kind: str) -> None:
        super().__init__()
        side = self.fontMetrics().height() + 1
        self.setFixedSize(side, side)
        self.show_as(kind)

    def show_as(self, kind: str) -> None:
        self.kind = kind
        words = {
            "good": tr("Fine"),
            "info": tr("Note"),
            "warning": tr("Warning"),
            "error": tr("Error"),
            "current": tr("Now"),
            "waiting": tr("Still to come"),
        }
        self.setAccessibleName(words[kind])
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            draw_badge(painter, self, QRectF(self.rect()), self.kind)
