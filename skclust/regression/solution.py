"""From a summary to the coefficients and their uncertainty, through the SVD."""

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg

from skclust._core.compilation import kernel
from skclust._core.threads import single_threaded_blas
from skclust.regression.inputs import refuse_magnitudes
from skclust.regression.summary import Summary
from skclust.regression.terms import count_terms, unscale

# Singular values below this share of the largest are taken for rounding. It does not grow with the
# rows, so that weights equal repeated rows.
RANK_TOLERANCE = 1e-12
# One feature's count of distinct values bounds its rank exactly, so no margin is needed there.
ONE_FEATURE_TOLERANCE = float(np.finfo(np.float64).eps)
MAX_SCALE = 1e153  # Above this, the coefficient of a square underflows.
MAX_SMALL_TERMS = 32  # Up to here the SVD is quick, and LAPACK starts no threads to hold.


class Solution(NamedTuple):
    """The least-squares solution. Coefficients have a row a target, and the constant first."""

    coefficients: np.ndarray  # In the user's units.
    scaled: np.ndarray  # Of the scaled targets on the scaled terms.
    singular: np.ndarray
    root: np.ndarray  # root.T @ root is the pseudo-inverse of A^T W A. A row for each unit of rank.
    mean_squares: np.ndarray  # Of the scaled residuals.


def solve(summary: Summary, fit_intercept: bool) -> Solution:
    """Return the solution whose scaled coefficients have the least norm."""
    factor, n_terms = summary.factor, count_terms(summary.n_features)
    if n_terms <= MAX_SMALL_TERMS:
        return _solve(summary, factor, n_terms, fit_intercept)
    with single_threaded_blas():
        # A merge of few rows leaves most of the factor zero, and the SVD can skip that.
        solution = _solve(summary, factor[factor.any(axis=1)], n_terms, fit_intercept)
    n_missing = n_terms - (not fit_intercept) - len(solution.singular)
    return solution._replace(singular=np.append(solution.singular, np.zeros(n_missing)))


def _solve(summary: Summary, factor: np.ndarray, n_terms: int, fit_intercept: bool) -> Solution:
    design, targets = factor[:, 0 if fit_intercept else 1 : n_terms], factor[:, n_terms:].T
    left, singular, root = _pseudo_inverse(design, summary, fit_intercept)
    if not fit_intercept:
        root = np.hstack([np.zeros((len(root), 1)), root])
    projected = targets.dot(left)
    scaled = projected.dot(root)
    mean_squares = summary.leftover
    if len(root) < len(factor):
        mean_squares = mean_squares + np.square(targets - projected @ left.T).sum(axis=1)

    coefficients = np.zeros(scaled.shape)
    unscale(scaled, summary.scaling, summary.n_features, coefficients)
    if not _unscale_targets(coefficients, summary.scaling):
        refuse_magnitudes()
    return Solution(coefficients, scaled, singular * math.sqrt(summary.weight), root, mean_squares)


def _pseudo_inverse(
    design: np.ndarray, summary: Summary, fit_intercept: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return ``U``, the singular values and ``S^-1 V^T``, without directions beyond the rank."""
    n_rows, n_terms = design.shape
    if n_rows == n_terms > MAX_SMALL_TERMS and _could_be_regular(design):
        # At full rank, U S^-1 V^T is the transposed inverse, which is cheaper than U and V.
        singular = linalg.svdvals(design, check_finite=False)
        if _rank(singular, summary, fit_intercept) == n_terms:
            return np.eye(n_terms), singular, np.ascontiguousarray(np.linalg.inv(design.T))
    left, singular, right = _svd(design)
    if (rank := _rank(singular, summary, fit_intercept)) < len(singular):
        left, right = left[:, :rank], right[:rank]
    return left, singular, np.divide(right, singular[:rank, None], order="C")


def _could_be_regular(design: np.ndarray) -> bool:
    """A dependent term usually leaves a row of rounding errors in the factor."""
    return np.abs(design).max(axis=1).min() > RANK_TOLERANCE


def _svd(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if len(matrix) < matrix.shape[1]:  # LAPACK is quicker on tall matrices.
        left, singular, right = _svd(matrix.T)
        return right.T, singular, left.T
    left, singular, right, failed = linalg.lapack.dgesdd(matrix, 1, 0)  # With thin vectors.
    if failed:  # Divide and conquer can fail to converge where QR iteration does not.
        return linalg.svd(matrix, full_matrices=False, lapack_driver="gesvd")
    return left, singular, right


def _rank(singular: np.ndarray, summary: Summary, fit_intercept: bool) -> int:
    values, tolerance = singular.tolist(), RANK_TOLERANCE
    if summary.n_features == 1:
        *_, low, high, n_distinct = summary.scaling.item(0)
        zero_is_lost = not fit_intercept and n_distinct < 3 and 0 in (low, high)
        values, tolerance = values[: int(n_distinct) - zero_is_lost], ONE_FEATURE_TOLERANCE
    while values and values[-1] <= tolerance * values[0]:
        values.pop()
    return len(values)


@kernel
def _unscale_targets(coefficients: np.ndarray, scaling: np.ndarray) -> bool:
    """Bring each row to its target's units, and say whether float64 holds the result."""
    n_features = len(scaling) - len(coefficients)
    poison = 0.0
    for row in range(len(coefficients)):
        for term in range(coefficients.shape[1]):
            coefficients[row, term] *= scaling[n_features + row].scale
            poison += 0 * coefficients[row, term]
        coefficients[row, 0] += scaling[n_features + row].center
    for feature in range(n_features):
        poison += scaling[feature].scale > MAX_SCALE
    return poison == 0


def noise_levels(summary: Summary, solution: Solution) -> np.ndarray:
    """Estimate each target's noise, as a standard deviation. NaN with no degrees of freedom."""
    freedom = summary.weight - len(solution.root)
    # Fractional weights that sum to the rank leave a rounding error, not a degree of freedom.
    inflation = summary.weight / freedom if freedom > RANK_TOLERANCE * summary.weight else np.nan
    scales = summary.scaling["scale"][summary.n_features :]
    return scales * np.sqrt(solution.mean_squares * inflation)


def standard_errors(summary: Summary, solution: Solution) -> np.ndarray:
    """Return the standard error of each coefficient, in the user's units."""
    root = np.zeros(solution.root.shape)
    unscale(solution.root, summary.scaling, summary.n_features, root)
    norms = np.hypot.reduce(root, initial=0)  # A sum of squares could overflow.
    return np.outer(noise_levels(summary, solution) / math.sqrt(summary.weight), norms)
