"""What is wrong, in plain words, and the button that fixes it."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtGui import QGuiApplication, QKeySequence, QShortcut
from PySide6.QtWidgets import QCheckBox, QWidget

from radtune.core.progress import Job
from radtune.doctor.diagnosis import Diagnosis, diagnose
from radtune.doctor.fixes import apply_fix, propose_fix
from radtune.gui import dialogs
from radtune.gui.finding_cards import finding_cards
from radtune.gui.page import Page, Shell
from radtune.gui.pages.change import Change, ChangePage, Wording
from radtune.gui.pages.foreign_file import ForeignFilePage, is_foreign_file
from radtune.gui.pages.report import ReportPage
from radtune.gui.widgets import Card, Notice, button, heading, label, row, tick
from radtune.gui.words import tr
from radtune.setup.launching import launch_log
from radtune.setup.whereabouts import install_at


class DoctorPage(Page):
    title = tr("Doctor")
    intro = tr("It checks this PC, ComfyUI's files, its launcher and its newest log.")

    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self._folder = self.answers.folder
        self._log: Path | bytes | None = None
        self._diagnosis: Diagnosis | None = None
        self._wanted: dict[str, QCheckBox] = {}
        QShortcut(QKeySequence(QKeySequence.StandardKey.Paste), self).activated.connect(self._paste)

    def enter(self) -> None:
        self._check(None)

    def resume(self) -> None:
        if self._diagnosis is None:
            self._check(self._log)

    def explain_failed_launch(self, root: Path) -> None:
        self._folder, self.title = root, tr("ComfyUI stopped with an error")
        self._check(launch_log(root))

    def open_file(self, path: Path) -> None:
        if is_foreign_file(path):
            self.shell.visit(ForeignFilePage(self.shell, path))
        else:
            self._check(path)

    def action(self) -> str | None:
        if self._diagnosis is None:
            return None if self.shell.busy else tr("Check again")
        if self._chosen():
            return tr("Fix...")
        return tr("Test the graphics card") if self._diagnosis.root else tr("Check again")

    def act(self) -> None:
        if self._diagnosis and (chosen := self._chosen()):
            self._fix(self._diagnosis, chosen)
        else:
            self._check(None, probe=bool(self._diagnosis and self._diagnosis.root))

    def alternative(self) -> tuple[str, Callable[[], object]]:
        return tr("&Make a report..."), lambda: self.shell.visit(ReportPage(self.shell, self._diagnosis))

    def stopped(self) -> None:
        self.fill([self._other_evidence()])

    def _chosen(self) -> list[str]:
        return [id for id, box in self._wanted.items() if box.isChecked()]

    def _check(self, log: Path | bytes | None, *, probe: bool = False) -> None:
        folder, machine, request = self._folder, self.answers.machine, self.answers.request
        assert machine

        def check(job: Job) -> Diagnosis:
            # In the wizard, the folder may have nothing in it yet.
            root = folder if folder and install_at(folder) else None
            return diagnose(root, machine, request, job, log=log, probe=probe)

        self._log, self._diagnosis, self._wanted = log, None, {}
        if isinstance(log, Path):
            self.intro = tr("From the log {name}, and this PC as it is now.").format(name=log.name)
        else:
            self.intro = (
                tr("From the log that you pasted, and this PC as it is now.") if log else DoctorPage.intro
            )
        self.fill([])
        self.shell.work(check, self._show, looking=not probe)

    def _show(self, diagnosis: Diagnosis) -> None:
        self._diagnosis = diagnosis
        errors = {finding.id for finding in diagnosis.errors}
        self._wanted = {
            id: tick(tr("Let Radtune fix this"), id in errors or not errors, lambda _: self.shell.refresh())
            for id in diagnosis.fixable
        }
        verdict: list[QWidget] = []
        if diagnosis.probe_passed and diagnosis.probe:
            verdict = [
                Notice("good", tr("The test passed on: {device}").format(device=diagnosis.probe.device))
            ]
        self.fill([*verdict, *finding_cards(diagnosis.findings, self._wanted), self._other_evidence()])

    def _other_evidence(self) -> QWidget:
        buttons = [button(tr("&Paste a log"), self._paste), button(tr("&Open a file..."), self._browse)]
        if self._diagnosis and self._diagnosis.root and self._wanted:
            buttons.append(button(tr("&Test the graphics card"), lambda: self._check(self._log, probe=True)))
        text = tr("Copy the text from ComfyUI's black window, or drop a log, a launcher or a report here.")
        return Card(
            heading(tr("Did you see an error somewhere else?")), label(text, quiet=True), row(*buttons)
        )

    def _paste(self) -> None:
        if text := QGuiApplication.clipboard().text().strip():
            self._check(text.encode(errors="replace"))
        else:
            self.shell.tell(Notice("info", tr("Copy the log first: there is no text to paste.")))

    def _browse(self) -> None:
        if path := dialogs.choose_file(self, tr("Choose a log, a launcher or a report")):
            self.open_file(path)

    def _fix(self, diagnosis: Diagnosis, chosen: list[str]) -> None:
        def propose(job: Job) -> Change:
            fix = propose_fix(diagnosis, chosen, job)
            return Change(fix.proposal, lambda job: apply_fix(fix, job), tested=diagnosis.probe_passed)

        def done(after: Diagnosis) -> None:
            self._show(after)
            if set(chosen) & set(after.fixable):
                news = Notice("warning", tr("The change was made, but the problem is still there."))
            else:
                news = Notice("good", tr("Fixed, and checked again. History can undo it."))
            self.shell.tell(news)

        wording = Wording(tr("Review the fix"), tr("Fix it"), tr("There is nothing left to change."))
        self.shell.visit(ChangePage(self.shell, wording, propose, done))
