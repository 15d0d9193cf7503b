"""A plan's steps, ticked off as its job reports them."""

from collections.abc import Sequence

from radtune.gui.badge import Badge
from radtune.gui.widgets import Card, label, marked


class Checklist(Card):
    def __init__(self, steps: Sequence[str]) -> None:
        super().__init__(*(marked("waiting", label(step)) for step in steps), spacing=12)
        self._steps, self._reached = list(steps), 0
        self._mark("current")

    def follow(self, message: str) -> None:
        """Messages that are not steps say how the present one is getting on."""
        if message in self._steps[self._reached :]:
            self._reached = self._steps.index(message, self._reached)
            self._mark("current")

    def finish(self) -> None:
        self._reached = len(self._steps)
        self._mark("good")

    def take_back(self, *, failed: bool) -> None:
        for position, badge in enumerate(self.findChildren(Badge)):
            badge.show_as("error" if failed and position == self._reached else "waiting")

    def _mark(self, kind: str) -> None:
        for position, badge in enumerate(self.findChildren(Badge)):
            badge.show_as(
                "good" if position < self._reached else kind if position == self._reached else "waiting"
            )
