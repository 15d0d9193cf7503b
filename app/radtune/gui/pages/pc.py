"""Which graphics card to use."""

from msgspec.structs import replace
from PySide6.QtWidgets import QButtonGroup, QComboBox, QWidget

from radtune.catalog.gpus import all_targets
from radtune.core.progress import Job
from radtune.gui.choice_card import ChoiceCard
from radtune.gui.page import Page
from radtune.gui.widgets import Card, Column, Notice, button, fold, heading, label, notices, row
from radtune.gui.words import tr
from radtune.machine import describe
from radtune.machine.detect import Machine, detect


class PcPage(Page):
    title = tr("Welcome to Radtune")
    intro = tr("Radtune gets ComfyUI running on your graphics card, and then makes it faster.")

    def enter(self) -> None:
        assert self.answers.machine
        self._show(self.answers.machine)

    def _look_again(self) -> None:
        def look(job: Job) -> Machine:
            job.report(tr("Looking at this PC"))
            return detect()

        self._choose(gpu=None)
        self.shell.work(look, self._show, looking=True)

    def _show(self, machine: Machine) -> None:
        self.answers.machine, asked = machine, self.answers.request.gpu
        self.gpus, self._sdks = QButtonGroup(self), Column()
        cards: list[QWidget] = []
        for number, gpu in enumerate(machine.gpus):
            name = tr("{name} (recommended)") if number == machine.selected else "{name}"
            cards.append(ChoiceCard(self.gpus, number, name.format(name=gpu.name), describe.gpu_details(gpu)))
            self.gpus.button(number).setChecked(number == (machine.selected if asked is None else asked))
            cards[-1].setEnabled(gpu.vendor == "amd")
        self.gpus.idToggled.connect(lambda *_: self._choose(gpu=self.gpus.checkedId()))
        if cards:
            cards.insert(0, heading(tr("Your graphics card")))
        again = button(tr("&Look again"), self._look_again)
        if any(gpu.vendor == "amd" for gpu in machine.gpus):
            chooser = row(label(tr("Treat it as")), self._target_chooser(), again)
            last = fold(tr("Is this wrong?"), Card(self._sdks, chooser))
        else:
            text = tr(
                "No AMD graphics card was found. Radtune can install a ComfyUI that runs on the processor, "
                "which is slow, or tune one that you already have."
            )
            last = Notice("info", text, actions=[again])
            self._sdks.setParent(last)
            self._sdks.hide()
        self.fill([*cards, *notices(machine.findings), last, heading(tr("What happens next")), _outline()])
        self._choose()

    def _target_chooser(self) -> QWidget:
        targets = QComboBox()
        targets.setAccessibleName(tr("Treat it as"))
        targets.addItems([tr("As detected"), *all_targets()])
        targets.setCurrentText(self.answers.request.gfx or "")
        targets.currentIndexChanged.connect(lambda n: self._choose(gfx=targets.itemText(n) if n else None))
        return targets

    def _choose(self, **choice: object) -> None:
        request = self.answers.request = replace(self.answers.request, **choice)
        machine, chosen = self.answers.machine, self.gpus.checkedId()
        assert machine
        gfx = request.gfx or (machine.gpus[chosen].gfx if chosen >= 0 else None)
        self._sdks.fill(label(describe.sdk_line(sdk, gfx)) for sdk in machine.evidence.hip_sdks)


def _outline() -> QWidget:
    steps = (
        tr("1. You choose a folder, and see what would be downloaded and changed."),
        tr("2. Radtune installs ComfyUI, and tests that your card gives right answers."),
        tr("3. If you like, it measures which settings are fastest on this very PC."),
    )
    return Column(*(label(step, quiet=True) for step in steps), spacing=4)
