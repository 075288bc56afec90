from itertools import permutations
from math import factorial

import numpy as np
import pytest


class BruteForce:
    """Distributions as lists of n! values. Nothing here knows any representation theory."""

    @staticmethod
    def group(n):
        return np.array(list(permutations(range(n))))

    @staticmethod
    def distribution(n, seed):
        return np.random.default_rng(seed).dirichlet(np.full(factorial(n), 0.3))

    @staticmethod
    def gather(images, values):
        """Give each value to the permutation in the same row of `images`."""
        place = {sigma: i for i, sigma in enumerate(permutations(range(images.shape[1])))}
        return np.bincount([place[tuple(sigma)] for sigma in images.tolist()], values, len(place))

    def marginals(self, values, n, order=1):
        place = {chosen: i for i, chosen in enumerate(permutations(range(n), order))}
        result = np.zeros((len(place), len(place)))
        for identities, column in place.items():
            rows = [place[tuple(tracks)] for tracks in self.group(n)[:, identities].tolist()]
            result[:, column] = np.bincount(rows, values, len(place))
        return result

    def mix(self, values, n, a, b, p_swap):
        swap = np.arange(n)
        swap[[a, b]] = b, a
        return (1 - p_swap) * values + p_swap * self.gather(swap[self.group(n)], values)

    def condition(self, values, n, track, likelihood):
        weighted = values * likelihood[self.group(n).argsort(axis=1)[:, track]]
        return weighted / weighted.sum()

    def subgroup(self, p, q):
        return np.array([[*a, *(b + p)] for a in self.group(p) for b in self.group(q)])

    def join(self, f, g, p, q):
        return self.gather(self.subgroup(p, q), np.outer(f, g).ravel())


@pytest.fixture(scope="session")
def brute():
    return BruteForce()
