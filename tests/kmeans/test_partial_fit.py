import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_rand_score

from skclust import LloydKMeans, SoftKMeans
from skclust._core.blocks import Block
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
