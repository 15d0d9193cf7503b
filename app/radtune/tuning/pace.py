"""The budget, and how much time is left."""

import math
from collections.abc import Callable, Container

from radtune.core.progress import Job


class Pace:
    """The budget covers optional work only, and starts once the workflow has run for the first time."""

    def __init__(self, budget: float, now: Callable[[], float], job: Job) -> None:
        self._budget, self._now, self._job = budget, now, job
        self._started = self._step_started = now()
        self._deadline = math.inf
        self._optional: dict[str, float] = {}
        self._closing = 0.0
        self._step = self._message = ""

    @property
    def spare(self) -> float:
        return self._deadline - self._now()

    def plan(self, optional: dict[str, float], closing: float) -> None:
        """Estimates in seconds for each optional step, and for what always follows them."""
        self._optional, self._closing, self._deadline = optional, closing, self._now() + self._budget

    def share(self, step: str, among: Container[str]) -> float:
        """When a step has to end, for the later ones to get their share of the budget."""
        later = sum(seconds for name, seconds in self._optional.items() if name in among)
        return self._now() + self.spare * (self._optional.get(step, 0) / later if later else 1)

    def begin(self, message: str, step: str = "") -> None:
        self._optional.pop(self._step, None)
        self._message, self._step, self._step_started = message, step, self._now()
        self.tick()

    def close_search(self) -> None:
        self._optional.clear()

    def tick(self) -> None:
        if self._deadline == math.inf:
            self._job.report(self._message, None, "On a GPU, the first compile can be silent for minutes")
            return
        in_step = self._now() - self._step_started
        searching = min(
            self.spare, sum(self._optional.values()) - min(in_step, self._optional.get(self._step, 0))
        )
        left = max(0, searching) + (self._closing if self._optional else max(5, self._closing - in_step))
        spent = self._now() - self._started
        detail = f"About {round(left / 60)} minutes left" if left >= 90 else "About a minute left"
        self._job.report(self._message, spent / (spent + left), detail)
