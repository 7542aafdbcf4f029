"""Least squares on a factor: by the SVD, by QR for many terms of full rank, or with a penalty."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from skclust._core import tuning
from skclust._core.compilation import kernel
from skclust._core.threads import single_threaded_blas
from skclust.regression.householder import triangularise
from skclust.regression.rank import EPSILON, independent_terms, lost_in_rounding
from skclust.regression.scaling import refuse_magnitudes, unscale
from skclust.regression.tsqr import Factor

MAX_SCALE = 1e153  # Above this, the coefficient of a square underflows.
SAFE_SINGULAR_VALUE = 0.01  # Of standardised terms: far above any rounding.
PENALTIES = np.logspace(5, -12, 171)  # Per observation. On standardised terms these serve all data.

# The coefficients, with a row for each target, and a root of the pseudo-inverse of A^T A.
LeastSquares = tuple[np.ndarray, np.ndarray]
# Says which rows of such a root belong to singular values that are only rounding errors.
RankTest = Callable[[np.ndarray], list[int]]


class Solution(NamedTuple):
    """A fitted quadratic. Coefficients have a row for each target, and the constant first."""

    coefficients: np.ndarray  # In the user's units.
    scaled: np.ndarray  # Of the standardised targets on the standardised terms.
    root: np.ndarray  # root.T @ root is the pseudo-inverse of A^T W A. A row for each unit of rank.
    mean_squares: np.ndarray  # Of the standardised residuals.
    dropped: list[int]  # The terms that depend on earlier ones.
    n_observations: float
    n_parameters: float  # The rank or, with a penalty, the trace of the hat matrix.
    alpha: float


def least_squares_svd(A: np.ndarray, Y: np.ndarray, lost: RankTest) -> LeastSquares:
    """Minimise ``|A c - Y|``, then ``|c|``, by ``c = V S^+ U^T Y`` (Golub and Reinsch, 1970)."""
    U, s, Vt = truncated_svd(A, lost)
    root = Vt / s[:, None]
    return Y.T.dot(U).dot(root), root


@np.errstate(all="ignore")
def least_squares_qr(A: np.ndarray, Y: np.ndarray, lost: RankTest) -> LeastSquares | None:
    """Return the same by inverting a triangle, or None if the rank is not full."""
    (n_rows, n_terms), R = A.shape, A
    if n_rows < n_terms:  # With A^T = Q R, the pseudo-inverse is Q R^-T.
        Q, R = linalg.qr(A.T, mode="economic", check_finite=False)
    elif n_rows > n_terms or np.tril(A, -1).any():
        R, Y = np.hsplit(triangularise(np.vstack([A.T, Y.T]), n_terms)[0], [n_terms])
    inverse, is_singular = linalg.lapack.dtrtri(R.T, lower=True)
    root = inverse.T @ Q.T if n_rows < n_terms else inverse
    return None if is_singular or lost(root) else (Y.T @ root, root)


def truncated_svd(A: np.ndarray, lost: RankTest) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the thin SVD, without the singular values that count as zero."""
    U, s, Vt, failed = linalg.lapack.dgesdd(A, 1, 0)
    if failed:  # Divide and conquer can fail to converge where QR iteration does not.
        U, s, Vt = linalg.svd(A, full_matrices=False, lapack_driver="gesvd")
    if s[-1] > SAFE_SINGULAR_VALUE:
        return U, s, Vt
    rank = np.count_nonzero(s > EPSILON * max(s[0], 1))
    kept = np.delete(np.arange(rank), lost(Vt[:rank] / s[:rank, None]))
    return U[:, kept], s[kept], Vt[kept]


def solve(
    factor: Factor, first: int, epsilons: np.ndarray, n: float, alpha: float | None
) -> Solution:
    """Fit the terms from ``first`` on to ``n`` observations. An ``alpha`` of None is chosen."""
    if alpha != 0:
        with single_threaded_blas():
            return _ridge(factor, first, epsilons, n, alpha)
    if tuning.least_squares(factor.n_terms) == "svd":
        return _least_squares(factor, first, epsilons, n, least_squares_svd)
    with single_threaded_blas():
        return _least_squares(factor, first, epsilons, n, least_squares_qr)


