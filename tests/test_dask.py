"""Dask collections, on a real cluster of two processes."""

import os
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV

from skclust import (
    LloydKMeans,
    QuadraticRegressor,
    SingleLinkage,
    SoftKMeans,
    SpectralMoons,
)
from skclust._core import threads
from skclust._core.blocks import check_blocks

pytestmark = pytest.mark.slow

X, CLASSES = make_blobs(6000, 5, centers=4, cluster_std=2.5, random_state=0)
Y, WEIGHTS = X[:, 0] * X[:, 1] + CLASSES, np.arange(6000) % 3
STREAMING = {
    "Lloyd": LloydKMeans(4, init=X[:4], tol=0),
    "empty start": LloydKMeans(5, init=[*X[:4], X[0] + 1e3], tol=0),
    "cosine": LloydKMeans(4, init=X[:4], metric="cosine", tol=0),
    "soft": SoftKMeans(4, init=X[:4]),
    "regression": QuadraticRegressor(),
}


def unknown_sizes(values):
    lazy = da.from_array(values, chunks=1700)
    return lazy[da.ones(len(values), chunks=1700) > 0]


def frame(values):
    table = pd.Series(values) if values.ndim == 1 else pd.DataFrame(values, columns=list("abcde"))
    return dd.from_pandas(table, npartitions=3)


LAYOUTS = {
    "uneven and empty": lambda values: da.from_array(values, {0: (0, 1, 3999, 0, 2000)}),
    "chunked columns": lambda values: da.from_array(values, (2500, 2)[: values.ndim]),
    "unknown sizes": unknown_sizes,
    "frame": frame,
    "xarray": lambda values: xr.DataArray(values).chunk({"dim_0": 2500}),
}


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def parameters_of(model):
    return model.coef_ if hasattr(model, "coef_") else model.cluster_centers_


@pytest.mark.parametrize(
    ("name", "layout"),
    [(name, "uneven and empty") for name in STREAMING]
    + [(name, layout) for name in ("Lloyd", "regression") for layout in list(LAYOUTS)[1:]],
)
def test_equals_the_fit_in_memory(name, layout):
    lazy_X, lazy_y, lazy_weights = map(LAYOUTS[layout], (X, Y, WEIGHTS))
    expected = clone(STREAMING[name]).fit(X, Y, sample_weight=WEIGHTS)
    model = clone(STREAMING[name]).fit(lazy_X, lazy_y, sample_weight=lazy_weights)
    np.testing.assert_allclose(parameters_of(model), parameters_of(expected), atol=1e-8, rtol=0)
    np.testing.assert_allclose(model.predict(lazy_X).compute(), expected.predict(X), atol=1e-8)
    assert model.score(lazy_X, lazy_y) == pytest.approx(expected.score(X, Y))
    if name != "regression":
        np.testing.assert_array_equal(model.labels_.compute(), expected.labels_)
        assert model.n_iter_ == expected.n_iter_


@pytest.mark.parametrize(
    "options", [{}, {"refine": True}, {"init": "random"}, {"init": "random-partition"}]
)
def test_seeding_matches_the_quality_in_memory(options):
    k = 2 if "init" in options else 12  # Random starts agree only on an easy problem.
    points, _ = make_blobs(20_000, centers=k, cluster_std=0.4, random_state=0)
    model = LloydKMeans(k, n_init=2, random_state=0, **options)
    in_memory = clone(model).fit(points).inertia_
    assert model.fit(da.from_array(points, (7000, 2))).inertia_ <= 1.01 * in_memory


def test_pure_tasks_by_default_change_nothing():
    expected = clone(STREAMING["Lloyd"]).fit(X)
    with dask.config.set(delayed_pure=True):
        model = clone(STREAMING["Lloyd"]).fit(da.from_array(X, (2000, 5)))
    np.testing.assert_allclose(model.cluster_centers_, expected.cluster_centers_)


@pytest.mark.parametrize("kind", [LloydKMeans, SoftKMeans])
def test_a_lazy_start_is_saved_as_an_array(kind):
    lazy = da.from_array(X, (2000, 5))
    model = kind(4, init=lazy[:4]).fit(lazy)
    saved = pickle.dumps(model)
    assert b"dask" not in saved
    for copied in clone(model), clone(pickle.loads(saved)):
        np.testing.assert_array_equal(copied.fit(X).labels_, model.labels_.compute())


