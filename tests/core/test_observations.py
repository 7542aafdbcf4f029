"""Copies, near-copies and lattice columns, as the searches for a number of clusters see them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from skclust._core.lattice import lattice_columns
from skclust._core.observations import observe
from skclust._core.validation import as_points

SEEDS = pytest.mark.parametrize("seed", range(3))
LAYOUTS = pytest.mark.parametrize("layout", [np.array, sparse.csr_array])


def seen(X, *args):
    return observe(as_points(X), *args)


def mixed_table(rng, n_rows=500):
    normal = rng.normal(size=n_rows)
    counts = rng.poisson(3, n_rows)
    mostly_zero = np.where(rng.random(n_rows) < 0.8, 0, rng.random(n_rows))
    flags = stats.zscore(rng.random(n_rows) < 0.02)
    return np.c_[normal, counts, np.log1p(counts), np.ones(n_rows), mostly_zero, flags]


@SEEDS
@LAYOUTS
def test_lattice_columns_are_found(seed, layout):
    X = as_points(layout(mixed_table(np.random.default_rng(seed))))
    assert [column.number for column in lattice_columns(X)] == [1, 2, 5]


@SEEDS
def test_the_noise_ignores_order_layout_units_and_constant_columns(seed):
    rng = np.random.default_rng(seed)
    for X in mixed_table(rng), rng.integers(3, size=(300, 2)).astype(float):
        expected = np.sort(seen(X).points, axis=0)
        others = [
            seen(rng.permutation(X)).points,
            seen(sparse.csr_array(X)).points.toarray(),
            (seen(X * 0.3 + 7).points - 7) / 0.3,
            seen(np.c_[np.full(len(X), 4), X]).points[:, 1:],
        ]
        for points in others:
            assert_allclose(np.sort(points, axis=0), expected, atol=1e-9)


def test_equally_common_values_become_uniform():
    points = seen(np.repeat([[1.0], [2], [3], [4]], 500, axis=0)).points.ravel()
    assert stats.kstest(points, stats.uniform(0.5, 4).cdf).pvalue > 0.01


def test_a_hole_in_a_lattice_stays_empty():
    points = seen(np.repeat([[0.0], [1], [2], [4], [5], [6]], 100, axis=0)).points
    assert not ((points > 2.5) & (points < 3.5)).any()


def test_a_rare_flag_adds_little_noise():
    X = mixed_table(np.random.default_rng(0), 5000)
    assert np.std(seen(X).points[:, 5] - X[:, 5]) < 0.9  # Noise of a whole step would have 2.


def test_wide_sparse_rows_stay_sparse():
    X = sparse.csr_array(np.random.default_rng(0).random((400, 1000)) < 0.02, dtype=float)
    assert seen(X).points.nnz == X.nnz
    assert seen(sparse.csr_array((4, 2))).masses == [4]


@SEEDS
@pytest.mark.parametrize("jitter", [0, 1e-6])
@pytest.mark.parametrize("times", [2, 10])
def test_a_repeated_table_is_the_table_with_more_mass(seed, jitter, times):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 2))
    found = seen(X.repeat(times, axis=0) + jitter * rng.normal(size=(200 * times, 2)))
    assert_allclose(found.points, X, atol=1e-5)
    assert (found.masses == times).all() and (found.counts == 1).all() and not found.are_clusters


def test_a_pile_among_single_rows_is_evidence_but_a_weight_is_not():
    X = np.r_[np.zeros((300, 3)), np.random.default_rng(0).normal(size=(300, 3))]
    found = seen(X, np.arange(1.0, 601))
    assert_array_equal(found.counts, [300] + [1] * 300)
    assert found.masses[0] == 300 * 301 / 2
    assert_array_equal(seen(X[299:], None, found.counts).counts, found.counts)


@LAYOUTS
@pytest.mark.parametrize(
    ("piles", "are_clusters"),
    [
        ([[0], [10], [37]], True),
        ([[0], [10], [30]], True),
        ([[0, 0], [1, 1]], True),
        ([[0, 0], [10, 0], [0, 10]], True),
        (np.eye(4), True),
        (np.random.default_rng(0).normal(size=(25, 2)), True),
        ([[0], [1]], False),
        ([[0], [10], [20]], False),
        (np.argwhere(np.ones((3, 4))), False),
        (np.c_[np.eye(3).repeat(2, axis=0), [0, 1] * 3], False),
    ],
)
def test_piles_are_clusters_unless_they_fill_a_lattice(piles, are_clusters, layout):
    X = layout(np.repeat(piles, 30, axis=0).astype(float))
    assert seen(X).are_clusters == are_clusters
