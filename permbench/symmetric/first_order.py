"""First-order marginals in O(n²), and their repair.

Young's basis of the shape (n - 1, 1) is Helmert's: column j of V is (1, ..., 1, -(j + 1), 0, ...)
scaled to unit length. The marginals are F_(n) / n + V F_(n-1,1) Vᵀ, so whatever the coefficients,
every row and column has the same sum. Only their sign can go wrong.
"""

import numpy as np
from numba import njit

from .arguments import Floats

ROUNDING = 1e-12
_PROJECTION_ROUNDS = 8


@njit(cache=True)
def read_marginals(data: Floats, n: int, repair: bool) -> Floats:
    """Tracks by identities. With `repair`, negative ones are removed, in `data` too."""
    scales = np.empty(n)
    for j in range(n):
        scales[j] = 1 / np.sqrt((j + 1.0) * (j + 2.0))
    marginals = np.zeros((n, n))
    for i in range(n - 1):
        tail = 0.0
        for j in range(n - 2, -1, -1):
            value = data[1 + i * (n - 1) + j] * scales[i] * scales[j]
            marginals[i + 1, j + 1] = tail - (j + 1) * value
            tail += value
        marginals[i + 1, 0] = tail
    for i in range(n - 1, 0, -1):  # row 0 gathers the sum of the rows below
        for j in range(n):
            value = marginals[i, j]
            marginals[i, j] = marginals[0, j] - i * value + data[0] / n
            marginals[0, j] += value
    for j in range(n):
        marginals[0, j] += data[0] / n
    if repair:
        if _least(marginals) < -ROUNDING:
            _make_non_negative(marginals)
            _write_marginals(data, marginals, scales)
        for i in range(n):
            for j in range(n):
                marginals[i, j] = max(marginals[i, j], 0.0)
    return marginals


@njit(cache=True)
def _least(marginals: Floats) -> float:
    least = 0.0
    for i in range(len(marginals)):
        for j in range(len(marginals)):
            least = min(least, marginals[i, j])
    return least


@njit(cache=True)
def _make_non_negative(marginals: Floats) -> None:
    """Alternately clip and restore the unit sums, then blend with uniform to lift what is left."""
    n = len(marginals)
    excess = np.empty((2, n))
    for _ in range(_PROJECTION_ROUNDS):
        total = 0.0
        for i in range(n):
            excess[0, i] = excess[1, i] = 0.0
        for i in range(n):
            for j in range(n):
                lift = max(-marginals[i, j], 0.0)
                marginals[i, j] += lift
                excess[0, i] += lift / n
                excess[1, j] += lift / n
                total += lift / (n * n)
        for i in range(n):
            for j in range(n):
                marginals[i, j] += total - excess[0, i] - excess[1, j]
    least = _least(marginals)
    for i in range(n):
        for j in range(n):
            marginals[i, j] = (marginals[i, j] - least) / (1 - n * least)


@njit(cache=True)
def _write_marginals(data: Floats, marginals: Floats, scales: Floats) -> None:
    """F_(n-1,1) ← Vᵀ M V."""
    n = len(marginals)
    above = np.zeros(n)
    for i in range(n - 1):
        for j in range(n):
            above[j] += marginals[i, j]
        head = 0.0
        for j in range(n - 1):
            head += above[j] - (i + 1) * marginals[i + 1, j]
            following = above[j + 1] - (i + 1) * marginals[i + 1, j + 1]
            data[1 + i * (n - 1) + j] = (head - (j + 1) * following) * scales[i] * scales[j]
