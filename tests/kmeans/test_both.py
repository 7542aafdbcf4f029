"""Hard inputs and options that the two k-means estimators share."""

import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline

from skclust import LloydKMeans, SoftKMeans
from skclust.kmeans.estimators import base

CENTERS = [[0, 0], [10, 0], [0, 10]]
X, BLOBS = make_blobs(600, centers=CENTERS, random_state=0)
INITS = ["k-means++", "random", "random-partition"]

pytestmark = pytest.mark.parametrize("kind", [LloydKMeans, SoftKMeans])


@pytest.mark.parametrize("init", INITS)
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.every_path
def test_fewer_distinct_rows_than_clusters(kind, init, layout):
    copies = layout(np.repeat([[0.1, 0.7], [0.3, 0.9]], 5, axis=0))
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(2\)"):
        model = kind(4, init=init, random_state=0).fit(copies)
    assert np.isfinite(model.cluster_centers_).all()
    if kind is SoftKMeans or init == "random-partition":
        assert model.inertia_ < 1e-30 and model.n_iter_ <= 5
    else:
        assert model.inertia_ == 0 and model.n_iter_ == 1


@pytest.mark.parametrize("init", [*INITS, [[0], [500]]])
@pytest.mark.parametrize("far", [[500], [1e20] * 3])
@pytest.mark.every_path
def test_rows_without_weight_move_no_centre(kind, init, far):
    model = kind(2, init=init, random_state=0)
    model.fit(np.c_[[0, 3, *far]], sample_weight=[100, 100] + [0] * len(far))
    np.testing.assert_array_equal(np.sort(model.cluster_centers_.ravel()), [0, 3])


def test_a_far_majority_leaves_the_near_rows_their_digits(kind):
    model = kind(4, init=[*CENTERS, [1e20, 1e20]], tol=0, max_iter=20)
    model.fit(np.vstack([X, np.full((70_000, 2), 1e20)]))
    expected = kind(3, init=CENTERS, tol=0, max_iter=20).fit(X).cluster_centers_
    np.testing.assert_allclose(model.cluster_centers_[:3], expected, atol=1e-6)


@pytest.mark.parametrize(("offset", "gap"), [([1e5, 1e5], 1), ([48.85, 2.35], 1e-3)])
@pytest.mark.parametrize("copies", [1, 30])
def test_float32_far_from_the_origin(kind, offset, gap, copies):
    near, y = make_blobs(4000, centers=[[0, 0], [gap, 0]], cluster_std=gap / 20, random_state=0)
    shifted = np.tile(near + offset, copies).astype(np.float32)
    assert adjusted_rand_score(y, kind(2, random_state=0).fit_predict(shifted)) == 1


@pytest.mark.parametrize("init", INITS)
@pytest.mark.parametrize("copies", [1, 20])
@pytest.mark.every_path
def test_a_huge_constant_column_changes_nothing(kind, init, copies):
    stamped = np.c_[np.tile(X, copies), np.full(len(X), 1.7e18)]
    model = kind(3, init=init, random_state=0).fit(stamped)
    assert adjusted_rand_score(BLOBS, model.labels_) == 1
    assert (model.cluster_centers_[:, -1] == 1.7e18).all()


def test_as_many_clusters_as_rows(kind):
    assert len(set(kind(len(X), random_state=0).fit_predict(X))) == len(X)


@pytest.mark.parametrize("n_features", [3, 50])
@pytest.mark.every_path
def test_a_row_alone_gets_the_label_that_it_has_in_a_crowd(kind, n_features):
    rows = np.random.default_rng(0).integers(3, size=(3000, n_features)).astype(np.float32)
    model = kind(20, max_iter=1, random_state=0).fit(rows)
    model.cluster_centers_ = rows[:20].tolist()  # Whole numbers, so that ties are common.
    assert [model.predict(row[None])[0] for row in rows[:200]] == model.predict(rows)[:200].tolist()


def test_centres_set_by_hand_are_checked(kind):
    model = kind(2).fit(X)
    model.cluster_centers_ = np.ones((2, 1))
    with pytest.raises(ValueError, match="cluster_centers_ has 1 features"):
        model.predict(X)
    model.cluster_centers_ = np.full((2, 2), np.nan)
    with pytest.raises(ValueError, match="must be finite"):
        model.predict(X)


