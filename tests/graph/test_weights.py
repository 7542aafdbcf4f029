"""The graph builder, against its formulas written out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg
from scipy.sparse.csgraph import laplacian
from scipy.spatial.distance import cdist

from skclust._core.distinct import distinct_rows
from skclust._core.neighbors import nearest_neighbors
from skclust._graph.cut import ncut_value
from skclust._graph.gaps import parts_between_gaps
from skclust._graph.knn_graph import (
    neighbor_graph,
    spread_over_copies,
)
from skclust.spectral.graphs.gaussian import (
    all_squares,
    dense_gaussian_graph,
    sparse_gaussian_graph,
    transition_graph,
    whole_gaussian_graph,
)
from skclust.spectral.labels.ng_jordan_weiss import laplacian_matrix

X = np.random.default_rng(0).normal(size=(80, 2))


def slow_neighbor_graph(X, count, is_low_dimensional, masses):
    distances = cdist(X, X)
    circles = np.argsort(distances, axis=1)[:, : count + 1]  # Each row, then its neighbours.
    near = np.take_along_axis(distances, circles[:, 1:], axis=1)
    scales, radii = near[:, (count - 1) // 2], near.mean(axis=1)
    least = smooth = (radii + radii[circles[:, 1:]].mean(axis=1)) / 2
    for _ in range(5):
        least = least[circles].min(axis=1)
    valleys = (least / smooth) ** 6
    W = np.zeros_like(distances)
    for i, circle in enumerate(circles):
        for rank, j in enumerate(sorted(circle[1:], key=lambda j: distances[i, j] ** 2 / radii[j])):
            overlap = len(set(circle) & set(circles[j])) / (count + 1)
            exponent = distances[i, j] ** 2 / (scales[i] * scales[j])
            by_rank = (1 if i in circles[j] else 0.5) / (rank + 2)
            if is_low_dimensional:
                factors = [np.exp(-exponent), overlap**4, valleys[[i, j]].min()]
            else:
                factors = [np.exp(-max(exponent - 2, 0)), overlap**0.5, by_rank]
            W[i, j] = np.maximum(factors, 1e-6).prod()
        total = W[i].sum()
        W[i] *= masses
        W[i, i] = total * (masses[i] - masses.min())
        W[i] *= masses[i] * total / W[i].sum()
    return (W + W.T) / 2


@pytest.mark.parametrize("masses", [np.ones(80), np.arange(80) % 7 + 0.5], ids=["even", "uneven"])
@pytest.mark.parametrize("is_low_dimensional", [True, False])
@pytest.mark.parametrize("count", [1, 7, 20, 79])
def test_neighbor_graph_follows_its_formula(count, is_low_dimensional, masses):
    W = neighbor_graph(nearest_neighbors(X, count), is_low_dimensional, 6, masses)
    assert_allclose(W.toarray(), slow_neighbor_graph(X, count, is_low_dimensional, masses), 1e-9)


@pytest.mark.parametrize("n_rows", [60, 4000])
def test_gaps_part_lines_at_any_size_and_beside_a_stray(n_rows):
    lines = np.column_stack([np.tile(np.arange(n_rows), 2), np.repeat([0, 1.6], n_rows)])
    rows = np.vstack([lines, [5, -30]])
    parts = parts_between_gaps(nearest_neighbors(rows, 20), 20)
    assert (parts == np.repeat([0, n_rows, 0], [n_rows, n_rows, 1])).all()


def test_transition_graph_follows_its_formula():
    W = np.exp(-cdist(X, X, "sqeuclidean") / 2) - np.eye(len(X))
    W[np.argsort(np.argsort(-W)) >= 9] = 0
    W /= W.sum(axis=1, keepdims=True)
    assert_allclose(transition_graph(nearest_neighbors(X, 9), 1.0).toarray(), (W + W.T) / 2)


def test_a_clear_gap_is_cheaper_to_cut_than_any_thin_stretch():
    along = np.cumsum(np.random.default_rng(0).choice([0.01, 1], 200, p=[0.7, 0.3]))
    lines = np.column_stack([np.tile(along, 2), np.repeat([0, 1.6], 200)])
    W = neighbor_graph(nearest_neighbors(lines, 20))
    assert 0 < ncut_value(W, np.repeat([0, 1], 200)) < 1e-6


def test_neighbor_graph_ignores_units():
    plain, scaled = (neighbor_graph(nearest_neighbors(X * unit, 10)) for unit in (1, 1e-60))
    assert_allclose(scaled.toarray(), plain.toarray(), rtol=1e-9)


@pytest.mark.parametrize("sigma", [0.1, 1.0, 100.0])
def test_gaussian_graphs_drop_only_what_is_negligible(sigma):
    exact = np.exp(-cdist(X, X, "sqeuclidean") / (2 * sigma**2)) - np.eye(len(X))
    assert_allclose(whole_gaussian_graph(X, sigma), exact, rtol=1e-10, atol=1e-300)
    dense = dense_gaussian_graph(all_squares(X), sigma)
    assert (np.abs(dense - exact) <= 1e-12 * exact.sum(axis=1)).all()
    assert (dense == dense.T).all()
    full_lists = sparse_gaussian_graph(nearest_neighbors(X, len(X) - 1), sigma)
    assert_allclose(full_lists.toarray(), dense, rtol=1e-10)


def test_a_remote_row_keeps_one_faint_edge():
    W = dense_gaussian_graph(all_squares(np.array([[0.0], [1.0], [1e4]])), 1.0)
    assert W[2, 0] == 0 < W[2, 1] < 1e-200


def test_copies_change_neither_cuts_nor_eigenvectors():
    groups = distinct_rows(X[np.random.default_rng(1).integers(30, size=200)])
    W = neighbor_graph(nearest_neighbors(X[: len(groups.first)], 8))
    shared = spread_over_copies(W, groups.inverse).toarray()
    labels = np.arange(W.shape[0]) % 3
    assert ncut_value(shared, labels[groups.inverse]) == pytest.approx(ncut_value(W, labels))
    values, vectors = linalg.eigh(laplacian(W.toarray()), np.diag(W.sum(axis=1)))
    y = vectors[groups.inverse, 2]
    assert_allclose(laplacian(shared) @ y, values[2] * shared.sum(axis=1) * y, atol=1e-10)


def test_laplacians_match_scipy():
    W = whole_gaussian_graph(X, 1.0)
    assert_allclose(laplacian_matrix(W, "unnormalized"), laplacian(W))
    assert_allclose(laplacian_matrix(W, "symmetric"), laplacian(W, normed=True))
    assert_allclose(laplacian_matrix(W, "random_walk"), laplacian(W) / W.sum(axis=1)[:, None])
