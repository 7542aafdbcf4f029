import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_rand_score

from skclust import LloydKMeans, SoftKMeans
from skclust._core.blocks import Block
from skclust.kmeans.stream.regroup import cluster_means, regroup
from skclust.kmeans.stream.summary import absorb, summary_of

BOTH = pytest.mark.parametrize("kind", [LloydKMeans, SoftKMeans])


def feed(model, X, size, weights=None):
    for at in range(0, X.shape[0], size):
        some = None if weights is None else weights[at : at + size]
        model.partial_fit(X[at : at + size], sample_weight=some)
    return model


def inertia(model, X):
    return (model.transform(X).min(axis=1) ** 2).sum()


@pytest.fixture
def blobs():
    """Twelve blobs, sorted by class."""
    return make_blobs(3000, 5, centers=12, center_box=(-30, 30), shuffle=False, random_state=0)


@BOTH
@pytest.mark.parametrize("size", [7, 400])
@pytest.mark.parametrize("shuffled", [False, True])
def test_one_pass_ends_near_a_full_fit(kind, size, shuffled):
    X, y = load_digits(return_X_y=True)
    X = X if shuffled else X[y.argsort()]
    full = kind(10, n_init=3, random_state=0).fit(X)
    assert inertia(feed(kind(10, random_state=0), X, size), X) < 1.02 * full.inertia_


@BOTH
@pytest.mark.parametrize("n_clusters", [1, 2, 13])
def test_a_small_cluster_in_the_last_batch_is_found(kind, n_clusters, blobs):
    X = np.r_[blobs[0], blobs[0][:5] + 2000]
    model = feed(kind(n_clusters, random_state=0), X, 200)
    assert inertia(model, X) < 1.02 * KMeans(n_clusters, n_init=5, random_state=0).fit(X).inertia_


@BOTH
def test_clusters_keep_their_numbers(kind, blobs):
    X, y = blobs
    model = kind(12, random_state=0).fit(np.r_[X[y < 10], X[:1] + 40, X[:1] - 40])
    before = model.predict(X[y < 10])
    feed(model, X[y >= 10], 100)
    np.testing.assert_array_equal(model.predict(X[y < 10]), before)
    assert adjusted_rand_score(y, model.predict(X)) == 1


@pytest.mark.parametrize("model", [LloydKMeans(2), SoftKMeans(2, temperature=1)])
def test_fit_then_partial_fit_weighs_every_row_alike(model):
    model.set_params(init=[[0], [100]]).fit([[0], [100]], sample_weight=[3e250, 1e250])
    model.partial_fit([[4], [102]], sample_weight=[1e250, 1e250])
    np.testing.assert_allclose(model.cluster_centers_, [[1], [101]])
    model.fit([[0], [100]]).partial_fit([[4]])
    np.testing.assert_allclose(model.cluster_centers_, [[2], [100]])


@BOTH
def test_given_centres_keep_their_numbers_when_their_rows_come_late(kind):
    model = kind(2, init=[[0], [10]]).partial_fit([[10], [11]]).partial_fit([[0], [1]])
    np.testing.assert_allclose(model.cluster_centers_, [[0.5], [10.5]])


@BOTH
@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize("seed", range(8))
def test_given_centres_keep_their_numbers_in_any_order(kind, size, seed):
    rng = np.random.default_rng(seed)
    centers = 10.0 * rng.permutation(5)[:, None] + rng.normal(size=(5, 2))
    y = np.repeat(rng.permutation(5), rng.integers(1, 8, 5))
    y = rng.permutation(y) if seed % 2 else y
    X = centers[y] + rng.normal(size=(len(y), 2)) / 2
    np.testing.assert_array_equal(feed(kind(5, init=centers), X, size).predict(X), y)


