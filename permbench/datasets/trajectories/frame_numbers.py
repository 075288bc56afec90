"""From the frame numbers in a file to the rows of an array."""

import numpy as np

from permbench.datasets.trajectories.limits import MAX_FRAMES, require_within_limits
from permbench.datasets.trajectories.table import Table


def frame_places(table: Table, frames: np.ndarray, lines: np.ndarray, animals: int) -> np.ndarray:
    """Places from 0. Frames that are numbered in even steps, such as 10, 20, 30, are adjacent."""
    places = frames - frames.min()
    places //= np.gcd.reduce(places) or 1
    if places.max() >= MAX_FRAMES:
        stray = np.abs(frames - np.median(frames)).argmax()
        raise table.error(
            lines[stray],
            f"frame {frames[stray]} makes the recording longer than the limit of {MAX_FRAMES:,} "
            "frames. Correct it, or use a part of the file.",
        )
    require_within_limits(table.name, int(places.max()) + 1, animals)
    return places


def require_no_conflict(
    table: Table, slots: np.ndarray, values: np.ndarray, lines: np.ndarray, what: str
) -> None:
    """Two rows may fill one slot only with the same values."""
    order = np.argsort(slots, kind="stable")
    repeated = np.flatnonzero(slots[order[1:]] == slots[order[:-1]])
    earlier, later = order[repeated], order[repeated + 1]
    same = np.isclose(values[earlier], values[later], rtol=0, atol=0, equal_nan=True)
    if len(conflicts := np.flatnonzero(~same.all(axis=tuple(range(1, values.ndim))))):
        first = conflicts[later[conflicts].argmin()]
        raise table.error(
            lines[later[first]],
            f"it has the same {what} as line {lines[earlier[first]]}, with another position. "
            "Keep one row for each.",
        )
