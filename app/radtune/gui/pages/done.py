"""How to start ComfyUI from now on."""

from collections.abc import Callable

from radtune.gui import dialogs
from radtune.gui.page import Page
from radtune.gui.widgets import Card, Notice, button, heading, label, notices, row
from radtune.gui.words import tr


class DonePage(Page):
    title = tr("ComfyUI is ready")
    intro = tr("After a driver update, open Radtune again: the fastest settings may have changed.")

    def enter(self) -> None:
        applied, result = self.answers.applied, self.answers.result
        assert applied
        install = applied.setup.install
        untuned = tr("It is not tuned yet. You can do that at any time, under Tuning.")
        how = tr(
            "Launch it from here, or double-click {launcher} in {folder}. That works without Radtune too."
        )
        models = tr("ComfyUI comes without models. Its Templates offer to download the ones they need.")
        self.fill(
            [
                Notice("good", result.headline) if result else Notice("info", untuned),
                Card(
                    heading(tr("From now on")),
                    label(how.format(launcher=install.launcher.name, folder=install.root)),
                    row(button(tr("&Open the folder"), lambda: dialogs.reveal(install.root))),
                ),
                *([Notice("info", models)] if self.answers.new_install else []),
                *notices(applied.findings),
            ]
        )

    def action(self) -> str:
        return tr("Launch ComfyUI")

    def act(self) -> None:
        assert self.answers.applied
        self.shell.comfyui.start(self.answers.applied.plan.root)
        self.shell.advance()

    def alternative(self) -> tuple[str, Callable[[], object]]:
        return tr("&Finish"), self.shell.advance
