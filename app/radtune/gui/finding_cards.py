"""Findings, the ones that matter first, each with its advice and its evidence."""

from collections.abc import Mapping, Sequence

from PySide6.QtWidgets import QCheckBox, QWidget

from radtune.core.findings import Finding
from radtune.gui.long_list import long_list
from radtune.gui.terms import in_window_terms
from radtune.gui.widgets import Card, Column, Notice, fold, label, marked, text_box
from radtune.gui.words import tr

_UNKNOWN = "unknown-failure"


def finding_cards(findings: Sequence[Finding], fixes: Mapping[str, QCheckBox]) -> list[QWidget]:
    """Fixes holds the box that asks for each fix, by the finding's id."""
    boxes = dict(fixes)  # Two findings can share an id, and so a fix.
    matters = [finding for finding in findings if finding.severity != "info" or finding.id in fixes]
    if matters:
        parts = [long_list(matters, lambda finding: _card(finding, boxes.pop(finding.id, None)), 12)]
    else:
        parts = [Notice("good", tr("No problems were found."))]
    if notes := [finding for finding in findings if finding.severity == "info" and finding.id not in fixes]:
        title = tr("Good to know ({count})").format(count=len(notes))
        parts.append(fold(title, long_list(notes, lambda finding: _card(finding, None))))
    return parts


def _card(finding: Finding, fix: QCheckBox | None) -> QWidget:
    lines: list[QWidget] = [label(in_window_terms(finding.message), bold=finding.severity == "error")]
    advice: list[QWidget] = [label(in_window_terms(finding.fix), quiet=True)] if finding.fix else []
    evidence: list[QWidget] = [text_box(finding.evidence, tr("Evidence"))] if finding.evidence else []
    if fix:
        fix.setAccessibleDescription(finding.message)
        lines += [fix, fold(tr("The evidence, and how to fix it by hand"), Column(*evidence, *advice))]
    else:  # With no cause to name, the evidence is the answer.
        lines += [*advice, *(fold(tr("Evidence"), box, opened=finding.id == _UNKNOWN) for box in evidence)]
    return Card(marked(finding.severity, *lines))