def test_centres_beyond_memory_are_refused(kind):
    with pytest.raises(MemoryError, match=r"GB .* Lower n_clusters"):
        kind(2000).fit(sparse.eye_array(3000, 2**30, format="csr"))


@pytest.mark.parametrize(("init", "count"), list(zip(INITS, [1, 10, 10])))
def test_automatic_restarts(kind, init, count, monkeypatch):
    starts, draw = [], base.draw_starts
    monkeypatch.setattr(base, "draw_starts", lambda *a: starts.extend(draw(*a)) or starts)
    kind(3, init=init).fit(X)
    assert len(starts) == count


def test_converged(kind):
    assert kind(3, init=X[:3]).fit(X).converged_
    assert not kind(3, init=X[:3], max_iter=1, tol=0).fit(X).converged_


@pytest.mark.parametrize("n_features", [3, 50])
@pytest.mark.parametrize("n_rows", [3, 5000])
@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e130])
@pytest.mark.every_path
def test_one_bad_value_among_new_rows(kind, n_features, n_rows, value):
    rows = np.random.default_rng(0).random((5000, n_features))
    model = kind(20, max_iter=1).fit(rows)
    rows[1, 1] = value
    for method in model.predict, model.score, model.score_samples:
        with pytest.raises(ValueError, match=r"NaN|infinity|rescale"):
            method(rows[:n_rows])


@pytest.mark.every_path
@pytest.mark.parametrize("n_features", [3, 50])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_huge_float32_row_is_refused_alone_and_in_a_batch(kind, n_features, layout):
    rows = np.random.default_rng(0).random((3000, n_features), np.float32)
    model = kind(5, max_iter=1).fit(rows[:50])
    rows[1, 1] = 1e20
    for method in model.predict, model.score, model.transform:
        for some in rows[1:2], rows:
            with pytest.raises(ValueError, match="rescale"):
                method(layout(some))


@pytest.mark.parametrize("init", INITS)
@pytest.mark.parametrize("weight", [1e-320, 1e300])
def test_equal_extreme_weights_give_the_unweighted_centres(kind, init, weight):
    rows = np.random.default_rng(0).random((10_000, 2)) * 1e9
    model = kind(4, init=init, n_init=2, random_state=0)
    expected = model.fit(rows).cluster_centers_
    model.fit(rows, sample_weight=np.full(len(rows), weight))
    np.testing.assert_allclose(model.cluster_centers_, expected, rtol=1e-9)


