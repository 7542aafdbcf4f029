"""Neighbour lists as matrices, and their parts, against dense arithmetic and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skclust._core import tuning
from skclust._core.neighbors import nearest_neighbors
from skclust._graph import joining
from skclust._graph.adjacency import as_graph
from skclust._graph.directions import undirected_graph

pytestmark = pytest.mark.every_path


def dense(values, indices):
    table = np.zeros((len(indices),) * 2)
    np.put_along_axis(table, indices, values, axis=1)
    return table


@pytest.mark.parametrize(("n_rows", "count"), [(2, 1), (7, 6), (50, 1), (61, 9), (200, 33)])
@pytest.mark.parametrize("has_hubs", [False, True])
def test_an_undirected_graph_is_the_mean_of_both_directions(n_rows, count, has_hubs):
    rng = np.random.default_rng(n_rows)
    order = rng.random((n_rows, n_rows)) + has_hubs * np.arange(n_rows) + np.diag([np.inf] * n_rows)
    indices = order.argsort(axis=1)[:, :count]
    weights = rng.random(indices.shape) * (rng.random(indices.shape) < 0.8)
    expected = dense(weights / 2, indices)
    expected = sparse.csr_array(expected + expected.T)
    W = undirected_graph(weights, indices)
    for field in "indptr", "indices", "data":
        assert_array_equal(getattr(W, field), getattr(expected, field), strict=True)


def test_lists_without_neighbours_give_no_edge():
    assert undirected_graph(np.empty((3, 0)), np.empty((3, 0), np.intp)).nnz == 0


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("loop", [0, 2])
@pytest.mark.parametrize("faint", [0, 1e-300])
def test_a_graph_lists_the_edges_that_count(layout, loop, faint):
    edges = np.triu(np.random.default_rng(0).random((30, 30)).round(1) - 0.5, 1).clip(0)
    edges[:, -1] = 0  # An isolated node.
    edges += edges.T
    graph = as_graph(layout(np.where(edges, edges, faint) + loop * np.eye(30)))
    assert graph.weights.all()
    assert_array_equal(graph.to_sparse().toarray(), edges)
    assert_allclose(graph.links, edges.sum(axis=1))
    assert_allclose(graph.masses, graph.links + loop)


def lists_and_limits(seed, n_rows=300):
    rng = np.random.default_rng(seed)
    lists = nearest_neighbors(rng.normal(size=(n_rows, 2)), 12)
    limits = rng.choice([-1, 0.5, 1, 1, 1], n_rows) * np.median(lists.distances[:, -1])
    return lists, limits


def slow_parts(lists, limits):
    rows, ranks = np.nonzero(lists.distances <= np.minimum(limits[:, None], limits[lists.indices]))
    edges = np.ones(len(rows)), (rows, lists.indices[rows, ranks])
    labels = connected_components(sparse.coo_array(edges, (len(limits),) * 2), directed=False)[1]
    return np.unique(labels, return_index=True)[1][labels]


@pytest.mark.parametrize("seed", range(5))
def test_parts_are_the_components_of_the_short_edges(seed):
    lists, limits = lists_and_limits(seed)
    assert_array_equal(joining.parts_within(lists, limits), slow_parts(lists, limits))


@pytest.mark.parametrize("seed", range(5))
def test_links_that_threads_undo_are_made_again(seed, monkeypatch):
    def lose_links(parents):
        monkeypatch.undo()
        lost = np.random.default_rng(seed).choice(len(parents), 100)
        parents[lost] = lost
        joining._point_to_roots(parents)

    lists, limits = lists_and_limits(seed)
    monkeypatch.setattr(joining, "_point_to_roots", lose_links)
    with tuning.force("chunks", 8):
        assert_array_equal(joining.parts_within(lists, limits), slow_parts(lists, limits))


def test_exits_lead_to_other_parts_that_can_be_joined():
    lists, limits = lists_and_limits(0)
    parts, rows = slow_parts(lists, limits), np.arange(0, 300, 2)
    leaves = (parts[lists.indices] != parts[:, None]) & (limits[lists.indices] >= 0)
    expected = np.where(leaves, lists.distances, np.inf).min(axis=1)
    assert_array_equal(joining.shortest_exits(lists, limits, rows, parts), expected[rows])
