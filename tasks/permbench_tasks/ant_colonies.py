"""Making colonies of ants: simulated ones, and more real ones than were filmed."""

import zlib

import numpy as np

# Lengths are in body lengths, and times in frames.
_AREA_PER_ANT = 7.0
_MEDIAN_SPEED = 0.05
_SPEED_SPREAD = 0.6
_TURN_RADIANS = 0.2
_BOUT = 30
_GOLDEN = (5**0.5 - 1) / 2


def walk(n: int, frames: int, split: str, colony: int) -> np.ndarray:
    """A correlated random walk in a square arena with reflecting walls, as (frame, ant, xy).

    The arena grows with `n`, so that each ant meets others about as often as in `ferda-20`.
    A longer walk begins with the shorter one.
    """
    starts, turns, paces = np.random.default_rng([zlib.crc32(split.encode()), colony]).spawn(3)
    side = np.sqrt(_AREA_PER_ANT * n)
    heading = turns.normal(0, _TURN_RADIANS, (frames, n)).cumsum(axis=0)
    heading += starts.uniform(0, 2 * np.pi, n)
    bouts = paces.lognormal(np.log(_MEDIAN_SPEED), _SPEED_SPREAD, (frames // _BOUT + 1, n))
    path = np.stack([np.cos(heading), np.sin(heading)], axis=2)
    path *= np.repeat(bouts, _BOUT, axis=0)[:frames, :, None]
    path[0] = starts.uniform(0, side, (n, 2))
    return _reflect(path.cumsum(axis=0, out=path), side)


def overlay_halves(positions: np.ndarray) -> np.ndarray:
    """Twice the ants for half the time."""
    half = len(positions) // 2
    return np.concatenate([positions[:half], positions[half : 2 * half]], axis=1)


def segment(positions: np.ndarray, frames: int, colony: int) -> np.ndarray:
    """`frames` of a recording, from a start that differs for each colony and is 0 for the first.

    At either end the recording turns round and plays the other way, so that no ant jumps.
    """
    last = len(positions) - 1
    start = round(colony * _GOLDEN % 1 * 2 * last)
    if start == 0:
        return positions[:frames]
    return positions[_reflect(start + np.arange(frames), last)]


def _reflect(values: np.ndarray, high: float) -> np.ndarray:
    return high - np.abs(values % (2 * high) - high)
