"""QuadraticRegressor against numpy.polyfit, scikit-learn and statsmodels."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from benchmarks import datasets
from benchmarks.case import Case, Prepared, Quality
from skclust import QuadraticRegressor
from skclust.regression import section

LARGE = [(5_000_000, 1), (200_000, 10), (50_000, 20)]
MEDIUM = [(10_000, 1), (100_000, 3), (2_000, 10), (10_000, 40)]
SMALL = [(100, 1), (100, 3)]
CHECKED_ROWS = 2_000
BEST_SHARES = [0.2, 0.3, 0.5]


class Problem(NamedTuple):
    X: Any
    y: np.ndarray
    weights: np.ndarray | None = None


def problem(n_rows: int, n_features: int, variant: str = "") -> Problem:
    """A random quadratic of Gaussian features, with unit noise."""
    rng = np.random.default_rng(0)
    X = rng.normal(1, 2, (n_rows, n_features))
    if variant == "correlated":
        X = X[:, :1] + 0.05 * X
    if variant == "0/1 columns":
        X[:, ::2] = X[:, ::2] > 1
    linear, square = rng.normal(size=n_features), rng.normal(size=(n_features, n_features))
    y = 3 + np.vecdot(X, linear + X @ square) + rng.normal(size=n_rows)
    if variant == "float32":
        return Problem(X.astype(np.float32), y.astype(np.float32))
    if variant == "frame":
        import pandas as pd

        return Problem(pd.DataFrame(X).add_prefix("x"), y)
    if variant == "50 targets":
        return Problem(X, y[:, None] + rng.normal(size=(n_rows, 50)))
    weights = rng.uniform(0.5, 2, n_rows) if variant == "weights" else None
    return Problem(np.asfortranarray(X) if variant == "Fortran order" else X, y, weights)


def fit_ours(data: Problem) -> QuadraticRegressor:
    return QuadraticRegressor().fit(data.X, data.y, data.weights)


def fit_pipeline(data: Problem) -> Any:
    pipeline = make_pipeline(PolynomialFeatures(2, include_bias=False), LinearRegression())
    return pipeline.fit(data.X, data.y, linearregression__sample_weight=data.weights)


def fit_polyfit(data: Problem) -> np.ndarray:
    return np.polyfit(data.X[:, 0], data.y, 2)


def predict(model: Any, data: Problem) -> np.ndarray:
    if isinstance(model, np.ndarray):
        return np.polyval(model, data.X[:, 0])
    return model.predict(data.X)


def training_error(data: Problem, model: Any) -> float:
    head = Problem(data.X[:CHECKED_ROWS], data.y[:CHECKED_ROWS])
    return np.sqrt(np.mean((predict(model, head) - head.y) ** 2))


def correct_digits(found: np.ndarray, certified: np.ndarray) -> float:
    return np.log10(1 / np.clip(np.abs(found / certified - 1).max(), 1e-15, 1))


def coefficient_digits(data: datasets.Certified, model: Any) -> float:
    if isinstance(model, np.ndarray):
        return correct_digits(model[::-1], data.coefficients)
    model = model if isinstance(model, QuadraticRegressor) else model[-1]
    return correct_digits(np.r_[model.intercept_, model.coef_], data.coefficients)


def our_standard_errors(data: datasets.Certified) -> np.ndarray:
    model = QuadraticRegressor().fit(data.X, data.y)
    return np.r_[model.intercept_stderr_, model.coef_stderr_]


def polyfit_standard_errors(data: datasets.Certified) -> np.ndarray:
    return np.sqrt(np.polyfit(data.X[:, 0], data.y, 2, cov=True)[1].diagonal())[::-1]


def accuracy_cases() -> Iterator[Case]:
    case = partial(Case, "Pontius", data=datasets.pontius, quick=True)

    def on_pontius(fit: Any) -> Any:
        return lambda data: fit(Problem(data.X, data.y))

    yield case(
        "coefficients",
        ours=on_pontius(fit_ours),
        beside={"scikit-learn": on_pontius(fit_pipeline), "numpy": on_pontius(fit_polyfit)},
        quality=Quality("correct digits", coefficient_digits),
    )
    yield case(
        "standard errors",
        ours=our_standard_errors,
        beside={"numpy": polyfit_standard_errors},
        quality=Quality("correct digits", lambda data, e: correct_digits(e, data.standard_errors)),
    )


def speed_cases(title: str, n_rows: int, n_features: int, variant: str = "") -> Iterator[Case]:
    case = partial(
        Case,
        name=f"{n_rows:,} x {n_features} {variant}".strip(),
        data=partial(problem, n_rows, n_features, variant),
        quick=n_rows * n_features**2 < 1e6,
    )
    peers = {"scikit-learn": fit_pipeline} | ({"numpy": fit_polyfit} if n_features == 1 else {})
    yield case(f"fit, {title}", ours=fit_ours, peers=peers, quality=Quality("RMSE", training_error))
    yield case(
        f"predict, {title}",
        ours=Prepared(fit_ours, predict),
        peers={name: Prepared(fit, predict) for name, fit in peers.items()},
    )


def statsmodels_summary(data: Problem) -> str:
    from statsmodels.regression.linear_model import OLS

    return str(OLS(data.y, PolynomialFeatures(2).fit_transform(data.X)).fit().summary())


def diabetes(n_rows: int) -> Problem:
    return Problem(*(values[:n_rows] for values in load_diabetes(return_X_y=True)))


def fit_ridge_pipeline(data: Problem) -> Any:
    steps = StandardScaler(), PolynomialFeatures(2), RidgeCV(np.logspace(-3, 5, 40))
    return make_pipeline(*steps).fit(data.X, data.y)


def cross_validated(data: Problem, model: Any) -> float:
    return cross_val_score(model, data.X[:CHECKED_ROWS], data.y[:CHECKED_ROWS]).mean()


def inference_cases() -> Iterator[Case]:
    large, peers = partial(problem, 100_000, 10), {"statsmodels": statsmodels_summary}
    yield Case(
        "fit and summary", "100,000 x 10", large, lambda d: str(fit_ours(d).summary()), peers
    )
    inputs = {f"diabetes, {n} rows": partial(diabetes, n) for n in (100, 442)}
    for name, data in (inputs | {"100,000 x 10": large}).items():
        yield Case(
            "alpha='auto'",
            name,
            data,
            lambda data: QuadraticRegressor(alpha="auto").fit(data.X, data.y),
            {"RidgeCV": fit_ridge_pipeline},
            quality=Quality("cross-validated R^2", cross_validated),
        )


def rounded_mixtures(decimals: int) -> list[Problem]:
    """Twenty experiments on three shares, saved with few decimals."""
    rng = np.random.default_rng(0)
    shares = rng.dirichlet([2, 2, 2], (20, 40))
    yields = -np.square(shares - BEST_SHARES).sum(axis=2) + rng.normal(0, 0.01, (20, 40))
    return list(map(Problem, shares.round(decimals), yields))


def optima(experiments: list[Problem]) -> list[Any]:
    with warnings.catch_warnings(action="ignore"):
        return [fit_ours(data).stationary_point() for data in experiments]


def optima_with_exact_ties(experiments: list[Problem]) -> list[Any]:
    with patch.object(section, "NEAR_TIE", 0):
        return optima(experiments)


def share_found(_: Any, points: list[Any]) -> float:
    found = [p.kind == "maximum" and np.allclose(p.x, BEST_SHARES, atol=0.03) for p in points]
    return float(np.mean(found))


def mixture_cases() -> Iterator[Case]:
    for decimals in (2, 3, 4):
        yield Case(
            "optimum of a rounded mixture",
            f"{decimals} decimals",
            partial(rounded_mixtures, decimals),
            optima,
            beside={"exact ties only": optima_with_exact_ties},
            quality=Quality("share found", share_found),
        )


def cases() -> Iterator[Case]:
    yield from accuracy_cases()
    yield from inference_cases()
    yield from mixture_cases()
    for title, shapes in {"large": LARGE, "medium": MEDIUM, "small": SMALL}.items():
        for shape in shapes:
            yield from speed_cases(title, *shape)
    for variant in ("float32", "Fortran order", "frame", "weights", "50 targets"):
        yield from speed_cases("other inputs", 200_000, 10, variant)
    for variant in ("correlated", "0/1 columns"):
        yield from speed_cases("other inputs", 50_000, 20, variant)
