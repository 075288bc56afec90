"""The sequence methods against formulas, textbook procedures and brute force."""

import math
from collections import Counter
from itertools import pairwise, permutations, product

import numpy as np
import pytest
import torch
from diffsort import DiffSortNet
from scipy import stats
from torch.nn import functional

from permbench_methods.ordering.scores.error_free_swaps import (
    ErrorFreeSwaps,
    reordering_loss,
    sorting_network,
)
from permbench_methods.ordering.sequences.code_transformer import (
    CodeTransformer,
    code_of,
    ranks_from,
)
from permbench_methods.ordering.sequences.pointer_network import PointerNetwork
from permbench_methods.ordering.sequences.riffle_diffusion import RiffleDiffusion, riffle
from permbench_methods.ordering.sequences.soft_rank_diffusion import (
    SoftRankDiffusion,
    bridge,
    reflect,
)
from permbench_methods.shared.encoder_decoder import in_order, log_prob_of_picks

CODES = ["lehmer", "fisher-yates", "insertion"]
EXACT = [(PointerNetwork, {}), *((CodeTransformer, {"code": code}) for code in CODES)]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def build(method, n, **params):
    return method(n, 8, params=method.Params(**params))


def every_order(n):
    return torch.tensor(list(permutations(range(n))))


def bayer_diaconis(deck, shuffles):
    """Trailing the Dovetail Shuffle to its Lair, 1992, Theorem 1."""
    n, packets = len(deck), 2**shuffles
    rising_sequences = 1 + sum(deck.index(card + 1) < deck.index(card) for card in range(n - 1))
    return math.comb(packets + n - rising_sequences, n) / packets**n


def assert_shuffled(decks, shuffles):
    seen = Counter(map(tuple, decks.tolist()))
    chances = {deck: bayer_diaconis(deck, shuffles) for deck in permutations(range(4))}
    possible = [deck for deck, chance in chances.items() if chance]
    assert set(seen) == set(possible)
    expected = [len(decks) * chances[deck] for deck in possible]
    assert stats.chisquare([seen[deck] for deck in possible], expected).pvalue > 1e-3


@pytest.mark.parametrize("shuffles", [1, 2, 3, 15])
def test_riffle_shuffles_follow_the_formula_of_bayer_and_diaconis(shuffles):
    assert_shuffled(riffle(torch.full((30_000, 1), shuffles), 4), shuffles)


def test_riffle_diffusion_learns_the_jump_between_two_states_of_the_forward_process(monkeypatch):
    method, shown = build(RiffleDiffusion, 4), {}
    method.scores = lambda cards, time: shown.update(later=cards, time=time[:, 0])
    monkeypatch.setattr(
        "permbench_methods.ordering.sequences.riffle_diffusion.log_prob_of_picks",
        lambda _, back: shown.update(back=back) or torch.zeros(1),
    )
    ranks = torch.rand(40_000, 4).argsort()
    method.loss(ranks[:, :, None], ranks)
    later, earlier = shown["later"][..., 0], in_order(shown["later"], shown["back"])[..., 0]
    first, last = shown["time"] == 2, shown["time"] == 7
    assert (first | last).all() and (earlier[first] == torch.arange(4)).all()
    assert_shuffled(later[first], 2)
    assert_shuffled(earlier[last], 2)
    assert_shuffled(later[last], 7)


@pytest.mark.parametrize("times", ["", "0", "1/2", "0/3/3", "0/x", "0/25"])
def test_riffle_diffusion_refuses_times_that_do_not_rise_from_zero(times):
    with pytest.raises(ValueError, match="must rise from 0"):
        RiffleDiffusion.Params(times=times)


def test_generalised_plackett_luce_is_the_product_of_its_picks_and_sums_to_one():
    scores, ranks = torch.randn(4, 4), every_order(4)
    chances = log_prob_of_picks(scores.expand(24, 4, 4), ranks).exp()
    for order, chance in zip(ranks.argsort().tolist(), chances.tolist(), strict=True):
        picks = [scores[j, order[j]].exp() / scores[j, order[j:]].exp().sum() for j in range(4)]
        assert chance == pytest.approx(math.prod(picks).item(), rel=1e-4)
    assert chances.sum().item() == pytest.approx(1)


@torch.no_grad()
def test_a_wide_search_finds_the_end_of_the_likeliest_path_of_jumps():
    method, moves = build(RiffleDiffusion, 4, beam=24, paths=24), every_order(4)

    def jump(items, time):
        scores = method.scores(items[None], torch.tensor([[time]]))
        return log_prob_of_picks(scores.expand(24, 4, 4), moves.argsort())

    features = 3 * torch.randn(3, 4, 8)
    for items, predicted in zip(features, method.predict(features), strict=True):
        paths = jump(items, 7)[:, None] + torch.stack([jump(items[move], 2) for move in moves])
        first, second = divmod(int(paths.argmax()), 24)
        assert predicted.argsort().equal(moves[first][moves[second]])


def by_the_book(entries, code):
    """The ranks that a code stands for, with Python's lists."""
    places, order = list(range(len(entries))), []
    if code == "lehmer":
        return [places.pop(entry) for entry in entries]
    for j, entry in enumerate(entries):
        if code == "insertion":
            order.insert(entry, j)
        else:
            places[j], places[entry] = places[entry], places[j]
    return np.argsort(order).tolist() if order else places


