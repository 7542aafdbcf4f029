"""SpectralMoons on small data, against the textbook."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg
from scipy.sparse import csgraph
from sklearn.cluster import SpectralClustering
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skclust import SpectralMoons

X, y = make_moons(200, noise=0.06, random_state=0)


@pytest.mark.parametrize("copies", [0, 40])
@pytest.mark.parametrize("laplacian", ["symmetric", "random_walk", "unnormalized"])
def test_embedding_holds_the_laplacians_eigenvectors(laplacian, copies):
    rows = np.vstack([X, X[:copies]])
    model = SpectralMoons(sigma=0.2, laplacian=laplacian, n_components=3).fit(rows)
    L, vectors = model.laplacian_matrix_, model.embedding_
    assert_allclose(model.eigenvalues_, np.sort(linalg.eigvals(L).real)[:6], atol=1e-7)
    assert_allclose(L @ vectors, vectors * model.eigenvalues_[:3], atol=1e-6)
    assert model.affinity_matrix_[0, 1] == pytest.approx(np.exp(-np.sum((X[0] - X[1]) ** 2) / 0.08))


def test_textbook_recipe_uses_the_second_and_third_eigenvectors():
    model = SpectralMoons(sigma=0.15, laplacian="unnormalized", n_components=2, drop_first=True)
    embedding = model.fit_transform(X)
    expected = linalg.eigh(model.laplacian_matrix_)[1][:, 1:3]
    assert_allclose(np.abs(embedding.T @ expected), np.eye(2), atol=1e-6)


def test_agrees_with_scikit_learn():
    theirs = SpectralClustering(2, gamma=50, random_state=0).fit_predict(X)
    assert adjusted_rand_score(theirs, SpectralMoons(sigma=0.1).fit_predict(X)) == 1


def test_automatic_width_has_the_best_score():
    model = SpectralMoons(random_state=0).fit(X)
    assert adjusted_rand_score(y, model.labels_) == 1
    assert (np.diff(model.sigmas_) > 0).all()
    assert model.sigma_ in model.sigmas_[model.sigma_scores_ == model.sigma_scores_.max()]
    assert model.score(X) == pytest.approx(model.sigma_scores_.max())
    again = SpectralMoons(sigma=model.sigma_, random_state=0).fit(X)
    assert_array_equal(again.labels_, model.labels_)
    assert not hasattr(again, "sigmas_")


def test_new_rows_are_embedded_and_labelled_with_their_moon():
    model = SpectralMoons(sigma=0.1, laplacian="random_walk").fit(X)
    assert_array_equal(model.transform(X), model.embedding_)
    new, classes = make_moons(100, noise=0.05, random_state=1)
    labels = model.predict(new)
    assert adjusted_rand_score(classes, labels) == 1
    centers = np.array([model.embedding_[model.labels_ == c].mean(axis=0) for c in (0, 1)])
    assert np.abs(model.transform(new) - centers[labels]).max() < np.ptp(centers[:, 1]) / 4
    assert np.isfinite(model.transform([[1e9, 0]])).all()


@pytest.mark.filterwarnings("ignore:The graph has")
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("shape", ["moons", "circles"])
def test_grid_search_finds_a_width_without_labels(shape, shuffle):
    options = {"noise": 0.05, "shuffle": shuffle, "random_state": 0}
    if shape == "moons":
        rows, classes = make_moons(300, **options)
    else:
        rows, classes = make_circles(300, factor=0.5, **options)
    pipeline = make_pipeline(StandardScaler(), SpectralMoons(random_state=0))
    search = GridSearchCV(pipeline, {"spectralmoons__sigma": np.logspace(-2, 1, 10)}).fit(rows)
    assert adjusted_rand_score(classes, search.predict(rows)) >= 0.95
    assert search.best_estimator_[-1].n_connected_components_ <= 2


@pytest.mark.filterwarnings("ignore:The graph has")
def test_grid_search_finds_the_cluster_count():
    rows, _ = make_blobs(240, centers=[[0, 0], [9, 0], [0, 9], [12, 12]], random_state=0)
    search = GridSearchCV(SpectralMoons(sigma=1, random_state=0), {"n_clusters": range(2, 7)})
    assert search.fit(rows).best_params_ == {"n_clusters": 4}


@pytest.mark.parametrize(
    "bad",
    [
        {"sigma": 0},
        {"sigma": np.nan},
        {"sigma": "wide"},
        {"laplacian": "signless"},
        {"n_components": 0},
        {"n_components": 201},
        {"drop_first": "yes"},
        {"n_init": 0},
    ],
    ids=str,
)
def test_bad_parameters_are_named(bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        SpectralMoons(**bad).fit(X)


def test_the_textbook_method_is_exact_above_a_thousand_rows():
    rows, _ = make_moons(1200, noise=0.05, random_state=0)
    L = csgraph.laplacian(rbf_kernel(rows, gamma=12.5), normed=True)
    model = SpectralMoons(sigma=0.2, laplacian="symmetric").fit(rows)
    assert model.eigenvalues_[1] == pytest.approx(linalg.eigvalsh(L)[1], rel=1e-5)
