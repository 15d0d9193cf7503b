"""Someone's report, a recorded PC or any launcher: read and explained, but never run or fixed."""

from pathlib import Path
from typing import NamedTuple

from PySide6.QtWidgets import QWidget

from radtune.core.findings import Finding
from radtune.core.progress import Job
from radtune.doctor.bundle.replay import open_bundle
from radtune.doctor.diagnosis import diagnose
from radtune.gui.finding_cards import finding_cards
from radtune.gui.page import Page, Shell
from radtune.gui.plan_view import Described, steps_card
from radtune.gui.widgets import Card, fold, label, text_box
from radtune.gui.words import tr
from radtune.launcher.faults import find_faults
from radtune.launcher.read import known_args, known_env, read_launcher
from radtune.machine import describe
from radtune.machine.detect import detect
from radtune.setup.choices import Request

_LAUNCHERS = (".bat", ".cmd", ".sh")


class _Account(NamedTuple):
    origin: str
    facts: list[str]
    findings: list[Finding]
    steps: list[Described]


def is_foreign_file(path: Path) -> bool:
    return path.suffix.lower() in (*_LAUNCHERS, ".zip", ".json")


class ForeignFilePage(Page):
    def __init__(self, shell: Shell, path: Path) -> None:
        super().__init__(shell)
        self._path, self.title = path, path.name

    def enter(self) -> None:
        read = _launcher if self._path.suffix.lower() in _LAUNCHERS else _other_pc
        self.shell.work(lambda job: read(self._path, job), self._show, looking=True)

    def action(self) -> None:
        return None

    def _show(self, account: _Account) -> None:
        self.intro = account.origin
        parts: list[QWidget] = []
        if account.facts:
            first, *rest = account.facts
            details = [text_box("\n".join(rest), tr("Details"))] if rest else []
            parts.append(Card(label(first, bold=True), *details))
        parts += finding_cards(account.findings, {})
        if account.steps:
            parts.append(fold(tr("What set-up would do there"), steps_card(account.steps)))
        self.fill(parts)


def _launcher(path: Path, job: Job) -> _Account:
    reading = read_launcher(path)
    starts = tr("Starts ComfyUI through ZLUDA") if reading.via_zluda else tr("Starts ComfyUI")
    facts = [starts if reading.starts_comfyui else tr("Does not start ComfyUI")]
    if reading.starts_comfyui:
        facts.append(" ".join([reading.python or "python", "main.py", *known_args(reading)]))
    facts += [f"{name}={value}" for name, value in known_env(reading).items()]
    return _Account(
        tr("What this launcher does. It was read, not run, and not checked against this PC."),
        facts,
        find_faults(path, None),
        [],
    )


def _other_pc(path: Path, job: Job) -> _Account:
    replay = open_bundle(path)
    if replay is None:
        machine = detect(path)
        facts = [f"{gpu.name}: {describe.gpu_details(gpu)}" for gpu in machine.gpus]
        return _Account(
            tr("A recording of another PC."), facts, diagnose(None, machine, Request(), job).findings, []
        )
    plan, (findings, _) = replay.plan(), replay.findings(Request())
    return _Account(replay.origin, [], findings, [*plan.steps] if plan else [])
