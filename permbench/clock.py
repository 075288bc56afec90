"""The clock by which methods are timed.

It stands still during imports and while Numba compiles. A process pays for those once, so they
would make a method's time depend on which jobs came before it.
"""

import builtins
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any


class _Pauses(threading.local):
    """For each thread, since one's imports do not hold up another."""

    depth, since, seconds = 0, 0.0, 0.0

    def begin(self, *_: Any) -> None:
        self.depth += 1
        if self.depth == 1:
            self.since = time.perf_counter()

    def end(self, *_: Any) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.seconds += time.perf_counter() - self.since


_pauses = _Pauses()


def seconds() -> float:
    return time.perf_counter() - _pauses.seconds


@contextmanager
def sparing_loads() -> Iterator[None]:
    usual = builtins.__import__

    def paused_import(*args: Any, **kwargs: Any) -> Any:
        _pauses.begin()
        try:
            return usual(*args, **kwargs)
        finally:
            _pauses.end()
            if not _pauses.depth:
                _watch_numba()

    _watch_numba()
    builtins.__import__ = paused_import
    try:
        yield
    finally:
        builtins.__import__ = usual


def _watch_numba() -> None:
    """Only once something else has imported it, as that is slow."""
    events = sys.modules.get("numba.core.event")
    if hasattr(events, "register"):
        _listen(events)


@cache
def _listen(events: Any) -> None:
    calls = {"on_start": _pauses.begin, "on_end": _pauses.end}
    # Numba holds this lock while it compiles, and while it loads from its cache.
    events.register("numba:compiler_lock", type("Pausing", (events.Listener,), calls)())
