import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import gammaln, logsumexp, softmax
from scipy.stats import multivariate_normal, vonmises_fisher
from sklearn.datasets import load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import normalize

from skclust import LloydKMeans, SoftKMeans, soft_assign
from skclust.kmeans.soft.em import log_volume

IRIS = load_iris().data


@pytest.mark.parametrize("n_features", [1, 24, 70])
@pytest.mark.parametrize(("dtype", "atol"), [(np.float32, 2e-5), (np.float64, 1e-10)])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.every_path
def test_equals_the_textbook_loop(n_features, dtype, atol, layout):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(1003, n_features)).astype(dtype), rng.random(1003) * 1e60
    start = centers = np.linspace(-2, 2, 11)[:, None] if n_features == 1 else X[:11]
    temperature = 0.1 if n_features == 1 else 1
    for _ in range(5):
        shares = softmax(-cdist(X, centers, "sqeuclidean") / temperature, axis=1) * weights[:, None]
        centers = shares.T @ X / shares.sum(axis=0)[:, None]
    model = SoftKMeans(11, temperature=temperature, init=start, max_iter=5, tol=0)
    model.fit(layout(X), sample_weight=weights)
    np.testing.assert_allclose(model.cluster_centers_, centers, atol=atol)
    potentials = -cdist(X, centers, "sqeuclidean") / temperature
    assert model.free_energy_ == pytest.approx(-temperature * weights @ logsumexp(potentials, 1))
    np.testing.assert_allclose(model.predict_proba(X), softmax(potentials, 1), atol=20 * atol)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.every_path
@settings(max_examples=20)
@given(st.integers(0, 1000), st.floats(1e-3, 10), st.integers(1, 6))
def test_the_free_energy_never_rises(seed, temperature, k):
    X = np.random.default_rng(seed).normal(size=(40, 2))
    model = SoftKMeans(k, temperature=temperature, keep_history=True, random_state=seed).fit(X)
    energies = [record.free_energy for record in model.history_]
    assert np.diff(energies).max() <= 1e-9 and energies[-1] == model.free_energy_


@pytest.mark.every_path
@settings(max_examples=20)
@given(st.integers(0, 1000), st.sampled_from([0, 5e-324, 1e-300, 1e-12]), st.sampled_from([2, 30]))
def test_cold_is_lloyd(seed, temperature, n_features):
    X = np.random.default_rng(seed).normal(size=(60, n_features))
    hard = LloydKMeans(3, init=X[:3], tol=0).fit(X)
    soft = SoftKMeans(3, temperature=temperature, init=X[:3], tol=0).fit(X)
    np.testing.assert_allclose(soft.cluster_centers_, hard.cluster_centers_, atol=1e-12)
    np.testing.assert_array_equal(soft.predict_proba(X), np.eye(3)[hard.labels_])
    assert soft.free_energy_ == pytest.approx(hard.inertia_)


@pytest.mark.parametrize(("temperature", "centers"), [(0, [1 / 2, 2]), (1e-9, [1 / 3, 5 / 3])])
@pytest.mark.every_path
def test_a_tie_is_shared_only_above_zero(temperature, centers):
    model = SoftKMeans(2, temperature=temperature, init=[[0], [2]]).fit([[0], [1], [2]])
    np.testing.assert_allclose(model.cluster_centers_.ravel(), centers)


@pytest.mark.every_path
def test_the_midpoint_and_a_far_point():
    model = SoftKMeans(2, temperature=0.1, init=[[-1], [1]]).fit([[-1], [1]])
    np.testing.assert_allclose(model.predict_proba([[0], [1e6]]), [[0.5, 0.5], [0, 1]])


@pytest.mark.every_path
def test_a_centre_that_attracts_nothing_moves_to_the_data():
    model = SoftKMeans(3, temperature=0.1, init=[IRIS[0], IRIS[60], IRIS[0] + 1e3]).fit(IRIS)
    assert len(set(model.labels_)) == 3


def test_heat_merges_the_centres():
    with pytest.warns(ConvergenceWarning, match="merged into 1 of 3 at temperature"):
        SoftKMeans(3, temperature=1e12).fit(IRIS)


