"""Sampling matchings by swaps, under a model of the noise that is learnt from the matching.

Each pair of nodes has a kind: no edge, or how heavy its edge is in each direction. In the first
graph, a pair without an edge also has a closeness, since real networks gain edges where neighbours
are shared. The model is a table of how often each kind in one graph meets each kind in the other.
"""

import numpy as np
from numba import njit
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

_LEVELS = 3
_EDGE_KINDS = (_LEVELS + 1) ** 2
#: Bounds on the cosine of two nodes' neighbourhoods.
_CLOSENESS = (1e-6, 0.1, 0.2, 0.35, 0.5)
_KINDS = _EDGE_KINDS + len(_CLOSENESS)
_IS_EDGE = (np.arange(_KINDS) > 0) & (np.arange(_KINDS) < _EDGE_KINDS)
#: Closeness counts where pairs that share a neighbour are this much likelier to have an edge.
_CLUSTERED = 3
#: How much the table is drawn towards one in which only an edge's presence matters.
_SHRINKAGE = 0.2
#: A swap that loses this many nats is refused without a draw.
_HOPELESS = 16
_ROUNDING = 1e-6


def levels_of(graph: np.ndarray) -> np.ndarray:
    """0 for no edge, and otherwise the weight's tercile, from 1. Units of weight do not matter."""
    weights = graph[graph > 0]
    bounds = np.quantile(weights, np.arange(1, _LEVELS) / _LEVELS) if len(weights) else []
    return ((graph > 0) * (1 + np.searchsorted(bounds, graph))).astype(np.uint8)


