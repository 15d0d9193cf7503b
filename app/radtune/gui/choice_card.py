"""One of several answers, as a card that can be clicked anywhere."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QMouseEvent
from PySide6.QtWidgets import QButtonGroup, QLabel, QWidget

from radtune.gui.widgets import Card, option


class ChoiceCard(Card):
    def __init__(self, group: QButtonGroup, number: int, title: str, details: str, *more: QWidget) -> None:
        answer = option(group, number, title, details)
        super().__init__(answer, *more)
        self._button = group.button(number)
        font = self._button.font()
        font.setBold(True)
        self._button.setFont(font)
        self._button.toggled.connect(lambda: self.update())
        for note in answer.findChildren(QLabel):
            note.setTextInteractionFlags(Qt.TextInteractionFlag.NoTextInteraction)

    def edge(self) -> QColor:
        return self.palette().accent().color() if self._button.isChecked() else super().edge()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._button.click()
