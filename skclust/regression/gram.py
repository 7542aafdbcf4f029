"""The factor of a wide design through BLAS, in half the arithmetic of Householder's method.

The Cholesky factor of ``A^T A`` is R, but forming that product squares the condition number. So it
is trusted only for the strong terms, which are far from dependent. A second pass takes residuals
of the weak terms and the targets on the strong terms, and factors those by reflections.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular

from skclust._core.vectors import aligned_empty
from skclust.regression.householder import absorb
from skclust.regression.terms import fill_design

# A term is strong if this share of its square is unexplained by the stronger ones.
STRONG_SHARE = 1e-3
# Long enough for BLAS to reach its speed, short enough to stay in cache. At a power of two, all
# rows of the panel would compete for the same cache sets.
PANEL_ROWS = 248


def factor_table(
    table: np.ndarray, scaling: np.ndarray, n_features: int, total_weight: float, n_terms: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the factor, triangular up to an order of the terms, and the leftover."""
    n_columns = n_terms + len(scaling) - n_features
    panel = aligned_empty((n_columns, PANEL_ROWS), np.float64)
    terms, targets = panel[:n_terms], panel[n_terms:]

    def refill_panel() -> Iterator[None]:
        for start in range(0, table.shape[1], PANEL_ROWS):
            yield fill_design(table, scaling, n_features, total_weight, start, panel)

    products = np.zeros((n_columns, n_terms))
    for _ in refill_panel():
        products[:n_terms] += terms @ terms.T
        products[n_terms:] += targets @ terms.T
    strong, triangle = _strong_terms(products[:n_terms])
    rest = np.delete(np.arange(n_columns), strong)
    fits = np.zeros((len(rest), n_terms))
    fits[:, strong] = cho_solve((triangle, False), products[np.ix_(rest, strong)].T).T

    weak_factor, leftover = np.zeros((n_terms - len(strong), len(rest))), np.zeros(len(targets))
    missed = np.zeros_like(fits)  # Zero but for the rounding of the first pass.
    for _ in refill_panel():
        residuals = panel[rest] - fits @ terms
        missed += residuals @ terms.T
        absorb(residuals, weak_factor, leftover)

    factor = np.zeros((n_terms, n_columns))
    factor[: len(strong), strong] = triangle
    factor[: len(strong), rest] = triangle @ fits[:, strong].T
    factor[: len(strong), rest] += solve_triangular(triangle, missed[:, strong].T, trans="T")
    factor[len(strong) :, rest] = weak_factor
    return factor, leftover


def _strong_terms(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pick the strong terms by pivoted Cholesky, and return them with their triangle."""
    norms = np.sqrt(gram.diagonal())
    norms[norms == 0] = 1
    upper, order, count, _ = lapack.dpstrf(gram / np.outer(norms, norms), tol=STRONG_SHARE)
    strong = order[:count] - 1
    return strong, np.triu(upper[:count, :count]) * norms[strong]
