"""What a benchmark found. This is the stored form, and what --json prints."""

import statistics
from typing import Literal

from msgspec import Struct

from radtune.catalog.knobs import Setting
from radtune.catalog.tuning import Sizes, Stage
from radtune.tuning.records import Config
from radtune.tuning.restrictions import Restrictions

Why = Literal["default", "speed", "correctness"]
OWN_WORKLOAD = "your workflow"


class Trial(Struct, kw_only=True):
    """One setting on one call of a stage, or with no stage, on the whole workflow."""

    stage: Stage | None = None
    site: str = ""
    process: Setting = {}
    setting: Setting = {}
    first_seconds: float | None = None  # With any compiling and searching; never part of the median.
    restart_seconds: float | None = None  # The first run of a later process.
    seconds: list[float] = []
    peak_bytes: int | None = None
    lossy: bool = False
    compared: bool = True  # Whether it was held against an independent reference.
    problem: str | None = None

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


class Choice(Struct, frozen=True, kw_only=True):
    stage: Stage
    site: str = ""
    label: str
    calls: int = 1
    setting: Setting
    why: Why
    before: list[float]  # The stage's seconds in one workflow, as it was; empty if that gave no right image.
    after: list[float]
    sentence: str


class Rejection(Struct, frozen=True):
    stage: Stage | None
    setting: Setting
    sentence: str


class Result(Struct, frozen=True, kw_only=True):
    format: Literal[2] = 2
    time: str
    library: str
    stamp: dict[str, str]  # As the node sees it.
    versions: dict[str, str]  # As Radtune sees it.
    workload: str  # Names no file.
    sizes: Sizes = "one"
    budget: float = 0
    restrictions: Restrictions = Restrictions()
    speedup: float
    before: Trial | None = None  # The confirmation, if there was a change to confirm.
    after: Trial | None = None
    decibels: float | None = None  # The final image against the one from before.
    was_broken: bool = False
    config: Config
    always: tuple[str, ...] = ()  # Process knobs that a right image needs.
    choices: list[Choice]
    rejected: list[Rejection]
    notes: list[str]
    trials: list[Trial]
    skipped_runs: dict[str, str] = {}  # By id, why a re-check left a run out. It can name files.

    @property
    def id(self) -> str:
        return self.time.partition("+")[0].replace(":", "")

    @property
    def bars(self) -> list[tuple[str, list[float], list[float]]]:
        """Seconds before and after, for each stage and, where a gain was confirmed, for the whole."""
        stages = [(choice.label, choice.before, choice.after) for choice in self.choices]
        if self.before and self.after and self.speedup != 1:
            return [*stages, ("Whole workflow", self.before.seconds, self.after.seconds)]
        return stages

    @property
    def warnings(self) -> list[str]:
        return [f"Run {run_id} was not re-checked. {cause}" for run_id, cause in self.skipped_runs.items()]

    @property
    def sentences(self) -> list[str]:
        return [
            *(choice.sentence for choice in self.choices),
            *(r.sentence for r in self.rejected),
            *self.notes,
            *self.warnings,
        ]

    @property
    def headline(self) -> str:
        if self.was_broken:
            return "Your present settings fail or give a wrong image on this PC. The tuned ones work."
        if self.restrictions.fixed and self.speedup == 1:
            return "Nothing faster was found with your pinned and excluded settings."
        if self.restrictions.pinned:
            return f"With your pinned settings, {self.speedup:.2f} times as fast on {self.workload}."
        if self.speedup == 1:
            return "Already as fast as we can make it."
        if self.speedup < 1:
            return f"Less waiting at each new size, at {self.speedup:.2f} times the speed of a repeated one."
        return f"{self.speedup:.2f} times as fast on {self.workload}."


def describe_times(seconds: list[float]) -> str:
    if not seconds:
        return "does not work"
    return f"{statistics.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"
