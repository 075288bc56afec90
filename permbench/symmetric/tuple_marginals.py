"""Marginals of any order.

The permutations that take one s-tuple to another form a coset a S_(n-s) b⁻¹. The transform of
S_(n-s) projects on the tableaux with their first n - s entries in the top row. With E those basis
vectors, the coset has probability Σ d_λ tr((ρ(a) E)ᵀ F_λ ρ(b) E) (n - s)! / n!.
"""

from itertools import permutations
from math import perm

import numpy as np

from .arguments import Floats, Shape, as_integer
from .first_order import read_marginals
from .spectrum import Spectrum
from .tableaux import partitions, row_words
from .young import reflections, sort_rows

MAX_TUPLES = 10_000


def marginals(spectrum: Spectrum, order: int = 1) -> Floats:
    """The probability that each tuple of identities (column) is on each tuple of tracks (row).

    Tuples follow `itertools.permutations(range(n), order)`, so order 1 gives tracks by identities.
    """
    n = spectrum.n
    order = as_integer("order", order, 1, n)
    if min(order, n - 1) > spectrum.order:
        raise ValueError(f"a spectrum of order {spectrum.order} has no marginals of order {order}")
    count = perm(n, order)
    if count > MAX_TUPLES:
        raise ValueError(f"order {order} has {count:,} tuples; the limit is {MAX_TUPLES:,}")
    if order == 1:
        return read_marginals(spectrum.coefficients[: 1 + (n - 1) ** 2].copy(), n, False)
    result = np.zeros((count, count))
    for shape in partitions(n, order):
        matrix = spectrum[shape]
        for vectors in _shifted_fixed_vectors(shape, order):
            result += len(matrix) / count * (vectors @ matrix) @ vectors.T
    return result


def _shifted_fixed_vectors(shape: Shape, order: int) -> Floats:
    """(fixed vector, tuple, d_λ): ρ(a) E, for an a that takes the last places to each tuple."""
    n, words = sum(shape), row_words(shape)
    fixed = np.flatnonzero(~words[:, : n - order].any(axis=1))
    table = reflections((shape,))._replace(layout=np.array([[0, len(fixed)]], dtype=np.int64))
    vectors = np.zeros((perm(n, order), len(words), len(fixed)))
    vectors[:, fixed, np.arange(len(fixed))] = 1
    for block, chosen in zip(vectors, permutations(range(n), order), strict=True):
        others = [label for label in range(n) if label not in chosen]
        sort_rows(block.reshape(-1), table, [*others, *chosen])
    return np.ascontiguousarray(vectors.transpose(2, 0, 1))
