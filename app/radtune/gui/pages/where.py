"""A new ComfyUI, or one that is already here."""

from pathlib import Path

from PySide6.QtWidgets import QButtonGroup, QWidget

from radtune.core.errors import BadInputError
from radtune.core.progress import Job
from radtune.gui import dialogs
from radtune.gui.choice_card import ChoiceCard
from radtune.gui.fields import Field
from radtune.gui.page import Page
from radtune.gui.setup_options import SetupOptions
from radtune.gui.widgets import Notice, button, label, row
from radtune.gui.words import tr
from radtune.setup.fresh import options_for
from radtune.setup.recommend import RouteOption
from radtune.setup.sources import sources_for
from radtune.setup.whereabouts import Whereabouts, look_around, new_folder_in


class WherePage(Page):
    title = tr("Where should ComfyUI be?")
    intro = tr("Your models, workflows and pictures are never touched.")
    _seen: Whereabouts | None = None

    def enter(self) -> None:
        self._look(self.answers.folder)

    def resume(self) -> None:
        if self._seen is None:
            self.enter()

    def action(self) -> str | None:
        return tr("Next") if self._seen or self.shell.busy else tr("Try again")

    def act(self) -> None:
        if self._seen is None:
            self._look(None)
            return
        new, folder = self._is_new(), self.folder.path
        if new and not (folder and folder.is_absolute()):
            example = self._seen.new_folder
            text = tr("Give the folder's whole path, such as {example}.").format(example=example)
            self.shell.fail(BadInputError(text))
            return
        self.answers.folder = new_folder_in(folder) if new and folder else self._chosen_install()
        self.answers.request = self._options.applied_to(self.answers.request)
        self.shell.advance()

    def _look(self, picked: Path | None, *, expected: bool = False) -> None:
        machine, request = self.answers.machine, self.answers.request
        assert machine

        def look(job: Job) -> tuple[Whereabouts, list[RouteOption]]:
            return look_around(picked, machine, job), options_for(machine, sources_for(request))

        def show(found: tuple[Whereabouts, list[RouteOption]]) -> None:
            self._show(*found)
            if picked and found[0].recommended is None and (expected or found[0].new_folder != picked):
                text = tr("There is no ComfyUI in {folder}. A new one can go there.").format(folder=picked)
                self.shell.tell(Notice("info", text))

        self.shell.work(look, show, looking=True)

    def _show(self, seen: Whereabouts, routes: list[RouteOption]) -> None:
        self._seen, self.choices = seen, QButtonGroup(self)
        self.folder = Field(tr("&Folder"), str(seen.new_folder), browse=self._browse_for_new)
        self.folder.setContentsMargins(22, 0, 0, 0)
        details = tr("Choose a drive with plenty of room: each model that you add later takes gigabytes.")
        new = ChoiceCard(self.choices, len(seen.found), tr("Install a new ComfyUI"), details, self.folder)
        self.folder.edit.textChanged.connect(lambda: self.choices.button(len(seen.found)).setChecked(True))
        cards: list[QWidget] = [
            (ChoiceCard(self.choices, n, tr("Use the one in {folder}").format(folder=each.path), each.line))
            for n, each in enumerate(seen.found)
        ]
        self.choices.button(len(seen.found) if seen.recommended is None else seen.recommended).setChecked(
            True
        )
        self._options = SetupOptions(routes, self.answers.request)
        self.choices.idToggled.connect(lambda *_: self._offer_options())
        self._offer_options()
        elsewhere = row(
            label(tr("Do you have a ComfyUI that is not listed? Drop its folder here."), quiet=True),
            button(tr("&Choose it..."), self._browse_for_install),
            stretch=0,
        )
        self.fill([*cards, new, elsewhere, self._options])

    def _is_new(self) -> bool:
        return self._seen is not None and self.choices.checkedId() == len(self._seen.found)

    def _chosen_install(self) -> Path:
        assert self._seen
        return self._seen.found[self.choices.checkedId()].path

    def _offer_options(self) -> None:
        assert self._seen
        self._options.offer_for(None if self._is_new() else self._seen.found[self.choices.checkedId()])

    def _browse_for_new(self) -> Path | None:
        folder = dialogs.choose_folder(self, tr("Choose a folder for the new ComfyUI"))
        return new_folder_in(folder) if folder else None

    def _browse_for_install(self) -> None:
        if folder := dialogs.choose_folder(self, tr("Choose the ComfyUI folder")):
            self._look(folder, expected=True)
