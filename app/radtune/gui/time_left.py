"""How long a step still has to go, from how far it has come lately."""

import collections

_WINDOW_SECONDS = 20.0  # Long enough to ride out a hiccup, short enough to follow a line that slows down.
_WARM_UP_SECONDS = 2.0


class TimeLeft:
    def __init__(self) -> None:
        self._step = ""
        self._seen: collections.deque[tuple[float, float]] = collections.deque()

    def estimate(self, step: str, fraction: float | None, now: float) -> float | None:
        """In seconds, or None while any figure would be a guess."""
        if step != self._step or fraction is None or (self._seen and fraction < self._seen[-1][1]):
            self._step = step
            self._seen.clear()
        if fraction is None:
            return None
        self._seen.append((now, fraction))
        while len(self._seen) > 2 and now - self._seen[1][0] >= _WINDOW_SECONDS:
            self._seen.popleft()
        then, before = self._seen[0]
        if now - then < _WARM_UP_SECONDS or fraction <= before:
            return None
        return (1 - fraction) * (now - then) / (fraction - before)
