"""Independent cliques that join and split (Huang, Guestrin, Jiang and Guibas, 2009)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from permbench import symmetric
from permbench.tracking import TrackingMethod


@dataclass(frozen=True, eq=False)
class Factor:
    tracks: list[int]
    identities: list[int]
    belief: symmetric.Spectrum


class FourierAdaptive(TrackingMethod):
    """Cliques join when they mix, and try to split after each observation."""

    name = "fourier-adaptive"

    @dataclass(frozen=True)
    class Params:
        budget: int = 5040
        max_size: int = 12
        doubt: float = 0.01

    def __init__(self, n: int, *, params: Params) -> None:
        super().__init__(n, params=params)
        self.threshold = 1 / (2 * n)
        self.factors = [Factor([i], [i], symmetric.point_mass([0])) for i in range(n)]
        self.orders = {
            size: max(1, sum(self._fits(size, order) for order in range(1, min(size, 10))))
            for size in range(1, 2 * params.max_size + 1)
        }

    def mix(self, a: int, b: int, p_swap: float) -> None:
        factor = self._take([f for f in self.factors if a in f.tracks or b in f.tracks])
        belief = symmetric.mix(factor.belief, *map(factor.tracks.index, (a, b)), p_swap)
        self._keep(Factor(factor.tracks, factor.identities, belief), observed=False)

    def observe(self, track: int, likelihood: NDArray[np.float64]) -> None:
        named = likelihood.argmax()
        found = [f for f in self.factors if track in f.tracks or named in f.identities]
        factor = self._take(found)
        belief, row, local = (
            factor.belief,
            factor.tracks.index(track),
            likelihood[factor.identities],
        )
        if len(found) > 1 or symmetric.marginals(belief)[row] @ local < 1e-9:
            clique = symmetric.Clique(belief)
            clique.blend_uniform(self.params.doubt)
            belief = clique.spectrum()
        belief = symmetric.condition(belief, row, local)
        self._keep(Factor(factor.tracks, factor.identities, belief), observed=True)

    def marginals(self) -> NDArray[np.float64]:
        result = np.zeros((sum(self.clique_sizes()),) * 2)
        for factor in self.factors:
            result[np.ix_(factor.tracks, factor.identities)] = symmetric.marginals(factor.belief)
        return result

    def clique_sizes(self) -> list[int]:
        return [factor.belief.n for factor in self.factors]

    def _fits(self, size: int, order: int) -> bool:
        return symmetric.coefficient_count(size, order) <= self.params.budget

    def _take(self, found: list[Factor]) -> Factor:
        self.factors = [factor for factor in self.factors if factor not in found]
        if len(found) == 1:
            return found[0]
        f, g = found
        belief = symmetric.join(f.belief, g.belief, self.orders[f.belief.n + g.belief.n])
        return Factor(f.tracks + g.tracks, f.identities + g.identities, belief)

    def _keep(self, factor: Factor, observed: bool) -> None:
        n = factor.belief.n
        forced = n > self.params.max_size
        cut = None
        if forced or (observed and n > 1):
            cut = symmetric.bicluster(symmetric.marginals(factor.belief))
        if cut is None or not (forced or cut.mass < self.threshold):
            self.factors.append(factor)
            return
        rows = [*cut.tracks, *(i for i in range(n) if i not in cut.tracks)]
        columns = [*cut.identities, *(i for i in range(n) if i not in cut.identities)]
        moved = symmetric.shift(
            factor.belief, np.argsort(rows).tolist(), np.argsort(columns).tolist()
        )
        p = len(cut.tracks)
        for side, part in zip((slice(p), slice(p, n)), symmetric.split(moved, p), strict=True):
            tracks = [factor.tracks[row] for row in rows[side]]
            identities = [factor.identities[column] for column in columns[side]]
            self._keep(Factor(tracks, identities, part.with_order(self.orders[part.n])), observed)
