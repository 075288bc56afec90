"""The kernel of conditioning: the part of f in which the last identity is on the last track.

That part lives on S_(n-1), where its transform is G_μ = Σ d_λ / (n d_μ) [F_λ]_μ over the shapes λ
that cover μ. On S_n its transform is the block-diagonal matrix of the G_μ. This is the
band-limited product that Kronecker conditioning computes, without Clebsch-Gordan tables.
"""

import numpy as np
from numba import njit

from .arguments import Floats, Integers


@njit(cache=True, fastmath={"contract", "reassoc"})
def add_restriction(
    source: Floats,
    target: Floats,
    ranges: Integers,
    blocks: Integers,
    n: int,
    keep: float,
    weight: float,
    mass: float,
) -> None:
    """target ← keep · target + weight · ⊕ G_μ(source). The two arrays may be the same.

    A non-negative function of this mass has ‖G_μ‖ ≤ mass √d_μ, and a G_μ above that is scaled down.
    Without the bound, noisy observations make a band-limited filter diverge. Pass an infinite
    mass to leave it out.
    """
    largest = 0
    for inner in range(len(ranges)):
        largest = max(largest, ranges[inner, 0])
    restricted = np.empty(largest * largest)
    for inner in range(len(ranges)):
        d, first, stop = ranges[inner, 0], ranges[inner, 1], ranges[inner, 2]
        squares = 0.0
        for row in range(d):
            b = np.uint64(row * d)
            for block in range(first, stop):
                offset, width, column = blocks[block, 0], blocks[block, 1], blocks[block, 2]
                a, share = np.uint64(offset + row * width + column), width / (n * d)
                for j in range(np.uint64(d)):
                    so_far = restricted[b + j] if block > first else 0.0
                    restricted[b + j] = so_far + share * source[a + j]
            for j in range(np.uint64(d)):
                squares += restricted[b + j] * restricted[b + j]
        norm = np.sqrt(squares / d)
        scale = weight * mass / norm if norm > mass else weight
        for block in range(first, stop):
            offset, width, column = blocks[block, 0], blocks[block, 1], blocks[block, 2]
            for row in range(d):
                a, b = np.uint64(offset + row * width), np.uint64(row * d)
                for j in range(np.uint64(column)):
                    target[a + j] *= keep
                for j in range(np.uint64(column + d), np.uint64(width)):
                    target[a + j] *= keep
                a += np.uint64(column)
                for j in range(np.uint64(d)):
                    target[a + j] = keep * target[a + j] + scale * restricted[b + j]
