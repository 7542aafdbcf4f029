import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from sklearn.datasets import make_blobs
from sklearn.neighbors import kneighbors_graph
from threadpoolctl import threadpool_limits

from skclust._core import tuning
from skclust._core.neighbors import nearest_neighbors
from skclust._graph.adjacency import as_graph, breadth_first, contract, renumber
from skclust._graph.eigen import connected, laplacian_spectrum, multigrid
from skclust._graph.eigen.coarsening import aggregate_nodes, coarsen
from skclust._graph.eigen.dense import lapack_eigenpairs
from skclust._graph.eigen.multigrid import PANEL, Multigrid
from skclust._graph.knn_graph import neighbor_graph

LAPLACIANS = ["symmetric", "random_walk", "unnormalized"]


def point_graph(n_nodes, n_features=2, width=1.0, n_neighbors=10, seed=0):
    """Gaussian weights on near neighbours. A small width nearly disconnects the graph."""
    X = np.random.default_rng(seed).normal(size=(n_nodes, n_features))
    W = kneighbors_graph(X, n_neighbors, mode="distance")
    W.data = np.maximum(np.exp(-((W.data / np.median(W.data) / width) ** 2) / 2), 1e-250)
    return sparse.csr_array(W.maximum(W.T))


def path(n_nodes):
    return sparse.diags_array([np.ones(n_nodes - 1)] * 2, offsets=[1, -1]).tocsr()


def star(n_nodes):
    W = sparse.coo_array(
        (np.ones(n_nodes - 1), (np.zeros(n_nodes - 1, int), np.arange(1, n_nodes))), (n_nodes,) * 2
    )
    return W + W.T


def assert_spectrum(W, n_pairs, laplacian="random_walk", rtol=1e-8, **options):
    spectrum = laplacian_spectrum(W, n_pairs, laplacian=laplacian, **options)
    W = W.toarray() if sparse.issparse(W) else W
    degrees = W.sum(axis=1)
    masses = np.where((degrees > 0) & (laplacian != "unnormalized"), degrees, 1)
    roots = np.sqrt(masses)[:, None]
    L = (np.diag(degrees) - W) / roots / roots.T
    values, vectors = spectrum.eigenvalues, spectrum.eigenvectors
    units = vectors if laplacian == "symmetric" else vectors * roots
    assert_allclose(values, linalg.eigvalsh(L)[:n_pairs], rtol=rtol, atol=1e-11)
    assert_allclose(units.T @ units, np.eye(len(values)), atol=1e-7)
    assert_allclose(L @ units, units * values, atol=np.sqrt(rtol))
    assert_allclose(spectrum.degrees, degrees)
    assert spectrum.n_components == connected_components(W > 0)[0]
    return spectrum


GRAPHS = {
    "plane": lambda: point_graph(600),
    "wide": lambda: point_graph(600, n_features=20),
    "nearly in pieces": lambda: point_graph(600, width=0.3),
    "dense": lambda: point_graph(400, n_neighbors=399, width=0.3).toarray(),
    "many edges": lambda: point_graph(800, n_neighbors=799, width=0.2).toarray(),
    "self-loops": lambda: point_graph(500) + sparse.diags_array(np.arange(500) / 50),
    "path": lambda: path(500),
    "grid": lambda: sparse.kronsum(path(22), path(22)),
    "star": lambda: star(400),
    "complete": lambda: np.ones((350, 350)),
    "pieces": lambda: sparse.block_diag([path(3), point_graph(400), [[0]], point_graph(40)]),
}


@pytest.mark.parametrize("n_pairs", [2, 7, 20])
@pytest.mark.parametrize("name", GRAPHS)
def test_agrees_with_lapack(name, n_pairs):
    assert_spectrum(GRAPHS[name](), n_pairs)


@pytest.mark.parametrize("n_nodes", [40, 500])
@pytest.mark.parametrize("laplacian", LAPLACIANS)
def test_each_laplacian(laplacian, n_nodes):
    assert_spectrum(point_graph(n_nodes, width=0.7), 6, laplacian)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(
    st.integers(0, 2**32),
    st.sampled_from([0.1, 0.2, 0.4, 2]),
    st.integers(1, 12),
    st.sampled_from(LAPLACIANS),
)
def test_no_small_eigenvalue_is_missed(seed, width, n_pairs, laplacian):
    assert_spectrum(point_graph(350, width=width, seed=seed), n_pairs, laplacian, rtol=1e-5)


