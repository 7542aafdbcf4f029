"""Which rows count as low-dimensional."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs, make_moons

from skclust._core.neighbors import nearest_neighbors
from skclust._graph.dimension import has_thin_cluster, intrinsic_dimension, is_low_dimensional

seeds = pytest.mark.parametrize("seed", range(3))


def is_low(X):
    return is_low_dimensional(X, nearest_neighbors(X, 20))


def subspace(dimension, seed):
    rng = np.random.default_rng(seed)
    return rng.random((1000, dimension)) @ np.linalg.qr(rng.normal(size=(12, dimension)))[0].T


@pytest.mark.parametrize("dimension", [1, 2, 5])
def test_intrinsic_dimension_is_that_of_the_subspace(dimension):
    found = intrinsic_dimension(nearest_neighbors(subspace(dimension, 0), 20).distances)
    assert found == pytest.approx(dimension, rel=0.15)


@seeds
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("dimension", [1, 3, 4, 8])
def test_up_to_three_axes_are_low_dimensional(dimension, layout, seed):
    assert is_low(layout(subspace(dimension, seed))) == (dimension <= 3)


@seeds
def test_faint_noise_does_not_hide_a_curve(seed):
    noise = np.random.default_rng(seed).normal(0, 0.01, (3000, 4))
    assert is_low(np.column_stack([make_moons(3000, noise=0.05, random_state=seed)[0], noise]))


@seeds
def test_gaps_and_outliers_do_not_lower_the_dimension(seed):
    tiny_clusters, _ = make_blobs(300, 50, centers=30, cluster_std=0.2, random_state=seed)
    assert not is_low(tiny_clusters)
    assert not is_low(np.vstack([subspace(8, seed), np.full(12, 1e6)]))


@seeds
@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_only_a_curve_is_thin_even_beside_a_larger_sheet(dimension, seed):
    labels = np.repeat([0, 1], [1000, 600])
    X = np.random.default_rng(seed).normal(size=(len(labels), 3))
    X[labels == 0, 2:], X[labels == 1, dimension:] = 20, 0
    assert has_thin_cluster(nearest_neighbors(X, 20), labels) == (dimension == 1)
