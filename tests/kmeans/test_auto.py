import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from skclust import LloydKMeans, SoftKMeans
from skclust.kmeans import count as auto

BOTH = pytest.mark.parametrize("kind", [LloydKMeans, SoftKMeans])


def blobs(n_blobs, n_features, size=40):
    """Unit Gaussians at shaken corners of a grid of side 12."""
    rng = np.random.default_rng(0)
    corners = np.unique(rng.integers(9, size=(500, n_features)), axis=0)
    centers = 12 * rng.permutation(corners)[:n_blobs] + rng.uniform(-1, 1, (n_blobs, n_features))
    return make_blobs([size] * n_blobs, centers=centers, random_state=0)


def count(X, sample_weight=None, **options):
    model = LloydKMeans("auto", **{"random_state": 0, **options})
    return model.fit(X, sample_weight=sample_weight).n_clusters_


@BOTH
@pytest.mark.parametrize("n_blobs, n_features", [(2, 1), (7, 2), (60, 2), (23, 10), (60, 100)])
def test_it_finds_separate_blobs(kind, n_blobs, n_features):
    X, y = blobs(n_blobs, n_features)
    model = kind("auto", random_state=0).fit(X)
    assert adjusted_rand_score(y, model.labels_) == 1
    assert model.cluster_counts_[model.cluster_count_scores_.argmax()] == model.n_clusters_
    assert model.n_clusters_ == n_blobs and (np.diff(model.cluster_counts_) > 0).all()


@pytest.mark.parametrize("n_features", [1, 2, 5, 200])
def test_noise_is_one_cluster(n_features):
    rng, stretch = np.random.default_rng(0), np.geomspace(1, 0.01, n_features)
    for draw in rng.random, rng.standard_normal, rng.standard_exponential:
        X = draw((400, n_features))
        assert count(X) == count(X * stretch) == count(X, rng.lognormal(size=400)) == 1


def test_sizes_spreads_and_shapes_may_differ():
    X, y = make_blobs([3000, 60, 300], centers=[[0, 0], [30, 0], [0, 30]], random_state=0)
    X[y == 1] *= [1, 4]
    X[y == 2] *= [3, 1]
    assert count(X) == 3


def test_a_sample_of_many_rows_keeps_a_small_remote_group():
    X, y = blobs(3, 4, size=20_000)
    X[np.flatnonzero(y == 0)[:30]] += 500
    assert count(X, max_clusters=10) == 4


def test_handwritten_digits_have_about_ten_clusters():
    assert 8 <= count(load_digits().data) <= 14


def test_every_form_of_the_rows_gives_the_count(streamed):
    X = blobs(5, 3)[0]
    forms = X.astype(np.float32), sparse.csr_array(X), streamed(X), X * 1e-50, X + 1e9
    assert [count(form) for form in forms] == [5] * 5
    assert count(X, np.full(len(X), 1e300)) == count(X, max_samples=50, refine=True) == 5
    assert count((X - X.mean(axis=0)) * np.arange(1, 201)[:, None], metric="cosine") == 5


def test_repeats_count_only_among_a_few_distinct_rows():
    rng = np.random.default_rng(0)
    assert count(np.repeat(np.eye(3), 20, axis=0)) == 3
    assert count(rng.integers(18, 80, (5000, 1))) == 1
    assert count(np.ones((9, 2))) == count([[0.0]]) == count([[0.0], [1], [2]]) == 1


@BOTH
def test_reaching_the_limit_warns(kind):
    with pytest.warns(ConvergenceWarning, match="max_clusters=6"):
        model = kind("auto", max_clusters=6, random_state=0).fit(blobs(20, 5)[0])
    assert model.n_clusters_ == model.cluster_counts_.max() == 6
    assert not hasattr(model.set_params(n_clusters=2).fit([[0], [1]]), "cluster_counts_")


def test_a_given_start_is_refused():
    with pytest.raises(ValueError, match="leave init unset"):
        count(np.eye(5), init=np.eye(5)[:2])


def test_the_profile_is_the_histogram_of_the_rows_in_a_tube():
    rng = np.random.default_rng(0)
    X, weights, centers = rng.uniform(-1, 2, (500, 2)), rng.random(500), np.array([[0, 0], [1, 0]])
    distances = ((X[:, None] - centers) ** 2).sum(axis=2)
    profiles, pair = np.zeros((2, 2, auto._BINS)), (np.array([1, 0]), np.ones(2), np.full(2, 0.25))
    auto._project(distances, distances.argmin(axis=1).astype(np.int32), weights, *pair, profiles)
    inside = np.abs(X[:, 1]) <= 0.5
    for power in 1, 2:
        masses = weights[inside] ** power
        expected = np.histogram(X[inside, 0], auto._BINS, (-0.5, 1.5), weights=masses)[0]
        np.testing.assert_allclose(profiles[power - 1], [expected, expected[::-1]], atol=1e-12)
