import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.datasets import make_blobs

from skclust import LloydKMeans, SoftKMeans
from skclust._core.blocks import Block, Blocks
from skclust._core.compilation import kernel
from skclust._core.rows import kernel_rows
from skclust.kmeans.seeding.candidates import candidate_table, measure_candidates
from skclust.kmeans.seeding.coreset import Sample, Sampler
from skclust.kmeans.seeding.greedy import greedy_seeds
from skclust.kmeans.seeding.ranking import rank_rows
from skclust.kmeans.ward import merge_cheapest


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
    samples = sampler.select_nested([9000, 900], np.random.default_rng(0))
    large, small = (sample.block() for sample in samples)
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
    sampler = Sampler(Blocks(Block(X, weights)))
    sample = sampler.select_nested([5000], rng, lambda block: (0.2 + block.X[:, 0], 0))[0].block()
    assert len(sample.X) == 5000
    np.testing.assert_allclose(sample.weights @ sample.X, weights @ X, rtol=0.05)


def groups(sizes, n_features, gap, dtype=float):
    """Unit Gaussians on a grid, and each row's group."""
    y = np.repeat(range(len(sizes)), sizes)
    X = np.random.default_rng(0).normal(size=(len(y), n_features))
    X[:, :2] += gap * np.c_[y % 2, y // 2]
    return X.astype(dtype), y


@pytest.mark.parametrize(
    "sizes, n_features, gap",
    [
        ([500, 500, 5], 2, 100),
        ([10_000, 10_000, 40], 2, 100),
        ([1000] * 5 + [30], 2, 30),
        ([600] * 5 + [30], 150, 30),
        ([1500, 1500, 10, 10, 10], 100, 60),
        ([30_000, 30_000, 150, 3], 3, 1000),
    ],
)
@pytest.mark.parametrize(
    "model, dtype",
    [
        (LloydKMeans(max_iter=2), np.float64),
        (LloydKMeans(max_iter=2, max_samples=500), np.float32),
        (LloydKMeans(max_iter=2, max_samples="auto"), np.float64),
        (SoftKMeans(max_iter=2), np.float32),
    ],
)
def test_the_default_start_keeps_small_remote_groups(sizes, n_features, gap, model, dtype):
    X, y = groups(sizes, n_features, gap, dtype)
    fits = (model.set_params(n_clusters=len(sizes), random_state=seed).fit(X) for seed in range(20))
    assert sum(sorted(np.bincount(fit.labels_)) != sorted(np.bincount(y)) for fit in fits) <= 1


def test_a_group_that_the_pilot_misses_hides_no_smaller_one():
    X, _ = groups([100_000, 100, 3], 2, 1000)
    X[100_000:100_100, 0] += 1e6
    for seed in range(10):
        labels = LloydKMeans(3, random_state=seed).fit(X).labels_
        assert sorted(np.bincount(labels)) == [3, 100, 100_000]


@kernel
def measure(X, rows, candidates, table, out):
    measure_candidates(X, rows, candidates, table, out)


@pytest.mark.parametrize("n_features", [1, 7, 16, 41])
@pytest.mark.parametrize(
    "layout, dtype, scale, offset",
    [
        (np.asarray, np.float32, 1, 0),
        (np.asarray, np.float32, 1e-24, 0),
        (np.asarray, np.float64, 1, 1e9),
        (sparse.csr_array, np.float64, 1, 0),
        (sparse.csr_array, np.float64, 1, 1e9),
    ],
)
def test_distances_to_candidates(n_features, layout, dtype, scale, offset):
    rng = np.random.default_rng(0)
    X = (scale * rng.normal(size=(50, n_features)).clip(0)).astype(dtype)
    X[:, 0] += offset
    rows, candidates, out = rng.permutation(50)[:30], np.array([3, 29, 0, 3]), np.empty((4, 30))
    measure(kernel_rows(layout(X)), rows, candidates, candidate_table(layout(X)), out)
    np.testing.assert_allclose(out, cdist(X[rows[candidates]], X[rows], "sqeuclidean"), 1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_each_seed_is_the_best_of_the_farthest_row_and_three_drawn_ones(seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.random((300, 2)), rng.random(300)
    found = greedy_seeds(Sample(X, np.arange(300), weights, weights), 12, np.random.default_rng(0))
    distances, chances = cdist(X, X, "sqeuclidean"), 1 - np.random.default_rng(0).random((12, 4))
    seeds = [weights.cumsum().searchsorted(chances[0, 0] * weights.sum())]
    for chance in chances[1:]:
        closest = distances[seeds].min(axis=0)
        cumulative = (weights * closest).cumsum()
        candidates = [closest.argmax(), *cumulative.searchsorted(chance[1:] * cumulative[-1])]
        seeds.append(candidates[(np.minimum(distances[candidates], closest) @ weights).argmin()])
    assert found.rows.tolist() == seeds
    np.testing.assert_array_equal(found.labels, distances[seeds].argmin(axis=0))
    assert found.inertia == pytest.approx(weights @ distances[seeds].min(axis=0))


@pytest.mark.parametrize("seed", range(5))
def test_merges_are_those_of_wards_method(seed):
    rng = np.random.default_rng(seed)
    X, counts = rng.normal(size=(60, 3)), rng.integers(1, 5, size=60)
    rows = X.repeat(counts, axis=0)
    labels = AgglomerativeClustering(7).fit_predict(rows)
    expected = np.array([rows[labels == label].mean(axis=0) for label in range(7)])
    names, means = merge_cheapest(X.copy(), counts.astype(float), 7)
    np.testing.assert_allclose(means, expected[labels[counts.cumsum()[names] - 1]])
    assert len(set(labels[counts.cumsum()[names] - 1])) == 7
