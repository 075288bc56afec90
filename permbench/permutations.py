"""The one convention, and Lehmer codes.

`ranks[i]` is the 0-based place where item `i` belongs. It is not an argsort. Functions take
arrays of shape (..., n) and work along the last axis.

>>> ranks_from_scores([0.85, 0.59, 0.66, 0.45]).tolist()
[3, 1, 2, 0]
>>> lehmer_encode([3, 1, 2, 0]).tolist()
[0, 1, 1, 3]
>>> lehmer_decode([0, 1, 1, 3]).tolist()
[3, 1, 2, 0]
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

__all__ = ["is_permutation", "lehmer_decode", "lehmer_encode", "ranks_from_scores"]

# Sequences in a block, so that the block stays in the processor's cache through n passes.
_BLOCK = 8192


def ranks_from_scores(scores: ArrayLike) -> np.ndarray:
    """Ascending ranks; equal scores keep their order."""
    return np.argsort(np.argsort(scores, axis=-1, kind="stable"), axis=-1)


def is_permutation(ranks: ArrayLike) -> np.ndarray:
    """Whether each sequence holds each of 0 to n − 1 once."""
    ranks = np.asarray(ranks)
    return np.all(np.sort(ranks, axis=-1) == np.arange(ranks.shape[-1]), axis=-1)


def lehmer_encode(ranks: ArrayLike) -> np.ndarray:
    """The code c[j] = #{i < j : ranks[i] > ranks[j]}, so that 0 ≤ c[j] ≤ j."""

    def encode(block: np.ndarray) -> np.ndarray:
        code = np.zeros_like(block)
        for i in range(len(block) - 1):
            code[i + 1 :] += block[i] > block[i + 1 :]
        return code

    ranks = np.asarray(ranks)
    if not is_permutation(ranks).all():
        raise ValueError("ranks must hold each of 0 to n − 1 once")
    return _by_blocks(encode, ranks)


def lehmer_decode(code: ArrayLike) -> np.ndarray:
    """The ranks whose code this is."""

    def decode(block: np.ndarray) -> np.ndarray:
        for j in range(len(block)):
            block[j] = j - block[j]
            block[:j] += block[:j] >= block[j]
        return block

    code = np.asarray(code)
    if code.dtype.kind not in "iu" or ((code < 0) | (code > np.arange(code.shape[-1]))).any():
        raise ValueError("a Lehmer code holds integers with 0 ≤ code[j] ≤ j")
    return _by_blocks(decode, code)


def _by_blocks(apply: Callable[[np.ndarray], np.ndarray], sequences: np.ndarray) -> np.ndarray:
    """`apply` takes small integers with items on the first axis, where NumPy vectorises best."""
    n = sequences.shape[-1]
    rows = sequences.reshape(-1, n)
    result = np.empty(rows.shape, np.int64)
    for start in range(0, len(rows), _BLOCK):
        block = np.array(rows[start : start + _BLOCK].T, np.min_scalar_type(n), order="C")
        result[start : start + _BLOCK] = apply(block).T
    return result.reshape(sequences.shape)
