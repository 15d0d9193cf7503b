"""Two configurations against each other, on the whole workflow."""

from dataclasses import dataclass, field

from radtune.tuning.bench import Bench
from radtune.tuning.evidence import MAX_ROUNDS, MIN_ROUNDS, OBVIOUS, judge
from radtune.tuning.records import Config
from radtune.tuning.results import Trial

_IMAGES_PER_START = 20
_STEADY = 1.1


@dataclass
class Side:
    config: Config
    search_cost: float  # Seconds for each image.
    trial: Trial = field(init=False)

    def __post_init__(self) -> None:
        self.trial = Trial(process=self.config.process)

    def time(self, bench: Bench, runs: int) -> bool:
        """Run until there are this many warm times. False if it failed."""
        while len(self.trial.seconds) < runs and not self.trial.problem:
            bench.run_whole(self.config, self.trial)
        return not self.trial.problem


def duel(bench: Bench, old: Side, new: Side) -> bool:
    """Whether new is faster, beyond the noise.

    In one process they alternate. Two processes would fight for the GPU's memory, so those take turns in
    blocks, and unless the gain is obvious it has to show in a second pair of blocks too.
    """
    block = 1 if old.config.process == new.config.process else MIN_ROUNDS
    bench.await_calm()
    for turn, end in enumerate(range(block, MAX_ROUNDS + 1, block)):
        # Whoever is running goes first, which saves a start.
        for side in sorted(
            (new, old) if turn % 2 else (old, new), key=lambda s: not bench.lab.runs(s.config.process)
        ):
            for runs in range(end - block + 1, end + 1):
                if not side.time(bench, runs):
                    return False
                if (ratios := _ratios(old, new)) and judge(ratios) == "loses":
                    return False
        ratios = _ratios(old, new)
        if judge(ratios) == "wins" and (block == 1 or _beyond_drift(old, new, ratios)):
            return True
    return False


def _beyond_drift(old: Side, new: Side, ratios: list[float]) -> bool:
    if len(ratios) > MIN_ROUNDS:
        return min(ratios) > 1
    return min(ratios) > OBVIOUS and all(
        max(s.trial.seconds) < _STEADY * min(s.trial.seconds) for s in (old, new)
    )


def _ratios(old: Side, new: Side) -> list[float]:
    both_restarted = old.trial.restart_seconds and new.trial.restart_seconds

    def costs(side: Side) -> list[float]:
        warm = side.trial.seconds
        start = (
            max(0, side.trial.restart_seconds - side.trial.median)
            if both_restarted and warm and side.trial.restart_seconds
            else 0
        )
        return [seconds + side.search_cost + start / _IMAGES_PER_START for seconds in warm]

    return [one / other for one, other in zip(costs(old), costs(new), strict=False)]
