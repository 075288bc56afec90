"""Choosing the reader for a file, and what holds for every format."""

import os
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from permbench.datasets.trajectories.content import Columns, Trajectories
from permbench.errors import PermbenchError

# Distances between such positions are still finite.
_MAX_COORDINATE = 1e100
_USUAL_COLUMNS = Columns()


def read_trajectories(
    file: str | os.PathLike[str], columns: Columns = _USUAL_COLUMNS
) -> Trajectories:
    """Read MOT text, a long table, DeepLabCut CSV, SLEAP analysis HDF5 or a plain `.npy`.

    The positions are read-only, because the result is kept until the file changes.
    """
    path = Path(file).expanduser().absolute()
    try:
        status = path.stat()
        if not path.is_file():
            raise PermbenchError(f"{file} is not a file. Name one file of trajectories.")
        return _read(path, columns, (status.st_mtime_ns, status.st_ctime_ns, status.st_size))
    except OSError as error:
        raise PermbenchError(f"Cannot read {file}: {error.strerror}. Check the path.") from error


@lru_cache(maxsize=2)
def _read(path: Path, columns: Columns, _version: tuple[int, ...]) -> Trajectories:
    from permbench.datasets.trajectories import arrays

    suffix = path.suffix.lower()
    if suffix in {".pkl", ".pickle"}:
        raise arrays.pickle_refused(path)
    if suffix in {".xls", ".xlsx", ".ods", ".npz", ".mat", ".zip", ".gz", ".json", ".parquet"}:
        raise PermbenchError(
            f"{path.name}: {suffix} files are not read. Save the trajectories as a CSV table of "
            "frame, id, x and y, or as a .npy array of (frame, individual, xy)."
        )
    reader = arrays.READERS.get(suffix)
    if reader is None:
        from permbench.datasets.trajectories.text import read_text

        return _checked(read_text(path, columns))
    if columns != _USUAL_COLUMNS:
        raise PermbenchError(f"{path.name} has no named columns. Leave the column names out.")
    return _checked(reader(path))


def _checked(read: Trajectories) -> Trajectories:
    positions = np.ascontiguousarray(read.positions, float)
    positions[np.isnan(positions).any(axis=2)] = np.nan
    if (huge := np.abs(positions) > _MAX_COORDINATE).any():
        frame, individual, _ = np.argwhere(huge)[0]
        raise PermbenchError(
            f"{read.name}: individual {individual} is at infinity in frame {frame}, counting "
            "from 0. Mark an absent animal with NaN."
        )
    seen = ~np.isnan(positions[..., 0]).all(axis=0)
    if seen.sum() < 2:
        raise PermbenchError(
            f"{read.name}, read as {read.format}, holds positions for "
            f"{'one animal' if seen.any() else 'no animals'}. Tracking needs at least two."
        )
    if not seen.all():
        positions = np.ascontiguousarray(positions[:, seen])
    positions.flags.writeable = False
    length = read.body_length and float(f"{read.body_length:.3g}")
    return replace(read, positions=positions, body_length=length or None)
