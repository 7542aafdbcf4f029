"""SoftKMeans' automatic temperature makes its responsibilities the posterior probabilities."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist, pdist
from scipy.special import softmax
from scipy.stats import vonmises_fisher
from sklearn.datasets import load_iris

from skclust import LloydKMeans, SoftKMeans


def gaussians(positions, n_features, size, seed=0):
    """Return unit Gaussians along a random line, sorted by cluster, and their means."""
    rng = np.random.default_rng(seed)
    direction = rng.normal(size=n_features)
    means = np.outer(positions, direction / np.linalg.norm(direction))
    return np.repeat(means, size, axis=0) + rng.normal(size=(len(means) * size, n_features)), means


def posterior_error(model, X, means):
    order = linear_sum_assignment(cdist(means, model.cluster_centers_))[1]
    posterior = softmax(-cdist(X, means, "sqeuclidean") / 2, axis=1)
    return np.abs(model.predict_proba(X)[:, order] - posterior).mean()


@settings(max_examples=25)
@given(
    gaps=st.lists(st.floats(2, 6) | st.floats(2, 1e5), min_size=1, max_size=3),
    n_features=st.integers(1, 30),
    seed=st.integers(0, 1000),
)
@example(gaps=[2], n_features=100, seed=0)
def test_responsibilities_are_posteriors(gaps, n_features, seed):
    # Under 1,000 rows, sampling error alone can exceed the bound, even if the labels are known.
    X, means = gaussians(np.cumsum([0, *gaps]), n_features, max(100 * n_features, 1000), seed)
    model = SoftKMeans(len(means), random_state=seed).fit(X)
    assert posterior_error(model, X, means) < 0.03
    assert model.temperature_ == pytest.approx(2, rel=0.2)


@pytest.mark.parametrize("n_features", [1, 2])
def test_few_rows_are_enough_on_average(n_features):
    samples = [gaussians([0, 2], n_features, 100 * n_features, seed) for seed in range(40)]
    errors = [posterior_error(SoftKMeans(2, random_state=0).fit(X), X, m) for X, m in samples]
    assert np.mean(errors) < 0.03


@pytest.mark.parametrize(("mean", "expected"), [(1, 0.73), (3, 0.95), (6, 0.998)])
def test_clusters_farther_apart_give_more_confidence(mean, expected):
    model = SoftKMeans(2, random_state=0).fit(gaussians([-mean, mean], 1, 20_000)[0])
    assert model.predict_proba([[0.5]]).max() == pytest.approx(expected, abs=0.02)


@pytest.mark.every_path
@pytest.mark.parametrize("n_features", [2, 30])
@pytest.mark.parametrize("form", [np.float32, sparse.csr_array, "mapped", "dask"])
def test_every_form_of_the_rows_gives_one_temperature(n_features, form, streamed):
    X, means = gaussians([0, 3, 40], n_features, 40)
    if form == "dask":
        rows = pytest.importorskip("dask.array").from_array(X, (50, n_features))
    else:
        rows = streamed(X) if form == "mapped" else form(X)
    expected = SoftKMeans(3, init=means).fit(X).temperature_
    assert SoftKMeans(3, init=means).fit(rows).temperature_ == pytest.approx(expected, 1e-4)


@pytest.mark.parametrize("positions", [[0, 2], [0, 6], [0, 3, 1000]])
@pytest.mark.parametrize("n_features", [1, 12])
@pytest.mark.parametrize("order", ["sorted", "shuffled", "after fit"])
def test_streams(positions, n_features, order):
    X, means = gaussians(positions, n_features, 3000)
    X = X if order == "sorted" else np.random.default_rng(0).permutation(X)
    model = SoftKMeans(len(means), random_state=0)
    batches = np.array_split(X, 12) if order != "after fit" else [X[:1], X[1:500]]
    if order == "after fit":
        model.fit(X[500:])
    for batch in batches:
        model.partial_fit(batch)
    assert posterior_error(model, X, means) < 0.03
    assert model.temperature_ == pytest.approx(2, rel=0.2)


def test_only_the_variance_between_competing_centres_counts():
    X, means = gaussians([0, 3], 1, 2000)
    expected = SoftKMeans(2, init=means).fit(X).temperature_
    thin = np.random.default_rng(0).normal(size=(len(X), 20)) / 10
    padded = SoftKMeans(2, init=np.c_[means, thin[:2]]).fit(np.c_[X, thin])
    assert padded.temperature_ == pytest.approx(expected, 0.01)
    piled = SoftKMeans(3, init=[*means, [1000]]).fit(np.r_[X, np.full((20_000, 1), 1000)])
    assert piled.temperature_ == pytest.approx(expected, 0.03)


@pytest.mark.parametrize("cloud", ["normal", "laplace", "uniform"])
@pytest.mark.parametrize(("n_clusters", "n_features"), [(2, 1), (8, 1), (8, 2), (5, 30)])
def test_centres_stay_distinct_on_one_cloud(cloud, n_clusters, n_features):
    X = getattr(np.random.default_rng(0), cloud)(size=(1000, n_features))
    hard, soft = (kind(n_clusters, random_state=0).fit(X) for kind in (LloydKMeans, SoftKMeans))
    assert pdist(soft.cluster_centers_).min() > pdist(hard.cluster_centers_).min() / 4
    assert soft.converged_ and len(set(soft.labels_)) == n_clusters


@pytest.mark.parametrize(("n_features", "concentration"), [(3, 30), (50, 100)])
def test_the_cosine_finds_the_concentration(n_features, concentration):
    means = np.eye(2, n_features) * [[1], [0.5]] + np.eye(1, n_features) * [[0], [0.75**0.5]]
    rng = np.random.default_rng(0)
    X = np.vstack([vonmises_fisher(mean, concentration).rvs(2000, rng) for mean in means])
    model = SoftKMeans(2, metric="cosine", random_state=0).fit(X)
    assert model.temperature_ == pytest.approx(1 / concentration, 0.1)


def test_the_temperature_follows_the_scale_and_the_weights():
    X, counts = load_iris().data, np.arange(150) % 3
    model = SoftKMeans(3, init=X[::50]).fit(X, sample_weight=counts)
    scaled = SoftKMeans(3, init=X[::50] * 1000).fit(np.repeat(X, counts, axis=0) * 1000)
    assert scaled.temperature_ == pytest.approx(1e6 * model.temperature_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_distinct", [1, 4, 12])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_it_converges_on_few_distinct_rows(n_distinct, layout):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = layout(np.tile(rng.normal(size=(n_distinct, 5)), (9, 1)))
        model = SoftKMeans(3 + seed % 3, init="random-partition", n_init=1, random_state=seed)
        assert model.fit(X).converged_ and 0 < model.temperature_ < np.inf


def test_piles_of_equal_rows_are_certain_and_score_finitely():
    X = np.repeat([[0.1, 0.7], [0.3, 0.9]], 5, axis=0)
    model = SoftKMeans(2, init=X[::5]).fit(X)
    np.testing.assert_array_equal(model.predict_proba(X), np.repeat(np.eye(2), 5, axis=0))
    assert np.isfinite(model.score(X))
