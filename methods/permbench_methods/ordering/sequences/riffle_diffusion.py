"""Zhang, Yang and Liao, SymmetricDiffusers, ICLR 2025.

The forward process riffle-shuffles the sorted items, once in each unit of time. The reverse undoes
that in a few jumps. For each, a transformer sees the items in their present order, the time, and
n blank tokens. Tokens times items give the n × n scores of a generalised Plackett–Luce
distribution: place j is filled by a softmax of row j over the items that are left.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from permbench.ordering import beam_search
from permbench_methods.shared.decoding import chosen
from permbench_methods.shared.encoder_decoder import (
    EncoderDecoder,
    TransformerParams,
    in_order,
    log_prob_of_picks,
)

#: The times between which the authors jump, for each n that they ran. Others take the next above.
TIMES = {
    3: (0, 2, 7),
    4: (0, 2, 7),
    5: (0, 2, 8),
    7: (0, 3, 8),
    9: (0, 3, 5, 9),
    15: (0, 4, 7, 10),
    16: (0, 4, 6, 10),
    20: (0, 4, 5, 7),
    25: (0, 5, 7, 11),
    32: (0, 5, 7, 12),
    36: (0, 6, 8, 12),
    52: (0, 5, 6, 7, 10, 13),
    100: (0, 8, 10, 15),
}
#: More shuffles have more packets than a float32 tells apart.
_LATEST = 24


def _parsed(text: str) -> tuple[int, ...]:
    times = tuple(int(part) if part.isdecimal() else -1 for part in text.split("/"))
    if len(times) < 2 or times[0] or times[-1] > _LATEST or list(times) != sorted(set(times)):
        raise ValueError(f"times must rise from 0 to at most {_LATEST}, as in 0/2/7, not {text}")
    return times


def riffle(shuffles: Tensor, n: int) -> Tensor:
    """(batch, n): the place that each card had before (batch, 1) Gilbert–Shannon–Reeds shuffles.

    k shuffles are one 2^k-shuffle: each place takes the next card of one of 2^k packets, at random.
    """
    packets = (torch.rand(len(shuffles), n, device=shuffles.device) * 2**shuffles).floor()
    return packets.argsort(stable=True).argsort()


class RiffleDiffusion(EncoderDecoder):
    """Learns to undo riffle shuffles, and decodes by beam search within and across jumps."""

    name = "riffle-diffusion"
    paper = "Zhang, Yang and Liao, ICLR 2025"
    capturable = True
    any_length = True
    predict_only = ("beam", "paths", "by_cost")

    @dataclass(frozen=True)
    class Params(TransformerParams):
        #: The orders that are kept within a jump, and from one jump to the next.
        beam: int = 8
        paths: int = 4
        #: Keep the cheapest of the last paths, not the likeliest.
        by_cost: bool = False
        #: Of the jumps, as in 0/2/7. By default, the authors' for this n.
        times: str | None = None

        def __post_init__(self) -> None:
            super().__post_init__()
            if self.times is not None:
                _parsed(self.times)

    def __init__(self, n: int, width: int, *, params: Any) -> None:
        super().__init__(n, width, params=params)
        self.time = nn.Linear(params.hidden, params.hidden)
        self.query = nn.Sequential(
            nn.LayerNorm(params.hidden), nn.Linear(params.hidden, params.hidden)
        )

    @property
    def times(self) -> tuple[int, ...]:
        if self.params.times is not None:
            return _parsed(self.params.times)
        return TIMES[min((n for n in TIMES if n >= self.n), default=max(TIMES))]

    def scores(self, features: Tensor, time: Tensor) -> Tensor:
        """(batch, place, item), for the jump back from (batch, 1) times."""
        context = self.places(features.device) + self.time(self.sinusoids(time))
        items, memory = self.encode(features, context)
        tokens, _ = self.decode(context, memory)
        return self.query(tokens) @ items.mT * self.params.hidden**-0.5

    def loss(self, features: Tensor, ranks: Tensor) -> Tensor:
        """Each sequence takes one of the jumps, at random."""
        times = torch.stack([ranks.new_full((), time) for time in self.times])
        jump = torch.randint(len(times) - 1, (len(ranks), 1), device=ranks.device)
        earlier, later = times[jump], times[jump + 1]
        back = riffle(later - earlier, self.n)
        true_places = riffle(earlier, self.n).gather(1, back)
        shuffled = in_order(features, true_places.argsort().gather(1, ranks))
        return -log_prob_of_picks(self.scores(shuffled, later), back).mean() / self.n

    def predict(self, features: Tensor) -> Tensor:
        batch, n = features.shape[:2]
        rows = torch.arange(batch, device=features.device)[:, None]
        orders = torch.arange(n, device=features.device).expand(batch, 1, n)
        totals = features.new_zeros(batch, 1)
        for time in reversed(self.times[1:]):
            present = features[rows[:, :, None], orders].flatten(0, 1)
            moves, log_p = self._jump(self.scores(present, rows.new_full((len(present), 1), time)))
            reached = orders.flatten(0, 1)[:, None].take_along_dim(moves, 2).view(batch, -1, n)
            candidates = (totals.view(-1, 1) + log_p).view(batch, -1)
            totals, best = candidates.topk(min(self.params.paths, candidates.shape[1]))
            orders = reached[rows, best]
        return chosen(self, orders.argsort())

    def _jump(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        def step(moves: Tensor, state: Sequence[Tensor]) -> tuple[Tensor, Sequence[Tensor]]:
            (taken,) = state
            taken = taken.scatter(2, moves[:, :, -1:], -torch.inf)
            return (scores[:, None, moves.shape[2]] + taken).log_softmax(-1), [taken]

        return beam_search(step, [torch.zeros_like(scores[:, 0])], self.n, self.params.beam)
