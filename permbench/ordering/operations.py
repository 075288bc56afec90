"""Differentiable and discrete steps that many methods share."""

import numpy as np
import torch
from torch import Tensor

from permbench.errors import InvalidAnswer


def ranks_of(scores: Tensor) -> Tensor:
    """Ascending ranks of (..., n) scores; equal scores keep their order.

    >>> ranks_of(torch.tensor([0.85, 0.59, 0.66, 0.45])).tolist()
    [3, 1, 2, 0]
    """
    require_finite(scores)
    return scores.argsort(dim=-1, stable=True).argsort(dim=-1)


def best_assignment(scores: Tensor) -> Tensor:
    """The ranks with the greatest total, given (batch, n, n) scores of item i for place j."""
    from scipy.optimize import linear_sum_assignment

    if scores.ndim != 3 or scores.shape[1] != scores.shape[2]:
        raise InvalidAnswer(
            f"best_assignment needs shape (batch, n, n), not {tuple(scores.shape)}."
        )
    require_finite(scores)
    matrices = scores.detach().to("cpu", torch.float64).numpy()
    ranks = np.stack([linear_sum_assignment(matrix, maximize=True)[1] for matrix in matrices])
    return torch.from_numpy(ranks).to(scores.device)


def log_sinkhorn(logits: Tensor, iterations: int = 10) -> Tensor:
    """The log of a nearly doubly stochastic matrix for each of (..., n, n) logits.

    Columns and rows are normalised in turn, in log space and at least in float32. Rows come last
    and so sum to one; columns approach one as `iterations` grows.
    """
    matrices = logits.to(torch.promote_types(logits.dtype, torch.float32))
    # With the batch last, both normalisations run along contiguous vectors.
    log_p = matrices.reshape(-1, *logits.shape[-2:]).movedim(0, -1).contiguous()
    for _ in range(iterations):
        log_p = log_p.log_softmax(0).log_softmax(1)
    return log_p.movedim(-1, 0).reshape(logits.shape)


def require_finite(scores: Tensor) -> None:
    # Sorting and argmax would turn NaN into a valid-looking answer.
    if not scores.isfinite().all():
        raise InvalidAnswer(
            "The method's scores hold NaN or infinity. Lower lr, or look for a division by 0."
        )
