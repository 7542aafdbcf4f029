"""NormalizedCut on points and on precomputed graphs."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import rbf_kernel

from skclust import NormalizedCut
from skclust.metrics import normalized_cut

PIXELS = np.array([[1, 0, 2], [1, 0, 3]])
SIX_ROWS = np.array([[PIXELS[place], *place] for place in np.ndindex(2, 3)], dtype=float)
SIX_GRAPH = rbf_kernel(SIX_ROWS, gamma=1) - np.eye(6)


@pytest.mark.parametrize(
    ("options", "X"),
    [
        ({"affinity": "rbf", "sigma": 0.5**0.5}, SIX_ROWS),
        ({"affinity": "precomputed"}, SIX_GRAPH),
        ({"affinity": "precomputed"}, sparse.coo_matrix(SIX_GRAPH)),
    ],
)
def test_six_pixels(options, X):
    model = NormalizedCut(**options).fit(X)
    W = sparse.csr_array(model.affinity_matrix_).toarray()
    assert_allclose(W[0], [0, *np.exp([-2, -5, -1, -3, -9])])
    assert model.eigenvalues_[1] == pytest.approx(0.071829, abs=1e-6)
    assert adjusted_rand_score(model.labels_, [0, 0, 1, 0, 0, 1]) == 1
    assert model.ncut_ == pytest.approx(0.073941, abs=1e-6)
    cuts = [normalized_cut(W, [0, *rest]) for rest in product([0, 1], repeat=5) if any(rest)]
    assert model.ncut_ == pytest.approx(min(cuts))


@pytest.mark.parametrize("affinity", ["nearest_neighbors", "rbf"])
def test_attributes_describe_one_graph(affinity):
    X, _ = make_blobs(150, centers=[[0, 0], [4, 0], [2, 4]], random_state=0)
    model = NormalizedCut(3, affinity=affinity, random_state=0).fit(np.vstack([X, X[:20]]))
    W, y = model.affinity_matrix_, model.embedding_
    assert_allclose(model.degrees_, W.sum(axis=1))
    assert model.ncut_ == pytest.approx(normalized_cut(W, model.labels_))
    weighted = model.degrees_[:, None] * y
    assert_allclose(weighted - W @ y, weighted * model.eigenvalues_[:3], atol=1e-6)


def test_refinement_never_raises_the_cut():
    X, _ = make_blobs(400, centers=5, cluster_std=2.5, random_state=0)
    models = (
        NormalizedCut(5, n_neighbors=15, refine=flag, random_state=0) for flag in (False, True)
    )
    rough, refined = (model.fit(X).ncut_ for model in models)
    assert refined <= rough


def test_noisy_moons_part_along_the_valley():
    X, y = make_moons(1500, noise=0.12, random_state=3)
    assert adjusted_rand_score(y, NormalizedCut(random_state=0).fit_predict(X)) > 0.95


def test_thinly_sampled_rings_get_few_neighbors():
    X, y = make_circles(140, noise=0.04, factor=0.6, random_state=2)
    model = NormalizedCut(random_state=0).fit(X)
    assert model.n_neighbors_ == 7
    assert adjusted_rand_score(y, model.labels_) == 1


@pytest.mark.parametrize("seed", range(4))
def test_thinly_sampled_rings_are_found_beside_a_blob_with_most_rows(seed):
    rings, y = make_circles(160, noise=0.03, factor=0.6, random_state=seed)
    X = np.vstack([rings, np.random.default_rng(seed).normal(6, 0.5, (500, 2))])
    labels = NormalizedCut(3, random_state=0).fit_predict(X)
    assert adjusted_rand_score(np.append(y, [2] * 500), labels) == 1


def test_thin_spirals_beside_a_stray_row():
    turn = np.linspace(1, 8, 100)
    arms = [(turn + 1) * np.exp(1j * (turn + 2 * np.pi * arm / 3)) for arm in range(3)]
    X = np.append(arms, 12).view(float).reshape(-1, 2)
    model = NormalizedCut(3, random_state=0).fit(X)
    assert adjusted_rand_score(np.repeat(range(3), 100), model.labels_[:-1]) == 1


def test_a_graph_too_large_for_memory_is_refused():
    with pytest.raises(MemoryError, match="n_neighbors"):
        NormalizedCut(n_neighbors=150_000).fit(np.arange(200_000.0)[:, None])


def test_digits():
    X, y = load_digits(return_X_y=True)
    assert adjusted_rand_score(y, NormalizedCut(10, random_state=0).fit_predict(X)) > 0.75


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_cosine_ignores_lengths(layout):
    X, y = make_blobs(120, centers=8 * np.eye(3), random_state=0)
    X *= np.random.default_rng(0).lognormal(sigma=3, size=(120, 1))
    X[0] = 0
    model = NormalizedCut(3, metric="cosine", random_state=0).fit(layout(X))
    assert adjusted_rand_score(y[1:], model.labels_[1:]) == 1
    assert_array_equal(model.predict(layout(X * 7)), model.labels_)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_precomputed_prediction_takes_affinities(layout):
    model = NormalizedCut(affinity="precomputed").fit(SIX_GRAPH)
    new = layout(np.array([[0, 0.1, 1, 0, 0, 0], [1, 0, 0.1, 0, 0, 0], [0, 0, 0, 0, 0, 0]]))
    assert_array_equal(model.predict(new), model.labels_[[2, 0, 0]])
    assert not hasattr(model, "score")
    assert not np.shares_memory(model.affinity_matrix_, SIX_GRAPH)
    with pytest.raises(ValueError, match="negative"):
        model.predict(-new)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("W", "fault"),
    [(-SIX_GRAPH, "negative"), (SIX_GRAPH[:4], "square")],
)
def test_a_bad_graph_is_named(W, fault, layout):
    with pytest.raises(ValueError, match=fault):
        NormalizedCut(affinity="precomputed").fit(layout(W))


def test_isolated_nodes_of_a_precomputed_graph():
    with pytest.warns(UserWarning, match="4 connected components"):
        model = NormalizedCut(affinity="precomputed").fit(np.pad(SIX_GRAPH, (0, 3)))
    assert set(model.labels_) == {0, 1}
    assert np.isfinite(model.embedding_).all()


@pytest.mark.parametrize(
    "bad",
    [
        {"affinity": "linear"},
        {"n_neighbors": 0},
        {"n_neighbors": "many"},
        {"sigma": -1},
        {"metric": "hamming"},
        {"refine": None},
    ],
    ids=str,
)
def test_bad_parameters_are_named(bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        NormalizedCut(**bad).fit(SIX_ROWS)


def test_a_graph_that_would_take_hours_is_refused(monkeypatch):
    monkeypatch.setattr("skclust._core.memory.memory_limit", lambda: 1e15)
    with pytest.raises(ValueError, match="n_neighbors above 2,236"):
        NormalizedCut(n_neighbors=10**9).fit(np.arange(20_000.0)[:, None])


def test_diffusion_on_rows_obeys_refine():
    X = np.random.default_rng(0).normal(size=(400, 8))
    changed = [
        NormalizedCut(12, random_state=seed).fit_predict(X)
        != NormalizedCut(12, refine=False, random_state=seed).fit_predict(X)
        for seed in range(4)
    ]
    assert np.any(changed)
