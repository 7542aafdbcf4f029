import pickle
from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import make_scorer, silhouette_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skclust import LloydKMeans
from skclust.metrics import (
    _silhouette,
    cluster_to_class,
    clustering_accuracy,
    match_labels,
    matched_confusion_matrix,
    normalized_cut,
    silhouette_scorer,
)


class Fixed(BaseEstimator):
    """Predicts the labels that it was given."""

    def __init__(self, labels, metric="euclidean"):
        self.labels, self.metric = labels, metric

    def predict(self, X):
        return self.labels


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-1, 2)), min_size=1, max_size=20))
def test_the_mapping_is_the_best_of_all_and_the_three_functions_agree(pairs):
    y, labels = np.array(pairs).T
    best = max(np.sum(np.array(order)[labels] == y) for order in permutations(range(4)))
    mapping, matrix = cluster_to_class(y, labels), matched_confusion_matrix(y, labels)
    assert clustering_accuracy(y, labels) == best / len(y)
    assert sum(mapping.get(label) == true for true, label in pairs) == best
    assert matrix.trace() == best
    assert matrix.sum(axis=1).tolist() == np.unique(y, return_counts=True)[1].tolist()


def test_iris_through_make_scorer():
    X, y = load_iris(return_X_y=True)
    model = KMeans(3, n_init=10, random_state=0).fit(X)
    assert make_scorer(clustering_accuracy)(model, X, y) == 134 / 150
    assert matched_confusion_matrix(y, model.labels_).tolist() == [
        [50, 0, 0],
        [0, 48, 2],
        [0, 14, 36],
    ]


@pytest.mark.parametrize(
    "wrap",
    [
        *(list, np.array, pd.Series, pd.Categorical, pd.DataFrame, pl.Series, xr.DataArray),
        *(pa.array, lambda values: pa.table({"class": values})),
    ],
)
def test_string_classes_and_unequal_counts(wrap):
    y = wrap(["b", "b", "b", "a", "a"])
    assert cluster_to_class(y, [7, 7, 1, 3, 3]) == {3: "a", 7: "b"}
    assert matched_confusion_matrix(y, [7, 7, 1, 3, 3]).tolist() == [[2, 0, 0], [0, 2, 1]]
    assert matched_confusion_matrix(y, [5] * 5).tolist() == [[0, 2], [0, 3]]


def test_weights_count_rows():
    assert clustering_accuracy([0, 0, 1], [0, 1, 1], sample_weight=[1, 7, 2]) == 0.7


@pytest.mark.parametrize(
    ("y", "labels", "message"),
    [
        ([0, 1], [0], "inconsistent"),
        ([], [], "empty"),
        ([[0, 1]], [0], "one-dimensional"),
        ([0, np.nan], [0, 1], "y_true has missing"),
        (np.ma.masked_equal([0, -9999], -9999), [0, 1], "y_true has masked"),
        ([0, 1], np.ma.masked_equal([0, -9999], -9999), "labels has masked"),
        ([0, 1], ["a", None], "labels has missing"),
        (pd.array(["a", None]), [0, 1], "y_true has missing"),
        (np.arange(1_000_000), np.arange(1_000_000), "1,000,000 classes"),
    ],
)
def test_bad_labels_are_named(y, labels, message):
    with pytest.raises(ValueError, match=message):
        clustering_accuracy(y, labels)


@pytest.mark.parametrize("wrap", [np.array, sparse.coo_matrix, sparse.csc_array])
def test_normalized_cut_of_six_pixels(wrap):
    pixels = np.column_stack([[1, 0, 2, 1, 0, 3], *np.indices((2, 3)).reshape(2, -1)])
    W = np.exp(-np.square(pixels[:, None] - pixels).sum(axis=2)) - np.eye(6)
    assert normalized_cut(wrap(W), list("aabaab")) == pytest.approx(0.073941, abs=1e-6)
    assert normalized_cut(wrap(W), [4] * 6) == 0


