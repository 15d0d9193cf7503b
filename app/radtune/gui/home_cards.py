"""What the home page says about an install. An overview of None is one that is still being made."""

from pathlib import Path

from PySide6.QtWidgets import QHBoxLayout, QPushButton, QWidget

from radtune.catalog.routes import route
from radtune.doctor.overview import Overview
from radtune.gui.page import Shell
from radtune.gui.terms import in_window_terms
from radtune.gui.widgets import Card, Notice, button, label, marked, notices, row
from radtune.gui.words import local_time, tr
from radtune.machine.detect import Machine

_LONGEST_REMARK = 160
_MAX_UNREADABLE_NOTICES = 2  # The Tuning page lists all.


def headlines(overview: Overview | None, machine: Machine) -> tuple[str, str]:
    if overview and overview.setup:
        target = overview.setup.target
        if target.gpu:
            return target.gpu.name, tr("ComfyUI runs on it with {route}.").format(
                route=route(target.route).title
            )
        return tr("ComfyUI"), f"{target.headline}."
    return tr("ComfyUI") if machine.selected is None else machine.gpus[machine.selected].name, ""


def banners(overview: Overview, folder: Path, shell: Shell) -> list[QWidget]:
    if overview.install is None:
        text = tr(
            "ComfyUI is no longer in {folder}. If you moved it, drop its folder on this window. "
            "If its drive is unplugged, plug it in."
        )
        return [Notice("warning", text.format(folder=folder))]
    if not overview.can_launch:
        return [
            Notice("warning", tr("This ComfyUI has no launcher by Radtune. Set it up to launch it here."))
        ]
    unreadable = overview.standing.unreadable if overview.standing else []
    return [*_get_tuning_banners(overview, shell), *notices(unreadable[:_MAX_UNREADABLE_NOTICES])]


def _get_tuning_banners(overview: Overview, shell: Shell) -> list[QWidget]:
    if overview.tuning_cut_short:
        resume = button(tr("&Go on tuning"), lambda: shell.go("tuning"))
        return [Notice("info", tr("Tuning was interrupted. What it had measured is kept."), actions=[resume])]
    if overview.standing and (changed := overview.standing.changed):
        text = tr("Changed since the last tuning: {changes}. The fastest settings may be different now.")
        recheck = button(tr("Re-&check now"), lambda: shell.go("tuning", lambda page: page.start_recheck()))
        return [Notice("warning", text.format(changes="; ".join(changed)), actions=[recheck])]
    return []


def tiles(overview: Overview | None, shell: Shell) -> QWidget:
    widget = QWidget()
    box = QHBoxLayout(widget)
    box.setContentsMargins(0, 0, 0, 0)
    box.setSpacing(12)
    box.addWidget(
        _tile(tr("Health"), *_health(overview), button(tr("Open the &Doctor"), lambda: shell.go("doctor"))), 1
    )
    box.addWidget(
        _tile(tr("Speed"), *_speed(overview), button(tr("Open Tu&ning"), lambda: shell.go("tuning"))), 1
    )
    return widget


def _tile(caption: str, kind: str, verdict: str, remark: str, more: QPushButton) -> QWidget:
    remark = in_window_terms(remark)
    if len(remark) > _LONGEST_REMARK:
        remark = remark[:_LONGEST_REMARK].rpartition(" ")[0] + "..."
    card = Card(
        marked(kind, label(caption, quiet=True)),
        label(verdict, scale=1.4, bold=True),
        label(remark, quiet=True),
    )
    card.box.addStretch()
    card.box.addWidget(row(more))
    return card


def _health(overview: Overview | None) -> tuple[str, str, str]:
    if overview is None:
        return "waiting", tr("Checking..."), ""
    if errors := [finding for finding in overview.troubles if finding.severity == "error"]:
        return "error", tr("Needs fixing"), errors[0].message
    if overview.troubles:
        return "warning", tr("Worth a look"), overview.troubles[0].message
    return "good", tr("No problems found"), tr("Its files, its launcher and its last log were checked.")


def _speed(overview: Overview | None) -> tuple[str, str, str]:
    if overview is None:
        return "waiting", tr("Checking..."), ""
    standing = overview.standing
    if standing and standing.is_applied_unreadable:
        return "warning", tr("Needs tuning again"), tr("The record of the settings in use cannot be read.")
    if standing is None or standing.basis is None:
        return (
            "waiting",
            tr("Not tuned yet"),
            tr("Radtune can measure which settings are fastest on this PC."),
        )
    result = standing.basis
    if standing.applied is None:
        return "info", tr("Measured, not in use"), result.headline
    if standing.changed:
        return "warning", tr("Needs a re-check"), tr("Last time: {result}").format(result=result.headline)
    if result.speedup > 1 and not result.was_broken:
        remark = tr("Measured on {date}, on {workload}.").format(
            date=local_time(result.time), workload=result.workload
        )
        return "good", tr("{factor:.2f} times as fast").format(factor=result.speedup), remark
    return "good", tr("Tuned"), result.headline
