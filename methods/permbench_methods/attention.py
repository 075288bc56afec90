"""A transformer over the set of items (after Lee et al., Set Transformer, ICML 2019)."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from permbench.ordering import OrderingMethod, best_assignment, log_sinkhorn
from permbench_methods.heads import Positive, matrix_loss


class Block(nn.Module):
    """Self-attention, then a perceptron. Written out, as fused kernels do not repeat on a GPU."""

    def __init__(self, hidden: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Sequential(nn.LayerNorm(hidden), nn.Linear(hidden, 3 * hidden))
        self.merge = nn.Linear(hidden, hidden)
        self.perceptron = nn.Sequential(
            nn.LayerNorm(hidden),
            nn.Linear(hidden, 2 * hidden),
            nn.ReLU(),
            nn.Linear(2 * hidden, hidden),
        )

    def forward(self, items: Tensor) -> Tensor:
        query, key, value = (
            self.project(items).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        )
        weights = (query @ key.mT * query.shape[-1] ** -0.5).softmax(-1)
        items = items + self.merge((weights @ value).transpose(1, 2).flatten(2))
        return items + self.perceptron(items)


class Attention(OrderingMethod):
    """A permutation-equivariant transformer with a Sinkhorn output."""

    name = "attention"
    capturable = True
    search_space = {"heads": (2, 4)}

    @dataclass(frozen=True)
    class Params(Positive):
        hidden: int = 64
        layers: int = 2
        heads: int = 4
        iterations: int = 10

        def __post_init__(self) -> None:
            super().__post_init__()
            if self.hidden % self.heads:
                raise ValueError(f"heads must divide hidden, which is {self.hidden}")

    def __init__(self, n: int, width: int, *, params: Any) -> None:
        super().__init__(n, width, params=params)
        self.logits = nn.Sequential(
            nn.Linear(width, params.hidden),
            *(Block(params.hidden, params.heads) for _ in range(params.layers)),
            nn.Linear(params.hidden, n),
        )

    def loss(self, features: Tensor, ranks: Tensor) -> Tensor:
        log_p = log_sinkhorn(self.logits(features), self.params.iterations)
        return matrix_loss(log_p, ranks, "cross-entropy")

    def predict(self, features: Tensor) -> Tensor:
        return best_assignment(self.logits(features))
