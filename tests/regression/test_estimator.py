import pickle
import tracemalloc
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import PolynomialFeatures, scale
from threadpoolctl import threadpool_limits

from skclust import QuadraticRegressor
from skclust.regression import householder

FITTED = ["intercept_", "coef_", "intercept_stderr_", "coef_stderr_", "rank_", "singular_"]


def make_data(n_rows=60, n_features=3, targets=()):
    rng = np.random.default_rng(0)
    X = rng.normal(1, 2, (n_rows, n_features))
    return X, (rng.normal(size=(*targets, n_rows)) + X.sum(axis=1) ** 2).T


def assert_same_model(found, expected):
    for name in FITTED:
        assert_allclose(getattr(found, name), getattr(expected, name), 1e-9, 1e-11, err_msg=name)


@pytest.mark.parametrize(
    "shape",
    [(10, 1), pytest.param((200, 4), marks=pytest.mark.every_path), (70_000, 1), (1500, 14)],
)
@pytest.mark.parametrize("targets", [(), (1,), (3,)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_agrees_with_scikit_learn(shape, targets, fit_intercept):
    X, y = make_data(*shape, targets)
    weights = np.random.default_rng(1).uniform(size=len(X))
    A = PolynomialFeatures(2, include_bias=False).fit_transform(X)
    peer = LinearRegression(fit_intercept=fit_intercept).fit(A, y, weights)
    model = QuadraticRegressor(fit_intercept=fit_intercept).fit(X, y, weights)
    assert_allclose(model.coef_, peer.coef_, atol=1e-10, strict=True)
    assert_allclose(model.intercept_, peer.intercept_, atol=1e-10)
    assert_allclose(model.predict(X), peer.predict(A), atol=1e-9, strict=True)


@pytest.mark.every_path
@pytest.mark.parametrize("n_features", [2, 7])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_uncertainties_follow_the_textbook(n_features, fit_intercept):
    X, y = make_data(300, n_features, (2,))
    A = PolynomialFeatures(2, include_bias=fit_intercept).fit_transform(X)
    variances = np.linalg.lstsq(A, y)[1] / (len(A) - A.shape[1])
    inverse = np.linalg.inv(A.T @ A)
    model = QuadraticRegressor(fit_intercept=fit_intercept).fit(X, y)
    errors = np.column_stack([model.intercept_stderr_, model.coef_stderr_])
    assert_allclose(errors[:, not fit_intercept :] ** 2, np.outer(variances, inverse.diagonal()))
    _, std = model.predict(X, return_std=True)
    assert_allclose(std**2, np.outer(1 + np.vecdot(A @ inverse, A), variances))


def test_no_degrees_of_freedom_give_nan_errors():
    model = QuadraticRegressor().fit([[0], [1], [2]], [1, 0, 5])
    mean, std = model.predict([[2]], return_std=True)
    assert np.isnan([model.intercept_stderr_, *model.coef_stderr_, *std]).all()
    assert_allclose(mean, 5)


def test_singular_values_and_names_describe_the_standardised_design():
    X, y = make_data()
    frame, terms = pd.DataFrame(X, columns=list("abc")), PolynomialFeatures(2)
    model = QuadraticRegressor().fit(frame, y)
    assert_allclose(model.singular_, np.linalg.svd(terms.fit_transform(scale(X)))[1])
    assert model.term_names_.tolist() == terms.get_feature_names_out(list("abc"))[1:].tolist()


@pytest.mark.every_path
def test_integer_weights_equal_repeated_rows():
    X, y = make_data()
    weights = np.arange(len(X)) % 4
    X[0] = 1e200  # It has no weight.
    repeated = QuadraticRegressor().fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_same_model(QuadraticRegressor(weight_kind="count").fit(X, y, weights), repeated)


@pytest.mark.filterwarnings("ignore:The design has rank")
@pytest.mark.every_path
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n_features", [3, 10])
def test_partial_fit_gives_fits_answer(n_features, fit_intercept):
    X, y = make_data(200, n_features, (2,))
    X[:, 0].sort()
    weights = np.r_[np.ones(5), np.zeros(45), np.full(150, 0.5)]
    model = QuadraticRegressor(fit_intercept=fit_intercept)
    for rows in np.split(np.arange(200), [1, 2, 5, 50, 51]):
        model = pickle.loads(pickle.dumps(model.partial_fit(X[rows], y[rows], weights[rows])))
    assert_same_model(model, QuadraticRegressor(fit_intercept=fit_intercept).fit(X, y, weights))


def test_a_refused_partial_fit_changes_nothing():
    X, y = make_data()
    model = QuadraticRegressor().fit(X, y)
    with pytest.raises(ValueError, match="2 targets"):
        model.partial_fit(X, X[:, :2])
    with pytest.raises(ValueError, match="fit_intercept has changed"):
        model.set_params(fit_intercept=False).partial_fit(X, y)
    assert_same_model(model, QuadraticRegressor().fit(X, y))


@pytest.mark.parametrize(
    "wrap",
    [
        np.asfortranarray,
        np.uint8,
        np.float16,
        np.longdouble,
        np.ndarray.tolist,
        lambda a: a.astype(">f8"),
        lambda a: a.astype(object),
        lambda a: a.repeat(2, axis=1)[:, ::2],
        lambda a: pd.DataFrame(a, index=np.arange(len(a))[::-1] / 2),
        lambda a: pd.DataFrame(a, dtype="Int64"),
        pl.DataFrame,
    ],
)
def test_every_kind_of_table_gives_the_same_model(wrap):
    X, y = np.split(np.random.default_rng(0).integers(0, 250, (50, 4)), 2, axis=1)
    model, expected = QuadraticRegressor().fit(wrap(X), wrap(y)), QuadraticRegressor().fit(X, y)
    assert_same_model(model, expected)
    assert_allclose(model.predict(wrap(X), True), expected.predict(X, True))


def test_sparse_rows_give_the_dense_model():
    X, y = make_data()
    X[X < 1] = 0
    model = QuadraticRegressor().fit(sparse.coo_matrix(X), pd.Series(y))
    assert_same_model(model, QuadraticRegressor().fit(X, y))
    assert_allclose(model.predict(sparse.csc_array(X)), model.predict(X))


@pytest.mark.parametrize("shape", [(300_000, 1), (20_000, 14)])
def test_the_thread_count_changes_no_bit(shape):
    X, y = make_data(*shape)
    results = []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            results.append(QuadraticRegressor().fit(X, y).predict(X[:3000], return_std=True))
    assert np.array_equal(*results)


@pytest.mark.parametrize("wrap", [np.asfortranarray, np.int16, pd.DataFrame])
def test_memory_does_not_grow_with_the_rows(wrap):
    X, y = make_data(1_000_000, 2)
    X, y = wrap(X), y.astype(np.float32)
    with threadpool_limits(1):
        QuadraticRegressor().fit(X, y)  # Compiles.
        tracemalloc.start()
        QuadraticRegressor().fit(X, y)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < 3e6


def test_a_memory_map_is_streamed(streamed):
    X, y = make_data(200)
    mapped, weights = streamed(X), np.arange(200) // 70
    model = QuadraticRegressor().fit(mapped, y, weights)
    assert_same_model(model, QuadraticRegressor().fit(X, y, weights))
    assert_allclose(model.predict(mapped), model.predict(X))


@pytest.mark.parametrize("targets", [(), (2,)])
def test_dask_arrays_fit_in_uneven_chunks_and_predict_lazily(targets):
    da = pytest.importorskip("dask.array")
    X, y = make_data(200, 3, targets)
    lazy, weights = da.from_array(X, chunks=((1, 0, 49, 150), (2, 1))), np.arange(200) // 70
    model = QuadraticRegressor().fit(lazy, da.from_array(y, chunks=33), weights)
    expected = QuadraticRegressor().fit(X, y, weights)
    assert_same_model(model, expected)
    mean, std = model.predict(lazy, return_std=True)
    model.fit(X, -y)  # A later fit must not reach a lazy result.
    assert_allclose([mean.compute(), std.compute()], expected.predict(X, return_std=True))


def test_dask_frames_of_unknown_length():
    dd = pytest.importorskip("dask.dataframe")
    X, y = make_data(200, 2)
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(y=y).query("a > 0")
    lazy = dd.from_pandas(frame, npartitions=3)
    model = QuadraticRegressor().fit(lazy[["a", "b"]], lazy["y"])
    assert_same_model(model, QuadraticRegressor().fit(frame[["a", "b"]], frame["y"]))
    assert_allclose(model.predict(lazy[["a", "b"]]).compute(), model.predict(frame[["a", "b"]]))


def test_too_many_terms_are_refused_with_their_count():
    with pytest.raises(ValueError, match="12,507,501 terms"):
        QuadraticRegressor().fit(np.ones((3, 5000)), [1, 2, 3])


@pytest.mark.every_path
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("weights", [None, np.arange(60) != 17])
@pytest.mark.parametrize("name", ["X", "y"])
def test_values_that_are_not_finite_are_named(value, weights, name):
    data = dict(zip("Xy", make_data()))
    data[name][17] = value
    with pytest.raises(ValueError, match=f"{name} contains (NaN|infinity)"):
        QuadraticRegressor().fit(**data, sample_weight=weights)


@pytest.mark.filterwarnings("ignore:The design has rank")
def test_predict_refuses_nan_even_in_a_feature_that_was_constant():
    model = QuadraticRegressor().fit([[0, 1], [1, 1], [2, 1]], [0, 1, 4])
    with pytest.raises(ValueError, match="X contains NaN"):
        model.predict([[0, np.nan]])


@pytest.mark.parametrize("name", ["term_names_", "coef_stderr_", "intercept_stderr_"])
def test_derived_attributes_need_a_fit(name):
    with pytest.raises(NotFittedError):
        getattr(QuadraticRegressor(), name)


@pytest.mark.parametrize("method", ["fit", "partial_fit", "score"])
@pytest.mark.parametrize("name", ["X", "y", "sample_weight"])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda values: np.ma.masked_equal(values, 3), "masked"),
        (lambda values: values.astype("datetime64[s]"), "dates"),
        (lambda values: values.astype("timedelta64[s]"), "durations"),
    ],
)
def test_masks_and_dates_are_refused_in_every_argument(method, name, spoil, cause):
    data = {"X": np.arange(9)[:, None], "y": np.arange(9), "sample_weight": np.arange(9)}
    model = QuadraticRegressor().fit(**data)
    with pytest.raises(ValueError, match=f"{name} .*{cause}"):
        getattr(model, method)(**data | {name: spoil(data[name])})


def test_a_long_factorisation_returns_to_python_and_hears_of_an_interrupt(monkeypatch):
    calls = count()

    def interrupt_the_third_call():
        if next(calls) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(householder, "CALL_FLOPS", 1)
    monkeypatch.setattr(householder, "stop_if_cancelled", interrupt_the_third_call)
    model = QuadraticRegressor()
    with pytest.raises(KeyboardInterrupt):
        model.fit(*make_data(500, 4))
    assert not hasattr(model, "coef_")


def test_a_format_1_model_goes_on_counting_its_weights():
    saved = Path(__file__).parents[1] / "pickles" / "QuadraticRegressor-1.pickle"
    model, X, y, _ = pickle.loads(saved.read_bytes())
    assert model.get_params() == {"fit_intercept": True, "alpha": 0, "weight_kind": "count"}
    assert model.summary().df_resid == 24 - 6
    expected = QuadraticRegressor(weight_kind="count").fit(X, y, 1 + (np.arange(36) >= 24))
    assert_same_model(model.partial_fit(X[24:], y[24:], 2), expected)
