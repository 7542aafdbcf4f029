"""confidence, score_samples, the cosine and routed weights, on both estimators."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import NearestNeighbors

from skclust import NormalizedCut, SpectralMoons
from skclust.metrics import cluster_to_class

both = pytest.mark.parametrize("Model", [NormalizedCut, SpectralMoons])
X, y = make_blobs(240, centers=8 * np.eye(3, 6), random_state=0)


@both
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_score_samples_is_minus_the_mean_distance_to_five_rows(Model, metric):
    model, peer = Model(3, metric=metric).fit(X), NearestNeighbors(metric=metric).fit(X)
    assert_allclose(model.score_samples(X + 1), -peer.kneighbors(X + 1)[0].mean(axis=1))
    assert_allclose(model.score_samples(X), -peer.kneighbors()[0].mean(axis=1))


@both
def test_confidence_is_the_share_of_the_neighbors_with_the_label(Model):
    rows, _ = make_blobs(400, centers=[[0, 0], [4, 0]], random_state=0)
    model = Model(random_state=0).fit(rows)
    neighbors = NearestNeighbors(n_neighbors=40).fit(rows).kneighbors()[1]
    shares = np.mean(model.labels_[neighbors] == model.labels_[:, None], axis=1)
    assert_allclose(model.confidence(rows), shares)


def test_confidence_ranks_wrong_digits_below_right_ones():
    images, digits = load_digits(return_X_y=True)
    model = NormalizedCut(10, random_state=0).fit(images)
    classes = cluster_to_class(digits, model.labels_)
    is_right = digits == [classes[label] for label in model.labels_]
    assert roc_auc_score(is_right, model.confidence(images)) > 0.8


def test_a_network_has_confidence_and_no_score_samples():
    W = [[0, 4, 0, 0], [4, 0, 1, 0], [0, 1, 0, 4], [0, 0, 4, 0]]
    model = NormalizedCut(affinity="precomputed").fit(W)
    assert_allclose(model.confidence([*W, [0] * 4]), [1, 0.8, 0.8, 1, 0])
    assert not hasattr(model, "score_samples")


@pytest.mark.parametrize("name", ["NormalizedCut-1", "NormalizedCut-2", "SpectralMoons-2"])
def test_a_saved_model_rates_new_rows(name):
    model, X, *_ = pickle.loads((Path(__file__).parents[1] / f"pickles/{name}.pickle").read_bytes())
    near, far = X[:1], X[:1] + 1e3
    assert model.score_samples(far) < model.score_samples(near)
    assert 0 <= model.confidence(near) <= 1


@both
def test_cosine_ignores_lengths(Model):
    lengths = np.random.default_rng(0).lognormal(sigma=3, size=(len(X), 1))
    model = Model(3, metric="cosine", random_state=0).fit(X * lengths)
    assert adjusted_rand_score(y, model.labels_) == 1
    assert_array_equal(model.predict(X), model.labels_)


@both
def test_a_search_routes_weights_to_fit_and_score(Model):
    with sklearn.config_context(enable_metadata_routing=True):
        model = Model(random_state=0).set_fit_request(sample_weight=True)
        search = GridSearchCV(model.set_score_request(sample_weight=True), {"n_clusters": [2, 3]})
        search.set_params(cv=2, error_score="raise").fit(X, sample_weight=y > 0)
    assert search.best_params_ == {"n_clusters": 2}
