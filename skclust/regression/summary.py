"""The tests of a fit, and the table that prints them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from skclust.regression.design import term_positions
from skclust.regression.estimability import Relations, spans_constant
from skclust.regression.inference import noise_levels, residual_freedom, standard_errors, t_quantile
from skclust.regression.solve import Solution
from skclust.regression.tsqr import Factor


@dataclass(frozen=True)
class RegressionSummary:
    """What `QuadraticRegressor.summary` returns. It prints as a table.

    With a two-dimensional y, the arrays and test results gain a first axis for the targets.

    Attributes
    ----------
    features : list of str
        The features' names.
    feature_f_values, feature_p_values : ndarray of shape (n_features,)
        For each feature, the F test that all terms which contain it are zero. NaN if the other
        features determine those terms, as with a constant or one of a full set of one-hot columns.
    terms : list of str
        The terms' names, after ``"intercept"`` if the model has one.
    coefficients, stderr, t_values, p_values : ndarray of shape (n_terms,)
        Each term's two-sided t test. That of a linear term is of the slope where all features are
        zero. A dropped term has NaN for all but its coefficient.
    intervals : ndarray of shape (n_terms, 2)
        The coefficients' confidence limits.
    noise_std : float
        The residual standard deviation.
    r_squared, adjusted_r_squared : float
        Measured from the mean of y if the model has an intercept, or terms that add up to a
        constant. Otherwise they are measured from zero.
    f_value, f_p_value : float
        The F test of the whole model against that mean, or zero.
    df_model, df_resid : float
        Its degrees of freedom.
    level : float
        The intervals' confidence level.

    Examples
    --------
    >>> from skclust import QuadraticRegressor
    >>> model = QuadraticRegressor().fit([[0], [1], [2], [3], [4]], [0.1, 0.8, 4.2, 8.9, 16.0])
    >>> model.summary().p_values.round(3)
    array([0.885, 0.89 , 0.003])
    """

    terms: list[str]
    coefficients: np.ndarray
    stderr: np.ndarray
    t_values: np.ndarray
    p_values: np.ndarray
    intervals: np.ndarray
    r_squared: Any
    adjusted_r_squared: Any
    f_value: Any
    f_p_value: Any
    df_model: float
    df_resid: float
    level: float
    features: list[str]
    feature_f_values: np.ndarray
    feature_p_values: np.ndarray
    noise_std: Any

    def to_frame(self) -> Any:
        """Return the terms' table as a pandas frame, indexed by term or by target and term."""
        import pandas as pd

        index = pd.Index(self.terms, name="term")
        if self.stderr.ndim == 2:
            targets = pd.RangeIndex(len(self.stderr), name="target")
            index = pd.MultiIndex.from_product([targets, index])
        return pd.DataFrame({name: part.ravel() for name, part in self._columns().items()}, index)

    def __repr__(self) -> str:
        width, n_targets = max(map(len, ["feature", *self.terms])), np.size(self.r_squared)
        by_feature = {"f_value": self.feature_f_values, "p_value": self.feature_p_values}
        tables = ("feature", self.features, by_feature), ("term", self.terms, self._columns())
        overall = np.c_[
            self.noise_std, self.r_squared, self.adjusted_r_squared, self.f_value, self.f_p_value
        ]
        lines = []
        for target, (noise, r2, adjusted, f, p) in enumerate(overall):
            lines += [f"target {target}"] if n_targets > 1 else []
            for title, names, columns in tables:
                lines.append(f"{title:{width}} " + "".join(f"{name:>13}" for name in columns))
                for name, row in zip(names, np.dstack([*columns.values()])[target]):
                    lines.append(f"{name:{width}} " + "".join(f"{value:13.6g}" for value in row))
                lines.append("")
            lines.append(
                f"Residual standard deviation {noise:.6g}; {100 * self.level:g}% intervals\n"
                f"R^2 {_near_one(r2)}, adjusted {_near_one(adjusted)}; "
                f"F({self.df_model:g}, {self.df_resid:.9g}) = {f:.6g}, p = {p:.3g}\n"
            )
        return "\n".join(lines).rstrip()

    def _columns(self) -> dict[str, np.ndarray]:
        names = "coefficient", "stderr", "t_value", "p_value", "lower", "upper"
        tests = self.coefficients, self.stderr, self.t_values, self.p_values
        return dict(zip(names, [*tests, *np.moveaxis(self.intervals, -1, 0)]))


def _near_one(value: float) -> str:
    """Format a number with three digits of its distance from 1."""
    digits = np.clip(2 - np.floor(np.log10(1 - value)), 6, 16) if value < 1 else 6
    return f"{value:.{int(digits)}g}"


@np.errstate(divide="ignore", invalid="ignore")
def run_tests(
    factor: Factor, solution: Solution, first: int, relations: Relations, level: float
) -> tuple[float, dict[str, np.ndarray]]:
    """Return ``df_model``, and the summary's fields that have a row for each target."""
    c, errors = solution.coefficients[:, first:], standard_errors(factor, solution)[:, first:]
    df_resid = residual_freedom(solution) or np.nan
    is_centered = not first or spans_constant(factor, relations.epsilons, solution.root)
    df_model = solution.n_parameters - is_centered
    totals = _total_squares(factor, is_centered)
    unexplained = solution.mean_squares / totals
    f = np.maximum(1 / unexplained - 1, 0) * df_resid / (df_model or np.nan)
    squares, df_features = _feature_squares(factor, solution, relations)
    variances = np.where(np.isnan(totals), np.nan, solution.mean_squares / df_resid)
    feature_f = squares / df_features / variances[:, None]
    return df_model, {
        "coefficients": c,
        "stderr": errors,
        "t_values": c / errors,
        "p_values": 2 * special.stdtr(df_resid, -np.abs(c / errors)),
        "intervals": c[..., None] + errors[..., None] * t_quantile(solution, level) * [-1, 1],
        "r_squared": 1 - unexplained,
        "adjusted_r_squared": 1 - unexplained * (df_model + df_resid) / df_resid,
        "f_value": f,
        "f_p_value": special.fdtrc(df_model, df_resid, f),
        "feature_f_values": feature_f,
        "feature_p_values": special.fdtrc(df_features, df_resid, feature_f),
        "noise_std": noise_levels(factor, solution),
    }


def _total_squares(factor: Factor, is_centered: bool) -> np.ndarray:
    """Return each standardised target's mean square about its mean or zero, or NaN for none."""
    targets = factor.scaling[factor.n_features :]
    if not is_centered:
        return np.where(targets["scale"] > 0, 1, np.nan)
    constant, Z = factor.matrix[:, :1], factor.matrix[:, factor.n_terms :]
    squares = factor.rss + np.square(Z - constant * (constant.T @ Z)).sum(axis=0)
    return np.where(targets["n_distinct"] > 1, squares, np.nan)


def _feature_squares(
    factor: Factor, solution: Solution, relations: Relations
) -> tuple[np.ndarray, np.ndarray]:
    """Return how much the mean square error rises without each feature, and the rank falls.

    In an orthonormal basis of the design, that rise is the squared length of the fit in the
    directions that only the feature's terms reach. So no smaller model need be fitted.
    """
    design, Z = np.hsplit(factor.matrix, [factor.n_terms])
    fit = Z.T @ design @ solution.root.T
    squares, ranks = [], []
    for terms in term_positions(factor.n_features)[1:]:
        directions = solution.root[:, terms] @ relations.estimable_among(terms)
        squares.append(np.square(fit @ np.linalg.qr(directions).Q).sum(axis=1))
        ranks.append(directions.shape[1])
    return np.transpose(squares), np.array(ranks)
