"""Every trial, as a table."""

from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem

from radtune.gui.tuning import wording
from radtune.gui.words import tr
from radtune.tuning.figures import TrialRow

_SETTING, _OUTCOME = 1, 5
_VISIBLE_ROWS = 9


class TrialTable(QTableWidget):
    def __init__(self, rows: Iterable[TrialRow] = ()) -> None:
        titles = [tr("Stage"), tr("Setting"), tr("Time"), tr("First run"), tr("VRAM"), tr("Outcome")]
        super().__init__(0, len(titles))
        self.trials: dict[str, TrialRow] = {}
        self.setAccessibleName(tr("Trials"))
        self.setHorizontalHeaderLabels(titles)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setTabKeyNavigation(False)  # Tab has to leave the table.
        height, header = self.fontMetrics().height() + 8, self.horizontalHeader()
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(height)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        header.setHighlightSections(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(_SETTING, QHeaderView.ResizeMode.Stretch)
        header.sectionResized.connect(lambda *_: self.resizeRowsToContents())  # Long settings wrap.
        self.setFixedHeight(height * (_VISIBLE_ROWS + 1) + 4)
        for row in rows:
            self.put(row)

    @property
    def selected(self) -> TrialRow | None:
        return list(self.trials.values())[self.currentRow()] if self.currentRow() >= 0 else None

    def sizeHintForColumn(self, column: int) -> int:
        return super().sizeHintForColumn(column) + self.fontMetrics().height()

    def put(self, row: TrialRow) -> None:
        """Add it, or bring its line up to date."""
        self.trials[row.key], trial = row, row.trial
        self.setRowCount(len(self.trials))
        line = list(self.trials).index(row.key)
        cells = [
            row.label,
            row.words,
            wording.duration(trial.median) if trial.seconds else "",
            wording.duration(trial.first_seconds or trial.restart_seconds),
            wording.memory(trial.peak_bytes),
            _outcome(row),
        ]
        for column, text in enumerate(cells):
            item, font = QTableWidgetItem(text), self.font()
            font.setBold(row.chosen)
            item.setFont(font)
            if column == _OUTCOME:
                item.setData(Qt.ItemDataRole.AccessibleDescriptionRole, trial.problem or "")
            self.setItem(line, column, item)


def details_of(row: TrialRow) -> str:
    if row.trial.problem:
        return tr("{setting}: rejected, because {reason}.").format(
            setting=row.words, reason=row.trial.problem
        )
    if not row.trial.seconds:
        return tr("{setting}: run once, to check its image.").format(setting=row.words)
    return tr("{setting}: {times}. Timed runs: {count}.").format(
        setting=row.words, times=wording.times(row.trial.seconds), count=len(row.trial.seconds)
    )


def _outcome(row: TrialRow) -> str:
    if row.trial.problem:
        return tr("Rejected")
    if row.chosen:
        return tr("Chosen")
    return tr("Right image") if row.trial.compared else tr("Not checked")