@pytest.mark.every_path
@settings(max_examples=25)
@given(
    scale=st.sampled_from([("f4", 1e-12), ("f4", 1e13), ("f8", 1e-120), ("f8", 1), ("f8", 1e118)]),
    exponents=st.sampled_from([(300, 300), (-300, -300), (-25, 25), (0, -200), (250, 150)]),
    n_features=st.sampled_from([2, 25, 40]),
    layout=st.sampled_from([np.asarray, sparse.csr_array]),
)
def test_two_groups_at_extreme_scales_and_weights(kind, scale, exponents, n_features, layout):
    rng, (dtype, unit) = np.random.default_rng(0), scale
    groups = (rng.random((2, 40, n_features)) + np.reshape([1, 30], (2, 1, 1))) * unit
    rows, relative = np.vstack(groups).astype(dtype), rng.random((2, 40)) + 0.1
    model = kind(2, init=rows[[0, 40]], tol=0, max_iter=3)
    if kind is SoftKMeans:
        model.set_params(temperature=float(unit) ** 2)
    model.fit(layout(rows), sample_weight=(relative * 10.0 ** np.c_[list(exponents)]).ravel())
    expected = [np.average(group, axis=0, weights=w) for group, w in zip(groups, relative)]
    np.testing.assert_allclose(model.cluster_centers_, expected, rtol=1e-5)
    assert model.labels_.tolist() == [0] * 40 + [1] * 40 and not np.isnan(model.inertia_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("init", INITS)
@pytest.mark.parametrize("unit", [1e-110, 1, 1e110])
def test_weights_over_the_whole_range_give_finite_centres(kind, init, unit):
    rng = np.random.default_rng(0)
    rows, weights = rng.random((20_000, 2)) * unit, 10 ** rng.uniform(-300, 300, 20_000)
    model = kind(5, init=init, n_init=1, random_state=0)
    if kind is LloydKMeans:
        model.set_params(refine=True)
    with np.errstate(all="raise"):
        model.fit(rows, sample_weight=weights)
    assert ((model.cluster_centers_ > 0) & (model.cluster_centers_ < unit)).all()
    assert not np.isnan(model.score(rows, sample_weight=weights))


def test_objectives_follow_the_weights(kind):
    plain = kind(3, init=CENTERS, keep_history=True).fit(X)
    light = kind(3, init=CENTERS, keep_history=True).fit(X, sample_weight=1e-250)
    for name in {"inertia", "free_energy"} & set(plain.history_[0]):
        assert getattr(light, name + "_") * 1e250 == pytest.approx(getattr(plain, name + "_"))
        assert light.history_[0][name] * 1e250 == pytest.approx(plain.history_[0][name])


@pytest.mark.every_path
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("layout", [np.asarray, np.float32, sparse.csr_array])
def test_score_samples_are_the_terms_of_score(kind, metric, layout):
    rows, weights = layout(np.r_[X + 5, [[0, 0], [-50, -50]]]), np.linspace(0, 2, len(X) + 2)
    model = kind(3, metric=metric, random_state=0).fit(rows[:-2])
    scores = model.score_samples(rows)
    total = weights @ scores / (weights.sum() if kind is SoftKMeans else 1)
    assert model.score(rows, sample_weight=weights) == pytest.approx(total, 1e-5)
    assert scores.argmin() == len(X) + 1
    assert model.score_samples(rows[7:8]) == pytest.approx(scores[7], 1e-5)


@pytest.mark.parametrize("method", ["fit_predict", "fit_transform"])
def test_a_pipeline_routes_weights(kind, method):
    weights, model = np.where(BLOBS == 0, 0, np.arange(len(X))), kind(2, random_state=0)
    expected = getattr(model, method)(X, sample_weight=weights)
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(clone(model).set_fit_request(sample_weight=True))
        np.testing.assert_array_equal(getattr(pipeline, method)(X, sample_weight=weights), expected)


def test_restarts_from_given_centres_warn(kind):
    with pytest.warns(RuntimeWarning, match="only one init .* instead of n_init=4"):
        kind(3, init=CENTERS, n_init=4).fit(X)


def test_unused_sparse_columns_cost_only_the_fitted_centres(kind):
    narrow, columns = sparse.csr_array(X), np.int32([5, 2**21])
    wide = sparse.csr_array((narrow.data, columns[narrow.indices], narrow.indptr), (600, 2**22))
    expected = kind(3, tol=0, max_iter=20, random_state=0).fit(narrow)
    tracemalloc.start()
    model = kind(3, tol=0, max_iter=20, random_state=0).fit(wide)
    labels, peak = model.predict(wide), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.1 * model.cluster_centers_.nbytes
    np.testing.assert_allclose(model.cluster_centers_[:, columns], expected.cluster_centers_)
    assert np.count_nonzero(model.cluster_centers_) == 6
    np.testing.assert_array_equal(labels, expected.labels_)


def test_a_memory_map_gets_the_start_that_it_gets_in_memory(kind, tmp_path):
    rows = np.random.default_rng(0).random((600_000, 8))
    np.save(tmp_path / "rows.npy", rows)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    model = kind(8, max_iter=1, random_state=0)
    if kind is SoftKMeans:
        model.set_params(temperature=0.05)
    np.testing.assert_array_equal(clone(model).fit_predict(mapped), model.fit_predict(rows))


def test_streamed_rows_with_extreme_weights(kind, streamed):
    expected = kind(3, init=CENTERS).fit(X).cluster_centers_
    model = kind(3, init=CENTERS).fit(streamed(X), sample_weight=np.full(len(X), 1e305))
    np.testing.assert_allclose(model.cluster_centers_, expected)


def test_a_dask_array_as_init(kind):
    start = pytest.importorskip("dask.array").from_array(np.array(CENTERS))
    model = pickle.loads(pickle.dumps(kind(3, init=start).fit(X)))
    np.testing.assert_array_equal(clone(model).fit_predict(X), kind(3, init=CENTERS).fit_predict(X))
