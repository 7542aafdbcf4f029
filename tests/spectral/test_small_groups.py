"""Stray rows, small groups and size limits, in tables and in networks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets
from sklearn.datasets import make_blobs, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import scale

from skclust import NormalizedCut, SpectralMoons
from skclust.metrics import normalized_cut

both = pytest.mark.parametrize("Model", [NormalizedCut, SpectralMoons])
MOONS, MOON_OF = make_moons(200, noise=0.05, random_state=0)


def scaled(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return scale(X), y


def communities(sizes, inside=0.3, outside=0.02):
    y = np.repeat(np.arange(len(sizes)), sizes)
    chances = np.where(y == y[:, None], inside, outside)
    W = np.triu(np.random.default_rng(0).random(chances.shape) < chances, 1)
    return (W + W.T).astype(float), y


def cut_graph(W, n_clusters=2, **options):
    return NormalizedCut(n_clusters, affinity="precomputed", random_state=0, **options).fit(W)


@both
@pytest.mark.parametrize(("name", "least"), [("breast_cancer", 0.7), ("wine", 0.8), ("iris", 0.55)])
def test_two_far_rows_leave_a_table_s_clusters_as_they_were(Model, name, least):
    X, y = scaled(name)
    far = np.outer([20, 21], np.eye(X.shape[1])[0])
    for rows in X, np.vstack([X, far]):
        model = Model(y.max() + 1, random_state=0).fit(rows)
        assert adjusted_rand_score(y, model.labels_[: len(y)]) > least
        assert_array_equal(model.predict(rows), model.labels_)


def test_setosa_stays_whole():
    X, y = scaled("iris")
    assert len(set(NormalizedCut(3, random_state=0).fit_predict(X)[y == 0])) == 1


@both
@pytest.mark.parametrize(("n_features", "sizes"), [(192, [500, 400, 6]), (2, [900, 700, 30])])
def test_a_small_group_keeps_a_cluster_that_the_rest_has_no_use_for(Model, n_features, sizes):
    centers = 40 * np.eye(3, n_features)
    X, y = make_blobs(sizes, centers=centers, random_state=0)
    assert adjusted_rand_score(y, Model(3, random_state=0).fit_predict(X)) == 1


@both
def test_several_trios_keep_the_clusters_that_a_ring_and_its_center_leave(Model):
    X, y = datasets.make_circles(700, noise=0.04, factor=0.1, random_state=0)
    trios, trio_of = make_blobs(
        12, centers=[[2, 2], [2, -2], [-2, 2], [-2, -2]], cluster_std=0.03, random_state=0
    )
    labels = Model(6, random_state=0).fit_predict(np.vstack([X, trios]))
    assert adjusted_rand_score([*y, *trio_of + 2], labels) == 1


@both
@pytest.mark.parametrize("size", [40, 0.05])
def test_a_set_size_holds(Model, size):
    X, y = make_blobs([400, 400, 25], centers=[[0, 0], [30, 0], [50, 0]], random_state=0)
    labels = Model(3, min_cluster_size=size, random_state=0).fit_predict(X)
    assert len(np.bincount(labels)) == 3
    assert np.bincount(labels).min() >= 40
    assert set(labels[y == 2]) <= set(labels[y == 1])


def test_a_size_that_the_rows_cannot_fill_is_refused():
    with pytest.raises(ValueError, match="min_cluster_size=80"):
        NormalizedCut(3, min_cluster_size=0.4).fit(MOONS)


def test_a_size_that_no_cut_meets_costs_a_cluster():
    X, _ = make_blobs([60, 30], centers=[[0, 0], [50, 0]], random_state=0)
    with pytest.warns(ConvergenceWarning, match="only 1"):
        assert NormalizedCut(2, min_cluster_size=40).fit(X).n_clusters_ == 1


def test_isolated_nodes_join_the_largest_community():
    W, y = communities([40, 30])
    W = np.pad(W, (0, 1))
    with pytest.warns(UserWarning, match="Graph is not fully connected"):
        assert adjusted_rand_score([*y, 0], cut_graph(W).labels_) == 1
    assert sorted(np.bincount(cut_graph(W, min_cluster_size=1).labels_)) == [1, 70]


@pytest.mark.filterwarnings("ignore:The graph has")
@pytest.mark.parametrize("n_clusters", [4, "auto"])
@pytest.mark.parametrize(("n_paths", "length"), [(3, 6), (700, 1), (400, 2)])
def test_small_components_leave_the_communities_as_they_were(n_clusters, n_paths, length):
    W, y = communities([50] * 4)
    path = np.eye(length, k=1) + np.eye(length, k=-1)
    model = cut_graph(sparse.block_diag([sparse.csr_array(W), *[path] * n_paths]), n_clusters)
    assert adjusted_rand_score(y, model.labels_[:200]) == 1


@pytest.mark.parametrize("n_copies", [30, 300])
@pytest.mark.parametrize("n_features", [2, 5])
@both
def test_a_far_block_of_equal_rows_is_a_cluster(Model, n_features, n_copies):
    X, y = make_blobs(300, centers=8 * np.eye(2, n_features), random_state=0)
    labels = Model(3, random_state=0).fit_predict(
        np.vstack([X, np.full((n_copies, n_features), 30)])
    )
    assert adjusted_rand_score([*y, *[2] * n_copies], labels) == 1


@pytest.mark.filterwarnings("ignore:Found only")
def test_a_hard_size_keeps_the_most_clusters_that_met_it():
    X, _ = make_blobs(1500, centers=3, random_state=0)
    sizes = np.bincount(NormalizedCut(6, min_cluster_size=150, random_state=0).fit_predict(X))
    assert len(sizes) >= 3
    assert sizes.min() >= 150


def test_a_dangling_pair_joins_the_community_that_it_hangs_from():
    W, y = communities([40, 30])
    W = np.pad(W, (0, 2))
    W[70, 71] = W[71, 70] = 1
    W[69, 70] = W[70, 69] = 1e-6
    assert adjusted_rand_score([*y, 1, 1], cut_graph(W).labels_) == 1


def test_dangling_chains_do_not_take_a_network_s_clusters():
    W, y = communities([150, 150, 150], inside=0.08, outside=0.012)
    chain = sparse.diags_array([np.ones(19)] * 2, offsets=[-1, 1])
    W = sparse.block_diag([sparse.csr_array(W), chain, chain]).tolil()
    W[0, 450] = W[450, 0] = W[200, 470] = W[470, 200] = 1
    least, model = cut_graph(W, 3, assign_labels="cut"), cut_graph(W, 3)
    assert np.bincount(least.labels_).max() >= 450
    assert (least.assign_labels_, model.assign_labels_) == ("cut", "diffusion")
    assert adjusted_rand_score(y, model.labels_[:450]) > 0.9
    assert least.ncut_ < model.ncut_ == pytest.approx(normalized_cut(W, model.labels_))


def test_the_diagonal_is_ignored():
    W = rbf_kernel(np.vstack([MOONS, [3, 1.2]]), gamma=20)
    model = cut_graph(W, min_cluster_size=1)
    assert adjusted_rand_score(MOON_OF, model.labels_[:200]) == 1
    assert not model.affinity_matrix_.diagonal().any()
    assert W.diagonal().all()


def test_a_directed_graph_is_averaged():
    W = kneighbors_graph(MOONS, 10)
    with pytest.warns(UserWarning, match="not symmetric"):
        model = cut_graph(W)
    assert_allclose(model.affinity_matrix_.toarray(), ((W + W.T) / 2).toarray())
    assert adjusted_rand_score(MOON_OF, model.labels_) == 1


def test_a_graph_s_own_rows_transform_to_its_embedding():
    W, _ = communities([40, 30])
    model = cut_graph(W)
    assert_allclose(model.transform(sparse.csr_array(W)), model.embedding_, atol=1e-10)


def test_a_width_chooses_the_gaussian_graph():
    assert NormalizedCut(sigma=0.1).fit(MOONS).sigma_ == 0.1
    assert not hasattr(NormalizedCut(sigma=0.1, affinity="nearest_neighbors").fit(MOONS), "sigma_")


@pytest.mark.filterwarnings("ignore:The graph has")
@pytest.mark.parametrize("model", [NormalizedCut(13, affinity="rbf"), SpectralMoons(13)], ids=repr)
def test_float32_rows_of_all_scales_have_a_finite_embedding(model):
    X = np.random.default_rng(0).normal(size=(80, 50)) * np.logspace(-5, 5, 80)[:, None]
    model.fit(X.astype(np.float32))
    assert np.isfinite(model.embedding_).all()
    assert np.isfinite(model.transform(X.astype(np.float32) * 1.1)).all()


def test_an_empty_document_does_not_attract_predictions():
    rng, topics = np.random.default_rng(0), np.arange(900) % 3
    X = rng.random((900, 600)) < np.where(np.arange(600) % 3 == topics[:, None], 0.05, 0.002)
    train = sparse.csr_array(np.vstack([X[:600], np.zeros(600)]))
    model = NormalizedCut(3, metric="cosine", random_state=0).fit(train)
    assert adjusted_rand_score(topics[600:], model.predict(X[600:])) > 0.9


@both
def test_digits_that_were_held_out_are_labelled_as_well_as_the_rest(Model):
    X, y = datasets.load_digits(return_X_y=True)
    held = np.arange(len(y)) % 4 == 0
    model = Model(10, random_state=0).fit(X[~held])
    fitted = adjusted_rand_score(y[~held], model.labels_)
    assert fitted > 0.78
    assert adjusted_rand_score(y[held], model.predict(X[held])) > fitted - 0.05
    assert_array_equal(model.transform(X[~held]), model.embedding_)


@pytest.mark.parametrize("seed", range(3))
def test_outlying_rows_join_their_neighbors(seed):
    X, _ = make_blobs(600, centers=[[-2, 0], [2, 0], [0, 3.4]], random_state=seed)
    labels = SpectralMoons(3, random_state=0).fit_predict(X)
    agreeing = kneighbors_graph(X, 20).multiply(labels == labels[:, None]).sum(axis=1)
    assert agreeing.min() > 1


@pytest.mark.filterwarnings("ignore:The graph has")
@both
@pytest.mark.parametrize("noise", [1e-6, 1e-3])
def test_clumps_of_near_copies(Model, noise):
    X = MOONS.repeat(30, axis=0) + np.random.default_rng(0).normal(0, noise, (6000, 2))
    assert adjusted_rand_score(MOON_OF.repeat(30), Model(random_state=0).fit_predict(X)) == 1


def test_among_equal_widths_the_spectrum_shows_the_clusters():
    X, _ = make_blobs(200, centers=[[0, 0], [57, 0], [0, 57], [57, 57]], random_state=0)
    assert np.diff(SpectralMoons(4, random_state=0).fit(X).eigenvalues_).argmax() == 3


@pytest.mark.filterwarnings("ignore:The graph has")
def test_a_width_search_on_digits_keeps_the_graph_whole():
    X, y = scaled("digits")
    search = GridSearchCV(SpectralMoons(10, random_state=0), {"sigma": np.logspace(-1, 1, 5)}, cv=2)
    best = search.fit(X).best_estimator_
    assert best.n_connected_components_ == 1
    assert adjusted_rand_score(y, best.labels_) > 0.7


@both
@pytest.mark.parametrize("distance", [10, 100])
def test_a_cloud_is_not_halved_beside_a_small_one(Model, distance):
    X = np.random.default_rng(0).normal(size=(2100, 5))
    X[2000:, 1] += distance
    assert sorted(np.bincount(Model(random_state=0).fit_predict(X))) == [100, 2000]


@both
def test_a_pile_no_farther_than_the_clouds_is_a_cluster(Model):
    y = np.repeat([0, 1, 2], 60)
    X = 8 * np.eye(3, 64)[y] + np.random.default_rng(0).normal(size=(180, 64)) * (y < 2)[:, None]
    assert adjusted_rand_score(y, Model(3, random_state=0).fit_predict(X)) == 1


@pytest.mark.parametrize(
    "options",
    [{"min_cluster_size": 50}, {"min_cluster_size": 1}, {"assign_labels": "cut"}],
    ids=str,
)
def test_a_far_pile_is_a_cluster_under_any_option(options):
    X, _ = make_blobs(300, centers=[[0, 0], [8, 0]], random_state=0)
    labels = NormalizedCut(3, **options).fit_predict(np.vstack([X, np.full((300, 2), 30)]))
    assert sorted(np.bincount(labels)) == [150, 150, 300]


@both
def test_copies_are_not_parted_to_meet_a_limit(Model):
    X = np.random.default_rng(0).normal(size=(600, 3)) * (np.arange(600) >= 540)[:, None]
    with pytest.warns(ConvergenceWarning, match="only 1"):
        assert not Model(min_cluster_size=200, random_state=0).fit_predict(X).any()


@both
@pytest.mark.parametrize("seed", range(3))
def test_copies_mark_the_prototypes_of_binary_rows(Model, seed):
    rng = np.random.default_rng(seed)
    prototypes, y = np.repeat(np.eye(4, dtype=bool), 2, axis=1), rng.integers(4, size=600)
    X = prototypes[y] ^ (rng.random((600, 8)) < 0.08)
    nearest = (X[:, None] ^ prototypes).sum(axis=2).argmin(axis=1)
    found = adjusted_rand_score(y, Model(4, random_state=0).fit_predict(X))
    assert found > adjusted_rand_score(y, nearest) - 0.08


@pytest.mark.filterwarnings("ignore:The graph has")
def test_a_node_of_weight_zero_joins_nothing_but_gets_a_label():
    W, y = communities([40, 30], outside=0)
    W[0] = W[:, 0] = np.append(0, 1 + y[1:])
    model = NormalizedCut(affinity="precomputed").fit(W, sample_weight=np.arange(70) > 0)
    assert model.n_connected_components_ == 2
    assert adjusted_rand_score([1, *y[1:]], model.labels_) == 1


@both
@pytest.mark.parametrize("seed", range(3))
def test_the_tails_of_a_cloud_take_no_cluster(Model, seed):
    X = np.random.default_rng(seed).standard_t(4, size=(500, 3))
    assert np.bincount(Model(4, random_state=0).fit_predict(X)).min() >= 12