@pytest.mark.parametrize("temperature", [-1, np.nan, np.inf, "hot"])
def test_bad_temperature(temperature):
    with pytest.raises(ValueError, match="temperature"):
        SoftKMeans(temperature=temperature).fit(IRIS)


def test_score_is_the_mixture_likelihood():
    model = SoftKMeans(3, temperature=0.4, random_state=0).fit(IRIS)
    densities = [multivariate_normal(mean, 0.2).pdf(IRIS) for mean in model.cluster_centers_]
    assert model.score(IRIS) == pytest.approx(np.log(np.mean(densities, axis=0)).mean())
    np.testing.assert_allclose(model.score_samples(IRIS), np.log(np.mean(densities, axis=0)))
    assert model.set_params(temperature=0).fit(IRIS).score(IRIS) == -np.inf


@pytest.mark.every_path
@pytest.mark.parametrize("n_features", [3, 40])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_the_cosine_equals_the_textbook_loop(n_features, layout):
    X = make_blobs(200, n_features, centers=3, cluster_std=6, random_state=0)[0]
    X[-1], units, centers = 0, normalize(X[:-1]), normalize(X[:3])
    for _ in range(4):
        centers = normalize(softmax(units @ centers.T / 0.1, axis=1).T @ units)
    model = SoftKMeans(3, temperature=0.1, metric="cosine", init=X[:3], max_iter=4, tol=0)
    np.testing.assert_allclose(model.fit(layout(X)).cluster_centers_, centers, atol=1e-12)
    np.testing.assert_allclose(model.predict_proba(X), soft_assign(-model.transform(X), 0.1))
    energies = -0.1 * logsumexp(-model.transform(X) / 0.1, axis=1)
    assert model.free_energy_ == pytest.approx(energies.sum())
    densities = [vonmises_fisher(mean, 10).pdf(units) for mean in centers]
    scores = model.score_samples(layout(X))
    np.testing.assert_allclose(scores[:-1], np.log(np.mean(densities, axis=0)))
    np.testing.assert_allclose(scores - scores[0], (energies[0] - energies) / 0.1, atol=1e-12)


@pytest.mark.parametrize(
    ("n_features", "temperature", "expected"),
    [
        (3, 1e-12, np.log(np.pi * 1e-12)),  # The sphere is flat on this scale.
        (3, 1e-320, np.log(np.pi) + np.log(1e-320)),
        (2000, 1e9, np.log(2) + 1000 * np.log(np.pi) - gammaln(1000)),  # The sphere's area.
    ],
)
def test_the_spheres_volume_beyond_scipys_range(n_features, temperature, expected):
    assert log_volume(n_features, temperature, spherical=True) == pytest.approx(expected, abs=1e-3)


@pytest.mark.every_path
@pytest.mark.parametrize("gap", [1, 1e2, 1e4])
def test_wide_float32_shares_a_border_far_from_the_other_centres(gap):
    rng = np.random.default_rng(0)
    start = np.repeat(gap * rng.normal(size=(4, 200)), 2, axis=0) + rng.normal(size=(8, 200)) / 8
    X = np.float32(start[rng.integers(8, size=500)] + rng.normal(size=(500, 200)))
    shares = softmax(-cdist(X, start, "sqeuclidean") / 2, axis=1)
    model = SoftKMeans(8, temperature=2, init=start, max_iter=1).fit(X)
    expected = shares.T @ X / shares.sum(axis=0)[:, None]
    np.testing.assert_allclose(model.cluster_centers_, expected, rtol=1e-6, atol=1e-4)


def test_a_search_finds_twice_the_variance():
    X, _ = make_blobs(600, centers=[[0, 0], [6, 0], [0, 6]], random_state=0)
    search = GridSearchCV(SoftKMeans(3, random_state=0), {"temperature": [0.5, 2, 8]}).fit(X)
    assert search.best_params_ == {"temperature": 2}


def test_sparse_shares_come_from_transform():
    X = sparse.csr_array(IRIS)
    model = SoftKMeans(3, random_state=0).fit(X)
    with pytest.raises(TypeError, match="soft_assign"):
        model.predict_proba(X)
    shares = soft_assign(-(model.transform(X) ** 2), model.temperature_)
    np.testing.assert_allclose(shares, model.predict_proba(IRIS))


