"""The install at a glance, and the button that starts it."""

from pathlib import Path

from PySide6.QtWidgets import QComboBox, QWidget

from radtune.core.progress import Job
from radtune.doctor.overview import Overview, overview_of
from radtune.gui import dialogs, home_cards
from radtune.gui.interruption_view import create_interruption_notice, get_action_text, resolve_interruption
from radtune.gui.launch_card import LaunchCard
from radtune.gui.page import Page
from radtune.gui.pages.change import Change, ChangePage, Wording
from radtune.gui.widgets import Card, Column, Notice, button, fold, heading, label, row
from radtune.gui.words import tr
from radtune.setup import preferences
from radtune.setup.applying import carry_out
from radtune.setup.choices import Request
from radtune.setup.examine import examine
from radtune.setup.interruption import Interruption, find_interruption
from radtune.setup.update import propose_comfyui_update, propose_runtime_update


class HomePage(Page):
    title = tr("Home")
    usable_while_busy = True  # Launching need not wait for the health check.
    _overview: Overview | None = None
    _interruption: Interruption | None = None

    @property
    def _folder(self) -> Path:
        assert self.answers.folder
        return self.answers.folder

    def enter(self) -> None:
        folder, machine = self._folder, self.answers.machine
        assert machine

        def load_state(job: Job) -> tuple[Overview, Interruption | None]:
            interruption = find_interruption(folder)
            return overview_of(folder, machine, job), interruption

        self._show(None)
        self.shell.work(load_state, lambda state: self._show(*state), looking=True)

    resume = enter

    def stopped(self) -> None:
        if self._interruption:  # It may be resolved although its test failed.
            failure = self.shell.failure
            self.enter()
            if failure:
                self.shell.fail(failure)

    def action(self) -> str | None:
        overview = self._overview
        if overview is None or overview.can_launch or self.shell.comfyui.running:
            return self.shell.comfyui.action()
        return get_action_text(self._interruption) if self._interruption else tr("Set up")

    def act(self) -> None:
        overview, folder = self._overview, self._folder
        if overview is None or overview.can_launch or self.shell.comfyui.running:
            self.shell.comfyui.act(folder)
        elif self._interruption:
            resolve_interruption(self._interruption, self.shell, self.enter)
        else:
            self.shell.go("review" if overview.install else "where")

    def _show(self, overview: Overview | None, interruption: Interruption | None = None) -> None:
        self._overview, self._interruption, machine = overview, interruption, self.answers.machine
        assert machine
        if interruption:
            banners = [create_interruption_notice(interruption)]
        else:
            banners = home_cards.banners(overview, self._folder, self.shell) if overview else []
        self.title, self.intro = home_cards.headlines(overview, machine)
        self.fill(
            [
                LaunchCard(self.shell.comfyui),
                *banners,
                *([home_cards.tiles(overview, self.shell)] if overview is None or overview.install else []),
                self._install_card(overview),
            ]
        )

    def _install_card(self, overview: Overview | None) -> QWidget:
        installs, chooser = preferences.known_installs(), QComboBox()
        chooser.setAccessibleName(tr("Which ComfyUI"))
        chooser.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        chooser.setMinimumHeight(chooser.fontMetrics().height() + 15)
        chooser.addItems(list(map(str, installs)))
        chooser.activated.connect(lambda position: self._switch_to(installs[position]))
        versions = overview.setup.versions if overview and overview.setup else {}
        line = ", ".join(f"{name} {version}" for name, version in versions.items() if name != "GPU")
        upkeep = [
            button(tr("&Update ComfyUI..."), lambda: self._update(runtime=False)),
            button(tr("&Open the folder"), lambda: dialogs.reveal(self._folder)),
        ]
        rarer = [
            button(tr("Update Py&Torch..."), lambda: self._update(runtime=True)),
            button(tr("Change the &set-up..."), lambda: self.shell.go("pc")),
        ]
        for each in (*upkeep, *rarer):
            each.setEnabled(overview is None or overview.install is not None)
        return Card(
            heading(tr("Your ComfyUI")),
            row(chooser, button(tr("&Add another..."), self._add), stretch=0),
            label(line, quiet=True),
            row(*upkeep),
            fold(tr("More"), Column(row(*rarer, button(tr("&Remove from this list"), self._forget)))),
        )

    def _switch_to(self, folder: Path) -> None:
        preferences.remember_install(folder)
        self.shell.go("home")

    def _add(self) -> None:
        self.answers.folder = None
        self.shell.go("pc")

    def _forget(self) -> None:
        folder = self._folder
        preferences.forget_install(folder)
        self.shell.go("home")
        text = tr("{folder} is off the list. Its files were not touched.").format(folder=folder)
        self.shell.tell(Notice("info", text))

    def _update(self, *, runtime: bool) -> None:
        folder, machine = self._folder, self.answers.machine
        assert machine

        def propose(job: Job) -> Change:
            setup = examine(folder, machine, Request(), job)
            proposal = (propose_runtime_update if runtime else propose_comfyui_update)(setup, job)
            return Change(
                proposal,
                lambda job: carry_out(proposal, job, probe=True),
                tested=True,
                run_despite_checks=lambda job: carry_out(proposal, job, probe=True, despite_checks=True),
            )

        def done(_: object) -> None:
            self.shell.tell(Notice("good", tr("Updated, and the test passed. History can undo it.")))

        title = tr("Update PyTorch and its libraries") if runtime else tr("Update ComfyUI")
        wording = Wording(title, tr("Update"), tr("There is nothing newer."))
        self.shell.visit(ChangePage(self.shell, wording, propose, done))
