"""What Radtune has changed in this install, and taking it back."""

from pathlib import Path
from typing import NamedTuple

from PySide6.QtWidgets import QWidget

from radtune.changes import journal
from radtune.changes.entries import Entry, Undone, few, history, is_interrupted
from radtune.changes.journal import UndoPreview
from radtune.core.progress import Job
from radtune.gui import dialogs
from radtune.gui.long_list import long_list
from radtune.gui.page import Page
from radtune.gui.widgets import Card, Column, Notice, button, heading, label, row
from radtune.gui.words import local_time, tr
from radtune.setup import undoing


class _Undo(NamedTuple):
    root: Path
    preview: UndoPreview | None
    needs_admin: bool


class HistoryPage(Page):
    title = tr("History")
    intro = tr("Every change can be undone, the newest first. Earlier tuning results are under Tuning.")

    def enter(self) -> None:
        folder, machine = self.answers.folder, self.answers.machine
        assert folder and machine

        def look(_: Job) -> list[tuple[Path, list[Entry]]]:
            roots = [undoing.journal_root(folder), *(Path(sdk.path) for sdk in machine.evidence.hip_sdks)]
            return [(root, history(root)) for root in roots]

        self.shell.work(look, self._show, looking=True)

    def action(self) -> None:
        return None

    def _show(self, journals: list[tuple[Path, list[Entry]]]) -> None:
        own, *sdks = journals
        parts = [self._cards(*own) if own[1] else Card(label(tr("Radtune has changed nothing here.")))]
        for root, entries in sdks:
            if entries:
                parts += [
                    heading(tr("In the HIP SDK at {folder}").format(folder=root)),
                    self._cards(root, entries),
                ]
        self.fill(parts)

    def _cards(self, root: Path, entries: list[Entry]) -> QWidget:
        return long_list(
            entries[::-1], lambda entry: self._card(root, entry, newest=entry is entries[-1]), 12
        )

    def _card(self, root: Path, entry: Entry, *, newest: bool) -> QWidget:
        title = entry.title
        if not entry.finished:
            template = tr("{change} (interrupted)") if is_interrupted(root) else tr("{change} (running)")
            title = template.format(change=title)
        parts: list[QWidget] = [Column(heading(title), label(local_time(entry.time), quiet=True), spacing=2)]
        if newest:
            name = tr("Undo: {change}").format(change=entry.title)
            parts.append(button(tr("&Undo..."), lambda: self._prepare(root), name))
        return Card(row(*parts, stretch=0), Column(*map(label, entry.summaries), spacing=4))

    def _prepare(self, root: Path) -> None:
        def look(job: Job) -> _Undo:
            job.report(tr("Looking for files that you have changed since"))
            undoing.find_interrupted_root(root)  # Raises if the change is still running.
            return _Undo(root, journal.preview_undo(root), undoing.needs_admin(root))

        self.shell.work(look, self._confirm, looking=True)

    def _confirm(self, undo: _Undo) -> None:
        if (preview := undo.preview) is None:  # Another Radtune has undone it.
            self.enter()
            return

        def run(job: Job) -> Undone | None:
            job.report(tr("Taking the change back"))
            return undoing.undo(undo.root, preview.entry)

        def tell(undone: Undone | None) -> None:
            self.enter()
            self.shell.tell(Notice("good", undone.sentence if undone else tr("There was nothing to undo.")))

        lines = [tr("The files go back to how they were before it. Models, workflows and pictures stay.")]
        if preview.edited_paths:
            text = tr("These were changed since, and will be kept under another name: {files}")
            lines.append(text.format(files=few(preview.edited_paths)))
        if preview.foreign_paths:
            text = tr("These are outside this install, and will not be changed: {files}")
            lines.append(text.format(files=few(preview.foreign_paths)))
        if undo.needs_admin:
            lines.append(tr("Windows will ask for admin rights."))
        question = tr('Undo "{change}" of {time}?').format(
            change=preview.entry.title, time=local_time(preview.entry.time)
        )
        if dialogs.ask(self, question, "\n\n".join(lines), tr("&Undo"), tr("&Keep it")):
            self.shell.work(run, tell)