class Posterior:
    """Over the matchings of two graphs, each given by `levels_of`."""

    def __init__(self, first: np.ndarray, second: np.ndarray, random: np.random.Generator) -> None:
        self.loops = first.diagonal(), second.diagonal()
        apart = ~np.eye(len(first), dtype=bool)
        ours, theirs = (apart * (g * np.uint8(_LEVELS + 1) + g.T) for g in (first, second))
        self.kinds = ours + _close_kinds(ours > 0), theirs
        self.random = random

    def sample(self, ranks: np.ndarray, coldness: np.ndarray) -> np.ndarray:
        """One matching for each inverse temperature in turn, with the noise that `ranks` shows."""
        edges, loops = (_log_odds(table).astype("f4") for table in self._tables(ranks))
        (first, second), gains = self.kinds, loops[np.ix_(*self.loops)]
        return _sweeps(first, second, edges, gains, ranks, coldness, self.random)

    def evidence(self, ranks: np.ndarray) -> float:
        """How much one graph tells of the other under this matching, in nats."""
        edges, loops = map(_information, self._tables(ranks))
        return edges / 2 + loops

    def crossed(self, ranks: np.ndarray, other: np.ndarray) -> np.ndarray:
        """`ranks`, with each independent part of `other` that scores better.

        Two matchings differ by cycles, each of which can be taken from either. Cycles whose edges
        make their scores depend on each other form a part.
        """
        (first, second), scores = self.kinds, _log_odds(self._tables(ranks)[0])
        i, j = np.nonzero(first)
        neither, tail, head, both = (
            scores[first[i, j], second[of_tail[i], of_head[j]]]
            for of_head in (ranks, other)
            for of_tail in (ranks, other)
        )
        cycles = _components(
            np.arange(len(ranks)), ranks.argsort()[other], np.ones(len(ranks)), len(ranks)
        )
        parts = _components(cycles[i], cycles[j], both - tail - head + neither, len(ranks))[cycles]
        gains = np.where(parts[i] == parts[j], (both - neither) / 2, tail - neither)
        better = np.bincount(parts[i], gains, len(ranks)) > _ROUNDING
        return np.where(better[parts], other, ranks)

    def _tables(self, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (
            _table(self.kinds[0], self.kinds[1][np.ix_(ranks, ranks)]),
            _table(self.loops[0], self.loops[1][ranks]),
        )


def _close_kinds(edges: np.ndarray) -> np.ndarray:
    """For the pairs that share neighbours but no edge. All 0 in a graph without clusters."""
    shared = edges.astype("f4") @ edges.astype("f4")
    degrees = np.maximum(shared.diagonal(), 1)
    np.fill_diagonal(shared, 0)
    if (edges * shared).sum() <= _CLUSTERED * edges.mean() * shared.sum():
        return np.zeros_like(edges, np.uint8)
    level = np.digitize(shared / np.sqrt(np.outer(degrees, degrees)), _CLOSENESS)
    return np.where((level > 0) & ~edges, _EDGE_KINDS - 1 + level, 0).astype(np.uint8)


def _components(tails: np.ndarray, heads: np.ndarray, weights: np.ndarray, n: int) -> np.ndarray:
    """Labels, where two nodes are linked if the weights between them do not cancel."""
    links = abs(coo_array((weights, (tails, heads)), (n, n)).tocsr()) > _ROUNDING
    return connected_components(links, directed=False)[1]


def _table(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    met = ours.astype(int) * _KINDS + theirs
    return np.bincount(met.ravel(), minlength=_KINDS**2).reshape(_KINDS, _KINDS)


def _information(table: np.ndarray) -> float:
    expected = np.outer(table.sum(1), table.sum(0)) / table.sum()
    return float((table[table > 0] * np.log(table[table > 0] / expected[table > 0])).sum())


def _log_odds(table: np.ndarray) -> np.ndarray:
    """Of two kinds' meeting, against each one's meeting no edge. Row and column 0 are zero."""
    present = _IS_EDGE.astype(int)
    coarse = np.eye(2)[present].T @ table @ np.eye(2)[present] + 1 / _SHRINKAGE
    ours, theirs = (table.sum(axis) + 1e-6 for axis in (1, 0))
    ours, theirs = (total / np.bincount(present, total)[present] for total in (ours, theirs))
    logs = np.log(table + _SHRINKAGE * coarse[np.ix_(present, present)] * np.outer(ours, theirs))
    return (logs - logs[0]) - (logs[:, :1] - logs[0, 0])


@njit(cache=True, fastmath=True)
def _sweeps(
    first: np.ndarray,
    second: np.ndarray,
    scores: np.ndarray,
    gains: np.ndarray,
    ranks: np.ndarray,
    coldness: np.ndarray,
    random: np.random.Generator,
) -> np.ndarray:
    """Offer every swap once at each inverse temperature, by Glauber's rule.

    gains[i, a] is what node i would score in place a if all others stayed. It comes with only the
    loops' scores, and is kept up to date.
    """
    n = len(ranks)
    for j in range(n):
        theirs = np.flatnonzero(second[ranks[j]])
        for node in np.flatnonzero(first[j]):
            for place in theirs:
                gains[node, place] += scores[first[j, node], second[ranks[j], place]]
    ranks, visited = ranks.copy(), np.empty((len(coldness), n), np.int64)
    held = np.array([gains[i, ranks[i]] for i in range(n)])
    differing = np.empty(n, np.int64)
    for step, cold in enumerate(coldness):
        for i in range(n):
            for j in range(i):
                a, b = ranks[i], ranks[j]
                change = gains[i, b] + gains[j, a] - held[i] - held[j]
                if first[i, j]:  # their own edge only turns round
                    change += scores[first[i, j], second[a, b]] + scores[first[i, j], second[b, a]]
                if cold * change < -_HOPELESS or random.random() * (1 + np.exp(-cold * change)) > 1:
                    continue
                count = 0
                for c in range(n):
                    differing[count] = c
                    count += second[a, c] != second[b, c]
                ranks[i], ranks[j] = b, a
                for k in range(n):
                    if first[i, k] != first[j, k]:
                        of_i, of_j = scores[first[i, k]], scores[first[j, k]]
                        for c in differing[:count]:
                            was, now = second[a, c], second[b, c]
                            gains[k, c] += of_i[now] - of_i[was] - of_j[now] + of_j[was]
                        held[k] = gains[k, ranks[k]]
                held[i], held[j] = gains[i, b], gains[j, a]
        visited[step] = ranks
    return visited
