"""The F test of a model against pure error (Draper and Smith, Applied Regression Analysis)."""

from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from skclust._core.blocks import Blocks
from skclust._core.distinct import distinct_rows
from skclust.regression.design import read_table
from skclust.regression.predict import predict_means
from skclust.regression.scaling import require_finite
from skclust.regression.solve import Solution
from skclust.regression.tsqr import Factor


class LackOfFit(NamedTuple):
    """What `QuadraticRegressor.lack_of_fit` returns.

    Attributes
    ----------
    f_value, p_value : float or ndarray of shape (n_targets,)
        A small p-value says that a quadratic does not describe the data.
    df_lack_of_fit : float
        The numerator's degrees of freedom: the distinct rows minus the rank.
    df_pure_error : float
        The denominator's: the observations minus the distinct rows.

    Examples
    --------
    >>> from skclust import QuadraticRegressor
    >>> X, y = [[0], [0], [1], [2], [3], [3]], [0.1, -0.1, 1, 8, 27.1, 26.9]
    >>> round(QuadraticRegressor().fit(X, y).lack_of_fit(X, y).p_value, 3)
    0.01
    """

    f_value: Any
    p_value: Any
    df_lack_of_fit: float
    df_pure_error: float


def compare_with_pure_error(
    factor: Factor, solution: Solution, blocks: Blocks, weights_are_counts: bool
) -> LackOfFit:
    """Split the residuals into the mean of each group of equal rows, and the rest."""
    X, residuals, weights = _read_training_rows(factor, solution, blocks, weights_are_counts)
    first, groups, _ = distinct_rows(X)
    df_lack, df_pure = len(first) - solution.n_parameters, solution.n_observations - len(first)
    # Measured from a group's first row, equal readings leave exactly no error.
    gaps = residuals - residuals[:, first[groups]]
    if df_pure <= 0 or not gaps.any():
        raise ValueError(
            "A lack-of-fit test needs replicates, to measure the noise: rows with the same "
            "features and different values of y. There are none."
        )
    if df_lack <= 0:
        raise ValueError(
            f"A lack-of-fit test needs more distinct rows than the {solution.n_parameters} fitted "
            f"terms. With {len(first)}, the fit passes through the mean of each."
        )
    totals = np.bincount(groups, weights)
    mean_gaps = np.array([np.bincount(groups, weights * row) for row in gaps]) / totals
    pure = np.square(gaps - mean_gaps[:, groups]) @ weights
    lack = np.square(residuals[:, first] + mean_gaps) @ totals
    f_values = lack / df_lack / np.where(pure > 0, pure / df_pure, np.nan)
    p_values = special.fdtrc(df_lack, df_pure, f_values)
    return LackOfFit(f_values, p_values, float(df_lack), float(df_pure))


def _read_training_rows(
    factor: Factor, solution: Solution, blocks: Blocks, weights_are_counts: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows that have weight, their standardised residuals, and weights that sum to 1."""
    d, targets = factor.n_features, factor.scaling[factor.n_features :, None]
    table = np.hstack(blocks.summarise(lambda block: [read_table(block, 0, block.X.shape[0])], add))
    require_finite(table, d)
    table = table[:, table[-1] > 0]
    X, y, weights = table[:d].T, table[d:-1], table[-1]
    n_observations = weights.sum() if weights_are_counts else len(weights)
    if len(y) == len(targets) and np.isclose(n_observations, solution.n_observations, 1e-9, 0):
        residuals = (y - predict_means(factor.scaling, solution.scaled, X).T) * targets["gain"]
        weights = weights / weights.sum()
        if np.allclose(np.square(residuals) @ weights, solution.mean_squares, 1e-4, 1e-12):
            return X, residuals, weights
    raise ValueError(
        "A lack-of-fit test needs the X, y and sample_weight that the model was fitted to, and "
        "these have other residuals."
    )