@BOTH
def test_a_stream_goes_on_from_centres_that_were_set_by_hand(kind, blobs):
    X = np.random.default_rng(0).permutation(blobs[0])
    model = feed(kind(12, random_state=0), X, 1000)
    expected = 11 - model.predict(X)
    model.cluster_centers_[:] = model.cluster_centers_[::-1].copy()
    np.testing.assert_array_equal(model.partial_fit(X[:10]).predict(X), expected)


@BOTH
def test_more_clusters_than_rows_are_answered_or_refused(kind):
    X = np.random.default_rng(0).normal(size=(30, 2))
    assert len(set(kind(500).partial_fit(X).labels_)) == 30
    with pytest.raises(ValueError, match="at most 10,000 clusters"):
        kind(10**5).partial_fit(X)


@BOTH
def test_a_stream_of_format_2_goes_on(kind):
    model = kind(2, init=[[0], [10]]).fit([[0.0], [10.0]])
    means, weights = np.c_[[-1.0, 1.0, 10.0, 0.0]], np.array([0.25, 0.25, 0.5, 0])
    old = {"means": means, "weights": weights, "size": 3, "total": 4.0, "scatter": 0.0}
    state = {**model.__getstate__(), "_format": 2, "_stream": {**old, "last_search": (4.0, 0.5)}}
    del state["metric"]
    loaded = kind.__new__(kind)
    loaded.__setstate__(state)
    np.testing.assert_allclose(loaded.partial_fit([[3], [13]]).cluster_centers_, [[1], [11]], 1e-5)


@pytest.mark.parametrize("old_temperature", [0.01, 30])
def test_a_temperature_that_was_not_measured_does_not_bias_the_automatic_one(old_temperature):
    X = np.random.default_rng(0).normal(size=(2000, 5))
    X[::2, 0] += 20
    model = SoftKMeans(2, temperature=old_temperature, random_state=0).fit(X[200:])
    model.set_params(temperature="auto").partial_fit(X[:200])
    assert model.temperature_ == pytest.approx(2, rel=0.1)


@BOTH
@pytest.mark.parametrize("seed", range(5))
def test_piles_with_weights_over_the_whole_range_give_finite_centres(kind, seed):
    rng = np.random.default_rng(seed)
    X, weights = np.tile(rng.normal(size=(4, 70)), (20, 1)), 10 ** rng.uniform(-200, 200, 80)
    model = feed(kind(9, metric="cosine", random_state=0), X, 11, weights)
    assert np.isfinite(model.cluster_centers_).all()


@BOTH
def test_a_huge_constant_column_changes_no_label(kind, blobs):
    X = np.c_[blobs[0], np.full(3000, 1.7e18)]
    model = feed(kind(12, random_state=0), np.tile(X, (2, 1)), 500)
    assert adjusted_rand_score(blobs[1], model.predict(X)) == 1
    assert (model.cluster_centers_[:, -1] == 1.7e18).all()


@pytest.mark.parametrize("seed", range(5))
def test_regrouping_leaves_no_move_that_lowers_the_inertia(seed):
    rng = np.random.default_rng(seed)
    means, weights = rng.normal(size=(40, 3)), rng.dirichlet(np.ones(40))

    def cost(owners):
        groups = [(means[owners == at], weights[owners == at]) for at in set(owners)]
        return sum(w @ ((rows - np.average(rows, 0, w)) ** 2).sum(axis=1) for rows, w in groups)

    summary = summary_of(means, weights, 0, 1, start := means[:6] + 3)
    centers, sizes, before = cluster_means(summary, start)
    assert before == pytest.approx(cost(summary.owners[:40]))
    for _ in range(4):  # One search does not look again at clusters that it left alone.
        summary = summary._replace(owners=regroup(summary, centers, sizes))
        centers, sizes, _ = cluster_means(summary, centers)
    owners = summary.owners[:40]
    moves = [np.where(np.arange(40) == at, to, owners) for at in range(40) for to in range(6)]
    assert len(set(owners)) == 6 and cost(owners) < before
    assert min(map(cost, moves)) > 0.9999 * cost(owners)


