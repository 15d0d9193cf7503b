"""Small parts shared by the pages. All text is plain, since much of it comes from users' files."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QPainter, QPaintEvent, QPalette
from PySide6.QtWidgets import (
    QButtonGroup,
    QCheckBox,
    QHBoxLayout,
    QLabel,
    QPlainTextEdit,
    QPushButton,
    QSizePolicy,
    QStyle,
    QVBoxLayout,
    QWidget,
)

from radtune.gui import theme
from radtune.gui.badge import Badge
from radtune.gui.buttons import Button, Radio, Tick, Toggle
from radtune.gui.terms import in_window_terms
from radtune.gui.words import tr

if TYPE_CHECKING:
    from radtune.core.findings import Finding


def label(text: str = "", *, scale: float = 1.0, bold: bool = False, quiet: bool = False) -> QLabel:
    widget = QLabel()
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setText(text)
    widget.setWordWrap(True)
    widget.setMinimumWidth(1)  # A long path must not widen the window.
    widget.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    font = widget.font()
    font.setPointSizeF(font.pointSizeF() * scale)
    font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    widget.setFont(font)
    if quiet:
        widget.setForegroundRole(QPalette.ColorRole.PlaceholderText)
    return widget


def heading(text: str) -> QLabel:
    return label(text, scale=1.1, bold=True)


def button(text: str, act: Callable[[], object], name: str = "") -> QPushButton:
    """The name is for screen readers, where the text alone does not say what the button acts on."""
    widget = Button(text)
    widget.setAccessibleName(name)
    widget.clicked.connect(lambda: act())
    return widget


def literal(text: str) -> str:
    """For a button, which would take an ampersand for a mnemonic."""
    return text.replace("&", "&&")


def tick(text: str, checked: bool, toggled: Callable[[bool], object] = lambda _: None) -> QCheckBox:
    widget = Tick(text)
    widget.setChecked(checked)
    widget.setMinimumWidth(1)
    widget.toggled.connect(toggled)
    return widget


class Column(QWidget):
    def __init__(self, *children: QWidget, spacing: int = 8) -> None:
        super().__init__()
        self.box = QVBoxLayout(self)
        self.box.setContentsMargins(0, 0, 0, 0)
        self.box.setSpacing(spacing)
        self.fill(children)

    def fill(self, children: Iterable[QWidget]) -> None:
        """Replace the contents. What is not among the new children is deleted."""
        new = list(children)
        while item := self.box.takeAt(0):
            if (old := item.widget()) and old not in new:
                old.hide()
                old.deleteLater()
        for child in new:
            self.box.addWidget(child)


class Card(Column):
    def __init__(self, *children: QWidget, spacing: int = 8) -> None:
        super().__init__(*children, spacing=spacing)
        self.box.setContentsMargins(16, 12, 16, 12)

    def ground(self) -> QColor:
        return theme.card_colour(self.palette())

    def edge(self) -> QColor:
        return theme.ink(self.palette(), 28)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(self.edge())
            painter.setBrush(self.ground())
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)


def row(*children: QWidget, stretch: int | None = None) -> QWidget:
    """Side by side. The child at stretch takes the spare width; with none, it is left at the end."""
    widget = QWidget()
    box = QHBoxLayout(widget)
    box.setContentsMargins(0, 0, 0, 0)
    box.setSpacing(8)
    for index, child in enumerate(children):
        box.addWidget(child, index == stretch)
    if stretch is None:
        box.addStretch()
    return widget


def marked(kind: str, *lines: QWidget) -> QWidget:
    """A badge, with these beside it."""
    widget = QWidget()
    box = QHBoxLayout(widget)
    box.setContentsMargins(0, 0, 0, 0)
    box.setSpacing(10)
    box.addWidget(Badge(kind), alignment=Qt.AlignmentFlag.AlignTop)
    box.addWidget(Column(*lines, spacing=4), 1)
    return widget


def fold(title: str, content: QWidget, *, opened: bool = False) -> QWidget:
    toggle = Toggle()
    toggle.setText(title)
    toggle.setCheckable(True)
    toggle.setAttribute(Qt.WidgetAttribute.WA_Hover)
    toggle.toggled.connect(content.setVisible)
    content.hide()
    both = Column(toggle, content, spacing=4)
    toggle.setChecked(opened)
    return both


def late_fold(title: str, build: Callable[[], QWidget], *, opened: bool = False) -> QWidget:
    """For content that is slow to build, and that few people open."""

    def fill() -> None:
        if not content.box.count():
            content.fill([build()])

    content = Column()
    both = fold(title, content)
    (toggle,) = both.findChildren(Toggle)
    toggle.toggled.connect(lambda _: fill())
    toggle.setChecked(opened)
    return both


def text_box(text: str, name: str) -> QPlainTextEdit:
    box = QPlainTextEdit()
    box.setPlainText(text)
    box.setReadOnly(True)
    box.setTabChangesFocus(True)
    box.setAccessibleName(name)
    box.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
    box.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    box.setFixedHeight(box.fontMetrics().lineSpacing() * min(text.count("\n") + 4, 14))
    return box


def option(group: QButtonGroup, number: int, title: str, details: str) -> QWidget:
    choice = Radio(literal(title))
    choice.setAccessibleDescription(details)
    choice.setMinimumWidth(1)
    group.addButton(choice, number)
    note, metric = label(details, quiet=True), choice.style().pixelMetric
    note.setIndent(
        metric(QStyle.PixelMetric.PM_ExclusiveIndicatorWidth)
        + metric(QStyle.PixelMetric.PM_RadioButtonLabelSpacing)
    )
    return Column(choice, note, spacing=0)


class Notice(Card):
    """The severity is good, info, warning or error."""

    def __init__(self, severity: str, text: str, details: str = "", actions: Sequence[QWidget] = ()) -> None:
        text = in_window_terms(text)
        parts: list[QWidget] = [label(text)]
        if actions:
            parts.append(row(*actions))
            parts[-1].setContentsMargins(0, 4, 0, 0)
        if details:
            parts.append(fold(tr("Details"), text_box(details, tr("Details"))))
        super().__init__(marked(severity, *parts))
        self.severity = severity
        self.setAccessibleDescription(text)

    def ground(self) -> QColor:
        return theme.status_tint(self.palette(), self.severity)


def notices(findings: Iterable[Finding]) -> list[QWidget]:
    return [Notice(finding.severity, finding.text, finding.evidence) for finding in findings]
