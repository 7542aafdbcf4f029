"""n_clusters="auto" on the graph estimators, and searches over the count by their score."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, load_wine, make_blobs, make_circles, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale

from benchmarks.count_cases import CLOUDS, TABLES, THREE, groups
from skclust import NormalizedCut, SpectralMoons

R = np.random.default_rng
both = pytest.mark.parametrize("Model", [NormalizedCut, SpectralMoons])
pytestmark = pytest.mark.filterwarnings("ignore:The graph has")


def fitted(X, Model=NormalizedCut, sample_weight=None, **options):
    return Model("auto", random_state=0, **options).fit(X, sample_weight=sample_weight)


def count(X, *arguments, **options):
    return fitted(X, *arguments, **options).n_clusters_


def network_count(graph, **options):
    return count(nx.to_scipy_sparse_array(graph), affinity="precomputed", **options)


def blobs(n_clusters, n_features):
    centers = 15 * R(0).normal(size=(n_clusters, n_features))
    return make_blobs(40 * n_clusters, centers=centers, cluster_std=0.5, random_state=0)


@both
@pytest.mark.parametrize(
    "data",
    [blobs(5, 2), blobs(12, 20), make_circles(400, noise=0.04, factor=0.5, random_state=0)],
    ids=["plane", "wide", "rings"],
)
def test_the_count_is_found_and_is_the_curve_s_peak(Model, data):
    X, y = data
    model = fitted(X, Model)
    assert adjusted_rand_score(y, model.labels_) == 1
    assert model.cluster_counts_[model.cluster_count_scores_.argmax()] == model.n_clusters_
    assert model.n_clusters_ in model.levels_
    assert model.transform(X[:3]).shape == (3, model.n_clusters_)
    model.set_params(n_clusters=y.max() + 1).fit(X)
    assert not hasattr(model, "cluster_counts_")
    assert not hasattr(model, "levels_")


@pytest.mark.parametrize("kind", CLOUDS)
def test_one_cloud_is_one_cluster(kind):
    shapes = [(100, 1), (100, 2), (100, 100), (300, 3), (300, 10), (1000, 6)]
    assert [count(CLOUDS[kind](R(shape), shape)) for shape in shapes] == [1] * len(shapes)


@pytest.mark.slow
@both
@pytest.mark.parametrize("kind", ["log-normal", "ratings", "mixed"])
def test_a_large_cloud_is_one_cluster(Model, kind):
    assert count(CLOUDS[kind](R(0), (100_000, 3)), Model) == 1


@pytest.mark.parametrize(("n_levels", "n_features"), [(3, 1), (10, 1), (12, 2), (5, 4)])
def test_a_one_hot_column_beside_noise_is_one_cluster_or_its_categories(n_levels, n_features):
    rng = R(n_levels)
    X = np.c_[
        rng.normal(size=(1000, n_features)), np.eye(n_levels)[rng.integers(n_levels, size=1000)]
    ]
    assert count(X) in (1, n_levels)


def test_directions_of_one_cloud_are_one_cluster():
    assert count(R(0).normal(size=(1000, 3)), metric="cosine") == 1


def test_random_texts_are_one_cluster():
    assert count(sparse.random_array((500, 2000), density=0.01, rng=0), metric="cosine") == 1


@pytest.mark.filterwarnings("ignore:n_clusters='auto' reached")
@pytest.mark.parametrize("name", TABLES)
def test_plain_tables_get_their_count(name):
    make, right = TABLES[name]
    assert count(make(R(0))) in right


@both
@pytest.mark.parametrize("seed", range(2))
def test_faint_noise_beside_shapes_changes_no_count(Model, seed):
    X = make_moons(3000, noise=0.05 * seed, random_state=seed)[0]
    assert count(np.c_[X, R(seed).normal(0, 0.01, (3000, 2))], Model) == 2


@pytest.mark.parametrize("seed", range(3))
def test_long_separate_groups_are_not_sliced(seed):
    assert count(groups(R(seed), [[0], [20], [40]], 1000)) == 3


@both
@pytest.mark.parametrize(("number", "size", "n_features"), [(10, 6, 5), (15, 4, 5), (8, 8, 2)])
def test_clusters_smaller_than_the_neighbor_lists(Model, number, size, n_features):
    X, _ = make_blobs(number * size, n_features, centers=number, cluster_std=0.05, random_state=1)
    assert count(X, Model) == number


@pytest.mark.parametrize("seed", range(3))
def test_a_few_outliers_are_no_cluster(seed):
    assert count(groups(R(seed), [*THREE, [500, 500]], [200, 200, 200, 4])) == 3


@both
def test_one_hot_tables(Model):
    rng, classes = R(2), np.arange(400) % 3
    answers = np.where(rng.random((400, 6)) < 0.8, classes[:, None], rng.integers(3, size=(400, 6)))
    assert count(np.eye(3)[answers].reshape(400, -1), Model) == 3
    assert count(np.eye(3)[classes], Model) == 3


@both
@pytest.mark.parametrize("X", [np.ones((30, 2)), [[0.0, 1.0]], [[0.0], [1.0], [5.0]]], ids=len)
def test_too_few_distinct_rows_are_one_cluster(Model, X):
    model = fitted(X, Model)
    assert model.n_clusters_ == 1
    assert_array_equal(model.levels_, [1])


@both
@pytest.mark.parametrize("spacing", [5, 30], ids=["touching", "separate"])
def test_reaching_the_limit_warns(Model, spacing):
    X = groups(R(0), spacing * np.argwhere(np.ones((5, 5))), 60)
    with pytest.warns(ConvergenceWarning, match="max_clusters=5"):
        assert count(X, Model, max_clusters=5) == 5


def test_a_vast_limit_is_answered_or_refused():
    assert count(blobs(5, 2)[0], max_clusters=10**9) == 5
    with pytest.raises(ValueError, match="max_clusters"):
        network_count(nx.cycle_graph(6000), max_clusters=10**9)


@pytest.mark.parametrize("distance", [6, 50], ids=["touching", "separate"])
def test_groups_under_the_size_limit_do_not_count(distance):
    X = groups(R(0), [[0, 0], [distance, 0], [0, distance]], [300, 300, 60])
    assert count(X) == 3
    assert count(X, min_cluster_size=100) == 2


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "X",
    [
        make_circles(500, noise=0.08, factor=0.5, random_state=0)[0],
        load_digits().data[:400],
        sparse.random_array((200, 400), density=0.05, rng=0).toarray(),
    ],
    ids=["rings", "digits", "texts"],
)
def test_a_constant_column_changes_no_score(X, layout):
    padded = np.c_[np.full(len(X), 7.0), X, np.zeros(len(X))]
    assert_allclose(
        fitted(layout(padded)).cluster_count_scores_, fitted(layout(X)).cluster_count_scores_
    )


@pytest.mark.parametrize("factor", [2.0**-20, 2.0**20])
def test_only_the_ratios_of_the_weights_matter(factor):
    X, weights = make_blobs(400, 5, cluster_std=4, random_state=0)[0], R(0).lognormal(0, 0.5, 400)
    plain, scaled = (fitted(X, sample_weight=weights * by) for by in (1, factor))
    assert_allclose(scaled.cluster_count_scores_, plain.cluster_count_scores_)


@pytest.mark.parametrize("seed", range(3))
def test_survey_weights_make_no_clusters(seed):
    rng = R(seed)
    assert count(rng.normal(size=(600, 2 + seed)), sample_weight=rng.lognormal(size=600)) == 1


def test_a_group_without_weight_is_no_cluster():
    X = groups(R(0), THREE, 100)
    assert count(X, sample_weight=np.repeat([1, 1, 1e-6], 100)) == 2


def test_neither_the_seed_nor_the_rows_order_changes_a_plain_count():
    X = groups(R(0), 6 * np.eye(6), [200, 150, 100, 80, 60, 40])
    models = [NormalizedCut("auto", random_state=seed) for seed in range(10)]
    assert {model.fit(R(model.random_state).permutation(X)).n_clusters_ for model in models} == {6}


def test_neither_the_seed_nor_the_rows_order_changes_a_score():
    X = make_blobs(400, 5, cluster_std=6, random_state=0)[0]
    other = NormalizedCut("auto", random_state=1).fit(R(0).permutation(X))
    assert_allclose(other.cluster_count_scores_, fitted(X).cluster_count_scores_)


@pytest.mark.parametrize("seed", range(3))
def test_levels_offer_groups_within_groups(seed):
    rng = R(seed)
    X = groups(rng, groups(rng, rng.normal(0, 3, (3, 30)), 5, 0.8), 40)
    model = fitted(X)
    assert {3, 15} <= set(model.levels_)
    assert len(model.levels_) <= 4
    assert (np.diff(model.levels_) > 0).all()


def test_levels_offer_separate_families_of_plain_clusters():
    rng = R(0)
    X = groups(rng, groups(rng, rng.normal(0, 6, (3, 10)), 4, 1.5), 100)
    assert {3, 12} <= set(fitted(X).levels_)


@pytest.mark.slow
@both
def test_a_small_far_group_counts_among_landmarks(Model):
    assert count(groups(R(5), 5 * THREE, [20_000, 20_000, 30]), Model) == 3


def test_plain_clusters_have_one_level():
    assert_array_equal(fitted(groups(R(0), 20 * np.eye(3, 8), 200)).levels_, [3])


def test_digits_are_about_ten():
    assert 8 <= count(load_digits().data) <= 13


@pytest.mark.parametrize(("size", "number"), [(3, 2), (30, 6)])
def test_communities_are_counted_without_the_isolated_nodes(size, number):
    y = np.arange(size * number) // size
    chances = np.where(y == y[:, None], min(1, 12 / size), 0.02)
    W = np.triu(R(0).random(chances.shape) < chances, 1)
    labels = fitted(sparse.csr_array(np.pad(W + W.T, (0, 2))), affinity="precomputed").labels_
    assert adjusted_rand_score(y, labels[:-2]) == 1


@pytest.mark.parametrize("sizes", [[4] * 6, [2] * 20, [30, 4, 4], [300, 20]])
def test_separate_cliques_are_all_counted(sizes):
    assert network_count(nx.disjoint_union_all(map(nx.complete_graph, sizes))) == len(sizes)


@pytest.mark.parametrize(("number", "size"), [(2, 3), (10, 4), (30, 5)])
def test_cliques_in_a_ring_are_all_counted(number, size):
    graph = nx.ring_of_cliques(number, size) if number > 2 else nx.barbell_graph(size, 0)
    assert network_count(graph) == number


@pytest.mark.parametrize(
    "graph",
    [
        *(nx.gnp_random_graph(200, chance, seed=0) for chance in (0.02, 0.1, 0.5)),
        nx.complete_graph(50),
        nx.star_graph(100),
        nx.empty_graph(10),
    ],
    ids=str,
)
def test_a_network_without_communities_is_one_cluster(graph):
    assert network_count(graph) == 1


@both
def test_a_search_on_wine_sorted_by_class_picks_three(Model):
    search = GridSearchCV(Model(random_state=0), {"n_clusters": range(2, 8)})
    assert search.fit(scale(load_wine().data)).best_params_ == {"n_clusters": 3}
