"""The diagnostic bundle: every file on show, any of them left out, and then saved or copied."""

from collections.abc import Callable
from pathlib import Path

import platformdirs
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QPlainTextEdit

from radtune.core.progress import Job
from radtune.doctor.bundle import Bundle, collect, save
from radtune.doctor.diagnosis import Diagnosis
from radtune.doctor.last_resort import any_diagnosis
from radtune.gui import dialogs
from radtune.gui.page import Page, Shell
from radtune.gui.widgets import Notice, button, label, row, text_box
from radtune.gui.words import tr

_FEWEST_LINES, _LINES_AROUND = 12, 14


class ReportPage(Page):
    title = tr("A report for whoever helps you")
    intro = tr(
        "Only technical text is kept, without names, passwords or prompts. Untick what you want to keep "
        "back. Nothing is uploaded."
    )
    _bundle: Bundle | None = None

    def __init__(self, shell: Shell, diagnosis: Diagnosis | None = None, *, error: str = "") -> None:
        super().__init__(shell)
        self._diagnosis, self._error = diagnosis, error

    def enter(self) -> None:
        folder, machine = self.answers.folder, self.answers.machine

        def gather(job: Job) -> Bundle:
            diagnosis = self._diagnosis or any_diagnosis(folder, machine, job)
            return collect(diagnosis, diagnosis.machine, job, error=self._error)

        self.shell.work(gather, self._show, looking=True)

    def action(self) -> str | None:
        return tr("Save as a zip file...") if self._bundle else None

    def act(self) -> None:
        bundle, left_out = self._bundle, self._left_out()
        suggestion = platformdirs.user_desktop_path() / "radtune-report.zip"
        path = dialogs.choose_new_file(self, tr("Save the report"), suggestion, tr("Zip files (*.zip)"))
        if bundle and path:
            self.shell.work(lambda _: save(bundle, path, left_out), lambda _: self._saved(path))

    def alternative(self) -> tuple[str, Callable[[], object]] | None:
        return (tr("&Copy for a bug report"), self._copy) if self._bundle else None

    def _show(self, bundle: Bundle) -> None:
        self._bundle = self._shared = bundle
        self.files, self._about = QListWidget(), label(quiet=True)
        self.files.setAccessibleName(tr("The report's files"))
        for name, description in bundle.descriptions.items():
            item = QListWidgetItem(name, self.files)
            item.setCheckState(Qt.CheckState.Checked)
            item.setData(Qt.ItemDataRole.AccessibleDescriptionRole, description)
        self.preview = text_box("", tr("What the chosen file says"))
        self.preview.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)  # Wrapping a long log is slow.
        line = self.fontMetrics().height()
        height = max(line * _FEWEST_LINES, self.window().height() - line * _LINES_AROUND)
        self.files.setFixedSize(line * 12, height)
        self.preview.setFixedHeight(height)
        self.files.currentRowChanged.connect(lambda _: self._preview())
        self.files.itemChanged.connect(lambda _: self._choose())
        self.fill([row(self.files, self.preview, stretch=1), self._about])
        self.files.setCurrentRow(0)

    def _left_out(self) -> list[str]:
        items = map(self.files.item, range(self.files.count()))
        return [item.text() for item in items if item.checkState() != Qt.CheckState.Checked]

    def _choose(self) -> None:
        assert self._bundle
        self._shared = self._bundle.without(self._left_out())
        self._preview()

    def _preview(self) -> None:
        """As it will be saved: what quotes a file that is left out changes too."""
        assert self._bundle
        name = self.files.currentItem().text()
        about = self._bundle.descriptions[name]
        self._about.setText(
            about if name in self._shared.files else tr("Left out: {what}").format(what=about)
        )
        self.preview.setPlainText(self._shared.files.get(name, self._bundle.files[name]))

    def _copy(self) -> None:
        QGuiApplication.clipboard().setText(self._shared.summary)
        self.shell.tell(Notice("good", tr("The summary is copied. Paste it into your post.")))

    def _saved(self, path: Path) -> None:
        show = button(tr("&Open the folder"), lambda: dialogs.reveal(path.parent))
        self.shell.tell(Notice("good", tr("Saved as {file}").format(file=path), actions=[show]))
