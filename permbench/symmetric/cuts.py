"""Finding tracks and identities that keep to themselves."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, slots=True)
class Cut:
    """Equally many tracks and identities, and the sum of the marginals that cross to the rest."""

    tracks: tuple[int, ...]
    identities: tuple[int, ...]
    mass: float


def bicluster(marginals: ArrayLike) -> Cut:
    """The best balanced cut along the leading singular vectors of the marginals minus 1/n.

    It returns the smaller side. If the marginals are block diagonal in some order, its mass is 0.
    """
    matrix = np.asarray(marginals, dtype=np.float64)
    n = len(matrix) if matrix.ndim else 0
    if n < 2 or matrix.shape != (n, n) or not np.isfinite(matrix).all():
        raise ValueError("marginals must be a finite square matrix of at least two rows")
    left, _, right = np.linalg.svd(matrix - 1 / n)
    rows, columns = left[:, 0].argsort(), right[0].argsort()
    sums = matrix[rows][:, columns].cumsum(axis=0).cumsum(axis=1)
    masses = (sums[-1] + sums[:, -1] - 2 * sums.diagonal())[:-1]
    size = int(masses.argmin()) + 1
    side = slice(size) if 2 * size <= n else slice(size, n)
    return Cut(
        tuple(sorted(rows[side].tolist())),
        tuple(sorted(columns[side].tolist())),
        float(masses[size - 1]),
    )
