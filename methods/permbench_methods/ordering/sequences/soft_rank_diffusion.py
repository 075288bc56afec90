"""He et al., Learning Permutation Distributions via Reflected Diffusion on Ranks, ICML 2026.

Ranks become points z_0 in [0, 1]. A Brownian bridge, reflected at 0 and 1, carries them to uniform
points z_1, and sorting z_t gives the noisy order at time t. The pointer network sees that order
and the time, and predicts the clean one. Prediction walks the bridge back from t = 1.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from permbench.ordering import LogUniform
from permbench_methods.ordering.sequences.pointer_network import PointerNetwork
from permbench_methods.shared.decoding import chosen


def reflect(points: Tensor) -> Tensor:
    """Folds the line into [0, 1], as mirrors at both ends would."""
    return 1 - (points.remainder(2) - 1).abs()


def bridge(start: Tensor, end: Tensor, s: Tensor | float, t: float, noise: float) -> Tensor:
    """A draw at time s from the Brownian bridge between `start` at 0 and `end` at t; reflected."""
    deviation = noise * (s * (t - s) / t) ** 0.5
    return reflect(start + s / t * (end - start) + deviation * torch.randn_like(end))


class SoftRankDiffusion(PointerNetwork):
    """The pointer network as the denoiser of a reflected diffusion on ranks."""

    name = "soft-rank-diffusion"
    paper = "He et al., ICML 2026"
    capturable = True
    any_length = True
    stochastic = True
    predict_only = ("beam", "by_cost")
    search_space = {"noise": LogUniform(0.25, 4)}

    @dataclass(frozen=True)
    class Params(PointerNetwork.Params):
        #: The bridge's η: its deviation half-way is η / 2.
        noise: float = 0.5
        #: The way back takes this many equal steps in time, and training draws their times.
        jumps: int = 5

    def __init__(self, n: int, width: int, *, params: Any) -> None:
        super().__init__(n, width, params=params)
        self.time = nn.Linear(params.hidden, params.hidden)

    def loss(self, features: Tensor, ranks: Tensor) -> Tensor:
        jumps = self.params.jumps
        t = torch.randint(1, jumps + 1, (len(ranks), 1), device=ranks.device) / jumps
        start = self._lifted(ranks)
        points = bridge(start, torch.rand_like(start), t, 1, self.params.noise)
        return -self.likelihood(*self._encode_at(features, points, t), ranks).mean() / self.n

    def log_prob(self, features: Tensor, ranks: Tensor) -> None:
        """There is none: it would be an integral over all paths."""

    def predict(self, features: Tensor) -> Tensor:
        jumps = self.params.jumps
        points = torch.rand(features.shape[:2], device=features.device)
        for jump in range(jumps, 0, -1):
            s, t = (jump - 1) / jumps, jump / jumps
            encoded = self._encode_at(features, points, points.new_full((1, 1), t))
            ranks = self.search(*encoded, self.params.beam)
            points = bridge(self._lifted(ranks[:, 0]), points, s, t, self.params.noise)
        return chosen(self, ranks)

    def sample(self, features: Tensor) -> Tensor:
        return self.predict(features)

    def _lifted(self, ranks: Tensor) -> Tensor:
        return ranks / max(1, self.n - 1)

    def _encode_at(
        self, features: Tensor, points: Tensor, t: Tensor
    ) -> tuple[Tensor, list[Tensor]]:
        """The items stay where they are, and each is told its place in the noisy order."""
        noisy = self.places(features.device)[points.argsort().argsort()]
        return self.encode(features, noisy + self.time(self.sinusoids(10 * t)))
