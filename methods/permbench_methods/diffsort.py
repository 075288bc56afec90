"""Petersen et al., Monotonic Differentiable Sorting Networks, ICLR 2022.

The network is that of the authors' package, and the loss is theirs.
"""

from dataclasses import dataclass
from typing import Any, Literal

from diffsort import DiffSortNet
from torch import Tensor

from permbench.ordering import LogUniform
from permbench_methods.heads import ScoreMethod, matrix_loss


class DiffSort(ScoreMethod):
    """A sorting network whose swaps are relaxed by a monotonic sigmoid."""

    name = "diffsort"
    capturable = True
    search_space = {"scale": LogUniform(3, 300)}

    @dataclass(frozen=True)
    class Params(ScoreMethod.Params):
        #: The paper's inverse temperature, which the package calls steepness.
        scale: float = 10.0
        network: Literal["odd_even", "bitonic"] = "odd_even"
        distribution: Literal["cauchy", "reciprocal", "optimal", "logistic"] = "cauchy"

    def __init__(self, n: int, width: int, *, params: Any) -> None:
        super().__init__(n, width, params=params)
        self.sorter = DiffSortNet(params.network, n, steepness=1, distribution=params.distribution)

    def loss(self, features: Tensor, ranks: Tensor) -> Tensor:
        # The package keeps its wiring in plain lists, which do not follow the module to a GPU.
        self.sorter.sorting_network = [
            [matrix.to(features.device) for matrix in layer]
            for layer in self.sorter.sorting_network
        ]
        _, places = self.sorter(self.scores(features))
        return matrix_loss(places.clamp_min(1e-30).log(), ranks, "bce")
