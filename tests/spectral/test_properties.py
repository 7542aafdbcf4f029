"""What holds for both estimators, on every route from rows to a graph."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import ortho_group
from sklearn.datasets import load_breast_cancer, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale

from skclust import NormalizedCut, SpectralMoons
from skclust._graph import approximation

pytestmark = pytest.mark.filterwarnings("ignore:The graph has", "ignore:Found only")
# The seed also sets the number of features.
slow_seeds = [pytest.param(seed, marks=pytest.mark.slow) for seed in (2, 3)]
seeds = pytest.mark.parametrize("seed", [0, 1, *slow_seeds])

# Each route's estimator, and the sizes that send a few hundred rows along it.
GRID = {"MAX_EXACT_NODES": 150}
LANDMARKS = {"MAX_GAUSSIAN_ROWS": 250, "MAX_NEIGHBOR_ROWS": 500}
ROUTES = {
    "neighbours": (NormalizedCut, {}),
    "gaussian": (SpectralMoons, {}),
    "gaussian cut": (partial(NormalizedCut, affinity="rbf"), {}),
    "grid": (SpectralMoons, GRID),
    "neighbour landmarks": (NormalizedCut, LANDMARKS),
    "gaussian landmarks": (SpectralMoons, LANDMARKS),
}
EXACT_ROUTES = [name for name, (_, sizes) in ROUTES.items() if not sizes]


@pytest.fixture(params=ROUTES)
def make(request, monkeypatch):
    model, sizes = ROUTES[request.param]
    for name, size in sizes.items():
        monkeypatch.setattr(approximation, name, size)
    return partial(model, random_state=0)


exact_routes = pytest.mark.parametrize("make", EXACT_ROUTES, indirect=True)


def plain_clusters(seed, sizes=None, distance=12):
    """Return unit Gaussians on a line, in 2 to 30 features, with their labels and a generator."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(150, 250, 3) if sizes is None else sizes
    n_features = [2, 30, 3, 8][seed % 4]
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = rng.normal(size=(len(y), n_features))
    X[:, 0] += distance * y
    return X, y, rng


def overlapping_clusters(seed):
    return make_blobs(300, [3, 2, 12][seed % 3], centers=5, cluster_std=2.5, random_state=seed)[0]


def in_more_features(X, seed):
    return X @ ortho_group.rvs(X.shape[1] + 7, random_state=seed)[: X.shape[1]]


@seeds
@exact_routes
def test_a_constant_column_or_a_rotation_changes_no_label(make, seed):
    X = overlapping_clusters(seed)
    model = make(5).fit(X)
    for same in np.column_stack([np.full(len(X), 7.0), X]), in_more_features(X, seed):
        other = make(5).fit(same)
        assert_array_equal(other.labels_, model.labels_)
        assert other.score(same) == pytest.approx(model.score(X), abs=1e-3)


@seeds
def test_plain_clusters_survive_a_constant_column_and_a_rotation(make, seed):
    X, y, _ = plain_clusters(seed)
    for same in np.pad(X, [(0, 0), (0, 3)]), in_more_features(X, seed):
        assert adjusted_rand_score(y, make(3).fit_predict(same)) > 0.95


@seeds
@exact_routes
def test_a_weight_of_two_is_the_row_twice(make, seed):
    X, rng = overlapping_clusters(seed), np.random.default_rng(seed)
    weights = rng.integers(4, size=len(X))
    weighted = make(5).fit(X, sample_weight=weights)
    repeated = make(5).fit(rng.permutation(X.repeat(weights, axis=0)))
    assert_array_equal(weighted.labels_, repeated.predict(X))
    assert_allclose(weighted.embedding_, repeated.transform(X), atol=1e-9)
    assert_allclose(weighted.score_samples(X), repeated.score_samples(X))
    assert_allclose(weighted.confidence(X), repeated.confidence(X))


@seeds
@pytest.mark.parametrize("unit", [1e-4, 1, 1e3])
def test_survey_weights_keep_plain_clusters(make, unit, seed):
    X, y, rng = plain_clusters(seed)
    weights = unit * rng.lognormal(size=len(y)) * (rng.random(len(y)) < 0.9)
    assert adjusted_rand_score(y, make(3).fit_predict(X, sample_weight=weights)) > 0.99


@seeds
def test_a_weight_of_two_is_a_network_s_node_twice(seed):
    X, rng = overlapping_clusters(seed)[:120], np.random.default_rng(seed)
    W, weights = rbf_kernel(X, gamma=0.3 / X.shape[1]) - np.eye(120), rng.integers(3, size=120)
    nodes = np.arange(120).repeat(weights)
    cut = partial(NormalizedCut, 2, affinity="precomputed", assign_labels="cut", random_state=0)
    weighted, repeated = cut().fit(W, sample_weight=weights), cut().fit(W[nodes][:, nodes])
    assert_allclose(weighted.eigenvalues_[:2], repeated.eigenvalues_[:2], atol=1e-9)
    assert adjusted_rand_score(weighted.labels_[nodes], repeated.labels_) == 1
    assert_array_equal(weighted.labels_[weights == 0], weighted.predict(W[weights == 0]))


