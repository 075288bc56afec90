import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from permbench.board import board_of
from permbench.board.statistics import Sample, Spread, critical_t, direction, estimate
from permbench.board.statistics import leaders as leaders_by
from permbench.metrics import score

THREE = st.lists(st.integers(0, 1000).map(lambda k: k / 1000), min_size=3, max_size=3)


def leaders(entries, sign):
    def beats(first, second):
        gap = entries[first].less(entries[second])
        return sign * direction(gap, gap.p_value) > 0

    return leaders_by(entries, sign, beats)


def samples(*lists):
    return {key: Sample(dict(enumerate(values))) for key, values in enumerate(lists)}


def test_five_seeds_give_the_textbook_interval():
    found = estimate([0.1, 0.3, 0.5, 0.7, 0.9])
    assert (found.mean, found.margin) == (pytest.approx(0.5), pytest.approx(0.393, abs=5e-4))


def test_one_seed_has_no_interval():
    assert estimate([0.4]).margin is None


@pytest.mark.parametrize(("freedom", "tabulated"), [(1, 12.706), (2, 4.303), (29, 2.045)])
def test_critical_values_are_those_of_the_tables(freedom, tabulated):
    assert critical_t(freedom) == pytest.approx(tabulated, abs=5e-4)


@pytest.mark.filterwarnings("ignore:Precision loss")
@given(THREE, THREE, st.sampled_from([0, 0.3, 1, 3]))
def test_both_lead_exactly_when_scipys_paired_test_cannot_tell_them_apart(a, b, shift):
    b = [value + shift for value in b]
    assume(np.ptp(np.subtract(a, b)) > 1e-9)
    found = leaders(samples(a, b), 1)
    assert (len(found) == 1) == (stats.ttest_rel(a, b).pvalue < 0.05)


def test_pairing_finds_a_steady_lead_that_overlapping_intervals_hide():
    entries = {0: Sample({0: 0.2, 1: 0.5, 2: 0.8}), 1: Sample({2: 0.79, 0: 0.19, 1: 0.491})}
    assert leaders(entries, 1) == {0}
    assert leaders(entries, -1) == {1}


def test_one_seed_is_never_marked_and_where_it_leads_nothing_is():
    assert leaders(samples([0.9], [0.9], [0.89]), 1) == set()
    entries = samples([0.9], [0.7, 0.8], [0.8, 0.71])
    assert leaders(entries, 1) == set()
    assert leaders(entries, -1) == {1, 2}


def test_an_erratic_method_is_not_marked_below_one_that_is_clearly_behind():
    best, steady, erratic = [0.9, 0.91, 0.92], [0.8, 0.81, 0.821], [0.9, 0.1, 0.5]
    assert leaders(samples(best, erratic), 1) == {0, 1}
    assert leaders(samples(best, steady, erratic), 1) == {0}


def simulated(random, seed_spread, sequences=300, seeds=3):
    """A method that solves 60% of all sequences: some always, some never, some with luck."""
    ease = random.choice([0.1, 0.6, 0.85], sequences, p=[0.2, 0.4, 0.4])
    solved = (
        random.random((seeds, sequences)) < ease + random.uniform(-1, 1, (seeds, 1)) * seed_spread
    )
    errors = dict(enumerate(solved.std(axis=1, ddof=1) / sequences**0.5))
    return Sample(dict(enumerate(solved.mean(1))), [(1, Spread("test", sequences, errors))])


@pytest.mark.parametrize("seed_spread", [0, 0.03, 0.1])
def test_intervals_cover_the_true_mean_and_seeds_alone_would_not(seed_spread):
    random = np.random.default_rng(0)
    drawn = [simulated(random, seed_spread) for _ in range(600)]

    def coverage(estimates):
        return np.mean([abs(one.mean - 0.6) <= one.margin for one in estimates])

    assert coverage(one.estimate for one in drawn) >= 0.93
    assert seed_spread or coverage(estimate(one.by_seed.values()) for one in drawn) < 0.93


def test_a_records_errors_are_scipys_over_its_sequences(train):
    outcome = train("jigsaw:size=3", "pairwise", test_size=40)
    arrays = [outcome.predictions[name] for name in ("predicted", "true", "groups")]
    for suffix, parts in (("", arrays), ("_strict", arrays[:2])):
        rows = [score(*row) for row in zip(*parts, strict=True)]
        for key in rows[0]:
            expected = stats.sem([row[key] for row in rows])
            assert outcome.errors[key + suffix] == pytest.approx(expected, rel=0.01)
    assert outcome.errors["neighbours"] > 0


def test_a_share_without_a_stored_error_gets_the_binomial_one(seeds):
    def margin(**fields):
        records = seeds("a", [0.8] * 3, conditions={"test_size": 600}, **fields)
        return board_of(records).rows[0].estimates["pc"].margin

    assert margin() == pytest.approx(1.96 * stats.bernoulli.std(0.4) / 600**0.5, rel=3e-3)
    assert margin(errors={"pc": 0.1}) == pytest.approx(0.196, abs=1e-3)
