from itertools import permutations

import numpy as np
import ot
import pytest
import torch

from permbench.errors import InvalidAnswer
from permbench.metrics import score
from permbench.ordering import Batch, Pool, best_assignment, log_sinkhorn, ranks_of
from permbench.ordering.batches import shuffles, stable_ranks, ties_by_position


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def test_sinkhorn_converges_to_pots_plan():
    logits = torch.randn(3, 6, 6, dtype=torch.float64, generator=seeded())
    for matrix, ours in zip(logits, log_sinkhorn(logits, 300), strict=True):
        plan = ot.sinkhorn(np.ones(6), np.ones(6), -matrix.numpy(), 1.0, stopThr=1e-13)
        np.testing.assert_allclose(ours.exp(), plan, atol=1e-9)


@pytest.mark.parametrize(
    "logits",
    [torch.tensor([[1, 1], [1e-30, 1]]).log(), -torch.tensor([[2.0, 3], [3, 2]]) / 0.01],
)
def test_sinkhorn_stays_finite_on_extreme_matrices(logits):
    logits = logits[None].requires_grad_()
    log_p = log_sinkhorn(logits)
    log_p[0].diagonal().sum().backward()
    assert log_p.isfinite().all() and logits.grad.isfinite().all()
    torch.testing.assert_close(log_p[0].exp(), torch.eye(2), atol=0.05, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_sinkhorn_normalises_half_precision_in_float32(dtype):
    logits = torch.randn(2, 5, 5, generator=seeded()).to(dtype)
    assert log_sinkhorn(logits).equal(log_sinkhorn(logits.float()))


def test_the_best_assignment_has_the_greatest_total():
    scores = torch.randint(4, (20, 4, 4), generator=seeded()).float()
    for matrix, ranks in zip(scores, best_assignment(scores), strict=True):
        totals = [matrix[range(4), list(option)].sum() for option in permutations(range(4))]
        assert matrix[range(4), ranks].sum() == max(totals)


@pytest.mark.parametrize("bad", [torch.nan, torch.inf, -torch.inf])
@pytest.mark.parametrize("decode", [best_assignment, ranks_of])
def test_scores_that_are_not_finite_are_never_decoded(decode, bad):
    with pytest.raises(InvalidAnswer, match="NaN or infinity"):
        decode(torch.tensor([[[0.0, bad], [1, 2]]]))


def test_equal_scores_keep_their_order():
    values = torch.randint(4, (50, 7), generator=seeded())
    assert ranks_of(torch.tensor([1.0, 2, 2])).tolist() == [0, 1, 2]
    assert stable_ranks(values).equal(ranks_of(values))


def test_training_targets_are_right_and_break_ties_by_position():
    ranks, groups = shuffles(100, 6, seeded()), torch.randint(3, (100, 6), generator=seeded(1))
    targets = ties_by_position(ranks, groups)
    assert score(targets, ranks, groups)["pc"] == 1
    tied_and_later = (groups[:, :, None] == groups[:, None, :]).triu(1)
    assert (targets[:, :, None] < targets[:, None, :])[tied_and_later].all()


def test_a_reshuffled_pool_keeps_each_items_place():
    values = torch.randint(5, (3, 6), generator=seeded())
    pool = Pool.reshuffling(Batch.sorted_by(values, values), 20, seeded())
    assert pool.ranks.equal(ranks_of(pool.items[pool.members]))
    assert len(pool.members.unique(dim=0)) > 3


def test_sinkhorn_treats_every_leading_axis_as_a_batch():
    logits = torch.randn(2, 3, 4, 4, generator=seeded())
    torch.testing.assert_close(log_sinkhorn(logits)[1, 2], log_sinkhorn(logits[1, 2]))
