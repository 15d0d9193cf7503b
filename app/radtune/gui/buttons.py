"""Qt's buttons, touched up where a style falls short."""

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import (
    QCheckBox,
    QPushButton,
    QRadioButton,
    QStyle,
    QStyleOptionButton,
    QToolButton,
)

from radtune.gui import theme


class Button(QPushButton):
    def sizeHint(self) -> QSize:
        line = self.fontMetrics().height()
        text = self.fontMetrics().size(Qt.TextFlag.TextShowMnemonic, self.text())
        return super().sizeHint().expandedTo(QSize(max(text.width() + 2 * line, 6 * line), line + 15))

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()


class MainButton(Button):
    """In the accent colour, which no style gives a button outside a dialog."""

    def paintEvent(self, event: QPaintEvent) -> None:
        palette, shape = self.palette(), QRectF(self.rect())
        ground = palette.accent().color() if self.isEnabled() else theme.ink(palette, 30)
        ink = theme.ink_on(ground) if self.isEnabled() else theme.ink(palette, 105)
        if self.isEnabled() and (self.isDown() or self.underMouse()):
            ground.setAlpha(200 if self.isDown() else 228)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(ground)
            painter.drawRoundedRect(shape, 4, 4)
            painter.setPen(QPen(ink, 1))
            if self.hasFocus() and self.window().testAttribute(Qt.WidgetAttribute.WA_KeyboardFocusChange):
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawRoundedRect(shape.adjusted(2.5, 2.5, -2.5, -2.5), 2, 2)
            painter.drawText(shape, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextHideMnemonic, self.text())


class Toggle(QToolButton):
    """Opens a fold. The styles would draw it pressed, and with an arrow the size of an icon."""

    def sizeHint(self) -> QSize:
        line = self.fontMetrics().height()
        return self.fontMetrics().size(Qt.TextFlag.TextShowMnemonic, self.text()) + QSize(line + 12, 10)

    def paintEvent(self, event: QPaintEvent) -> None:
        palette, shape, line = self.palette(), QRectF(self.rect()), self.fontMetrics().height()
        pen = QPen(theme.ink(palette), 1.2)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(pen if self.hasFocus() else QPen(Qt.PenStyle.NoPen))
            painter.setBrush(theme.ink(palette, 16 if self.underMouse() else 0))
            painter.drawRoundedRect(shape.adjusted(0.6, 0.6, -0.6, -0.6), 4, 4)
            painter.setPen(pen)
            flags = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextHideMnemonic
            painter.drawText(shape.adjusted(line + 4, 0, 0, 0), flags, self.text())
            painter.translate(line / 2 + 1, shape.center().y())
            painter.rotate(90 * self.isChecked())
            painter.drawPolyline([QPointF(-2, -4), QPointF(2, 0), QPointF(-2, 4)])


class Radio(QRadioButton):
    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        _outline(self, QStyle.SubElement.SE_RadioButtonIndicator, roundness=100)


class Tick(QCheckBox):
    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        _outline(self, QStyle.SubElement.SE_CheckBoxIndicator, roundness=20)


def _outline(button: Radio | Tick, part: QStyle.SubElement, roundness: int) -> None:
    """Fusion draws these black on black in the dark."""
    palette = button.palette()
    if button.style().name() == "fusion" and button.isEnabled():
        look = QStyleOptionButton()
        button.initStyleOption(look)
        shape = QRectF(button.style().subElementRect(part, look, button)).adjusted(0.6, 0.6, -0.6, -0.6)
        with QPainter(button) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(palette.accent() if button.isChecked() else theme.ink(palette, 130), 1.2))
            painter.drawRoundedRect(shape, roundness, roundness, Qt.SizeMode.RelativeSize)
