"""The automatic number of clusters, and sizes as fractions or "auto"."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from benchmarks.count_cases import CLOUDS, TABLES, groups
from skclust import SingleLinkage

either_size = pytest.mark.parametrize("size", [1, "auto"])
MOONS, MOON_LABELS = make_moons(600, noise=0.05, random_state=0)
STRAYS = [[9, 9], [-400, 3], [1e9, 0]]


@either_size
@pytest.mark.parametrize("draw", ["normal", "uniform"])
@pytest.mark.parametrize("n_features", [1, 2, 10])
def test_noise_is_one_cluster(size, draw, n_features):
    model = SingleLinkage("auto", max_clusters=20, min_cluster_size=size)
    samples = getattr(np.random.default_rng(0), draw)(size=(20, 500, n_features))
    assert sum(model.fit(X).n_clusters_ == 1 for X in samples) >= 19


@either_size
@pytest.mark.parametrize(
    ("X", "y"),
    [
        (MOONS, MOON_LABELS),
        make_circles(600, noise=0.03, factor=0.5, random_state=0),
        make_blobs(45, 20, centers=3, random_state=0),
        make_blobs(900, 100, centers=30, random_state=0),
        (np.r_[0:40, 60:100, 130:170][:, None], np.arange(120) // 40),
    ],
    ids=["moons", "rings", "few rows", "many blobs", "grids"],
)
def test_clear_clusters_are_counted(X, y, size):
    model = SingleLinkage("auto", min_cluster_size=size).fit(X)
    assert adjusted_rand_score(y, model.labels_) == 1
    assert model.cluster_counts_[model.cluster_count_scores_.argmax()] == model.n_clusters_
    refit = SingleLinkage(model.n_clusters_, min_cluster_size=size).fit(X)
    assert_array_equal(refit.labels_, model.labels_)
    assert not hasattr(refit, "cluster_counts_")


@either_size
@pytest.mark.parametrize("X", [[[1.0]], [[1.0], [2.0]], np.ones((50, 2))])
def test_next_to_no_data_is_one_cluster(X, size):
    assert SingleLinkage("auto", min_cluster_size=size).fit(X).n_clusters_ == 1


def test_a_graph_s_unconnected_parts_are_counted():
    graph = sparse.block_diag([sparse.eye_array(20, k=1)] * 4)
    assert SingleLinkage("auto", metric="precomputed").fit(graph).n_clusters_ == 4


def test_reaching_max_clusters_warns():
    X, _ = make_blobs(400, 20, centers=8, random_state=0)
    with pytest.warns(ConvergenceWarning, match="max_clusters=5"):
        assert SingleLinkage("auto", max_clusters=5).fit(X).n_clusters_ == 5


@pytest.mark.parametrize("size", [0.05, "auto"])
@pytest.mark.parametrize(("count", "threshold"), [(2, None), ("auto", None), (None, 0.2)])
def test_stray_rows_take_no_cluster(size, count, threshold):
    model = SingleLinkage(count, distance_threshold=threshold, min_cluster_size=size)
    assert adjusted_rand_score(MOON_LABELS, model.fit_predict(np.r_[MOONS, STRAYS])[:-3]) == 1
    assert model.n_clusters_ == 2


def test_an_automatic_size_gives_every_count():
    model = SingleLinkage(min_cluster_size="auto").fit(MOONS[:30])
    assert [len(set(model.cut(k))) for k in range(1, 31)] == list(range(1, 31))


def count(X, **options):
    return SingleLinkage("auto", min_cluster_size="auto", **options).fit(X).n_clusters_


@pytest.mark.parametrize("kind", CLOUDS)
def test_one_cloud_is_one_cluster(kind):
    shapes = [(100, 1), (100, 2), (100, 30), (300, 5), (1000, 1), (1000, 2), (1000, 10)]
    draws = [CLOUDS[kind](np.random.default_rng(seed), shape) for seed, shape in enumerate(shapes)]
    assert [count(X, max_clusters=10) for X in draws] == [1] * len(draws)


@pytest.mark.filterwarnings("ignore:.*reached max_clusters")
@pytest.mark.parametrize("name", TABLES)
def test_plain_tables_get_their_count(name):
    draw, right = TABLES[name]
    counts = [
        count(draw(np.random.default_rng(seed)), max_clusters=min(right[-1] + 9, 100))
        for seed in range(2)
    ]
    assert right[0] <= min(counts) and max(counts) <= right[-1]  # Categories may come in groups.


@either_size
@pytest.mark.parametrize("metric", ["precomputed", "canberra", "braycurtis"])
def test_copies_and_piles_are_told_apart_under_any_metric(metric, size):
    blobs = groups(np.random.default_rng(0), [[50, 50], [90, 50], [50, 90]], 50)
    piles = np.repeat([[1.0, 1], [10, 1], [37, 1]], 30, axis=0)
    for X in blobs.repeat(4, axis=0), piles, np.r_[blobs[:100], piles[:30]]:
        model = SingleLinkage("auto", metric=metric, min_cluster_size=size)
        assert model.fit(cdist(X, X) if metric == "precomputed" else X).n_clusters_ == 3


@pytest.mark.parametrize("seed", range(12))
def test_separate_groups_are_the_clusters_however_uneven(seed):
    rng = np.random.default_rng(seed)
    k, n_features = rng.integers(2, 6), rng.choice([1, 2, 5, 40])
    y = np.arange(k).repeat(rng.permutation([4000, 20, *rng.integers(20, 1000, k - 2)]))
    centers = np.outer(np.cumsum(rng.uniform(30, 60, k)), np.eye(n_features)[0])
    is_cloud = rng.random(k) < 0.7  # The others are piles.
    X = centers[y] + is_cloud[y, None] * rng.normal(size=(len(y), n_features))
    X = np.r_[X, rng.normal(0, 1e4, (seed % 5, n_features))]
    rotation = np.linalg.qr(rng.normal(size=(n_features + 3, n_features)))[0]
    for rows in X, np.c_[X, np.ones(len(X))], X @ rotation.T:
        for asked in k, "auto":
            model = SingleLinkage(asked, max_clusters=10, min_cluster_size="auto").fit(rows)
            assert adjusted_rand_score(y, model.labels_[: len(y)]) == 1
    assert adjusted_rand_score(y, model.cut(distance_threshold=10)[: len(y)]) == 1


@pytest.mark.parametrize("seed", range(3))
def test_near_copies_inside_a_cluster_take_no_cluster(seed):
    rng = np.random.default_rng(seed)
    X = groups(rng, 20 * np.eye(3, 8), 200)
    X = np.r_[X, groups(rng, X[:1], 60, 1e-6)]
    assert sorted(np.bincount(SingleLinkage(3, min_cluster_size="auto").fit_predict(X))) == [
        200,
        200,
        260,
    ]


@pytest.mark.parametrize("kind", ["rounded", "mixed", "ratings"])
def test_a_constant_column_changes_no_score(kind):
    X = CLOUDS[kind](np.random.default_rng(0), (400, 3))
    fits = [
        SingleLinkage("auto", min_cluster_size="auto").fit(rows)
        for rows in (X, np.c_[X, np.ones(400)])
    ]
    assert_array_equal(fits[0].cluster_count_scores_, fits[1].cluster_count_scores_)


@pytest.mark.parametrize("seed", range(6))
def test_outliers_that_take_clusters_hide_no_rounded_group(seed):
    rng = np.random.default_rng(seed)
    X = np.r_[groups(rng, [[0, 0], [30, 0]], 1000, 3), rng.uniform(-60, 90, (30, 2))].round()
    labels = SingleLinkage("auto").fit_predict(X)[:2000]
    assert adjusted_rand_score(np.arange(2000) // 1000, labels) > 0.98
