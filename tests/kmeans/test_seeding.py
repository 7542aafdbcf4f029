import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from skclust import LloydKMeans
from skclust._core.blocks import Block, Blocks
from skclust.kmeans.seeding.coreset import Sampler
from skclust.kmeans.seeding.greedy import _pick
from skclust.kmeans.seeding.ranking import rank_rows


def start_of(X, init, weights=None):
    model = LloydKMeans(9, init=init, n_init=1, max_iter=1, keep_history=True, random_state=0)
    return model.fit(X, sample_weight=weights).history_[0].centers


@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("shape", [(40, 1), (3000, 3), (30_000, 2), (6000, 600)])
def test_seeds_depend_on_values_and_weights_alone(init, shape):
    rng = np.random.default_rng(0)
    X, counts = np.round(rng.normal(size=shape) * 30), rng.integers(4, size=shape[0])
    start = start_of(X, init, counts)
    assert cdist(start, X[counts > 0]).min(axis=1).max() == 0
    np.testing.assert_array_equal(start_of(rng.permutation(X.repeat(counts, 0)), init), start)
    np.testing.assert_allclose(start_of(X * 0.0037, init, counts), start * 0.0037)
    np.testing.assert_array_equal(start_of(sparse.csr_array(X), init, counts), start)


def test_a_nested_start_depends_on_values_and_weights_alone():
    rng = np.random.default_rng(0)
    X, counts = rng.normal(size=(80_000, 3)), rng.integers(4, size=80_000)
    start = start_of(X, "k-means++", counts)
    assert cdist(start, X).min() > 0  # Means, not rows.
    np.testing.assert_array_equal(
        start_of(rng.permutation(X.repeat(counts, 0)), "k-means++"), start
    )
    np.testing.assert_allclose(start_of(X * 0.0037, "k-means++", counts), start * 0.0037)


def test_a_nested_start_leaves_few_iterations():
    X, _ = make_blobs(200_000, 5, centers=6, cluster_std=4, random_state=0)
    ours, plain = (
        LloydKMeans(6, init=init, random_state=0).fit(X) for init in ("k-means++", X[:6])
    )
    assert ours.n_iter_ < plain.n_iter_ / 2 and ours.inertia_ < 1.001 * plain.inertia_


@pytest.mark.every_path
@pytest.mark.parametrize("offset", [0, 1e9, 1.7e18])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_ranking_finds_the_distinct_rows_in_one_order(offset, layout):
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(-6, 6, size=(5000, 3)), np.full(5000, offset)]
    weights, shuffled = rng.integers(3, size=5000).astype(float), rng.permutation(5000)
    rows, merged = rank_rows(Block(layout(X), weights))
    distinct, counts = np.unique(X.repeat(weights.astype(int), 0), axis=0, return_counts=True)
    order = np.lexsort(X[rows].T[::-1])
    np.testing.assert_array_equal(np.c_[X[rows], merged][order], np.c_[distinct, counts])
    other = rank_rows(Block(layout(X[shuffled]), weights[shuffled]))
    np.testing.assert_array_equal(X[shuffled][other.rows], X[rows])


@pytest.mark.parametrize("ranked", [True, False])
def test_each_sample_holds_the_smaller_ones(ranked):
    X, weights = np.arange(90_000.0)[:, None], np.tile([1e6] + [1] * 35, 2500)
    sampler = Sampler(Blocks(Block(X, weights)), ranked)
    large, small = sampler.draw_nested([9000, 900], np.random.default_rng(0))
    assert (len(large.X), len(small.X)) == (9000, 900) and np.isin(small.X, large.X).all()
    assert np.isin(X[::36], large.X).all()
    assert small.weights.sum() == pytest.approx(weights.sum(), rel=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_sampled_seeding_finds_tiny_remote_groups(seed):
    centers = [[0, 0], [3000, 0], [0, 3000]]
    X, _ = make_blobs([200_000, 3, 3], centers=centers, random_state=0)
    model = LloydKMeans(3, random_state=seed).fit(X)
    assert sorted(np.bincount(model.labels_)) == [3, 3, 200_000]


def test_mean_inertia_is_no_worse_than_kmeans():
    X, _ = make_blobs(6000, centers=30, cluster_std=0.5, random_state=0)
    ours, theirs = (
        np.mean([kind(30, random_state=seed).fit(X).inertia_ for seed in range(8)])
        for kind in (LloydKMeans, KMeans)
    )
    assert ours <= theirs


def test_a_sample_stands_for_the_whole():
    rng = np.random.default_rng(0)
    X, weights = rng.random((50_000, 2)), rng.exponential(size=50_000)
    sample = Sampler(Blocks(Block(X, weights))).draw(5000, rng, lambda block: 0.2 + block.X[:, 0])
    assert len(sample.X) == 5000
    np.testing.assert_allclose(sample.weights @ sample.X, weights @ X, rtol=0.05)


def test_picks_are_greedy():
    rng = np.random.default_rng(0)
    X, weights, candidates = rng.random((300, 2)), rng.random(300), np.arange(1, 22)
    distances, closest = cdist(X, X[candidates], "sqeuclidean"), ((X - X[0]) ** 2).sum(axis=1)
    picks = np.empty(5, np.intp)
    assert _pick(distances, weights, candidates, closest.copy(), np.zeros(24), picks) == 5
    for pick in picks:
        best = (weights @ np.minimum(distances, closest[:, None])).argmin()
        assert pick == candidates[best]
        closest = np.minimum(closest, distances[:, best])
