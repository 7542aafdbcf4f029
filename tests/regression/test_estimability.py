"""Designs of low rank, against exact arithmetic and statsmodels."""

import pickle
import warnings
from fractions import Fraction
from itertools import product
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import hadamard
from sklearn.preprocessing import PolynomialFeatures
from statsmodels.regression.linear_model import WLS

from skclust import QuadraticRegressor

pytestmark = pytest.mark.filterwarnings(
    "ignore:The design has rank", "ignore:The design matrix is rank"
)
any_row = pytest.mark.filterwarnings("ignore:The design cannot estimate")


def random_design(seed, n_new=25):
    """Return whole-numbered training rows of some kinds of column, and rows to ask about."""
    rng = np.random.default_rng(seed)
    n = rng.choice([6, 15, 40, 80])
    two = rng.choice([-1, 1], (n, 2))
    kinds = [
        rng.choice([15, 20], (n, 1)),
        np.column_stack([two, two.prod(axis=1)]),
        np.eye(3, dtype=int)[rng.integers(3, size=n)],
        np.eye(3, dtype=int)[rng.integers(3, size=n), 1:],
        rng.multinomial(8, [1 / 3] * 3, n),
        np.full((n, 1), rng.integers(3)),
        rng.integers(-9, 9, (n, 1)) * [1, 2] + [0, 5],
        rng.integers(-9, 9, (n, 1)),
        two * (rng.random((n, 1)) < 0.7),
    ]
    X = np.hstack([kinds[at] for at in rng.choice(len(kinds), rng.integers(1, 4), replace=False)])
    new = X[rng.integers(n, size=n_new)]
    columns = rng.integers(X.shape[1], size=n_new)
    new[np.arange(n_new), columns] += rng.integers(-1, 2, n_new)
    return X, new


def terms(X, fit_intercept=True):
    if not X.shape[1]:
        return np.ones((len(X), int(fit_intercept)))
    return PolynomialFeatures(2, include_bias=fit_intercept).fit_transform(X)


def in_row_space(A, rows):
    """Say which rows are combinations of A's, by elimination in fractions."""
    table = np.vstack([np.unique(A, axis=0), rows]).astype(int).astype(object) * Fraction(1)
    for at in range(len(table) - len(rows)):
        if len(pivots := np.flatnonzero(table[at])):
            table[at + 1 :] -= np.outer(
                table[at + 1 :, pivots[0]] / table[at, pivots[0]], table[at]
            )
    return ~(table[-len(rows) :] != 0).any(axis=1)