@BOTH
def test_a_pickle_resumes_exactly_and_does_not_grow(kind, blobs):
    model = kind(12).partial_fit(blobs[0][:20])
    saved = pickle.dumps(model)
    assert b"skclust." not in saved
    twins = [feed(twin, blobs[0], 20) for twin in (model, pickle.loads(saved))]
    np.testing.assert_array_equal(twins[0].cluster_centers_, twins[1].cluster_centers_)
    full = len(pickle.dumps(feed(model, blobs[0], 1000)))
    assert len(pickle.dumps(feed(model, np.tile(blobs[0], (5, 1)), 1000))) < 1.01 * full


@BOTH
def test_a_refused_batch_changes_nothing(kind, blobs):
    X, model = blobs[0][:50], kind(3, random_state=0)
    for _ in range(2):
        before = pickle.dumps(model)
        for rows, weights in [(X * np.nan, None), (X, -1), (X[:0], None), (X * 1e200, None)]:
            with pytest.raises(ValueError):
                model.partial_fit(rows, sample_weight=weights)
        assert pickle.dumps(model) == before
        model.partial_fit(X, sample_weight=1e306)
    with pytest.raises(ValueError, match="overflows"):
        model.partial_fit(X, sample_weight=3e306)
    with pytest.raises(ValueError, match="has changed"):
        model.set_params(n_clusters=4).partial_fit(X)
    with pytest.raises(ValueError, match="needs a number"):
        kind("auto").partial_fit(X)


@pytest.mark.every_path
@pytest.mark.parametrize("form", [np.float32, sparse.csr_array, lambda X: X + 1e9])
def test_every_form_of_the_rows_finds_the_blobs(form, blobs):
    X, y = form(blobs[0][::5]), blobs[1][::5]
    model = feed(LloydKMeans(12, random_state=0), X, 100)
    assert adjusted_rand_score(y, model.predict(X)) == 1
    assert model.cluster_centers_.dtype == X.dtype
    np.testing.assert_array_equal(model.labels_, model.predict(X[-100:]))
    assert model.inertia_ == pytest.approx(-model.score(X[-100:]))


def test_the_cosine_takes_empty_documents(blobs):
    X = blobs[0] * np.arange(1, 3001)[:, None]
    model = feed(LloydKMeans(12, metric="cosine", random_state=0), X, 300).partial_fit(0 * X[:1])
    full = LloydKMeans(12, metric="cosine", refine=True, random_state=0).fit(X)
    assert model.inertia_ == 1 and -model.score(X) < 1.02 * full.inertia_
    assert -full.partial_fit(X[:500]).score(X) < 1.02 * -model.score(X)


def test_a_given_temperature_ends_near_the_soft_fit(blobs):
    X, options = blobs[0], {"temperature": 150, "random_state": 0}
    model, full = feed(SoftKMeans(12, **options), X, 100), SoftKMeans(12, **options).fit(X)
    assert model.temperature_ == 150 and model.score(X) == pytest.approx(full.score(X), 1e-3)


def test_the_summary_keeps_the_weight_the_mean_and_most_of_the_variance():
    rng, summary = (
        np.random.default_rng(0),
        summary_of(np.empty((0, 3)), np.empty(0), 0, 0, np.eye(2, 3)),
    )
    X, weights = np.sort(rng.normal(size=(5000, 3)), axis=0), rng.integers(3, size=5000) * 1.0
    for rows in np.split(np.arange(5000), 50):
        summary = absorb(summary, Block(X[rows], weights[rows]), np.int32(X[rows, 0] > 0))[0]
    means, fractions, *_ = summary
    assert summary.total == weights.sum() and fractions.sum() == pytest.approx(1)
    np.testing.assert_allclose(fractions @ means, np.average(X, 0, weights))
    lost = np.average(X**2, 0, weights).sum() - (fractions @ means**2).sum()
    assert summary.scatter == pytest.approx(lost) and lost < 0.02 * X.var(axis=0).sum()