@pytest.mark.parametrize(
    ("W", "message"),
    [
        ([[0, 1, 1], [1, 0, 1]], "square"),
        ([[0, 1], [2, 0]], "symmetric"),
        ([[0, -1], [-1, 0]], "negative"),
        ([[0, np.nan], [np.nan, 0]], "NaN"),
        (np.ones((3, 3)), "3 nodes"),
        (np.ma.masked_equal([[0, 9], [9, 0]], 9), "masked"),
    ],
)
def test_normalized_cut_names_the_fault(W, message):
    with pytest.raises(ValueError, match=message):
        normalized_cut(W, [0, 1])


@pytest.mark.every_path
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("wrap", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize(("n_features", "n_clusters"), [(3, 2), (40, 7), (40, 300)])
def test_silhouette_equals_scikit_learns(metric, wrap, n_features, n_clusters):
    X, labels = make_blobs(600, n_features, centers=n_clusters, cluster_std=4, random_state=0)
    X[X < 3] = 0
    X[~X.any(axis=1), 0] = 1
    labels[0] = -1  # A cluster of one row.
    expected = silhouette_score(X, labels, metric=metric)
    assert silhouette_scorer(Fixed(labels, metric), wrap(X)) == pytest.approx(expected, abs=1e-8)


def test_silhouette_of_degenerate_labels():
    X = np.arange(4.0)[:, None]
    assert silhouette_scorer(Fixed([3, 3, 3, 3]), X) == -1
    assert silhouette_scorer(Fixed([0, 1, 2, 3]), X) == 0
    assert silhouette_scorer(Fixed([0, 0, 1, 1]), 0 * X) == 0


def test_silhouette_is_measured_after_the_transforms_of_nested_pipelines():
    X = load_iris().data * [1000, 1, 1, 1]
    model = make_pipeline(StandardScaler(), make_pipeline(KMeans(3, random_state=0))).fit(X)
    expected = silhouette_score(model[0].transform(X), model.predict(X))
    assert silhouette_scorer(model, X) == pytest.approx(expected)


def test_a_search_finds_the_number_of_blobs():
    X, _ = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9], [9, 9]], random_state=0)
    grid = {"n_clusters": range(1, 7)}
    search = GridSearchCV(KMeans(random_state=0), grid, scoring=silhouette_scorer, cv=2)
    assert search.fit(X).best_params_ == {"n_clusters": 4}


def test_a_sample_is_close_and_misses_no_cluster(monkeypatch):
    monkeypatch.setattr(_silhouette, "MAX_ROWS", 400)
    X, labels = make_blobs(2000, centers=3, shuffle=False, random_state=0)
    sampled = silhouette_scorer(Fixed(labels), X)
    assert 0 < abs(sampled - silhouette_score(X, labels)) < 0.03
    X[-1] = 1000
    assert silhouette_scorer(Fixed(np.arange(2000) == 1999), X) > 0.98


def test_silhouette_of_a_dask_array():
    da = pytest.importorskip("dask.array")
    X, labels = make_blobs(100, random_state=0)
    lazy = silhouette_scorer(Fixed(da.from_array(labels)), da.from_array(X, chunks=30))
    assert lazy == pytest.approx(silhouette_score(X, labels))


@pytest.mark.parametrize("wrap", [np.array, sparse.csr_array])
def test_an_empty_document_is_at_distance_one_from_all_but_other_empty_ones(wrap):
    X, labels = wrap([[0.0, 0], [0, 0], [1, 0], [2, 0], [0, 0]]), [0, 0, 1, 1, 1]
    assert silhouette_scorer(Fixed(labels, "cosine"), X) == pytest.approx((2 + 1 - 1) / 5)


@pytest.mark.parametrize("wrap", [xr.DataArray, lambda X: pa.table(dict(zip("ab", X.T)))])
def test_silhouette_of_other_tables(wrap):
    pytest.importorskip("dask")  # Once it is imported, a DataArray looks like a Dask collection.
    X, labels = make_blobs(50, random_state=0)
    assert silhouette_scorer(Fixed(labels), wrap(X)) == pytest.approx(silhouette_score(X, labels))


