"""A proposal, laid out for review."""

from collections.abc import Iterable
from typing import Protocol

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QWidget

from radtune.core.credentials import without_credentials
from radtune.gui.widgets import Card, Column, Notice, fold, label, notices, text_box
from radtune.gui.words import tr
from radtune.setup.planner import Proposal

_LONG_DETAILS = 2  # line breaks


class Described(Protocol):
    @property
    def summary(self) -> str: ...
    @property
    def details(self) -> str: ...


def plan_view(proposal: Proposal) -> list[QWidget]:
    return [*notices(proposal.blockers), *steps_and_remarks(proposal)]


def steps_and_remarks(proposal: Proposal) -> list[QWidget]:
    """Everything but what stands in the way."""
    parts = [steps_card(proposal.plan.steps)]
    if proposal.notes:
        text = tr("Some lines of your launcher are changed or left out. The rest of its settings are kept.")
        parts.append(Notice("info", text, without_credentials("\n".join(proposal.notes))))
    return [*parts, *notices(finding for finding in proposal.findings if finding.severity != "error")]


def steps_card(steps: Iterable[Described]) -> QWidget:
    rows = [_step(number, step) for number, step in enumerate(steps, start=1)]
    return Card(*(rows or [label(tr("Everything is already in place."))]), spacing=10)


def _step(number: int, step: Described) -> QWidget:
    lines: list[QWidget] = [label(step.summary)]
    details = without_credentials(step.details)
    if details.count("\n") >= _LONG_DETAILS:
        lines.append(fold(tr("Details"), text_box(details, step.summary)))
    elif details:
        lines.append(label(details, quiet=True))
    widget, numeral = QWidget(), label(f"{number}.", quiet=True)
    numeral.setFixedWidth(numeral.fontMetrics().horizontalAdvance("00."))
    box = QHBoxLayout(widget)
    box.setContentsMargins(0, 0, 0, 0)
    box.addWidget(numeral, alignment=Qt.AlignmentFlag.AlignTop)
    box.addWidget(Column(*lines, spacing=2), 1)
    return widget