def _least_squares(
    factor: Factor, first: int, epsilons: np.ndarray, n: float, method: Callable[..., Any]
) -> Solution:
    """Drop dependent terms or, with fewer rows than terms, take the solution of least norm."""
    n_terms, dropped = factor.n_terms, []
    terms: Any = slice(first, n_terms)
    A, Y = factor.matrix[:, terms], factor.matrix[:, n_terms:]
    lost: RankTest = partial(lost_in_rounding, factor, epsilons, first)
    found = method(A, Y, lost)
    if factor.n_rows >= A.shape[1] and (not found or len(found[1]) < A.shape[1]):
        terms = independent_terms(factor, epsilons, first)
        dropped = np.setdiff1d(np.arange(first, n_terms), terms).tolist()
        A, lost = factor.matrix[:, terms], lambda root: []
        found = method(A, Y, lost) if len(terms) else (Y.T[:, :0], np.empty((0, 0)))
    c, some_root = found or least_squares_svd(A, Y, lost)
    rank = len(some_root)
    rss = factor.rss + np.square(A @ c.T - Y).sum(axis=0) if rank < len(A) else factor.rss
    scaled, root = np.zeros((len(c), n_terms)), np.zeros((rank, n_terms))
    scaled[:, terms], root[:, terms] = c, some_root
    return Solution(_in_users_units(scaled, factor), scaled, root, rss, dropped, n, rank, 0.0)


def _ridge(
    factor: Factor, first: int, epsilons: np.ndarray, n: float, alpha: float | None
) -> Solution:
    """Minimise ``n |A c - Y|^2 + alpha |c|^2``: ridge regression (Hoerl and Kennard, 1970).

    Centring takes out the unpenalised constant.
    """
    n_constants, constant = 1 - first, factor.matrix[:, :1]
    means = n_constants * constant.T @ factor.matrix
    _, A, Y = np.hsplit(factor.matrix - constant * means, [1, factor.n_terms])
    U, s, Vt = truncated_svd(A, partial(lost_in_rounding, factor, epsilons, 1))
    Z = U.T @ Y

    penalties = PENALTIES if alpha is None else np.array([min(alpha / n, 1e300)])
    filters = s**2 / (s**2 + penalties[:, None])
    rss = factor.rss + np.square(Y - U @ Z).sum(axis=0) + (1 - filters) ** 2 @ Z**2
    traces = n_constants + filters.sum(axis=1)
    # Generalised cross-validation (Golub, Heath and Wahba, 1979). Counting the noise as one more
    # parameter keeps it from choosing an exact fit.
    gcv_inverse = np.maximum(1 - (traces + 1) / n, 0) ** 2 / (rss.sum(axis=1) + EPSILON**2)
    best = gcv_inverse.argmax()

    c = (Z.T * filters[best] / s) @ Vt
    scaled = np.hstack([means.T[factor.n_terms :] - c @ means.T[1 : factor.n_terms], c])
    root = np.empty((n_constants + len(s), 0))  # Only its length, the rank, has a use.
    alpha = alpha or float(penalties[best] * n)
    return Solution(
        _in_users_units(scaled, factor), scaled, root, rss[best], [], n, traces[best], alpha
    )


def _in_users_units(scaled: np.ndarray, factor: Factor) -> np.ndarray:
    coefficients = np.zeros(scaled.shape)
    if not unscale_all(scaled, factor.scaling, coefficients):
        refuse_magnitudes()
    return coefficients


@kernel
def unscale_all(scaled: np.ndarray, scaling: np.ndarray, coefficients: np.ndarray) -> bool:
    """Undo the scaling of features and targets, and say whether float64 holds the result."""
    n_features = len(scaling) - len(scaled)
    unscale(scaled, scaling, n_features, coefficients)
    in_range = True
    for row in range(len(scaled)):
        for term in range(scaled.shape[1]):
            coefficients[row, term] *= scaling[n_features + row].scale
            in_range &= np.isfinite(coefficients[row, term])
        coefficients[row, 0] += scaling[n_features + row].center
    for feature in range(n_features):
        in_range &= scaling[feature].scale <= MAX_SCALE
    return in_range
