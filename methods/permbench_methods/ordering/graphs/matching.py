"""Solvers that match two graphs, each an (n, n) matrix of weights with 0 for no edge.

They give ranks: node i of the first graph is node ranks[i] of the second.
"""

import math

import numpy as np
from scipy.optimize import linear_sum_assignment, quadratic_assignment

from permbench_methods.ordering.graphs.convex import convex_relaxation
from permbench_methods.ordering.graphs.messages import propagated
from permbench_methods.ordering.graphs.swaps import Posterior, levels_of

#: Messages take 8 bytes for each pair of half-edges.
_MOST_MESSAGES = 70_000_000
#: Guesses, in turn, at the share of edges that are common. One near or below the truth serves.
_KEPT = (0.62, 0.72, 0.52, 0.82)
#: Without messages, the convex start is repeated until so many in a row add nothing, or so often.
_PATIENCE, _MOST_STARTS = 6, 16


def faq(first: np.ndarray, second: np.ndarray, convex_steps: int) -> np.ndarray:
    """SciPy's FAQ, from that many steps towards the convex optimum. No steps is the flat start."""
    return _faq_from(first, second, convex_relaxation(first, second, convex_steps))


def likeliest_partners(
    first: np.ndarray, second: np.ndarray, *, rounds: int, convex_steps: int, sweeps: int
) -> np.ndarray:
    """The matching that agrees most with samples of the posterior, around the best start."""
    if np.count_nonzero(first) > np.count_nonzero(second):  # closeness tells where edges are gained
        settings = {"rounds": rounds, "convex_steps": convex_steps, "sweeps": sweeps}
        return likeliest_partners(second, first, **settings).argsort()
    n, first, second = len(first), levels_of(first), levels_of(second)
    posterior = Posterior(first, second, random := np.random.default_rng(0))
    relaxed = convex_relaxation(first, second, convex_steps)
    starts = _assignment(relaxed), _faq_from(first, second, relaxed)
    best = posterior.crossed(*(_cooled(posterior, ranks) for ranks in starts))
    ours, theirs = ((graph + graph.T > 0) & ~np.eye(n, dtype=bool) for graph in (first, second))
    if 0 < ours.sum() * theirs.sum() <= _MOST_MESSAGES:
        for kept in _KEPT:
            beliefs = propagated(ours, theirs, _odds(ours, theirs, kept), rounds)
            ranks = _cooled(posterior, _assignment(beliefs))
            found_twice, best = (
                np.mean(ranks == best) > 0.5,
                max(best, ranks, key=posterior.evidence),
            )
            # Among n! matchings, luck alone can give up to log n! of evidence.
            if found_twice and posterior.evidence(best) > math.lgamma(n + 1):
                break
    else:
        idle = 0
        for _ in range(_MOST_STARTS):
            if idle == _PATIENCE or _common(ours, theirs, best) == min(ours.sum(), theirs.sum()):
                break
            other = _cooled(posterior, _shuffled_start(first, second, convex_steps, random))
            if np.array_equal(other, best):
                break
            before, best = best, posterior.crossed(best, other)
            idle = 0 if _common(ours, theirs, best) > _common(ours, theirs, before) else idle + 1
    samples = posterior.sample(best, np.ones(sweeps))
    return _assignment(np.stack([np.bincount(places, minlength=n) for places in samples.T]))


def _shuffled_start(
    first: np.ndarray, second: np.ndarray, steps: int, random: np.random.Generator
) -> np.ndarray:
    """The relaxation breaks ties by position, so each order of the nodes gets other parts right."""
    ours, theirs = random.permutation(len(first)), random.permutation(len(first))
    relaxed = convex_relaxation(first[np.ix_(ours, ours)], second[np.ix_(theirs, theirs)], steps)
    return theirs[_assignment(relaxed)][ours.argsort()]


def _common(ours: np.ndarray, theirs: np.ndarray, ranks: np.ndarray) -> int:
    return int((ours & theirs[np.ix_(ranks, ranks)]).sum())


def _faq_from(first: np.ndarray, second: np.ndarray, start: np.ndarray) -> np.ndarray:
    # It draws nothing, but warns unless it has a generator of its own.
    options = {"maximize": True, "P0": start, "rng": np.random.default_rng(0)}
    return quadratic_assignment(first.astype(float), second.astype(float), options=options).col_ind


def _cooled(posterior: Posterior, ranks: np.ndarray) -> np.ndarray:
    """A nearby peak. Each pass estimates the noise anew."""
    for _ in range(3):
        ranks = posterior.sample(ranks, np.geomspace(1, 1.5, 20))[-1]
    return ranks


def _odds(ours: np.ndarray, theirs: np.ndarray, kept: float) -> float:
    """What a common edge multiplies a matching's likelihood by."""
    pairs, edges, their_edges = ours.size, ours.sum(), theirs.sum()
    common = kept * min(edges, their_edges)
    neither = max(pairs - edges - their_edges + common, 1)
    return float(common * neither / ((edges - common) * (their_edges - common)))


def _assignment(scores: np.ndarray) -> np.ndarray:
    return linear_sum_assignment(scores, maximize=True)[1]
