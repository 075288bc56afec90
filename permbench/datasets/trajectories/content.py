"""What is asked of a trajectory file, and what comes out of it."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Columns:
    """The names of a long table's columns. One that is None is found by its usual names."""

    frame: str | None = None
    id: str | None = None
    x: str | None = None
    y: str | None = None


@dataclass(frozen=True)
class Trajectories:
    #: The file's base name.
    name: str
    #: How the file was understood, such as "MOT text".
    format: str
    #: (frame, individual, xy), with NaN where an individual is absent.
    positions: np.ndarray
    #: In the unit of the positions, where boxes or body parts show it.
    body_length: float | None = None

    def summary(self) -> str:
        frames, animals, _ = self.positions.shape
        absent = np.isnan(self.positions[..., 0]).mean()
        gaps = f", {100 * absent:.3g}% absent" if absent else ""
        return f"{self.name}, read as {self.format}: {animals:,} animals, {frames:,} frames{gaps}"
