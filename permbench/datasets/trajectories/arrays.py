"""The binary formats: plain `.npy`, and SLEAP's analysis HDF5. Nothing is ever unpickled."""

from pathlib import Path
from typing import Any

import numpy as np

from permbench.datasets.trajectories.content import Trajectories
from permbench.datasets.trajectories.limits import MAX_PARTS, require_within_limits
from permbench.datasets.trajectories.poses import centres
from permbench.errors import PermbenchError

_BLOCK_POINTS = 1 << 20
_EXPORT = "In SLEAP, choose File > Export Analysis HDF5; from DeepLabCut, give the CSV file."


def pickle_refused(path: Path) -> PermbenchError:
    return PermbenchError(
        f"{path.name} is a pickle, which can run code, so it is not read. If you trust it, export "
        "the plain array of (frame, individual, xy). For idtracker.ai, in Python: "
        f"np.save('plain.npy', np.load({path.name!r}, allow_pickle=True).item()['trajectories'])"
    )


def read_npy(path: Path) -> Trajectories:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        if "Python objects" in str(error):
            raise pickle_refused(path) from None
        raise PermbenchError(
            f"{path.name} is not a whole .npy file. Save the array again with numpy.save."
        ) from error
    if array.ndim != 3 or array.shape[2] != 2 or array.dtype.kind not in "fiu":
        raise PermbenchError(
            f"{path.name} holds {array.dtype} of shape {array.shape}. "
            "Save numbers of shape (frame, individual, 2), with NaN where an animal is absent."
        )
    require_within_limits(f"{path.name}, as (frame, individual, xy),", *array.shape[:2])
    return Trajectories(path.name, "an array of (frame, individual, xy)", np.array(array, float))


def read_sleap(path: Path) -> Trajectories:
    import h5py

    try:
        with path.open("rb") as stream, h5py.File(stream) as file:
            if not isinstance(file.get("tracks"), h5py.Dataset):
                raise PermbenchError(f"{path.name} has no data set called tracks. {_EXPORT}")
            positions, length = _read_tracks(path.name, file)
    except PermissionError:
        raise
    except OSError as error:
        raise PermbenchError(f"{path.name} is not a whole HDF5 file. {_EXPORT}") from error
    return Trajectories(path.name, "SLEAP analysis HDF5", positions, length)


def _read_tracks(name: str, file: Any) -> tuple[np.ndarray, float | None]:
    tracks = file["tracks"]
    shape: tuple[int, ...] = tracks.shape or ()
    # The lists of names tell the axes apart where their lengths alone would not.
    fits = len(shape) == 4 and all(
        key not in file or file[key].size in (0, shape[axis])
        for key, axis in (("track_names", 0), ("node_names", 2))
    )
    if not (fits and tracks.shape[1] == 2 and tracks.size and tracks.dtype.kind in "fiu"):
        raise PermbenchError(
            f"In {name}, tracks holds {tracks.dtype} of shape {shape}, "
            f"not numbers of shape (track, xy, node, frame). {_EXPORT}"
        )
    animals, _, parts, frames = tracks.shape
    require_within_limits(name, frames, animals)
    if parts > MAX_PARTS:
        raise PermbenchError(f"{name} has {parts:,} nodes, and the limit is {MAX_PARTS:,}.")
    size = _BLOCK_POINTS // (animals * parts) + 1
    return centres(
        tracks[..., start : start + size].astype(float).transpose(3, 0, 2, 1)
        for start in range(0, frames, size)
    )


READERS = {".npy": read_npy, **dict.fromkeys((".h5", ".hdf5", ".hdf", ".slp"), read_sleap)}
