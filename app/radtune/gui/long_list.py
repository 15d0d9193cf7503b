"""A list that grows with years of use. Laying all of it out at once would freeze the window."""

from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QWidget

from radtune.gui.widgets import Column, button, row
from radtune.gui.words import tr

_AT_A_TIME = 10


def long_list[T](items: Sequence[T], show: Callable[[T], QWidget], spacing: int = 8) -> QWidget:
    """The first few, and a button for the next few."""
    waiting, batches = list(items), Column(spacing=spacing)

    def add() -> None:
        batches.box.addWidget(Column(*map(show, waiting[:_AT_A_TIME]), spacing=spacing))
        del waiting[:_AT_A_TIME]
        more.setText(tr("Show more ({count} left)").format(count=len(waiting)))
        foot.setVisible(bool(waiting))

    more = button("", add)
    foot = row(more)
    both = Column(batches, foot, spacing=spacing)
    add()
    return both
