"""A run while it goes on: the stage, the time left and the trials so far."""

from PySide6.QtCore import QTimer, Signal

from radtune.core.progress import Progress
from radtune.gui.tuning.trial_table import TrialTable
from radtune.gui.widgets import Card, Column, heading, label, marked
from radtune.gui.words import tr
from radtune.tuning.figures import TrialRow


class LiveView(Column):
    tried = Signal(object)  # The tuner emits it on its own thread.

    def __init__(self) -> None:
        super().__init__(spacing=12)
        self._stage, self._time_left = heading(tr("Getting ready")), label()
        self._count, self._table = label(bold=True), TrialTable()
        self._trials = Column(self._count, self._table, spacing=4)
        advice = tr("Leave the PC alone if you can. If you cancel, you can carry on later.")
        self.fill(
            [
                Card(marked("current", self._stage, self._time_left, label(advice, quiet=True))),
                self._trials,
            ]
        )
        self._trials.hide()
        self._time_left.hide()
        self._waiting: dict[object, TrialRow] = {}
        self._next_row = QTimer(self, singleShot=True, interval=0)
        self._next_row.timeout.connect(self._add)
        self.tried.connect(self._queue)

    def show_progress(self, progress: Progress) -> None:
        self._stage.setText(progress.message)
        self._time_left.setText(progress.detail)
        self._time_left.setVisible(bool(progress.detail))

    def _queue(self, row: TrialRow) -> None:
        """A resumed run reports hundreds at once. One for each turn of the event loop keeps it turning."""
        if not self._waiting:
            self._next_row.start()
        self._waiting[row.key] = row

    def _add(self) -> None:
        row = self._waiting.pop(next(iter(self._waiting)))
        if self._waiting:
            self._next_row.start()
        scroll = self._table.verticalScrollBar()
        following = scroll.value() == scroll.maximum()
        self._table.put(row)
        if following:
            self._table.scrollToBottom()
        rejected = sum(bool(known.trial.problem) for known in self._table.trials.values())
        text = tr("Settings tried so far: {count}. Rejected: {rejected}.")
        self._count.setText(text.format(count=len(self._table.trials), rejected=rejected))
        self._trials.show()
