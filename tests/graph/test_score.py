"""The graph score."""

import numpy as np
import pytest
from scipy import linalg, sparse
from scipy.sparse.csgraph import laplacian
from sklearn.datasets import make_blobs

from skclust._graph import approximation
from skclust._graph.cut import cuts_and_volumes, modularity
from skclust._graph.neighborhoods import find_neighborhoods
from skclust._graph.score import ScoreGraph, clarity, graph_score

X, y = make_blobs(150, centers=[[0, 0], [5, 0], [40, 0]], shuffle=False, random_state=0)


def never(rows):
    raise AssertionError("Every row can be reached along the graph.")


def score_graph(rows, n_clusters=3):
    return ScoreGraph(find_neighborhoods(rows, np.ones(len(rows)), n_clusters), n_clusters)


@pytest.mark.parametrize(("n_features", "resolution"), [(2, 0.05), (10, 0.5)])
def test_score_is_modularity_plus_clarity(n_features, resolution):
    rows, labels = make_blobs(300, centers=4 * np.eye(2, n_features), random_state=0)
    W = score_graph(rows).graph.to_sparse().toarray()
    eigenvalue = linalg.eigvalsh(laplacian(W, normed=True))[2]
    cut, volumes = W[labels == 0][:, labels == 1].sum(), np.bincount(labels, W.sum(axis=1))
    expected = 1 - 2 * cut / W.sum() - resolution * np.sum((volumes / W.sum()) ** 2)
    expected += 0.3 * min(np.log10(eigenvalue / np.sum(cut / volumes)) / 2, 1)
    assert graph_score(rows, labels, rows, never, 2) == pytest.approx(expected, rel=1e-3)


def test_clarity_is_bounded():
    pairs = [(0, 1), (1e-9, 1), (0.1, 1), (1, 1), (50, 1), (0, 0)]
    assert [clarity(*pair) for pair in pairs] == pytest.approx([1, 1, 0.5, 0, -0.5, -0.5])


def test_an_empty_cluster_costs_one():
    assert score_graph(X).score(y // 2) < 1.3 - 1 < score_graph(X).score(y)


def test_modularity_is_networkx_s():
    networkx = pytest.importorskip("networkx")
    graph = score_graph(X).graph
    communities = [np.flatnonzero(y == c) for c in range(3)]
    theirs = networkx.community.modularity(
        networkx.from_scipy_sparse_array(graph.to_sparse()), communities, resolution=0.3
    )
    assert modularity(*cuts_and_volumes(graph, y, 3), 0.3) == pytest.approx(theirs)


def test_thousands_of_clusters_need_no_eigenvalues(monkeypatch):
    monkeypatch.setattr("skclust._graph.score.laplacian_spectrum", never)
    assert graph_score(X, np.arange(150), X, never, 150) == pytest.approx(-0.15, abs=1e-3)


def test_even_copies_and_layout_change_nothing():
    expected = pytest.approx(graph_score(X, y, X, never, 3), rel=1e-3)
    assert graph_score(X.repeat(30, axis=0), y.repeat(30), X, never, 3) == expected
    assert graph_score(sparse.csr_array(X), y, X, never, 3) == expected


def test_labels_spread_along_a_shape_and_not_across_a_gap():
    line = np.column_stack([np.linspace(0, 10, 200), np.zeros(200)])
    rows = np.vstack([line + np.array([0, 1]), line])
    known = np.repeat([0, 1], [200, 10])
    assert (score_graph(rows).spread(known) == np.repeat([0, 1], 200)).all()


def test_rows_that_no_label_reaches_are_predicted():
    found = graph_score(X[:100], y[:100], X[100:], lambda rows: np.full(len(rows), 2), 3)
    assert found == pytest.approx(graph_score(X, y, X, never, 3))


@pytest.mark.parametrize("n_rows", [1, 2, 3])
def test_tiny_graphs_have_a_finite_score(n_rows):
    assert np.isfinite(graph_score(X[:n_rows], np.arange(n_rows), X[:1], never, 3))


def test_a_sample_still_prefers_the_right_labels(monkeypatch):
    monkeypatch.setattr(approximation, "MAX_SCORED_ROWS", 90)
    wrong = (X[:, 1] > 0) + (y == 2)
    assert graph_score(X, y, X, never, 3) > graph_score(X, wrong, X, never, 3)