@seeds
@pytest.mark.parametrize("piles", [[], [1], [1, 2], [0, 1, 2]], ids=str)
@pytest.mark.parametrize("sizes", [(700, 20, 25), (20, 300, 300)], ids=str)
def test_separate_groups_are_the_clusters(make, sizes, piles, seed):
    X, y, _ = plain_clusters(seed, sizes, distance=50)
    for pile in piles:
        X[y == pile] = X[y == pile][0]
    assert adjusted_rand_score(y, make(3).fit_predict(X)) == 1


@seeds
@pytest.mark.parametrize("sizes", [(400, 20), (600, 25, 20, 100)], ids=str)
def test_a_network_s_components_are_the_clusters(sizes, seed):
    rng = np.random.default_rng(seed)
    blocks = [sparse.csr_array(np.triu(rng.random((n, n)) < 12 / n, 1)) for n in sizes]
    W = sparse.block_diag(blocks).astype(float)
    labels = NormalizedCut(len(sizes), affinity="precomputed").fit_predict(W + W.T)
    assert adjusted_rand_score(np.repeat(range(len(sizes)), sizes), labels) == 1


@seeds
@pytest.mark.parametrize(("size", "jitter"), [(12, 1e-4), (60, 1e-2), (250, 1e-6), (250, 0)])
def test_a_clump_inside_a_cluster_changes_nothing(make, size, jitter, seed):
    X, y, rng = plain_clusters(seed, distance=9)
    clump = rng.normal(X[0], jitter, (size, X.shape[1]))
    labels = make(3).fit_predict(np.vstack([X, clump]))
    assert adjusted_rand_score([*y, *[y[0]] * size], labels) == 1


@seeds
@pytest.mark.parametrize(("distance", "spread"), [(25, 0.1), (40, 15), (1e4, 1e3)])
def test_stray_rows_change_nothing(make, distance, spread, seed):
    X, y, rng = plain_clusters(seed, distance=10)
    strays = rng.normal(distance * np.eye(X.shape[1])[1], spread, (4 - seed % 3, X.shape[1]))
    assert adjusted_rand_score(y, make(3).fit_predict(np.vstack([X, strays]))[: len(y)]) == 1


@seeds
def test_the_size_limit_holds(make, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(5, size=(600, [2, 6, 3][seed % 3]))
    X[: rng.integers(60)] = X[-1]
    k, weights = rng.integers(2, 7), rng.integers(1, 3, 600)
    limit = int(rng.uniform(0.6, 0.9) * weights.sum() / k)
    model = make(k, min_cluster_size=limit).fit(X, sample_weight=weights)
    assert model.n_clusters_ == k
    assert np.bincount(model.labels_, weights).min() >= limit
    assert_array_equal(model.predict(X), model.labels_)


@seeds
def test_the_size_limit_holds_on_a_network(seed):
    W = rbf_kernel(overlapping_clusters(seed), gamma=0.1)
    labels = NormalizedCut(4, affinity="precomputed", min_cluster_size=0.22).fit_predict(W)
    assert len(np.bincount(labels)) == 4
    assert np.bincount(labels).min() >= 66


@seeds
def test_a_limit_that_the_default_meets_changes_nothing(make, seed):
    X = np.vstack([overlapping_clusters(seed), overlapping_clusters(seed) + 0.3])
    labels = make(5).fit_predict(X)
    for limit in 2, int(np.bincount(labels).min()):
        assert_array_equal(make(5, min_cluster_size=limit).fit_predict(X), labels)


@seeds
@exact_routes
def test_a_limit_of_one_sets_nothing_aside(make, seed):
    X, _, rng = plain_clusters(seed, [300])
    strays = rng.normal(100, 0.3, (3, X.shape[1]))
    labels = make(2, min_cluster_size=1).fit_predict(np.vstack([X, strays]))
    assert sorted(np.bincount(labels)) == [3, 300]


@pytest.mark.parametrize("sigma", [1, 3, 5])
def test_one_width_gives_both_estimators_one_graph(sigma):
    X, y = load_breast_cancer(return_X_y=True)
    kinds = NormalizedCut, SpectralMoons
    cut, moons = (kind(sigma=sigma, random_state=0).fit(scale(X)) for kind in kinds)
    assert_allclose(cut.affinity_matrix_, moons.affinity_matrix_)
    assert_allclose(cut.eigenvalues_, moons.eigenvalues_)
    assert min(adjusted_rand_score(y, model.labels_) for model in (cut, moons)) > 0.65
