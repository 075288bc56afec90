"""One band-limited distribution over all assignments (Huang, Guestrin and Guibas, 2007)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from permbench import symmetric
from permbench.tracking import TrackingMethod


class FourierNonadaptive(TrackingMethod):
    """Keeps the Fourier coefficients that determine the marginals up to `order`."""

    name = "fourier-nonadaptive"
    variants = ({}, {"order": 1}, {"order": 3})

    @dataclass(frozen=True)
    class Params:
        order: int = 2

    def __init__(self, n: int, *, params: Params) -> None:
        super().__init__(n, params=params)
        self.belief = symmetric.point_mass(range(n), params.order)

    def mix(self, a: int, b: int, p_swap: float) -> None:
        self.belief = symmetric.mix(self.belief, a, b, p_swap)

    def observe(self, track: int, likelihood: NDArray[np.float64]) -> None:
        if symmetric.marginals(self.belief)[track] @ likelihood < 1e-9:
            clique = symmetric.Clique(self.belief)
            clique.blend_uniform(0.01)
            self.belief = clique.spectrum()
        self.belief = symmetric.condition(self.belief, track, likelihood)

    def marginals(self) -> NDArray[np.float64]:
        return symmetric.marginals(self.belief)