@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize("n", [1, 2, 5])
def test_each_code_is_a_bijection_with_its_textbook_meaning(code, n):
    allowed = ~build(CodeTransformer, n, code=code).out_of_range
    entries = torch.tensor(list(product(*(row.nonzero()[:, 0].tolist() for row in allowed))))
    ranks = ranks_from(entries, code)
    assert sorted(ranks.tolist()) == every_order(n).tolist()
    assert ranks.tolist() == [by_the_book(row, code) for row in entries.tolist()]
    assert code_of(ranks, code).equal(entries)


@pytest.mark.parametrize("layers", [1, 2])
@pytest.mark.parametrize(("method", "params"), EXACT)
@torch.no_grad()
def test_a_likelihood_sums_to_one_and_a_wide_beam_finds_its_mode(method, params, layers):
    method, ranks = build(method, 4, beam=24, layers=layers, **params), every_order(4)
    features = 3 * torch.randn(8, 4, 8)
    for items, predicted in zip(features, method.predict(features), strict=True):
        chances = method.log_prob(items.expand(24, 4, 8), ranks).exp()
        assert chances.sum().item() == pytest.approx(1, abs=1e-5)
        assert predicted.equal(ranks[chances.argmax()])


@pytest.mark.parametrize("method", [RiffleDiffusion, SoftRankDiffusion, ErrorFreeSwaps])
def test_a_method_without_an_exact_likelihood_claims_none(method):
    assert build(method, 4).log_prob(torch.randn(24, 4, 8), every_order(4)) is None


@pytest.mark.parametrize("method", [PointerNetwork, ErrorFreeSwaps])
@torch.no_grad()
def test_shuffling_the_items_shuffles_the_answer_of_a_set_encoder(method):
    method, features, order = build(method, 6), torch.randn(5, 6, 8), torch.randperm(6)
    assert method.predict(features[:, order]).equal(method.predict(features)[:, order])


@pytest.mark.parametrize(
    "method", [PointerNetwork, RiffleDiffusion, SoftRankDiffusion, ErrorFreeSwaps]
)
@pytest.mark.parametrize("n", [1, 2, 11])
def test_one_model_learns_and_predicts_at_other_lengths(method, n):
    method, features = build(method, 4), torch.randn(3, n, 8)
    method.n = n
    assert method.any_length and method.loss(features, torch.rand(3, n).argsort()).isfinite()
    assert (method.predict(features).sort().values == torch.arange(n)).all()


def test_reflection_bounces_between_zero_and_one():
    points = torch.tensor([-2.3, -1.2, -0.25, 0, 0.4, 1, 1.25, 2.5, 3.1])
    assert reflect(points).tolist() == pytest.approx(
        [0.3, 0.8, 0.25, 0, 0.4, 1, 0.75, 0.5, 0.9], abs=1e-6
    )


@pytest.mark.parametrize("times", [(1, 0.3), (1, 0.8, 0.5, 0.3)])
def test_far_from_the_walls_steps_back_keep_the_brownian_bridges_marginal(times):
    start, points = torch.full((20_000,), 0.4), torch.full((20_000,), 0.7)
    for t, s in pairwise(times):
        points = bridge(start, points, s, t, 0.1)
    marginal = stats.norm(0.7 * 0.4 + 0.3 * 0.7, 0.1 * math.sqrt(0.3 * 0.7))
    assert stats.kstest(points, marginal.cdf).pvalue > 1e-3


def test_at_a_wall_the_bridge_is_a_folded_normal():
    points = bridge(torch.zeros(20_000), torch.full((20_000,), 0.1), 0.5, 1, 0.2)
    assert stats.kstest(points, stats.foldnorm(0.05 / 0.1, scale=0.1).cdf).pvalue > 1e-3


@pytest.mark.parametrize("n", [2, 5, 6])
def test_soft_swaps_give_the_matrix_of_the_diffsort_package(n):
    scores = 3 * torch.randn(7, n)
    _, expected = DiffSortNet("odd_even", n, steepness=1, distribution="cauchy")(scores)
    torch.testing.assert_close(sorting_network(scores, error_free=False), expected)


def test_error_free_swaps_sort_exactly_even_when_scores_are_close_or_tied():
    scores = 0.01 * torch.randint(6, (50, 7))
    expected = functional.one_hot(scores.argsort(stable=True).argsort()).float()
    torch.testing.assert_close(sorting_network(scores, error_free=True), expected, atol=0, rtol=0)


def test_an_error_free_swap_has_the_gradient_of_the_soft_one():
    scores = torch.tensor([[0.5, 2.5]], requires_grad=True)
    sorting_network(scores, error_free=True)[0, 0, 0].backward()
    slope = stats.cauchy.pdf(2)
    assert scores.grad[0].tolist() == pytest.approx([-slope, slope])


def test_the_reordering_loss_compares_runs_of_four_in_predicted_and_true_order():
    items, predicted, true = torch.randn(9, 3), torch.randperm(9), torch.randperm(9)
    runs = [slice(0, 4), slice(4, 9)]
    errors = [
        items[run][predicted[run].argsort()] - items[run][true[run].argsort()] for run in runs
    ]
    loss = reordering_loss(functional.one_hot(predicted).float()[None], items[None], true[None])
    torch.testing.assert_close(loss, torch.cat(errors).square().mean())
