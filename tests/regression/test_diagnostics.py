"""How far a fit can be trusted: the optimum's errors, lack of fit and inverse prediction."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils import estimator_html_repr
from statsmodels.regression.linear_model import WLS

from skclust import QuadraticRegressor
from skclust.regression import estimator

pytestmark = pytest.mark.filterwarnings("error")
GRID = np.tile(np.indices((4, 4)).reshape(2, -1).T, (2, 1)) * [10.0, 0.1] + [150, 2]


def covered(truth, low, high):
    return np.mean((low <= truth) & (truth <= high), axis=0)


def test_the_optimum_s_errors_cover_the_truth():
    peak, hessian = np.array([168, 2.12]), np.array([[-0.02, 0.5], [0.5, -150]])
    y = np.vecdot((GRID - peak) @ hessian, GRID - peak) / 2
    Y = y[:, None] + np.random.default_rng(0).normal(0, 0.1, (len(y), 2000))
    point = QuadraticRegressor().fit(GRID, Y).stationary_point()
    for truth, found, errors in (
        (peak, point.x, point.x_stderr),
        (np.linalg.eigvalsh(hessian), point.curvatures, point.curvature_stderr),
    ):
        reach = 2.056 * errors  # Student's t, for 26 degrees of freedom.
        assert_allclose(covered(truth, found - reach, found + reach), 0.95, atol=0.015)


def test_in_one_feature_the_optimum_s_errors_follow_from_the_covariance():
    X, y = GRID[:, :1], np.sin(GRID[:, 0] / 20 - 0.5) + GRID[:, 1]
    model = QuadraticRegressor().fit(X, y, GRID[:, 1])
    (b, a), point = model.coef_, model.stationary_point()
    gradient = np.array([0, -1 / (2 * a), b / (2 * a**2)])
    assert_allclose(point.x_stderr**2, gradient @ model.coef_covariance_ @ gradient)
    assert_allclose(point.curvature_stderr, 2 * model.coef_stderr_[1])


def test_an_optimum_of_noise_seldom_has_clear_curvatures():
    Y = np.random.default_rng(0).normal(size=(len(GRID), 400))
    point = QuadraticRegressor().fit(GRID, Y).stationary_point()
    assert (np.abs(point.curvatures) > 2 * point.curvature_stderr).all(axis=1).mean() < 0.03


def test_fixed_features_give_the_optimum_of_the_section():
    X = pd.DataFrame(GRID, columns=["heat", "time"])
    y = -((X["heat"] - 60 * X["time"] - 40) ** 2) + X["time"] ** 2
    point = QuadraticRegressor().fit(X, y).stationary_point({"time": 1.9})
    assert (point.kind, point.inside, point.free.tolist()) == ("maximum", True, [True, False])
    assert_allclose([*point.x, point.value, *point.curvatures], [154, 1.9, 1.9**2, -2])


@pytest.mark.parametrize(
    ("fixed", "cause"),
    [
        ({"heat": 1}, "has only"),
        ({2: 1}, "has only"),
        ({0: np.nan}, "finite number"),
        ({0: "1"}, "finite number"),
        ({0: 1, "x0": 2}, "twice"),
        ({0: 1, 1: 2}, "needs a free feature"),
        ([0], "must map"),
    ],
)
def test_bad_fixed_values_are_named(fixed, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        QuadraticRegressor().fit(GRID, np.sin(GRID[:, 0])).stationary_point(fixed)


def test_the_summary_prints_features_first_and_tells_r_squared_from_one():
    X = pd.DataFrame(GRID, columns=["heat", "time"])
    y = X["heat"] + np.random.default_rng(0).normal(0, 1e-4, len(X))
    summary = (model := QuadraticRegressor().fit(X, y)).summary()
    lines = str(summary).splitlines()
    assert [line.split()[0] for line in lines[:3]] == ["feature", "heat", "time"]
    assert f"deviation {model.noise_std_:.6g}" in lines[-2]
    printed = float(lines[-1].split()[1].rstrip(","))
    assert 1 - printed == pytest.approx(1 - summary.r_squared, rel=0.01, abs=0)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_lack_of_fit_is_the_f_test_against_a_mean_for_each_setting(fit_intercept, wrap):
    rng = np.random.default_rng(0)
    X, weights = GRID[:27], np.r_[0, rng.uniform(0.5, 2, 26)]
    Y = np.sin(X[:, :1] / 9) + rng.normal(0, 0.1, (27, 2))
    model = QuadraticRegressor(fit_intercept=fit_intercept).fit(wrap(X), Y, weights)
    found = model.lack_of_fit(wrap(X), Y, weights)
    A = PolynomialFeatures(2, include_bias=fit_intercept).fit_transform(X)
    for target, y in enumerate(Y.T):
        small, full = (
            WLS(y[1:], B[1:], weights[1:]).fit() for B in (A, np.eye(16)[np.r_[:27] % 16])
        )
        expected = *full.compare_f_test(small), full.df_resid
        assert_allclose([found.f_value[target], found.p_value[target], *found[2:]], expected, 1e-6)


def test_lack_of_fit_takes_counts_as_repeated_rows():
    y, counts = np.random.default_rng(0).normal(size=32), np.arange(32) % 3
    rows = GRID.repeat(counts, axis=0), y.repeat(counts)
    found = (
        QuadraticRegressor(weight_kind="count").fit(GRID, y, counts).lack_of_fit(GRID, y, counts)
    )
    assert_allclose(found, QuadraticRegressor().fit(*rows).lack_of_fit(*rows))


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        ([0, 1, 2, 3, 4], [0, 1, 5, 2, 3], "needs replicates"),
        ([0, 1, 2, 3, 3], [0, 1, 5, 2, 2], "needs replicates"),
        ([0, 1, 2, 2, 2], [0, 1, 5, 2, 3], "more distinct rows than the 3"),
    ],
)
def test_lack_of_fit_names_what_the_design_lacks(x, y, cause):
    with pytest.raises(ValueError, match=cause):
        QuadraticRegressor().fit(np.c_[x], y).lack_of_fit(np.c_[x], y)


def test_lack_of_fit_refuses_other_data():
    y = np.random.default_rng(0).normal(size=32)
    model = QuadraticRegressor().fit(GRID, y)
    for data in (GRID, y + 1), (GRID[1:], y[1:]), (GRID, y, y**2), (GRID, np.c_[y, y]):
        with pytest.raises(ValueError, match="was fitted to"):
            model.lack_of_fit(*data)


def calibration(seed, noise=0.3, bend=-0.04):
    x = np.repeat(np.arange(1.0, 7), 2)
    return x[:, None], 2 * x + bend * x**2 + np.random.default_rng(seed).normal(0, noise, 12)


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (1.7e9, -3600), (0, 1e-9)])
@pytest.mark.parametrize("noise", [0.3, 1e-5])
@pytest.mark.parametrize("bend", [-0.04, 0, 0.5])
@pytest.mark.parametrize("weights", [None, np.array([1, 4, 0.5])])
def test_inverse_prediction_inverts_the_curve_and_its_band(origin, unit, noise, bend, weights):
    X, y = calibration(0, noise, bend)
    model, readings = QuadraticRegressor().fit(origin + unit * X, y), np.array([3, 7, 12])
    x, intervals = model.inverse_predict(readings, level=0.9, sample_weight=weights)
    assert_allclose(model.predict(x[:, None]), readings, atol=noise * 1e-4)
    for side, limits in enumerate(intervals.T):
        band = model.predict_interval(limits[:, None], level=0.9, sample_weight=weights)
        assert_allclose(band[:, side if unit < 0 else 1 - side], readings, 0, noise * 1e-4)


def test_inverse_intervals_cover_95_percent():
    truths = np.array([1, 3.3, 6])
    readings = 2 * truths - 0.04 * truths**2 + np.random.default_rng(0).normal(0, 0.3, (1500, 3))
    limits = [
        QuadraticRegressor().fit(*calibration(1 + seed)).inverse_predict(some).intervals
        for seed, some in enumerate(readings)
    ]
    assert_allclose(covered(truths, *np.moveaxis(limits, -1, 0)), 0.95, atol=0.02)


def test_readings_near_and_past_the_turn():
    model = QuadraticRegressor().fit(*calibration(0, 0.05, -0.15))
    top = model.stationary_point()
    x, intervals = model.inverse_predict([top.value - 1e-3, top.value + 1e-3])
    assert intervals[0, 0] < x[0] < top.x[0] < intervals[0, 1] == np.inf
    assert np.isnan([x[1], *intervals[1]]).all()


def test_exact_curves_invert_exactly():
    X = np.arange(4.0)[:, None]
    x, intervals = QuadraticRegressor().fit(X, X**2).inverse_predict(6.25)
    assert_allclose([*x, *intervals[0]], 2.5)
    x, intervals = QuadraticRegressor().fit(X[1:], X[1:] ** 2).inverse_predict([[6.25]])
    assert x == pytest.approx(2.5) and np.isnan(intervals).all()


def test_a_two_point_calibration_has_no_interval_between_its_points():
    model = QuadraticRegressor().fit([[0], [0], [1], [1]], [0.1, -0.1, 2.1, 1.9])
    with pytest.warns(UserWarning, match="cannot estimate"):
        x, intervals = model.inverse_predict([1])
    assert x == pytest.approx(0.5) and np.isnan(intervals).all()


@pytest.mark.parametrize(
    ("X", "y", "readings", "cause"),
    [
        (*calibration(0, 0, -0.25), [1], "turns at 4, inside"),
        (calibration(0)[0], np.ones(12), [1], "flat"),
        (GRID, GRID[:, 0], [1], "one feature and one target"),
        (GRID[:, :1], GRID, [1], "one feature and one target"),
        (*calibration(0), [np.nan], "NaN"),
        (*calibration(0), [[1, 2]], "one reading in each row"),
    ],
)
def test_inverse_prediction_names_its_refusals(X, y, readings, cause):
    with pytest.raises(ValueError, match=cause):
        QuadraticRegressor().fit(X, y).inverse_predict(readings)


def test_a_penalty_refuses_both_tests():
    model = QuadraticRegressor(alpha=1).fit(*calibration(0))
    for call in lambda: model.lack_of_fit(*calibration(0)), lambda: model.inverse_predict(5):
        with pytest.raises(ValueError, match="Fit with alpha=0"):
            call()


def test_routed_weights_reach_the_fit_and_the_score():
    (X, y), weights = calibration(0), np.arange(1.0, 13)
    train, test = np.arange(12).reshape(6, 2).T
    plain = QuadraticRegressor().fit(X[train], y[train], weights[train])
    with sklearn.config_context(enable_metadata_routing=True):
        model = QuadraticRegressor().set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=True).set_predict_request(return_std=True)
        pipeline, params = make_pipeline(model), {"sample_weight": weights}
        scores = cross_val_score(pipeline, X, y, cv=[(train, test)], params=params)
        found = pipeline.fit(X[train], y[train], sample_weight=weights[train]).predict(
            X, return_std=True
        )
    assert scores == pytest.approx(plain.score(X[test], y[test], weights[test]))
    assert_allclose(found, plain.predict(X, return_std=True))


def test_displaying_a_wide_model_computes_nothing(monkeypatch):
    X = np.random.default_rng(0).normal(size=(300, 20))
    model = QuadraticRegressor().fit(X, X[:, 0])
    for name in estimator.COMPUTED_ATTRIBUTES:
        assert hasattr(model, name)
        monkeypatch.setattr(QuadraticRegressor, name, property(lambda _: pytest.fail("Read.")))
    assert "QuadraticRegressor" in estimator_html_repr(make_pipeline(model))
