import doctest
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sympy.combinatorics import Permutation

import permbench.metrics
import permbench.ordering.operations
import permbench.permutations
from permbench.permutations import is_permutation, lehmer_decode, lehmer_encode, ranks_from_scores


def test_ranks_are_places_and_not_an_argsort():
    assert ranks_from_scores([0.85, 0.59, 0.66, 0.45]).tolist() == [3, 1, 2, 0]
    assert ranks_from_scores([0.5, 0.9, 0.1]).tolist() == [1, 2, 0]


@pytest.mark.parametrize("n", range(1, 7))
def test_codes_follow_the_definition_and_decode(n):
    every = np.array(list(permutations(range(n))))
    expected = [[sum(r[i] > r[j] for i in range(j)) for j in range(n)] for r in every]
    assert lehmer_encode(every).tolist() == expected
    assert (lehmer_decode(expected) == every).all()


@given(st.integers(2, 300).flatmap(lambda n: st.permutations(range(n))))
def test_a_code_sums_to_the_number_of_inversions(ranks):
    code = lehmer_encode(ranks)
    assert code.sum() == Permutation(ranks).inversions()
    assert lehmer_decode(code).tolist() == ranks


def test_many_sequences_in_any_shape_come_back():
    ranks = np.random.default_rng(0).random((3, 7000, 6)).argsort()
    assert (lehmer_decode(lehmer_encode(ranks)) == ranks).all()


def test_distance_between_codes_is_not_kendall_distance():
    one, other = [0, 2, 1], [2, 0, 1]
    assert np.abs(lehmer_encode(one) - lehmer_encode(other)).sum() == 1
    assert permbench.metrics.score(one, other)["kendall"] == -1


def test_what_is_no_permutation_or_code_is_refused():
    assert is_permutation([[0, 1, 2], [0, 0, 2], [1, 2, 3]]).tolist() == [True, False, False]
    with pytest.raises(ValueError, match="once"):
        lehmer_encode([0, 0, 2])
    with pytest.raises(ValueError, match="code"):
        lehmer_decode([0, 2, 0])


@pytest.mark.parametrize(
    "module", [permbench.permutations, permbench.metrics, permbench.ordering.operations]
)
def test_docstring_examples_hold(module):
    result = doctest.testmod(module)
    assert result.attempted and not result.failed
