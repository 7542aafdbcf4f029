import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.cluster import spectral_clustering
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import kneighbors_graph

from skclust._graph.adjacency import as_graph
from skclust._graph.cut import ncut_value
from skclust._graph.eigen import laplacian_spectrum
from skclust.spectral.labels.discretization import kmeans_labels, pivoted_labels, sweep_labels
from skclust.spectral.labels.refinement import merge_clusters, move_groups, move_nodes
from skclust.spectral.labels.shi_malik import least_cut

seeded = settings(max_examples=25, derandomize=True, deadline=None, database=None)


def slow_ncut(W, labels):
    return sum(W[labels == c][:, labels != c].sum() / W[labels == c].sum() for c in set(labels))


def random_graph(n_nodes, seed):
    W = np.random.default_rng(seed).random((n_nodes, n_nodes)) ** 8
    return W + W.T


def neighbor_graph(X):
    W = kneighbors_graph(X, 8)
    return (W + W.T) / 2


def partition(W, n_clusters, **options):
    spectrum = laplacian_spectrum(W, n_clusters + 2, laplacian="random_walk")
    rng = np.random.default_rng(0)
    return least_cut(spectrum, n_clusters, n_init=3, rng=rng, **options)


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, sparse.csr_array, sparse.coo_matrix])
def test_ncut_value_is_the_formula(form):
    W, labels = random_graph(20, 0), np.arange(20) % 3
    assert ncut_value(form(W), labels) == pytest.approx(slow_ncut(W, labels))


def test_ncut_value_keeps_a_faint_cut_and_ignores_isolated_nodes():
    W = np.diag([1, 1e-100, 1, 0], 1)
    assert ncut_value(W + W.T, np.array([0, 0, 1, 1, 2])) == pytest.approx(1e-100, abs=0)


@seeded
@given(st.integers(0, 2**32), st.integers(2, 25))
def test_sweep_finds_the_best_threshold(seed, n_nodes):
    W, vector = random_graph(n_nodes, seed), np.random.default_rng(seed).normal(size=n_nodes)
    best = min(slow_ncut(W, vector > threshold) for threshold in np.sort(vector)[:-1])
    assert slow_ncut(W, sweep_labels(as_graph(W), vector)) == pytest.approx(best)


@seeded
@given(st.integers(0, 2**32), st.integers(2, 5), st.sampled_from([move_nodes, move_groups]))
def test_refinement_ends_where_no_move_helps(seed, n_clusters, refine):
    W, start = random_graph(24, seed), np.arange(24) % n_clusters
    labels, ncut = refine(as_graph(W), start, n_clusters)
    assert ncut == pytest.approx(slow_ncut(W, labels))
    assert ncut <= slow_ncut(W, start)
    assert len(set(labels)) == n_clusters
    for node, target in np.ndindex(24, n_clusters):
        moved = np.where(np.arange(24) == node, target, labels)
        assert len(set(moved)) < n_clusters or ncut_value(W, moved) >= ncut - 1e-12


def test_groups_move_where_nodes_cannot():
    cliques = np.arange(48) // 8
    W = (cliques == cliques[:, None]) + 0.01 * (cliques // 3 == cliques[:, None] // 3) + 1e-4
    start = (cliques >= 2).astype(int)
    assert_array_equal(move_nodes(as_graph(W), start, 2).labels, start)
    assert_array_equal(move_groups(as_graph(W), start, 2).labels, cliques // 3)


def test_merging_takes_the_best_pair():
    W, labels = random_graph(30, 1), np.arange(30) % 5
    merges = [np.where(labels == a, b, labels) for a in range(5) for b in range(a)]
    merged = merge_clusters(as_graph(W), labels, 4)
    assert set(merged) == {0, 1, 2, 3}
    assert slow_ncut(W, merged) == pytest.approx(min(slow_ncut(W, each) for each in merges))


def test_sampled_roundings_find_a_tiny_cluster():
    truth = np.arange(30_000) % 2
    truth[[11, 20_001]] = 2
    vectors, masses = np.eye(3)[truth] / np.sqrt(np.bincount(truth)), np.ones(len(truth))
    labels = kmeans_labels(vectors, masses, 3, 3, np.random.default_rng(0))
    assert adjusted_rand_score(truth, labels) == 1
    assert adjusted_rand_score(truth, pivoted_labels(vectors, masses)) == 1


GRAPHS = {
    "random": lambda: random_graph(40, 0),
    "plane": lambda: neighbor_graph(np.random.default_rng(0).random((500, 2))),
    "wide": lambda: neighbor_graph(np.random.default_rng(0).normal(size=(300, 8))),
    "kernel": lambda: rbf_kernel(make_blobs(150, centers=6, random_state=0)[0], gamma=0.3),
}


@pytest.mark.parametrize("n_clusters", [2, 3, 9])
@pytest.mark.parametrize("name", GRAPHS)
def test_cut_is_not_above_scikit_learns(name, n_clusters):
    W = GRAPHS[name]()
    labels, ncut = partition(W, n_clusters)
    assert ncut == pytest.approx(ncut_value(W, labels))
    assert ncut <= partition(W, n_clusters, refine=False).ncut
    for rounding in ("kmeans", "discretize", "cluster_qr"):
        theirs = spectral_clustering(
            W, n_clusters=n_clusters, assign_labels=rounding, random_state=0
        )
        assert ncut <= ncut_value(W, theirs) + n_clusters - len(set(theirs)) + 1e-12


@pytest.mark.parametrize("thorough", [False, True])
@pytest.mark.parametrize("n_clusters", range(1, 11))
def test_components_and_isolated_nodes_fill_any_count(n_clusters, thorough):
    W = sparse.block_diag([np.ones((5, 5)), sparse.csr_array((1, 1)), random_graph(4, 0)]).toarray()
    labels, ncut = partition(W, n_clusters, thorough=thorough)
    assert set(labels) == set(range(n_clusters))
    assert (ncut == 0) == (n_clusters <= 3)


@seeded
@given(st.integers(0, 2**32), st.integers(2, 12), st.sampled_from([0, 0.5, 0.85]), st.booleans())
def test_weights_of_any_magnitude_give_valid_labels(seed, n_clusters, missing, thorough):
    rng = np.random.default_rng(seed)
    W = np.triu(10.0 ** -rng.uniform(0, 280, (12, 12)) * (rng.random((12, 12)) > missing), 1)
    labels, ncut = partition(W + W.T, n_clusters, thorough=thorough)
    assert set(labels) == set(range(n_clusters))
    assert ncut == pytest.approx(ncut_value(W + W.T, labels))
