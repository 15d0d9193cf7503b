"""Figures as the tuning page writes them."""

import statistics
from datetime import datetime

from PySide6.QtCore import QDateTime, QLocale

from radtune.core.progress import format_bytes
from radtune.gui.words import tr
from radtune.tuning.results import Result


def duration(seconds: float | None) -> str:
    if not seconds:
        return ""
    return tr("{seconds} s").format(seconds=_number(seconds))


def times(seconds: list[float]) -> str:
    """The median, with the spread."""
    if not seconds:
        return tr("no right image")
    if len(seconds) == 1:
        return duration(seconds[0])
    return tr("{median} ({best} to {worst})").format(
        median=duration(statistics.median(seconds)), best=_number(min(seconds)), worst=_number(max(seconds))
    )


def memory(count: int | None) -> str:
    return format_bytes(count) if count else ""


def when(result: Result) -> str:
    moment = QDateTime.fromSecsSinceEpoch(int(datetime.fromisoformat(result.time).timestamp()))
    return QLocale().toString(moment, tr("d MMMM yyyy, HH:mm"))


def _number(seconds: float) -> str:
    return f"{seconds:.{3 if seconds < 0.1 else 2 if seconds < 100 else 0}f}"
