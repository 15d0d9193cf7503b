"""The runs that an install has had."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from radtune.gui.long_list import long_list
from radtune.gui.tuning import wording
from radtune.gui.widgets import Card, Column, button, fold, heading, label, row
from radtune.gui.words import tr
from radtune.tuning.results import Result
from radtune.tuning.standing import Standing


def past_runs(
    standing: Standing, show: Callable[[Result], None], compare: Callable[[], None]
) -> list[QWidget]:
    """The newest and the one in use are in sight, and the rest in a fold."""
    if not standing.runs:
        return []

    def line(run: Result) -> QWidget:
        date = wording.when(run)
        state = tr("{date}, in use") if run is standing.applied else tr("{date}, not in use")
        words = Column(label(run.headline), label(state.format(date=date), quiet=True), spacing=0)
        name = tr("Show the run of {date}").format(date=date)
        return row(words, button(tr("Show"), lambda: show(run), name), stretch=0)

    newest, *older = reversed(standing.runs)
    parts = [line(run) for run in (newest, *(run for run in older if run is standing.applied))]
    if rest := [run for run in older if run is not standing.applied]:
        parts.append(fold(tr("Earlier runs ({count})").format(count=len(rest)), long_list(rest, line)))
    title = row(
        heading(tr("Results so far")), button(tr("&Compare with another install..."), compare), stretch=0
    )
    return [Card(title, *parts)]
