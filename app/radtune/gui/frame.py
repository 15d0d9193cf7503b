"""The parts that every page shares, and how the keyboard moves among them."""

from collections.abc import Iterator
from itertools import pairwise

from PySide6.QtCore import QPoint, QSize, Qt
from PySide6.QtGui import (
    QAccessible,
    QAccessibleAnnouncementEvent,
    QKeyEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
)
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLayout, QPushButton, QScrollArea, QToolButton, QWidget

from radtune.gui import theme
from radtune.gui.buttons import Button, MainButton
from radtune.gui.progress_panel import ProgressPanel
from radtune.gui.sidebar import Sidebar
from radtune.gui.widgets import Column, label, row
from radtune.gui.words import tr

_MARGIN = 24
_WIDEST_LINES = 56  # Longer lines of text are hard to read.
_SLIM_SCROLL_BAR = """
QScrollBar { width: 14px; background: transparent; }
QScrollBar::handle { margin: 4px; min-height: 32px; border-radius: 3px; background: #8a8a8a; }
QScrollBar::add-line, QScrollBar::sub-line { height: 0; }
QScrollBar::add-page, QScrollBar::sub-page { background: transparent; }
"""


class Frame(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setWindowTitle("Radtune")
        self.sidebar, self.progress = Sidebar(), ProgressPanel()
        self.title, self.intro = label(scale=1.75, bold=True), label(quiet=True)
        self.news, self.pages = Column(), Column()
        self.back, self.cancel, self.other = Button(tr("&Back")), Button(tr("Cancel")), Button()
        self.primary = MainButton()
        self.news.hide()
        self.failure: Exception | None = None  # What the news is about, if it is bad.

        content = Column(self.news, self.pages, spacing=12)
        content.box.addStretch()
        content.box.setContentsMargins(_MARGIN, 0, _MARGIN, 8)
        self.scroller = QScrollArea()
        self.scroller.setWidgetResizable(True)
        self.scroller.setFrameShape(QFrame.Shape.NoFrame)
        self.scroller.setWidget(content)
        self.scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        if self.style().name() == "fusion":
            self.scroller.verticalScrollBar().setStyleSheet(_SLIM_SCROLL_BAR)
        head = Column(self.title, self.intro, spacing=4)
        head.box.setContentsMargins(_MARGIN, 20, _MARGIN, 16)
        buttons = row(self.back, QWidget(), self.cancel, self.other, self.primary, stretch=1)
        foot = Column(self.progress, buttons, spacing=12)
        foot.box.setContentsMargins(_MARGIN, 12, _MARGIN, 16)
        self._foot, self._centred = foot, (head, content, foot)
        main = Column(head, self.scroller, foot, spacing=0)
        self.scroller.verticalScrollBar().rangeChanged.connect(lambda *_: self.update())
        both = QHBoxLayout(self)
        both.setContentsMargins(0, 0, 0, 0)
        both.setSpacing(0)
        both.addWidget(self.sidebar)
        both.addWidget(main, 1)
        room = self.screen().availableSize() - QSize(16, 40)  # Less the title bar.
        self.setMinimumSize(QSize(780, 480).boundedTo(room))
        self.resize(QSize(960, 640).boundedTo(room))

    def tell(self, *news: QWidget) -> None:
        self.failure = None
        self.news.fill(news)
        self.news.setVisible(bool(news))
        if news:
            self.scroller.ensureVisible(0, 0)
            self.announce(news[0].accessibleDescription())

    def announce(self, text: str) -> None:
        if QAccessible.isActive():
            QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, text))

    def resizeEvent(self, event: QResizeEvent) -> None:
        spare = self.width() - self.sidebar.width() - self.fontMetrics().height() * _WIDEST_LINES
        side = max(_MARGIN, spare // 2)
        for part in self._centred:
            margins = part.box.contentsMargins()
            part.box.setContentsMargins(side, margins.top(), side, margins.bottom())

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.scroller.verticalScrollBar().maximum():  # A line that the page scrolls away under.
            corner = self._foot.mapTo(self, QPoint())
            with QPainter(self) as painter:
                painter.fillRect(corner.x(), corner.y(), self._foot.width(), 1, theme.ink(self.palette(), 30))

    def focusNextPrevChild(self, next: bool) -> bool:
        if (focused := self.focusWidget()) and not (focused.isVisible() and focused.isEnabled()):
            self.setFocus()  # Qt would hand it on, and the next Enter would press whatever got it.
            return True
        # Qt's own order is that of creation, and pages fill themselves in long after the buttons.
        for one, following in pairwise(_in_reading_order(self)):
            QWidget.setTabOrder(one, following)
        moved = super().focusNextPrevChild(next)
        if (focused := self.focusWidget()) and self.scroller.isAncestorOf(focused):
            self.scroller.ensureWidgetVisible(focused)
        return moved

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, focused = event.key(), self.focusWidget()
        if key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            if not event.isAutoRepeat():  # A held key must not agree to a review that nobody saw.
                (focused if isinstance(focused, QPushButton | QToolButton) else self.primary).click()
        elif key in (Qt.Key.Key_PageUp, Qt.Key.Key_PageDown):
            bar = self.scroller.verticalScrollBar()
            bar.setValue(bar.value() + bar.pageStep() * (1 if key == Qt.Key.Key_PageDown else -1))
        else:
            super().keyPressEvent(event)


def _in_reading_order(part: QWidget | QLayout | None) -> Iterator[QWidget]:
    if isinstance(part, QScrollArea):
        yield from _in_reading_order(part.widget())
    elif isinstance(part, QLayout):
        for item in filter(None, map(part.itemAt, range(part.count()))):
            yield from _in_reading_order(item.widget() or item.layout())
    elif part is not None and part.isVisible():
        if part.focusPolicy().value & Qt.FocusPolicy.TabFocus.value:
            yield part
        yield from _in_reading_order(part.layout())