@any_row
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("seed", range(25))
def test_intervals_are_nan_exactly_where_a_row_is_not_estimable(seed, fit_intercept):
    X, new = random_design(seed)
    X = np.vstack([X, X[:2]])  # Leaves degrees of freedom.
    rng = np.random.default_rng(seed)
    y, weights = rng.normal(size=len(X)), rng.uniform(0.5, 2, len(X))
    A, rows = terms(X, fit_intercept), terms(new, fit_intercept)
    expected = in_row_space(A, rows)
    peer = WLS(y, A, weights).fit().get_prediction(rows).conf_int()
    for unit, offset, dtype in (1, 0, "f8"), (0.1, 0, "f4"), (1e-5, 3 * fit_intercept, "f8"):
        model = QuadraticRegressor(fit_intercept=fit_intercept)
        model.fit((X * unit + offset).astype(dtype), y, weights)
        found = model.predict_interval(new * unit + offset, kind="mean")
        assert_array_equal(~np.isnan(found).any(axis=1), expected)
        assert_allclose(found[expected], peer[expected], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("seed", range(25))
def test_r_squared_and_the_f_tests_equal_statsmodels(seed, fit_intercept):
    X = np.tile(random_design(seed)[0], (2, 1))
    rng = np.random.default_rng(seed)
    y, weights = 100 + rng.normal(size=len(X)), rng.uniform(0.5, 2, len(X))
    found = QuadraticRegressor(fit_intercept=fit_intercept).fit(X, y, weights).summary()
    A = terms(X, fit_intercept)
    has_constant = bool(in_row_space(A.T, np.ones((1, len(X))))[0])
    peer = WLS(y, A, weights, hasconst=has_constant).fit()
    assert (found.df_model, found.df_resid) == (peer.df_model, peer.df_resid)
    assert_allclose(
        [found.r_squared, found.adjusted_r_squared, found.f_value, found.f_p_value],
        [peer.rsquared, peer.rsquared_adj, peer.fvalue, peer.f_pvalue],
        atol=1e-9,
    )
    for feature, *test in zip(range(X.shape[1]), found.feature_f_values, found.feature_p_values):
        rest = np.column_stack([terms(np.delete(X, feature, 1), fit_intercept), 0 * y])
        smaller = WLS(y, rest, weights).fit()
        is_testable = smaller.df_resid > peer.df_resid
        assert_allclose(test, peer.compare_f_test(smaller)[:2] if is_testable else np.nan, 1e-6)


@any_row
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("seed", range(40))
def test_a_stationary_point_is_estimable_and_stationary_or_is_refused(seed, fit_intercept):
    rng, X = np.random.default_rng(seed), np.tile(random_design(seed)[0], (2, 1))
    X = np.tile(np.column_stack([X, rng.normal(size=len(X))]), (2, 1))
    model = QuadraticRegressor(fit_intercept=fit_intercept).fit(X, rng.normal(size=len(X)))
    try:
        point = model.stationary_point()
    except ValueError as error:
        assert "cannot estimate" in str(error) and len(X) < 320
        return
    steps = np.zeros((len(point.axes), X.shape[1]))
    steps[:, point.free] = point.axes
    for side in (1, -1):
        mean, std = model.predict(point.x + side * steps, return_std=True)
        assert np.isfinite(std).all()
        assert_allclose(mean - point.value, point.curvatures / 2, atol=1e-7)


def beside_a_parabola(columns):
    x = np.random.default_rng(1).uniform(-1, 1, len(columns))
    return np.column_stack([x, columns]), 5 - (x - 0.3) ** 2


LEVELS = np.random.default_rng(0).choice(3, 200, p=[0.2, 0.45, 0.35])


@pytest.mark.filterwarnings("error:The design cannot")
@pytest.mark.parametrize("options", [{}, {"alpha": 1e-9}])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("columns", "held"),
    [
        (LEVELS > 0, [1]),
        (np.eye(3)[LEVELS], [0, 1, 0]),
        (np.eye(3)[LEVELS, 1:], [0, 0]),
        (np.full(200, 0.25), [0.25]),
        (np.zeros(200), [0]),
        (np.hstack([np.eye(3)[LEVELS], np.eye(4)[np.arange(200) % 4]]), [0, 1, 0, 1, 0, 0, 0]),
    ],
)
def test_flags_and_constants_are_held_quietly(columns, held, dtype, options):
    X, y = beside_a_parabola(columns)
    point = QuadraticRegressor(**options).fit(X.astype(dtype), y).stationary_point()
    assert (point.kind, point.inside, point.x[1:].tolist()) == ("maximum", True, held)
    assert_allclose([point.x[0], point.value, *point.curvatures], [0.3, 5, -2], 1e-6)
    assert point.axes.shape == (1, 1)
    assert np.isnan(point.x_stderr).all() if options else not point.x_stderr[1:].any()


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n_levels", [0, 1, 3])
@pytest.mark.parametrize("fixed", [{}, {0: 0.5}])
@pytest.mark.parametrize("copies", [1, 4])
def test_with_few_rows_a_penalty_frees_all_but_the_flags(copies, n_levels, fixed, fit_intercept):
    rng = np.random.default_rng(0)
    X = np.hstack([rng.normal(size=(30, 8)), np.eye(3)[LEVELS[:30], :n_levels]]).repeat(copies, 0)
    y = -np.square(X).sum(axis=1)
    model = QuadraticRegressor(alpha=1, fit_intercept=fit_intercept).fit(X, y)
    with pytest.warns(UserWarning, match="rests on the penalty"):
        point = model.stationary_point(fixed)
    assert point.free.tolist() == [not fixed] + [True] * 7 + [False] * n_levels
    assert point.x[8:].tolist() in X[:, 8:].tolist()
    assert all(point.x[feature] == value for feature, value in fixed.items())
    steps = np.eye(len(point.x))[point.free]
    assert_allclose(model.predict(point.x + steps), model.predict(point.x - steps))
    with pytest.raises(ValueError, match="cannot estimate the curvature"):
        model.set_params(alpha=0).fit(X, y).stationary_point()


def test_a_level_with_too_few_rows_for_a_slope_is_not_chosen():
    X, y = beside_a_parabola(np.eye(6)[np.r_[0, np.arange(100) % 5 + 1], 1:])
    point = QuadraticRegressor().fit(X, y).stationary_point()
    assert (point.x[0], point.x[1:].sum()) == (pytest.approx(0.3), 1)


def test_fixing_one_level_sets_the_others():
    X, y = beside_a_parabola(np.eye(3)[LEVELS])
    model = QuadraticRegressor().fit(pd.DataFrame(X, columns=list("xabc")), y + X[:, 0] * X[:, 1])
    assert_allclose(model.stationary_point({"a": 1}).x, [0.8, 1, 0, 0])
    assert_allclose(model.stationary_point({-2: False}).x, [0.3, 0, 0, 1])
    with pytest.raises(ValueError, match=r"cannot estimate .* fixed=\{'a': 1.0, 'b': 1.0\}"):
        model.stationary_point({"a": 1, "b": 1})


