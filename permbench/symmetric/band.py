"""Where each coefficient of a band-limited spectrum lies in its flat array.

Shapes are stored lowest frequency first, so a lower order is a prefix of a higher one.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from .arguments import Floats, Integers, Shape, as_order
from .tableaux import coefficient_count, dimension, partitions, shapes_below
from .young import Reflections, reflections

MAX_COEFFICIENTS = 100_000_000
_ORDER_PAST_THE_LIMIT = 11  # 12! coefficients at the least, so no higher order need be counted


@dataclass(frozen=True, eq=False)
class Band:
    n: int
    order: int
    size: int
    offsets: dict[Shape, int]

    @cached_property
    def reflections(self) -> Reflections:
        return reflections(tuple(self.offsets))

    @cached_property
    def branches(self) -> tuple[Integers, Integers]:
        """The diagonal blocks of the restriction to S_(n-1), grouped by their shape μ.

        The first array is (μ, 3): d_μ and the range of its blocks in the second. That one is
        (block, 3): where the block's rows begin, their width d_λ, and the block's first column.
        """
        groups: dict[Shape, list[tuple[int, int, int]]] = {}
        for shape, offset in self.offsets.items():
            width, column = dimension(shape), 0
            for _, inner in shapes_below(shape):
                groups.setdefault(inner, []).append((offset + column * width, width, column))
                column += dimension(inner)
        ranges, blocks = [], list[tuple[int, int, int]]()
        for inner, group in groups.items():
            ranges.append((dimension(inner), len(blocks), len(blocks) + len(group)))
            blocks += group
        return np.array(ranges, dtype=np.int64), np.array(blocks, dtype=np.int64)

    def __reduce__(self) -> tuple[object, ...]:
        return band_of, (self.n, self.order)  # a pickled clique need not carry its tables

    def matrix(self, data: Floats, shape: Shape) -> Floats:
        offset, d = self.offsets[shape], dimension(shape)
        return data[offset : offset + d * d].reshape(d, d)


@cache
def band_of(n: int, order: int | None) -> Band:
    if (order_kept := as_order(n, order)) != order:
        return band_of(n, order_kept)
    size = coefficient_count(n, min(order_kept, _ORDER_PAST_THE_LIMIT))
    if size > MAX_COEFFICIENTS:
        raise ValueError(
            f"order {order} at n = {n} needs more than {MAX_COEFFICIENTS:,} coefficients;"
            " choose a lower order"
        )
    offsets, offset = {}, 0
    for shape in partitions(n, order_kept):
        offsets[shape] = offset
        offset += dimension(shape) ** 2
    return Band(int(n), order_kept, size, offsets)
