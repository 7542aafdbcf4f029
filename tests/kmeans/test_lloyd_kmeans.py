import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

from skclust import LloydKMeans
from skclust.metrics import clustering_accuracy

IRIS, SPECIES = load_iris(return_X_y=True)


def textbook_lloyd(X, centers, weights, spherical=False):
    labels = None
    while not np.array_equal(labels, labels := cdist(X, centers).argmin(axis=1)):
        members = [labels == cluster for cluster in range(len(centers))]
        centers = np.array([np.average(X[rows], axis=0, weights=weights[rows]) for rows in members])
        centers = normalize(centers) if spherical else centers
    return centers, labels


@pytest.mark.every_path
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n_features", "k"), [(2, 40), (19, 7), (32, 35)])
def test_every_path_gives_textbook_lloyd(layout, dtype, n_features, k):
    rng = np.random.default_rng(0)
    X, weights = (rng.normal(size=(1500, n_features)) + 3).astype(dtype), rng.random(1500)
    centers, labels = textbook_lloyd(X.astype(float), X[:k], weights)
    model = LloydKMeans(k, init=X[:k], tol=0).fit(layout(X), sample_weight=weights)
    np.testing.assert_array_equal(model.labels_, labels)
    np.testing.assert_allclose(model.cluster_centers_, centers, rtol=100 * np.finfo(dtype).eps)
    assert model.converged_ and model.cluster_centers_.dtype == dtype


@pytest.mark.parametrize("tol", [0, 1e-4, 1e-2])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
@pytest.mark.every_path
def test_replaces_kmeans(tol, layout):
    digits = load_digits().data
    start, X = digits[:10] + np.random.default_rng(0).random((10, 64)), layout(digits)
    ours, theirs = (
        kind(10, init=start, n_init=1, tol=tol).fit(X) for kind in (LloydKMeans, KMeans)
    )
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X))
    assert ours.n_iter_ == theirs.n_iter_
    assert ours.inertia_ == pytest.approx(theirs.inertia_) == -ours.score(X)
    assert set(theirs.get_params()) < set(ours.get_params())


@pytest.mark.every_path
def test_six_pixels():
    model = LloydKMeans(2, init=[[1], [2]], keep_history=True).fit([[1], [0], [2], [1], [0], [3]])
    assert model.labels_.tolist() == [0, 0, 1, 0, 0, 1]
    path = [record.centers.ravel().tolist() for record in model.history_]
    assert path == [[1, 2], [0.5, 2.5], [0.5, 2.5]]
    assert [record.inertia for record in model.history_] == [3, 1.5, 1.5]


@pytest.mark.parametrize("init", ["k-means++", "random", "random-partition"])
def test_iris(init):
    model = LloydKMeans(3, init=init, n_init=30, random_state=0).fit(IRIS)
    assert model.inertia_ == pytest.approx(78.851441)
    assert clustering_accuracy(SPECIES, model.labels_) == pytest.approx(134 / 150)


def test_history_starts_from_the_random_partition():
    options = {"n_init": 1, "tol": 0, "keep_history": True, "random_state": 0}
    model = LloydKMeans(3, init="random-partition", **options).fit(IRIS)
    first, *_, last = model.history_
    np.testing.assert_allclose(first.centers, [IRIS[first.labels == c].mean(0) for c in range(3)])
    np.testing.assert_array_equal(last.labels, model.labels_)
    assert len(model.history_) == model.n_iter_ + 1
    assert np.diff([record.inertia for record in model.history_]).max() <= 1e-9
    assert not hasattr(model.set_params(keep_history=False).fit(IRIS), "history_")


def test_callable_init_cannot_change_the_data():
    def first_rows(X, n_clusters, random_state):
        random_state.shuffle(X)
        return X[:n_clusters]

    X = IRIS.copy()
    assert LloydKMeans(3, init=first_rows, random_state=0).fit(X).inertia_ < 79
    np.testing.assert_array_equal(X, IRIS)


@pytest.mark.every_path
def test_empty_cluster_moves_to_the_farthest_row():
    X = np.array([[0.0], [1], [2], [10], [11], [19]])
    model = LloydKMeans(3, init=[[1], [11], [1000]], max_iter=1).fit(X)
    assert model.cluster_centers_.ravel().tolist() == [1, 10.5, 19]
    np.testing.assert_array_equal(model.labels_, model.predict(X))
    assert model.inertia_ == ((X - model.cluster_centers_[model.labels_]) ** 2).sum()
    assert not model.converged_


@pytest.mark.every_path
def test_a_huge_row_that_passes_through_leaves_no_trace():
    X = np.array([[0.1], [0.2], [0.3], [1.04e15], [1.1e15]])
    model = LloydKMeans(2, init=[[0], [2.1e15]], tol=0).fit(X)
    assert model.cluster_centers_[0, 0] == pytest.approx(0.2, rel=1e-12)


def test_copy_x_and_algorithm_change_nothing():
    plain = LloydKMeans(3, random_state=0).fit(IRIS)
    other = LloydKMeans(3, random_state=0, copy_x=False, algorithm="elkan").fit(IRIS)
    np.testing.assert_array_equal(other.cluster_centers_, plain.cluster_centers_)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.every_path
def test_cosine_is_spherical_lloyd_and_ignores_zero_rows(layout):
    X = np.random.default_rng(0).normal(size=(900, 12))
    centers, labels = textbook_lloyd(normalize(X), normalize(X[:5]), np.ones(900), spherical=True)
    data = layout(np.vstack([X, np.zeros((3, 12))]))
    model = LloydKMeans(5, init=X[:5], metric="cosine", tol=0).fit(data)
    np.testing.assert_allclose(model.cluster_centers_, centers)
    assert model.labels_.tolist() == [*labels, 0, 0, 0] == model.predict(data).tolist()
    distances = np.vstack([cdist(X, centers, "cosine"), np.ones((3, 5))])
    np.testing.assert_allclose(model.transform(data), distances)
    assert model.inertia_ == pytest.approx(distances.min(axis=1).sum()) == -model.score(data)


def test_cosine_needs_a_direction():
    with pytest.raises(ValueError, match="not all zero"):
        LloydKMeans(1, metric="cosine").fit(np.zeros((3, 2)))


@pytest.mark.parametrize("seed", range(5))
def test_refinement_mends_a_poor_start(seed):
    grid = np.mgrid[:6, :6].reshape(2, -1).T
    X, y = make_blobs(3600, centers=grid, cluster_std=0.08, random_state=0)
    model = LloydKMeans(36, init="random", n_init=1, random_state=seed, keep_history=True)
    assert adjusted_rand_score(y, model.fit_predict(X)) < 0.95
    assert adjusted_rand_score(y, model.set_params(refine=True).fit_predict(X)) == 1
    assert len(model.history_) == model.n_iter_ + 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"init": "best"}, "init must be one of"),
        ({"init": np.zeros((2, 4))}, "init has shape"),
        ({"init": np.full((3, 4), np.nan)}, "finite centres"),
        ({"n_init": 0}, "n_init"),
        ({"max_iter": 0}, "max_iter"),
        ({"tol": -1}, "tol"),
        ({"metric": "manhattan"}, "metric"),
        ({"algorithm": "full"}, "algorithm"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        LloydKMeans(3, **options).fit(IRIS)


@pytest.mark.parametrize("seed", range(5))
def test_refine_redraws_the_border_of_two_clusters(seed):
    model = LloydKMeans(2, init=[[5, 0], [5, 1]], refine=True, random_state=seed)
    assert model.fit([[0, 0], [0, 1], [10, 0], [10, 1]]).inertia_ == 1