def test_masked_points_and_weights_are_refused():
    values = np.ma.masked_equal([1, 2, 9], 9)
    with pytest.raises(ValueError, match="X has masked"):
        silhouette_scorer(Fixed([0, 0, 1]), values[:, None])
    with pytest.raises(ValueError, match="sample_weight has masked"):
        clustering_accuracy([0, 0, 1], [0, 0, 1], sample_weight=values)


def test_silhouette_of_a_shuffled_dask_frame():
    dd = pytest.importorskip("dask.dataframe")
    frame = pd.DataFrame(make_blobs(300, random_state=0)[0], columns=["a", "b"])
    model = LloydKMeans(3, random_state=0).fit(frame)
    lazy = dd.from_pandas(frame, npartitions=8).shuffle("a")
    assert silhouette_scorer(model, lazy) == pytest.approx(silhouette_score(frame, model.labels_))


@pytest.mark.parametrize(
    ("reference", "labels", "expected"),
    [
        ([5, 5, 7, 7, 9], [1, 1, 2, 2, 0], [5, 5, 7, 7, 9]),
        ([0, 0, 1, 1, 2], ["b", "b", "a", "a", "a"], [0, 0, 1, 1, 1]),
        (np.uint8([255, 255, 255, 1]), [3, 3, 0, 2], [255, 255, 256, 1]),
        (pd.Series(list("xxxy")), [3, 3, 0, 2], ["x", "x", "unmatched 0", "y"]),
    ],
)
def test_match_labels_renames_and_keeps_the_partition(reference, labels, expected):
    assert match_labels(reference, labels).tolist() == expected


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array])
def test_whole_weights_give_the_silhouette_of_repeated_rows(metric, wrap):
    X, _ = make_blobs(500, 3, centers=4, cluster_std=3, random_state=0)
    weights = np.random.default_rng(0).integers(4, size=500)
    model, repeated = LloydKMeans(4, metric=metric, random_state=0).fit(X), X.repeat(weights, 0)
    expected = silhouette_score(repeated, model.predict(repeated), metric=metric)
    assert silhouette_scorer(model, wrap(X), sample_weight=weights) == pytest.approx(expected)
    tiny = silhouette_scorer(model, X, sample_weight=np.full(500, 1e-300))
    assert tiny == pytest.approx(silhouette_scorer(model, X))
    assert silhouette_scorer(model, X, sample_weight=model.labels_ == 1) == -1


def test_a_sampled_silhouette_keeps_the_heavy_rows(monkeypatch):
    X, _ = make_blobs(3000, 2, centers=3, cluster_std=2, random_state=0)
    weights = np.random.default_rng(0).lognormal(0, 3, 3000)
    model = LloydKMeans(3, random_state=0).fit(X)
    expected = silhouette_scorer(model, X, sample_weight=weights)
    monkeypatch.setattr(_silhouette, "MAX_ROWS", 500)
    assert silhouette_scorer(model, X, sample_weight=weights) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("route", ["off", "default", True, False])
def test_a_search_passes_weights_to_the_silhouette(route):
    X, weights = load_iris().data[::-1], np.random.default_rng(0).lognormal(size=150)
    train, test = np.arange(150).reshape(-1, 2).T
    model, scorer = LloydKMeans(3, random_state=0), silhouette_scorer
    with config_context(enable_metadata_routing=route != "off"):
        if route != "off":
            model.set_fit_request(sample_weight=True)
        if isinstance(route, bool):
            scorer = scorer.set_score_request(sample_weight=route)
        search = GridSearchCV(model, {}, scoring=scorer, cv=[(train, test)])
        search = pickle.loads(pickle.dumps(search)).fit(X, sample_weight=weights)
    model.fit(X[train], sample_weight=weights[train])
    expected = silhouette_scorer(model, X[test], sample_weight=weights[test] if route else None)
    assert search.best_score_ == expected


def test_series_in_another_order_are_not_matched_by_position():
    classes = pd.Series([0, 0, 1, 2])
    with pytest.raises(ValueError, match="different indexes"):
        clustering_accuracy(classes, classes[::-1])
    assert clustering_accuracy(classes.set_axis([7, 8, 9, 0]), classes) == 1
