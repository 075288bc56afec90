"""Partitions, which name the irreducible representations, and their standard tableaux."""

from collections.abc import Iterator, Sequence
from functools import cache
from math import factorial, prod

import numpy as np

from .arguments import Integers, Shape, as_order, as_shape

MAX_DIMENSION = 10_000


def partitions(n: int, order: int | None = None) -> list[Shape]:
    """The partitions of n whose first row is at least n - order, lowest frequency first.

    >>> partitions(5, order=2)
    [(5,), (4, 1), (3, 2), (3, 1, 1)]
    """
    return [
        (n - depth, *rest)
        for depth in range(as_order(n, order) + 1)
        for rest in _bounded_partitions(depth, n - depth)
    ]


def _bounded_partitions(n: int, longest: int) -> Iterator[Shape]:
    if n == 0:
        yield ()
    for first in range(min(n, longest), 0, -1):
        for rest in _bounded_partitions(n - first, first):
            yield (first, *rest)


def dimension(shape: Sequence[int]) -> int:
    """The number of standard tableaux of a shape, by the hook length formula.

    >>> dimension((3, 2, 1))
    16
    """
    return _dimension(as_shape(shape))


@cache
def _dimension(shape: Shape) -> int:
    heights = [sum(length > column for length in shape) for column in range(shape[0])]
    hooks = (
        length - column + heights[column] - row - 1
        for row, length in enumerate(shape)
        for column in range(length)
    )
    return factorial(sum(shape)) // prod(hooks)


def coefficient_count(n: int, order: int | None = None) -> int:
    """How many numbers a spectrum of this order holds, without building it.

    >>> coefficient_count(20, order=2)
    58503
    """
    if as_order(n, order) == n - 1:
        return factorial(n)
    return sum(_dimension(shape) ** 2 for shape in partitions(n, order))


def standard_tableaux(shape: Sequence[int]) -> list[tuple[tuple[int, ...], ...]]:
    """The basis of a representation: tableaux ordered by the row of the last entry, recursively.

    >>> standard_tableaux((2, 1))
    [((0, 2), (1,)), ((0, 1), (2,))]
    """
    shape = as_shape(shape)
    return [
        tuple(tuple(np.flatnonzero(word == row).tolist()) for row in range(len(shape)))
        for word in row_words(shape)
    ]


def shapes_below(shape: Shape) -> list[tuple[int, Shape]]:
    """Each row that can lose its last box, top first, with the shape that is left."""
    return [
        (row, tuple(filter(None, (*shape[:row], length - 1, *shape[row + 1 :]))))
        for row, length in enumerate(shape)
        if row + 1 == len(shape) or length > shape[row + 1]
    ]


def row_words(shape: Shape) -> Integers:
    """(tableau, entry): the row in which each standard tableau has each entry."""
    count, n = _dimension(shape), sum(shape)
    if count > MAX_DIMENSION:
        raise ValueError(f"{shape} has dimension {count:,}; the limit is {MAX_DIMENSION:,}")
    words = np.zeros((count, n), dtype=np.int64)
    pending = [(shape, 0)]
    while pending:
        outer, start = pending.pop()
        if len(outer) > 1:
            for row, inner in shapes_below(outer):
                stop = start + _dimension(inner)
                words[start:stop, sum(inner)] = row
                pending.append((inner, start))
                start = stop
    return words


def contents(words: Integers) -> Integers:
    """(tableau, entry): the column minus the row of each entry's box."""
    columns = np.zeros_like(words)
    for row in range(words.max() + 1):
        in_row = words == row
        columns += in_row * (in_row.cumsum(axis=1) - 1)
    return columns - words