@pytest.mark.parametrize("n_features", [2, 30])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.every_path
def test_a_far_float32_row_is_not_shared_equally(n_features, layout):
    X = np.zeros((5, n_features), np.float32)
    X[:, 0], X[4, 1] = [-1, -1, 1, 1, 1], 1e4
    model = SoftKMeans(2, temperature=0.1, init=X[1:3], max_iter=1).fit(layout(X))
    np.testing.assert_allclose(model.cluster_centers_[:, :2], [[-1, 0], [1, 1e4 / 3]], 1e-5, 1e-3)
    model.cluster_centers_ = X[1:3]
    np.testing.assert_allclose(model.predict_proba(X[4:]), [[0, 1]], atol=1e-9)


def test_the_hottest_score_is_finite():
    with pytest.warns(ConvergenceWarning):
        assert -2000 < SoftKMeans(3, temperature=1e308).fit(IRIS).score(IRIS) < -1000


@pytest.mark.every_path
@pytest.mark.parametrize("n_features", [2, 25])
@pytest.mark.parametrize("weights", [None, [1e-25, 1e-25, 1e25, 1e25]])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_small_float32_cluster_beside_a_large_one(n_features, weights, layout):
    X = np.repeat(np.float32([[0.01], [0.02], [1e6], [1e6]]), n_features, axis=1)
    model = SoftKMeans(2, temperature=1, init=X[[0, 2]]).fit(layout(X), sample_weight=weights)
    np.testing.assert_allclose(model.cluster_centers_.T, [[0.015, 1e6]] * n_features, rtol=1e-6)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_tiny_responsibility_counts_if_its_row_is_heavy(layout):
    X, weights = np.zeros((2, 30), np.float32), [1e-25, 1e25]
    X[1, 0] = 10
    model = SoftKMeans(2, temperature=1, init=X, max_iter=1)
    with pytest.warns(ConvergenceWarning):
        model.fit(layout(X), sample_weight=weights)
    assert model.cluster_centers_[0, 0] == pytest.approx(10 / (1 + 1e-50 / np.exp(-100)))


@pytest.mark.parametrize("offset", [20, 500, 1e4])
def test_float32_with_an_offset_converges_as_float64_does(offset):
    X = np.float32(make_blobs(400, 300, centers=20, center_box=(-1, 1), random_state=0)[0] + offset)
    model = SoftKMeans(20, temperature=30, init=X[:20], max_iter=5, tol=0)
    expected = model.fit(X.astype(float)).cluster_centers_
    np.testing.assert_allclose(model.fit(X).cluster_centers_, expected, rtol=1e-6, atol=1e-3)


@pytest.mark.parametrize("n_features", [2, 30])
def test_underflow_is_harmless(n_features):
    X = make_blobs(5000, n_features, centers=5, random_state=0)[0].astype(np.float32)
    X[:50] *= 3
    with np.errstate(all="raise"):
        model = SoftKMeans(5, temperature=0.05, random_state=0).fit(X)
        np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1, rtol=1e-5)
        assert np.isfinite(model.score(X))
        assert soft_assign([5e-324, 0], 2).tolist() == [0.5, 0.5]


@pytest.mark.every_path
@pytest.mark.parametrize("gap", [3, 1e7])
def test_many_cold_centres_equal_the_textbook_step(gap):
    """Nearly all responsibilities are negligible. At the wider gap, an expansion loses them all."""
    X, y = make_blobs(2000, 45, centers=20, center_box=(-gap, gap), random_state=0)
    start = np.repeat(X[np.unique(y, return_index=True)[1]], 2, axis=0) + np.c_[[0, 0.1] * 20]
    shares = softmax(-cdist(X, start, "sqeuclidean") / 2, axis=1)
    model = SoftKMeans(40, temperature=2, init=start, max_iter=1).fit(X)
    expected = shares.T @ X / shares.sum(axis=0)[:, None]
    np.testing.assert_allclose(model.cluster_centers_, expected, atol=1e-13 * gap, rtol=1e-13)
