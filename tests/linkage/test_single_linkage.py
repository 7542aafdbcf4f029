import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris, make_blobs, make_moons
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV

from skclust import SingleLinkage
from skclust.metrics import clustering_accuracy

LINE = [[0], [1], [3], [7]]


def blobs_and_outlier():
    X, y = make_blobs(60, centers=[[0, 0], [10, 0]], cluster_std=0.5, random_state=0)
    return np.vstack([X, [[100, 0]]]), y


def test_four_points_on_a_line():
    model = SingleLinkage().fit(LINE)
    assert_array_equal(model.linkage_matrix_, [[0, 1, 1, 2], [2, 4, 2, 3], [3, 5, 4, 4]])
    assert hierarchy.is_valid_linkage(model.linkage_matrix_, throw=True)
    assert (model.n_leaves_, model.n_clusters_, model.n_connected_components_) == (4, 2, 1)


def test_iris():
    X, y = load_iris(return_X_y=True)
    assert clustering_accuracy(y, SingleLinkage(3).fit_predict(X)) == pytest.approx(102 / 150)


@pytest.mark.parametrize("k", range(1, 6))
def test_ties_still_give_exactly_k_clusters(k):
    assert set(SingleLinkage(k).fit_predict(np.arange(5.0)[:, None])) == set(range(k))


@pytest.mark.parametrize("metric", ["euclidean", "braycurtis", "precomputed"])
def test_one_row(metric):
    model = SingleLinkage(1, metric=metric).fit([[0.0]])
    assert model.linkage_matrix_.shape == (0, 4)
    assert_array_equal(model.predict([[5.0]]), model.labels_)


@pytest.mark.parametrize(("threshold", "count"), [(0, 4), (2, 3), (2.01, 2), (4, 2), (np.inf, 1)])
def test_merges_at_the_threshold_are_cut(threshold, count):
    model = SingleLinkage(None, distance_threshold=threshold).fit(LINE)
    assert model.n_clusters_ == len(set(model.labels_)) == count


@pytest.mark.parametrize("n_rows", [10, 2000])
def test_splitting_identical_rows_warns(n_rows):
    with pytest.warns(ConvergenceWarning, match="Identical rows"):
        model = SingleLinkage(3).fit(np.ones((n_rows, 2)))
    assert set(model.labels_) == {0, 1, 2}


def test_min_cluster_size_passes_over_an_outlier():
    X, y = blobs_and_outlier()
    assert_array_equal(SingleLinkage(2).fit_predict(X), [0] * 60 + [1])
    labels = SingleLinkage(2, min_cluster_size=5).fit_predict(X)
    assert adjusted_rand_score([*y, 1], labels) == 1


def test_min_cluster_size_can_allow_fewer_clusters():
    X, _ = blobs_and_outlier()
    with pytest.warns(ConvergenceWarning, match="min_cluster_size=20 allows only 2"):
        model = SingleLinkage(4, min_cluster_size=20).fit(X)
    assert model.n_clusters_ == len(set(model.labels_)) == 2


@pytest.mark.parametrize("size", [1, 4])
@pytest.mark.parametrize(("k", "threshold"), [(6, None), (None, 0.3)])
def test_cut_equals_a_refit_and_changes_nothing(size, k, threshold):
    X = np.random.default_rng(0).normal(size=(200, 2))
    model = SingleLinkage(min_cluster_size=size).fit(X)
    before = pickle.dumps(model)
    labels = model.cut(k, distance_threshold=threshold)
    refit = SingleLinkage(k, distance_threshold=threshold, min_cluster_size=size).fit(X)
    assert_array_equal(labels, refit.labels_)
    assert np.bincount(labels).min() >= size
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("n_rows", [400, 1500])
def test_predict_takes_the_nearest_training_row_from_a_copy(n_rows):
    X, new = np.random.default_rng(0).normal(size=(2, n_rows, 3))
    X[10:20] = X[:10]
    model = SingleLinkage(40).fit(X)
    assert_array_equal(model.predict(X), model.labels_)
    expected = model.labels_[cdist(new, X).argmin(axis=1)]
    X[:] = 0
    assert_array_equal(model.predict(new), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(new), expected)


def test_dask_is_refused_in_fit_and_lazy_in_predict():
    da = pytest.importorskip("dask.array")
    X, _ = blobs_and_outlier()
    lazy = da.from_array(X, chunks=(20, 2))
    with pytest.raises(TypeError, match="compute"):
        SingleLinkage().fit(lazy)
    model = SingleLinkage(3).fit(X)
    assert_array_equal(model.predict(lazy).compute(), model.labels_)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "seuclidean", "braycurtis"])
def test_search_without_labels_finds_the_count(metric):
    X, _ = make_blobs(150, centers=[[10, 10], [30, 10], [10, 30]], random_state=0)
    search = GridSearchCV(SingleLinkage(metric=metric), {"n_clusters": [1, 2, 3, 4, 5]}, cv=2)
    assert search.fit(X).best_params_ == {"n_clusters": 3}


def test_verbose_shows_a_bar(capsys):
    X, y = make_moons(400, noise=0.04, random_state=0)
    assert adjusted_rand_score(y, SingleLinkage(verbose=1).fit_predict(X)) == 1
    assert "SingleLinkage" in capsys.readouterr().err


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_heights_follow_the_units(scale):
    X = np.random.default_rng(0).normal(size=(1500, 3))
    assert_allclose(
        SingleLinkage().fit(X * scale).distances_, SingleLinkage().fit(X).distances_ * scale
    )


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_clusters": None}, "Exactly one"),
        ({"distance_threshold": 1}, "Exactly one"),
        ({"n_clusters": 5}, "n_samples=4"),
        ({"n_clusters": None, "distance_threshold": -1}, "distance_threshold"),
        ({"n_clusters": None, "distance_threshold": np.ones(2)}, "distance_threshold"),
        ({"min_cluster_size": 0}, "min_cluster_size"),
        ({"metric": "euclidian"}, "metric must be"),
        ({"metric": 2}, "metric must be"),
    ],
)
def test_bad_parameters_are_named_and_leave_no_fit(parameters, message):
    model = SingleLinkage(**parameters)
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(LINE)
    with pytest.raises(NotFittedError):
        model.cut(2)
