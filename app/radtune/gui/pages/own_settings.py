"""Edit the user's own section of the launcher."""

from PySide6.QtWidgets import QPlainTextEdit

from radtune.comfy.install import Install, locate
from radtune.core.errors import BadInputError
from radtune.core.progress import Job
from radtune.gui.fields import Field
from radtune.gui.page import Page
from radtune.gui.pages.change import Change, ChangePage, Wording
from radtune.gui.widgets import Card, Notice, button, label, text_box
from radtune.gui.words import tr
from radtune.setup.applying import carry_out
from radtune.setup.choices import Request
from radtune.setup.examine import examine
from radtune.setup.own_settings import own_lines, propose_own_lines, spell_setting


class OwnSettingsPage(Page):
    title = tr("Your flags and variables")
    intro = tr("They win over Radtune's own, and survive every update and tuning.")
    _install: Install | None = None

    def enter(self) -> None:
        folder = self.answers.folder
        assert folder
        self.shell.work(lambda _: (found := locate(folder), own_lines(found)), self._show, looking=True)

    def action(self) -> str | None:
        return tr("Review") if self._install else None

    def act(self) -> None:
        if not self.new.text or self._add():
            self._review(self.lines.toPlainText().splitlines())

    def _show(self, found: tuple[Install, list[str] | None]) -> None:
        install, lines = found
        if lines is None:
            self.fill([Notice("info", tr("Radtune has not written this launcher yet. Set it up first."))])
            return
        self._install = install
        self.new = Field(tr("&New flag or variable"), hint=tr("--lowvram, or NAME=value"))
        if line := self.new.line.layout():
            line.addWidget(button(tr("&Add"), self._add))
        caption = tr("Your part of {launcher}").format(launcher=install.launcher.name)
        self.lines: QPlainTextEdit = text_box("\n".join(lines), caption)
        self.lines.setReadOnly(False)
        self.lines.setFixedHeight(self.lines.fontMetrics().lineSpacing() * 12)
        hint = label(tr("To remove a setting, delete its line."), quiet=True)
        self.fill([Card(self.new), Card(label(caption), self.lines, hint)])

    def _add(self) -> bool:
        assert self._install
        try:
            self.lines.appendPlainText(spell_setting(self.new.edit.text(), windows=self._install.windows))
        except BadInputError as error:
            self.shell.tell(Notice("warning", error.message))
            return False
        self.new.edit.clear()
        self.shell.tell()
        return True

    def _review(self, lines: list[str]) -> None:
        folder, machine = self.answers.folder, self.answers.machine
        assert folder and machine

        def propose(job: Job) -> Change:
            proposal = propose_own_lines(examine(folder, machine, Request(), job), lines)
            return Change(proposal, lambda job: carry_out(proposal, job, probe=False))

        def done(_: object) -> None:
            self.enter()
            self.shell.tell(Notice("good", tr("Saved, for ComfyUI's next start. History can undo it.")))

        wording = Wording(tr("Review your settings"), tr("Save"), tr("The launcher says that already."))
        self.shell.visit(ChangePage(self.shell, wording, propose, done))