def test_many_blocks_on_the_threaded_scheduler():
    expected = clone(STREAMING["Lloyd"]).fit(X)
    with dask.config.set(scheduler="threads"):
        model = clone(STREAMING["Lloyd"]).fit(da.from_array(X, (150, 5)))
    np.testing.assert_allclose(model.cluster_centers_, expected.cluster_centers_)


def test_predictions_are_lazy_and_outlive_a_refit(estimator, three_blobs):
    rows, y = three_blobs
    estimator.fit(rows, y)
    methods = [m for m in ("predict", "transform", "predict_proba") if hasattr(estimator, m)]
    expected = [getattr(estimator, method)(rows) for method in methods]
    lazy = [getattr(estimator, method)(da.from_array(rows, (40, 2))) for method in methods]
    for method in methods:  # Rows that cannot be computed show that nothing is.
        getattr(estimator, method)(da.from_delayed(dask.delayed(int)("?"), (np.nan, 3), float))
    estimator.fit(-rows, y)
    for result, values in zip(lazy, expected):
        assert (result.shape, result.dtype) == (values.shape, values.dtype)
        np.testing.assert_allclose(result.compute(), values, atol=1e-12)


@pytest.mark.parametrize("kind", [LloydKMeans, SoftKMeans])
def test_a_pickle_leaves_the_data_behind(kind):
    model = kind(4, random_state=0).fit(da.from_array(X, (2000, 5)))
    saved = pickle.dumps(model)
    assert len(saved) < 2000 and b"dask" not in saved
    np.testing.assert_array_equal(pickle.loads(saved).predict(X), model.labels_.compute())


def test_spectral_moons_fits_through_representatives():
    points, moons = make_moons(60_000, noise=0.05, random_state=0)
    model = SpectralMoons(random_state=0).fit(da.from_array(points, (20_000, 2)))
    assert adjusted_rand_score(moons, model.labels_.compute()) > 0.99
    assert len(pickle.dumps(model)) < points.nbytes


def test_refusal_gives_advice():
    with pytest.raises(TypeError, match=r"cannot fit a Dask collection\. \w+"):
        SingleLinkage().fit(da.from_array(X))


@pytest.mark.parametrize("kind", [LloydKMeans, SoftKMeans, QuadraticRegressor, SpectralMoons])
def test_nan_in_one_block(kind):
    spoiled = X.copy()
    spoiled[5000, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        kind().fit(da.from_array(spoiled, (2000, 5)), Y)


def test_a_frame_s_columns_are_checked():
    model = clone(STREAMING["Lloyd"]).fit(frame(X))
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame(X)[list("edcba")])


@pytest.mark.parametrize("scheduler", ["threads", None])
def test_a_task_keeps_to_one_core(scheduler, client):
    def allowed(_):
        with threads.single_threaded_blas() as n_threads:
            return n_threads

    with dask.config.set(scheduler=scheduler or client):
        blocks = check_blocks(LloydKMeans(), da.from_array(X, (2000, 5)), reset=True)
        assert blocks.summarise(allowed, max) == 1


def test_grid_search_on_the_dask_backend():
    points, moons = make_moons(400, noise=0.05, random_state=0)
    search = GridSearchCV(SpectralMoons(), {"sigma": [0.1, 3]}, n_jobs=2, error_score="raise")
    with joblib.parallel_config(backend="dask"):
        assert adjusted_rand_score(moons, search.fit(points).predict(points)) == 1


def test_a_worker_killed_in_mid_fit_changes_nothing(tmp_path):
    def read_or_die(rows):
        with open(tmp_path / "reads", "ab") as log:
            log.write(b".")
            log.flush()
            if log.tell() == 10:  # After validation, among the iterations.
                os._exit(1)
        return rows

    lazy = da.from_array(X, (2000, 5))
    expected = clone(STREAMING["Lloyd"]).fit(lazy)
    model = clone(STREAMING["Lloyd"]).fit(lazy.map_blocks(read_or_die, meta=X[:0]))
    assert (tmp_path / "reads").stat().st_size > 10
    np.testing.assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
