import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN, HDBSCAN, AgglomerativeClustering, KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skclust import BalancedKMeans, LloydKMeans, NormalizedCut, SingleLinkage
from skclust.metrics import cluster_stability
from skclust.metrics._stability import _best_overlaps

X, y = make_blobs(240, centers=[[0, 0], [20, 0], [0, 20]], random_state=0)
DISTANCES = cdist(X, X)
BY_NAME = make_pipeline(make_column_transformer((StandardScaler(), ["a", "b"])), KMeans(3))
FRAME = {"a": X[:, 0], "b": X[:, 1], "id": list(map(str, range(240)))}
TEXTS = [
    f"{topic} word{row % 7}" for row, topic in enumerate(np.take(["aa bb", "cc dd", "ee ff"], y))
]
PLAIN = {
    "KMeans": (KMeans(3), X),
    "sparse": (LloydKMeans(3), sparse.coo_array(X)),
    "list": (SingleLinkage(3), X.tolist()),
    "size limits": (BalancedKMeans(3, min_cluster_size=55, max_cluster_size=110), X),
    "small least size": (HDBSCAN(copy=True), X),
    "mixture": (GaussianMixture(3), X),
    "no predict": (make_pipeline(StandardScaler(), AgglomerativeClustering(3)), X),
    "connectivity": (AgglomerativeClustering(3, connectivity=DISTANCES < 25), X),
    "density": (DBSCAN(eps=4, min_samples=45), X),
    "pandas": (BY_NAME, pd.DataFrame(FRAME, index=np.arange(240)[::-1])),
    "polars": (BY_NAME, pl.DataFrame(FRAME)),
    "texts": (make_pipeline(TfidfVectorizer(), KMeans(3, n_init=10)), TEXTS),
    "distances": (HDBSCAN(30, metric="precomputed", copy=True), DISTANCES),
    "graph": (NormalizedCut(3, affinity="precomputed"), sparse.coo_array(1.0 * (DISTANCES < 5))),
}


@pytest.mark.parametrize("name", PLAIN)
def test_plain_blobs_are_stable_whether_or_not_the_model_is_fitted(name):
    model, data = pickle.loads(pickle.dumps(PLAIN[name]))
    for _ in range(2):
        before = pickle.dumps(model)
        stability = cluster_stability(model, data, n_resamples=4, random_state=0)
        assert stability.shape == (3,) and stability.min() > 0.95
        assert pickle.dumps(model) == before
        model.fit(data)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("estimator", [KMeans, LloydKMeans])
def test_slices_of_one_gaussian_are_unstable(estimator, seed):
    cloud = np.random.default_rng(seed).normal(size=(1000, 6))
    assert cluster_stability(estimator(4, random_state=0), cloud, random_state=seed).max() < 0.6


def test_each_of_a_fitted_model_s_clusters_gets_its_own_rating():
    rows = np.random.default_rng(0).normal(size=(600, 6))
    rows[:100] += 30
    for seed in range(3):
        model = KMeans(5, random_state=seed).fit(rows)
        stability = cluster_stability(model, rows, n_resamples=8, random_state=0)
        assert np.flatnonzero(stability > 0.8).tolist() == [model.labels_[0]]


@pytest.mark.parametrize("limit", ["min_cluster_size", "max_cluster_size"])
def test_size_limits_that_just_fit_all_rows_also_fit_half(limit):
    rows = X[np.argsort(y, kind="stable")].reshape(3, 80, 2)[:, :79].reshape(-1, 2)
    for model in BalancedKMeans(3, **{limit: 1 / 3}), BalancedKMeans(3, **{limit: 79}):
        assert cluster_stability(model, rows, n_resamples=3, random_state=0).min() > 0.75


@pytest.mark.parametrize("limit, size", [("min_cluster_size", 50), ("max_cluster_size", 70)])
def test_size_limits_in_weight_keep_their_fraction(limit, size):
    def stability(weight):
        model = BalancedKMeans(4, random_state=0, **{limit: size * weight})
        model.fit(X, sample_weight=np.full(len(X), weight))
        return cluster_stability(model, X, n_resamples=3, random_state=0).tolist()

    assert stability(8) == stability(1)


def test_the_seed_decides_the_result():
    first, again, other = (cluster_stability(KMeans(7), X, random_state=s) for s in (0, 0, 1))
    assert (first == again).all() and (first != other).any()


def test_overlaps_equal_those_of_sets_and_leave_out_noise():
    labels, found = np.random.default_rng(0).integers(-1, 6, (2, 50))
    sets = [[set(np.flatnonzero(one == c)) for c in range(6)] for one in (labels, found)]
    expected = [max(len(a & b) / len(a | b) for b in sets[1]) for a in sets[0]]
    assert _best_overlaps(labels, found)[1].tolist() == expected
    assert not _best_overlaps(labels, np.full(50, -1))[1].any()
    assert cluster_stability(DBSCAN(eps=1e-9), X, n_resamples=1).shape == (0,)


@pytest.mark.parametrize(
    "model, options, cause",
    [
        (KMeans(3), {"n_resamples": 0}, "n_resamples"),
        (KMeans, {}, "must be a clusterer"),
        (StandardScaler(), {}, "must be a clusterer"),
        (LloydKMeans(200), {}, "refit on 120 of 240 rows failed: .*n_clusters"),
        (DBSCAN().fit(X[:50]), {}, "fitted on 50 rows, but X has 240"),
        (DBSCAN(metric="precomputed"), {}, "square"),
    ],
)
def test_bad_input_names_its_cause(model, options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        cluster_stability(model, X, **options)