def test_a_saturated_two_level_design_is_held_at_one_of_its_runs():
    runs = -hadamard(16)[:, 1:]
    X, y = beside_a_parabola(runs.repeat(12, axis=0))
    with pytest.warns(UserWarning, match="holds 'x1' at"):
        point = QuadraticRegressor().fit(X, y).stationary_point()
    assert point.x[0] == pytest.approx(0.3)
    assert point.x[1:].tolist() in runs.tolist()


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_a_factor_at_two_levels_says_nothing_between_them(wrap):
    X, y = beside_a_parabola(np.tile([150, 200], 30))
    y += np.random.default_rng(0).normal(0, 0.01, 60) - (X[:, 1] - 175) ** 2 / 25
    model, rows = QuadraticRegressor().fit(X, y), np.array([[0, 150], [0, 175], [1e4, 200]])
    with pytest.warns(UserWarning, match="cannot estimate 1 of 3 rows"):
        mean, std = map(np.asarray, model.predict(wrap(rows), return_std=True))
    assert np.isnan(std).tolist() == [False, True, False]
    assert_array_equal(mean, model.predict(rows))
    with pytest.warns(UserWarning, match="holds 'x1' at 150"):
        assert_allclose(model.stationary_point().x, [0.3, 150], atol=0.01)
    with warnings.catch_warnings(action="error"):
        assert model.stationary_point({1: 200}).x[1] == 200
    with pytest.raises(ValueError, match="cannot estimate the surface"):
        model.stationary_point({1: 175})


@any_row
@pytest.mark.parametrize(("value", "other"), [(0, 1e-9), (1.7e9, 1.7e9 + 1), (0.1, 0.1001)])
def test_a_constant_column_is_known_only_at_its_value(value, other):
    X, y = beside_a_parabola(np.full(20, value))
    limits = QuadraticRegressor().fit(X, y).predict_interval([[0, value], [0, other]])
    assert np.isnan(limits[:, 0]).tolist() == [False, True]


@pytest.mark.filterwarnings("error:The design cannot")
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_mixture_s_optimum_lies_on_its_plane(fit_intercept, dtype):
    X = np.random.default_rng(0).dirichlet([2, 2, 2], 40)
    y = 9 - ((X - [0.2, 0.3, 0.5]) ** 2).sum(axis=1)
    model = QuadraticRegressor(fit_intercept=fit_intercept).fit(X.astype(dtype), y)
    point = model.stationary_point()
    assert (point.kind, point.inside) == ("maximum", True)
    assert_allclose([*point.x, point.value, *point.curvatures], [0.2, 0.3, 0.5, 9, -2, -2], 1e-4)
    assert_allclose(point.axes.sum(axis=1), 0, atol=1e-6)
    assert_allclose(model.stationary_point({2: 0.3}).x, [0.3, 0.4, 0.3], 1e-4)
    with pytest.raises(ValueError, match="`fixed` determines them all"):
        model.stationary_point({0: 0.1, 1: 0.2})


@pytest.mark.filterwarnings("ignore:'x2' is nearly a linear")
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("decimals", [2, 3, 4, 5, 6, 7, 8, 10, 12])
@pytest.mark.parametrize("seed", range(3))
def test_so_does_that_of_a_mixture_saved_with_few_decimals(seed, decimals, fit_intercept):
    rng = np.random.default_rng(seed)
    X = rng.dirichlet([2, 2, 2], 60)
    y = 9 - ((X - [0.2, 0.3, 0.5]) ** 2).sum(axis=1) + rng.normal(0, 0.005, 60)
    point = (
        QuadraticRegressor(fit_intercept=fit_intercept).fit(X.round(decimals), y).stationary_point()
    )
    assert (point.kind, len(point.axes)) == ("maximum", 2)
    assert_allclose(point.x, [0.2, 0.3, 0.5], atol=0.03)


def test_close_features_are_tied_only_if_the_curvature_between_them_is_unclear():
    x, gap, noise = np.random.default_rng(0).normal(size=(3, 100))
    X, y = np.column_stack([x, x + gap / 100]), (x - 1) ** 2 + noise / 100
    assert_allclose(
        QuadraticRegressor().fit(X, y + (gap - 1) ** 2).stationary_point().x, [1, 1.01], 0.01
    )
    with pytest.warns(UserWarning, match="'x1' is nearly a linear function"):
        point = QuadraticRegressor().fit(X, y).stationary_point()
    assert_allclose([*point.x, *point.curvatures], 1, 0.01)


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        ([[0], [1], [0], [1]], "needs a free feature"),
        ([[3], [3], [3]], "needs a free feature"),
        ([*product([-1, 1], repeat=2), [0, 0], [0, 0]], r"curvature of \['x0', 'x1'\]"),
        ([[-1, 0], [1, 0], [0, -1], [0, 1], [0, 0], [0, 0]], "cannot estimate the surface"),
    ],
)
def test_a_design_that_shows_no_optimum_is_refused(X, cause):
    model = QuadraticRegressor().fit(X, np.arange(len(X)) ** 2)
    with pytest.raises(ValueError, match=cause):
        model.stationary_point()


@pytest.mark.parametrize("file", ["QuadraticRegressor-1.pickle", "QuadraticRegressor-2.pickle"])
def test_old_models_have_the_newer_results(file):
    model, X, y, _ = pickle.loads((Path(__file__).parents[1] / "pickles" / file).read_bytes())
    fresh = QuadraticRegressor().fit(X[:24], y[:24])
    assert_allclose(model.summary().feature_p_values, fresh.summary().feature_p_values)
    assert_allclose(model.stationary_point().x_stderr, fresh.stationary_point().x_stderr)
    assert_allclose(model.predict_interval(X), fresh.predict_interval(X))
