from itertools import pairwise, permutations, product
from math import comb, factorial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from sympy import partition

from permbench import symmetric as sym


@st.composite
def shapes(draw, least=1, most=6):
    return draw(st.sampled_from(sym.partitions(draw(st.integers(least, most)))))


def character(shape, permutation):
    return np.trace(sym.representation(shape, permutation))


@pytest.mark.parametrize("n", range(1, 13))
def test_partitions_are_complete_and_their_squared_dimensions_sum_to_n_factorial(n):
    assert len(set(sym.partitions(n))) == partition(n)
    assert sum(sym.dimension(shape) ** 2 for shape in sym.partitions(n)) == factorial(n)


@pytest.mark.parametrize("order", range(1, 6))
def test_a_band_has_one_coefficient_per_permutation_with_a_long_increasing_subsequence(order):
    def longest(sigma):
        ending = []
        for value in sigma:
            ending.append(1 + max((k for k, v in zip(ending, sigma) if v < value), default=0))  # noqa: B905
        return max(ending)

    expected = sum(longest(sigma) >= 6 - order for sigma in permutations(range(6)))
    assert sym.coefficient_count(6, order) == expected


@given(shapes())
def test_tableaux_are_standard_distinct_and_ordered_by_their_last_entries(shape):
    tableaux = sym.standard_tableaux(shape)
    keys = []
    for tableau in tableaux:
        assert tuple(map(len, tableau)) == shape
        for above, below in pairwise(tableau):
            assert all(a < b for a, b in zip(above, below, strict=False))
        rows = {entry: row for row, entries in enumerate(tableau) for entry in entries}
        keys.append([rows[entry] for entry in reversed(range(sum(shape)))])
    assert keys == sorted(keys)
    assert len(set(tableaux)) == sym.dimension(shape)


def test_the_standard_representation_of_s3_is_youngs():
    root = np.sqrt(3) / 2
    assert_allclose(sym.representation((2, 1), [0, 2, 1]), [[0.5, root], [root, -0.5]])


@given(shapes(most=8), st.data())
def test_representations_are_orthogonal_homomorphisms(shape, data):
    a, b = (np.array(data.draw(st.permutations(range(sum(shape))))) for _ in range(2))
    rho_a, rho_b = sym.representation(shape, a), sym.representation(shape, b)
    assert_allclose(rho_a @ rho_b, sym.representation(shape, a[b]), atol=1e-12)
    assert_allclose(rho_a @ rho_a.T, np.eye(len(rho_a)), atol=1e-12)


@pytest.mark.parametrize("n", range(1, 6))
def test_representations_are_irreducible_and_inequivalent(n):
    table = np.array([[character(s, g) for g in permutations(range(n))] for s in sym.partitions(n)])
    assert_allclose(table @ table.T / factorial(n), np.eye(len(table)), atol=1e-12)


@given(shapes(least=2, most=9))
def test_a_transposition_has_the_character_of_frobenius_formula(shape):
    n = sum(shape)
    content = sum(column - row for row, length in enumerate(shape) for column in range(length))
    expected = sym.dimension(shape) * content / comb(n, 2)
    assert character(shape, [n - 1, *range(1, n - 1), 0]) == pytest.approx(expected, abs=1e-10)


def assert_coupling_block_diagonalises(shape, p):
    rng = np.random.default_rng(p)
    coupling = sym.coupling_matrix(shape, p)
    a, b = rng.permutation(p), rng.permutation(sum(shape) - p)
    blocks = [
        np.kron(sym.representation(mu, a), sym.representation(nu, b)) for mu, nu in coupling.blocks
    ]
    rho = sym.representation(shape, [*a, *(b + p)])
    assert_allclose(coupling.matrix @ coupling.matrix.T, np.eye(len(rho)), atol=1e-10)
    assert_allclose(coupling.matrix @ rho @ coupling.matrix.T, block_diag(*blocks), atol=1e-10)


@pytest.mark.parametrize("n", range(2, 8))
def test_every_small_coupling_matrix_block_diagonalises(n):
    for shape, p in product(sym.partitions(n), range(1, n)):
        assert_coupling_block_diagonalises(shape, p)


@pytest.mark.parametrize(("shape", "p"), [((18, 1, 1), 3), ((18, 2), 10), ((9, 2, 1), 5)])
def test_large_coupling_matrices_block_diagonalise(shape, p):
    assert_coupling_block_diagonalises(shape, p)


def test_the_staircase_holds_two_copies_of_one_product():
    assert sym.coupling_matrix((3, 2, 1), 3).blocks.count(((2, 1), (2, 1))) == 2


@pytest.mark.parametrize(("p", "q"), [(1, 3), (2, 4), (3, 3)])
def test_littlewood_richardson_coefficients_are_inner_products_of_characters(p, q, brute):
    for shape in sym.partitions(p + q):
        restricted = [character(shape, sigma) for sigma in brute.subgroup(p, q)]
        for mu, nu in product(sym.partitions(p), sym.partitions(q)):
            outer = np.outer(
                [character(mu, a) for a in brute.group(p)],
                [character(nu, b) for b in brute.group(q)],
            )
            expected = np.mean(outer.ravel() * restricted)
            assert sym.littlewood_richardson(shape, mu, nu) == pytest.approx(expected, abs=1e-10)