@pytest.mark.parametrize("laplacian", LAPLACIANS[1:])
@pytest.mark.parametrize("seed", range(4))
def test_weights_of_every_magnitude(seed, laplacian):
    rng = np.random.default_rng(seed)
    W = sparse.triu(path(500) if seed % 2 else point_graph(500), format="csr")
    W.data = 10 ** -rng.uniform(0, 280, W.nnz)
    loops = sparse.diags_array(10 ** -rng.uniform(0, 280, 500) * (seed // 2))
    assert_spectrum(W + W.T + loops, 10, laplacian)


def test_large_graph_is_within_its_tolerance():
    side = 150
    order = np.random.default_rng(0).permutation(side * (side + 20))
    W = sparse.kronsum(path(side), path(side + 20), format="csr")[order][:, order]
    along = [2 - 2 * np.cos(np.pi * np.arange(6) / n) for n in (side, side + 20)]
    expected = np.sort(np.add.outer(*along), axis=None)[:6]
    with threadpool_limits(1):
        serial = laplacian_spectrum(W, 6, laplacian="unnormalized")
    assert_allclose(serial.eigenvalues, expected, rtol=1e-3)
    with threadpool_limits(2):
        threaded = laplacian_spectrum(W, 6, laplacian="unnormalized")
    assert_array_equal(threaded.eigenvectors, serial.eigenvectors)


@pytest.mark.parametrize("laplacian", LAPLACIANS)
def test_a_node_with_mass_stands_for_its_copies(laplacian):
    W = point_graph(30).toarray() + np.eye(30)
    counts = np.random.default_rng(0).integers(1, 4, 30)
    rows = np.repeat(np.arange(30), counts)
    whole = laplacian_spectrum(W[rows][:, rows], 3, laplacian=laplacian)
    summed = laplacian_spectrum(W * np.outer(counts, counts), 3, laplacian=laplacian, masses=counts)
    assert_allclose(summed.eigenvalues, whole.eigenvalues)
    assert_allclose(summed.eigenvectors[rows], whole.eigenvectors, atol=1e-9)


def test_a_small_component_may_hold_most_of_the_eigenvalues():
    assert_spectrum(sparse.block_diag([np.ones((300, 300)), path(60), np.ones((90, 90))]), 30)


def test_spare_pairs_cost_the_others_no_accuracy():
    W = point_graph(700)
    exact, found = laplacian_spectrum(W, 8, tolerance=0), laplacian_spectrum(W, 5, n_shown=3)
    assert_allclose(found.eigenvalues[:5], exact.eigenvalues[:5], rtol=1e-9, atol=1e-13)
    assert_allclose(found.eigenvalues, exact.eigenvalues, rtol=1e-5)


def test_components_come_first_and_largest_first():
    spectrum = assert_spectrum(sparse.block_diag([[[0]], path(2), path(4)]), 2)
    assert_array_equal(spectrum.components, [2, 1, 1, 0, 0, 0, 0])
    assert_array_equal(spectrum.eigenvectors > 0, spectrum.components[:, None] == [0, 1])


@pytest.mark.parametrize("W", [np.zeros((1, 1)), np.zeros((3, 3)), np.eye(2), path(2), path(5)])
def test_more_pairs_than_nodes(W):
    assert len(assert_spectrum(W, 9).eigenvalues) == W.shape[0]


def test_underflowed_weights_are_no_edges():
    spectrum = laplacian_spectrum(np.array([[0, 1, 0], [1, 0, 1e-320], [0, 1e-320, 0]]), 3)
    assert spectrum.n_components == 2
    assert_allclose(spectrum.eigenvalues, [0, 0, 2])


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("n_nodes", [50, 400])
def test_units_do_not_matter(n_nodes, scale):
    W = point_graph(n_nodes, width=3)
    expected, scaled = laplacian_spectrum(W, 4), laplacian_spectrum(W * scale, 4)
    assert_allclose(scaled.eigenvalues, expected.eigenvalues)
    assert_allclose(scaled.eigenvectors, expected.eigenvectors, atol=1e-6)


@pytest.mark.parametrize("n_nodes", [50, 500])
def test_outliers_follow_their_neighbours(n_nodes):
    W = point_graph(n_nodes, width=5).tolil()
    W.resize(n_nodes + 2, n_nodes + 2)
    W[7, -2] = W[-2, 7] = 1e-80
    W[-1, -2] = W[-2, -1] = 1e-200
    values, vectors, *_ = laplacian_spectrum(W, 3, laplacian="random_walk")
    assert_allclose(vectors[-2:], [vectors[7] / (1 - values), vectors[7] / (1 - values) ** 2])


def test_signs_do_not_depend_on_the_solver():
    W = path(400)
    direct, iterative = (laplacian_spectrum(W, 4, tolerance=t) for t in (0, 1e-10))
    assert_allclose(iterative.eigenvectors, direct.eigenvectors, atol=1e-5)


def test_refuses_more_eigenvectors_than_memory_holds():
    with pytest.raises(ValueError, match="GB"):
        laplacian_spectrum(path(10**6), 10**6)


def test_contraction_sums_the_weights():
    W = point_graph(60).toarray()
    groups = np.random.default_rng(0).permutation(60) % 7
    members = np.eye(7)[groups]
    expected = members.T @ W @ members
    coarse = contract(as_graph(W), groups, 7)
    assert_allclose(coarse.masses, expected.sum(axis=1))
    np.fill_diagonal(expected, 0)
    assert_allclose(coarse.to_sparse().toarray(), expected)
    assert_allclose(coarse.links, expected.sum(axis=1))


def test_search_finds_scipys_components():
    W = point_graph(200, n_neighbors=2)
    order, components = breadth_first(as_graph(W))
    assert_array_equal(components, connected_components(W)[1])
    assert_array_equal(np.sort(order), np.arange(200))
    assert_array_equal(components[order], np.sort(components))


def test_groups_are_connected_and_respect_sides_and_anchors():
    W, sides, anchors = point_graph(300), np.arange(300) % 2, np.arange(40)
    groups, count = aggregate_nodes(as_graph(W), 6, sides=sides, anchors=anchors)
    assert count < 150
    assert len(set(groups[anchors])) == len(anchors)
    assert len(set(zip(groups, sides))) == count
    assert connected_components((W.toarray() > 0) & (groups == groups[:, None]))[0] == count


def test_multigrid_is_a_symmetric_rough_inverse():
    n_nodes, shift = 40 * PANEL, 1e-4
    W = point_graph(n_nodes, width=0.5)
    hierarchy = coarsen(as_graph(W), 20, 2)
    coarsest = hierarchy.graphs[-1]
    multigrid = Multigrid(hierarchy, *lapack_eigenpairs(coarsest, coarsest.n_nodes), n_nodes)
    roots = np.sqrt(W.sum(axis=1))[:, None]
    multigrid.sources[0][:] = roots * np.eye(n_nodes)
    inverse = roots * multigrid.solve(0, shift)
    assert_allclose(inverse, inverse.T, atol=1e-8)
    values = linalg.eigvals(
        inverse @ ((1 + shift) * np.eye(n_nodes) - W.toarray() / roots / roots.T)
    )
    assert 0.1 < values.real.min() < values.real.max() < 2


def test_a_ring_with_a_hub_has_the_stated_accuracy():
    n_nodes = 1482
    ring = sparse.eye_array(n_nodes, k=1) + sparse.eye_array(n_nodes, k=n_nodes - 1)
    W = sparse.block_array([[ring, np.ones((n_nodes, 1))], [None, sparse.csr_array((1, 1))]])
    exact = 1 - 2 / 3 * np.cos(2 * np.pi * np.array([1, 1, 2]) / n_nodes)
    assert np.allclose(laplacian_spectrum(W + W.T, 4).eigenvalues[1:], exact, rtol=1e-5, atol=0)


def test_bands_of_a_sweep_touch_only_the_bands_beside_them(monkeypatch):
    monkeypatch.setattr(multigrid, "BAND_WORK", 1)
    W = kneighbors_graph(np.random.default_rng(0).random((2000, 2)), 8)
    graph = as_graph(W + W.T)
    graph = renumber(graph, breadth_first(graph).order)
    bands = multigrid._bands(graph, PANEL)
    band_of = np.repeat(np.arange(len(bands)), [stop - start for start, stop in bands])
    assert len(bands) > 10
    assert np.abs(band_of[graph.sources()] - band_of[graph.neighbors]).max() == 1


@pytest.mark.parametrize("laplacian", ["random_walk", "unnormalized"])
@pytest.mark.parametrize("seed", range(4))
def test_the_chebyshev_filter_reaches_ten_digits_in_float32(seed, laplacian, monkeypatch):
    X = make_blobs(600, 10, centers=5, cluster_std=4, random_state=seed)[0]
    W = neighbor_graph(nearest_neighbors(X, 20), is_low_dimensional=False)
    exact = laplacian_spectrum(W, 5, laplacian=laplacian, tolerance=0).eigenvalues
    monkeypatch.delattr(connected, "_multilevel_eigenpairs")  # No other solver may take over.
    found = laplacian_spectrum(W, 5, laplacian=laplacian, n_rough=20).eigenvalues
    assert_allclose(found[:5], exact, rtol=1e-10, atol=2e-13)


@pytest.mark.parametrize("link", [1e-4, 1e-6, 1e-8])
def test_the_chebyshev_filter_keeps_the_digits_of_tiny_eigenvalues(link):
    groups = np.arange(1200) % 10
    chances = np.where(groups == groups[:, None], 0.15, 0.002)
    W = np.triu(np.random.default_rng(0).random(chances.shape) < chances, 1)
    W = (W + W.T) * np.where(groups == groups[:, None], 1, link)
    exact = laplacian_spectrum(W, 10, tolerance=0).eigenvalues
    with tuning.force("eigensolver", "chebyshev"):
        found = laplacian_spectrum(W, 10, n_rough=25).eigenvalues
    assert_allclose(found[:10], exact, rtol=1e-5, atol=2e-13)
