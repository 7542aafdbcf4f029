"""Inverse prediction, with the interval that inverts the prediction band (Eisenhart, 1939)."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from skclust._core.public import warn
from skclust._core.validation import refuse_non_numbers
from skclust.regression.estimability import TOLERANCE, Relations
from skclust.regression.inference import scaled_noise, t_quantile
from skclust.regression.solve import Solution
from skclust.regression.tsqr import Factor

FLAT = 1e-12  # A standardised curve that rises by less over the training range is level.


class InversePrediction(NamedTuple):
    """What `QuadraticRegressor.inverse_predict` returns.

    Attributes
    ----------
    x : ndarray of shape (n_samples,)
        The x at which the curve equals each reading, or NaN if there is none.
    intervals : ndarray of shape (n_samples, 2)
        The range around `x` in which the prediction interval contains the reading. A limit is
        infinite if that range has no end, or passes the parabola's vertex.

    Examples
    --------
    >>> from skclust import QuadraticRegressor
    >>> model = QuadraticRegressor().fit([[1], [2], [3], [4], [5]], [2.1, 5.9, 12.1, 19.9, 30.0])
    >>> found = model.inverse_predict([12])
    >>> found.x.round(2), found.intervals.round(2)
    (array([3.]), array([[2.91, 3.1 ]]))
    """

    x: np.ndarray
    intervals: np.ndarray


def read_readings(y: Any) -> np.ndarray:
    """Return a number, a vector or a single column as a vector of finite floats."""
    refuse_non_numbers(y, "y")
    y = check_array([y] if np.ndim(y) == 0 else y, ensure_2d=False, dtype=float, input_name="y")
    if y.size != len(y):
        raise ValueError(f"y must have one reading in each row, got shape {y.shape}.")
    return y.ravel()


@np.errstate(all="ignore")
def invert(
    factor: Factor,
    solution: Solution,
    relations: Relations,
    readings: np.ndarray,
    variances: np.ndarray,
    level: float,
) -> InversePrediction:
    """Solve ``c0 + c1 u + c2 u^2 = y`` in standardised units, from the middle of the range."""
    if len(factor.scaling) != 2:
        raise ValueError(
            "inverse_predict needs a model of one feature and one target, but this has "
            f"{factor.n_features} and {len(factor.rss)}."
        )
    (feature, target), (c0, c1, c2) = factor.scaling, solution.scaled[0]
    middle = ((feature["low"] + feature["high"]) / 2 - feature["center"]) * feature["gain"]
    slope = c1 + 2 * c2 * middle
    _require_monotone(feature, slope, c2)
    rises = (readings - target["center"]) * target["gain"] - (c0 + (c1 + c2 * middle) * middle)
    slopes = np.copysign(np.sqrt(slope**2 + 4 * c2 * rises), slope)  # At the solutions.
    u = middle + 2 * rises / (slope + slopes)  # This form of the root does not cancel.

    steps = _steps_to_band(solution, u, slopes, variances, level)
    if len(relations.terms):
        steps[unknown := relations.broken_by(u ** np.c_[:3]).any(axis=0)] = np.nan
        if unknown.any():
            warn(
                "The design cannot estimate the curve between or beyond its two values of the "
                "feature, so the intervals there are NaN."
            )
    x = feature["center"] + feature["scale"] * u
    return InversePrediction(x, x[:, None] + feature["scale"] * steps)


def _require_monotone(feature: Any, middle_slope: float, c2: float) -> None:
    width = (feature["high"] - feature["low"]) * feature["gain"]
    if max(abs(middle_slope), abs(c2) * width) * width < FLAT:
        raise ValueError("The fitted curve is flat, so it cannot be inverted.")
    if abs(middle_slope) < abs(c2) * width * (1 - TOLERANCE):  # It may turn at an end.
        turn = (feature["low"] + feature["high"] - feature["scale"] * middle_slope / c2) / 2
        raise ValueError(
            f"The fitted curve turns at {turn:.6g}, inside the training range from "
            f"{feature['low']:.6g} to {feature['high']:.6g}, so a reading could mean two values. "
            "Fit the rows on one side of the turn."
        )


def _steps_to_band(
    solution: Solution, u: np.ndarray, slopes: np.ndarray, variances: np.ndarray, level: float
) -> np.ndarray:
    """Return the nearest steps down and up from each u at which the band's edge meets the reading.

    There the curve's squared change equals the band's squared half-width: a quartic in the step.
    """
    c2, root = solution.scaled[0, 2], solution.root / solution.n_observations**0.5
    reach = t_quantile(solution, level) * scaled_noise(solution)[0]
    # The curve's standard error is the noise times the length of a + b step + c step^2.
    a, b, c = u[:, None] ** [0, 1, 2] @ root.T, root[:, 1] + 2 * np.outer(u, root[:, 2]), root[:, 2]
    squared_error = [
        variances + np.vecdot(a, a),
        2 * np.vecdot(a, b),
        np.vecdot(b, b) + 2 * a @ c,
        2 * b @ c,
        c @ c,
    ]
    squared_change = [0, 0, slopes**2, 2 * slopes * c2, c2**2]
    quartic = [change - reach**2 * error for change, error in zip(squared_change, squared_error)]

    # The roots in 1 / step are this matrix's eigenvalues, and the largest are the most accurate.
    companions = np.tile(np.eye(4, k=-1), (len(u), 1, 1))
    companions[:, 0] = -np.column_stack([higher / quartic[0] for higher in quartic[1:]])
    is_valid = np.isfinite(companions).all(axis=(1, 2))
    roots = np.linalg.eigvals(companions[is_valid])
    real = np.where(roots.imag == 0, roots.real, 0)
    largest = np.column_stack([(-real).max(axis=1, initial=0), real.max(axis=1, initial=0)])
    steps = np.outer(u * reach, [0, 0])  # Zero for an exact fit, and NaN where either is.
    steps[is_valid] = [-1, 1] / np.abs(largest)
    past_turn = (slopes[:, None] + 2 * c2 * steps) * slopes[:, None] < 0
    return np.where(past_turn, steps * np.inf, steps)
