"""When paired times show a real gain. Doubt keeps the present setting."""

import math
import statistics
from collections.abc import Sequence
from typing import Literal

MARGIN = 1.03
MIN_ROUNDS, MAX_ROUNDS = 3, 9
OBVIOUS = 1.2
# Student's t for 99%, one-sided, by the number of rounds.
_T_99 = {3: 6.965, 4: 4.541, 5: 3.747, 6: 3.365, 7: 3.143, 8: 2.998, 9: 2.896}

Verdict = Literal["wins", "loses", "open"]


def judge(ratios: Sequence[float]) -> Verdict:
    """Each ratio is the incumbent's time over the rival's, in one round."""
    rounds, typical = len(ratios), statistics.median(ratios)
    if max(ratios) < (1 / OBVIOUS if rounds == 1 else 1):
        return "loses"
    if rounds < MIN_ROUNDS:
        return "open"
    logs = [math.log(ratio) for ratio in ratios]
    error = statistics.stdev(logs) / math.sqrt(rounds)
    if typical >= MARGIN and statistics.mean(logs) > _T_99[min(rounds, MAX_ROUNDS)] * error:
        return "wins"
    return "loses" if rounds >= MAX_ROUNDS or typical < MARGIN else "open"


def claim(before: Sequence[float], after: Sequence[float]) -> float:
    """The speed-up to tell. A slow spell on the earlier side raises its median, but not its best time."""
    return min(statistics.median(before) / statistics.median(after), max(MARGIN, min(before) / min(after)))


def spread(seconds: Sequence[float]) -> float:
    """The interquartile range, over the median."""
    if len(seconds) < MIN_ROUNDS:
        return 0.0
    low, middle, high = statistics.quantiles(seconds, method="inclusive")
    return (high - low) / middle
