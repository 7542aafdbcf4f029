"""The grid, the sparse graph and the landmarks, against the exact solution."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score

from skclust import NormalizedCut, SpectralMoons
from skclust._core.blocks import Block, Blocks
from skclust._graph import approximation
from skclust._graph.cut import ncut_value
from skclust.spectral.nodes import grid_cells, landmarks, represent

MOONS, MOON_OF = make_moons(1500, noise=0.08, random_state=0)
WIDE, _ = make_blobs(1500, centers=5 * np.eye(3, 8), random_state=0)


@pytest.fixture
def few_landmarks(monkeypatch):
    monkeypatch.setattr(approximation, "MAX_GAUSSIAN_ROWS", 600)
    monkeypatch.setattr(approximation, "MAX_NEIGHBOR_ROWS", 1400)


@pytest.mark.parametrize("laplacian", ["symmetric", "random_walk", "unnormalized"])
@pytest.mark.parametrize(
    ("X", "n_clusters", "sigma", "rtol"),
    [(MOONS, 2, 0.06, 0.1), (MOONS, 2, 0.5, 0.02), (WIDE, 3, 0.6, 0.3), (WIDE, 3, 2.0, 0.15)],
    ids=["sparse grid", "dense grid", "sparse rows", "dense landmarks"],
)
def test_large_paths_are_close_to_the_exact_one(monkeypatch, X, n_clusters, sigma, rtol, laplacian):
    if laplacian == "unnormalized" and X is WIDE:
        X = X[np.linalg.norm(X[:, 3:], axis=1) < 3]  # Else its eigenvectors single out outliers.
    options = {"sigma": sigma, "laplacian": laplacian, "random_state": 0}
    with monkeypatch.context() as patch:  # The textbook method is otherwise exact at this size.
        patch.setattr(approximation, "MAX_SMALL_NODES", 0)
        fast = SpectralMoons(n_clusters, **options).fit(X)
    exact = SpectralMoons(n_clusters, **options).fit(X)
    assert adjusted_rand_score(exact.labels_, fast.labels_) > 0.96
    assert fast.eigenvalues_[n_clusters] == pytest.approx(exact.eigenvalues_[n_clusters], rel=rtol)
    assert_array_equal(fast.predict(X), fast.labels_)
    assert_array_equal(fast.transform(X), fast.embedding_)
    assert not hasattr(fast, "affinity_matrix_")


def test_cut_of_representatives_is_close_to_the_whole_graphs():
    model = NormalizedCut(affinity="rbf", sigma=0.2, random_state=0).fit(MOONS)
    W = np.exp(-cdist(MOONS, MOONS, "sqeuclidean") / 0.08) - np.eye(len(MOONS))
    exact = NormalizedCut(affinity="precomputed", random_state=0).fit(W)
    assert ncut_value(W, model.labels_) < 1.1 * exact.ncut_
    assert model.ncut_ == pytest.approx(ncut_value(W, model.labels_), rel=0.35)
    assert model.affinity_matrix_.shape[0] == len(model.representatives_) < len(MOONS)


def test_grid_keeps_the_mass_and_the_mean():
    nodes, _ = represent(Blocks(Block(MOONS)), 2000, 2000, 0)
    cells = grid_cells(nodes, 100.0, 200)
    assert 200 <= len(cells.masses) < 400
    assert cells.masses.sum() == len(MOONS)
    assert_allclose(np.average(cells.points, 0, cells.masses), MOONS.mean(axis=0))


def test_landmarks_count_every_row_and_find_a_remote_pair():
    X = np.vstack([MOONS, [[50, 50], [50, 51]]])
    nodes = landmarks(Blocks(Block(X)), 120, 0)
    assert nodes.masses.sum() == len(X)
    assert_array_equal(nodes.masses[nodes.points[:, 0] == 50], [1, 1])


@pytest.mark.usefixtures("few_landmarks")
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "model", [SpectralMoons(), NormalizedCut(), NormalizedCut(affinity="rbf")], ids=repr
)
def test_landmarks_separate_the_moons(model, layout):
    model.set_params(random_state=0).fit(layout(MOONS))
    assert adjusted_rand_score(MOON_OF, model.labels_) > 0.99
    assert_array_equal(model.predict(MOONS), model.labels_)


@pytest.mark.usefixtures("few_landmarks")
def test_a_width_finer_than_the_landmarks_is_raised():
    with pytest.warns(UserWarning, match="sigma=0.0001 is finer"):
        model = SpectralMoons(sigma=1e-4, random_state=0).fit(MOONS)
    assert 0.01 < model.sigma_ < 0.1
    assert adjusted_rand_score(MOON_OF, model.labels_) > 0.99


@pytest.mark.usefixtures("few_landmarks")
@pytest.mark.parametrize("n_rows", [300, 1500])
@pytest.mark.parametrize(
    "model",
    [SpectralMoons(sigma=0.1), NormalizedCut(), NormalizedCut(sigma=0.1, metric="cosine")],
    ids=repr,
)
def test_dask_gives_the_in_memory_result_lazily(model, n_rows):
    da = pytest.importorskip("dask.array")
    X = MOONS[:n_rows]
    lazy = da.from_array(X, chunks=((100, 0, 7, n_rows - 107), 1))
    expected, model = (clone(model).set_params(random_state=0).fit(rows) for rows in (X, lazy))
    assert_array_equal(model.labels_.compute(), expected.labels_)
    assert_allclose(model.embedding_.compute(), expected.embedding_, atol=1e-8)
    assert model.score(lazy) == pytest.approx(expected.score(X))
    assert not hasattr(pickle.loads(pickle.dumps(model)), "labels_")


def test_a_lazy_affinity_matrix_is_refused():
    lazy = pytest.importorskip("dask.array").ones((6, 6), chunks=3)
    with pytest.raises(TypeError, match="Compute the affinity matrix"):
        NormalizedCut(affinity="precomputed").fit(lazy)


def test_approximate_neighbors_give_the_exact_graph_s_clusters(monkeypatch):
    X, _ = make_blobs(1500, 40, centers=5, cluster_std=8, random_state=0)
    exact = NormalizedCut(5, random_state=0).fit(X)
    monkeypatch.setattr(approximation, "APPROXIMATE_ROWS", 1000)
    monkeypatch.setattr(approximation, "MAX_NEIGHBOR_ROWS", 1000)
    model = NormalizedCut(5, random_state=0).fit(X)
    assert adjusted_rand_score(exact.labels_, model.labels_) > 0.98
    assert not hasattr(model, "representatives_")
    assert_array_equal(model.predict(X), model.labels_)
