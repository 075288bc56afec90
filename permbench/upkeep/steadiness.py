"""Keeping a short measurement out of the spells in which even an idle machine is slower.

On a shared host, such a spell can halve the speed, and outlasts a sample.
"""

import statistics
import time
from collections import deque
from collections.abc import Callable

#: A probe that takes so many times the usual shows a spell.
_SLOWED = 1.12
_MOST_TAKES, _MOST_WAIT_S = 3, 3.0
#: A measurement that takes longer evens the spells out, as a whole job does.
_LONG_S = 5.0


class Steadiness:
    def __init__(self) -> None:
        # Only the latest, so that a lasting change of speed becomes the usual.
        self._probes = deque([_probe()], maxlen=200)

    def take(self, measure: Callable[[], dict[str, float]]) -> dict[str, float]:
        """Timings from between two spells, or else the quickest of a few."""
        takes = []
        for _ in range(_MOST_TAKES):
            usual = sorted(self._probes)[len(self._probes) // 4]
            deadline = time.monotonic() + _MOST_WAIT_S
            while _probe() > _SLOWED * usual and time.monotonic() < deadline:
                pass
            started = time.monotonic()
            takes.append(measure())
            self._probes.append(_probe())
            if self._probes[-1] <= _SLOWED * usual or time.monotonic() - started > _LONG_S:
                break
        return min(takes, key=lambda timings: timings["runtime_s"])


def _probe() -> float:
    """Seconds for a fixed piece of work, of about a millisecond."""
    seconds = []
    for _ in range(5):
        started = time.perf_counter()
        sum(number * number for number in range(20_000))
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)
