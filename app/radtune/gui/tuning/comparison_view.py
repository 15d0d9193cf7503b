"""Which of two installs is faster."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtWidgets import QWidget

from radtune.gui.tuning.bars import Bars, longest_of
from radtune.gui.widgets import Card, Column, Notice, button, heading, label, row
from radtune.gui.words import tr
from radtune.tuning.comparison import Comparison


def rivals_view(
    found: Sequence[Path], compare: Callable[[Path], None], browse: Callable[[], None]
) -> list[QWidget]:
    def line(folder: Path) -> QWidget:
        name = tr("Compare with {folder}").format(folder=folder)
        return row(label(str(folder)), button(tr("Compare"), lambda: compare(folder), name), stretch=0)

    about = tr(
        "ZLUDA or ROCm on your card? Install both, tune each on the same workload, and compare them here."
    )
    lines = [line(folder) for folder in found] or [label(tr("Radtune found no other tuned install."))]
    return [
        heading(tr("Compare with another install")),
        label(about),
        Card(*lines, row(button(tr("Choose a &folder..."), browse))),
    ]


def comparison_view(comparison: Comparison) -> list[QWidget]:
    names = [install.name for install in comparison.installs]
    longest = longest_of(seconds for line in comparison.rows for seconds in line.seconds)
    stages = [
        Column(
            label(line.label, bold=True),
            Bars(line.label, list(zip(names, line.seconds, strict=True)), longest, comparison.faster),
            spacing=2,
        )
        for line in comparison.rows
    ]
    installs = [
        Card(
            label(install.name, bold=True),
            label(str(install.folder)),
            label(", ".join(f"{name} {value}" for name, value in install.versions.items()), quiet=True),
            spacing=2,
        )
        for install in comparison.installs
    ]
    about = tr("Both with their tuned settings, on {workload}. Shorter is better.")
    return [
        Column(
            label(comparison.verdict, scale=1.3, bold=True),
            label(about.format(workload=comparison.workload), quiet=True),
            spacing=4,
        ),
        *(Notice("warning", note) for note in comparison.notes),
        Card(*stages, spacing=12),
        *installs,
    ]
