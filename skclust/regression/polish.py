"""One step of iterative refinement, for the last digits of a small problem's coefficients.

Rounding errors scale with y, so a coefficient that adds little to y loses digits. Fitting the exact
residuals of the first solution recovers them.
"""

import math

import numpy as np

from skclust._core.blocks import Block
from skclust._core.compilation import kernel
from skclust.regression.solution import solve
from skclust.regression.summary import Summary, summarise
from skclust.regression.terms import transposed

MAX_PRODUCTS = 2000  # Rows times coefficients. Exact sums of more would dominate the fit's time.
SMALL_SHARE = 1e-2  # A term that adds this little to y has lost two digits.
SPLITTER = 2.0**27 + 1  # Cuts a float64 into two halves whose products are exact.


def polish(
    block: Block, summary: Summary, coefficients: np.ndarray, fit_intercept: bool
) -> np.ndarray:
    """Return the coefficients, refined if the block is small and any of them has lost digits."""
    n_rows = block.X.shape[0]
    if n_rows * coefficients.size > MAX_PRODUCTS or not _has_small_term(
        coefficients, summary.scaling, 0 if fit_intercept else 1
    ):
        return coefficients
    assert block.y is not None
    with np.errstate(all="ignore"):
        parts = _residual_parts(transposed(block.X, 0, n_rows), block.y, coefficients)
        # Far from the origin, rounded coefficients do not even reproduce y: nothing to refine.
        rounding = np.abs(parts).sum(axis=2).max(axis=0) * np.finfo(np.float64).eps
    if not np.all(rounding < SMALL_SHARE * summary.scaling["scale"][summary.n_features :]):
        return coefficients
    residuals = np.array([list(map(math.fsum, row)) for row in parts.tolist()])
    of_residuals = summarise(block._replace(y=residuals), fit_intercept)
    assert of_residuals is not None
    return coefficients + solve(of_residuals, fit_intercept).coefficients


def _residual_parts(columns: np.ndarray, y: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Return numbers, by row and target, whose sum is the residual to twice the precision."""
    variables = np.vstack([np.ones(len(y)), columns]).T[:, None]
    i, j = np.triu_indices(len(columns) + 1)
    terms, term_errors = _exact_product(variables[..., i], variables[..., j])
    products, errors = _exact_product(terms, -coefficients)
    errors -= term_errors * coefficients
    return np.concatenate([y.reshape(len(y), -1, 1), products, errors], axis=2)


def _exact_product(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rounded product and its rounding error, by Dekker's method."""
    a_high, b_high = (SPLITTER * x - (SPLITTER * x - x) for x in (a, b))
    a_low, b_low = a - a_high, b - b_high
    product = a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


@kernel
def _has_small_term(coefficients: np.ndarray, scaling: np.ndarray, first: int) -> bool:
    n_features = len(scaling) - len(coefficients)
    for row in range(len(coefficients)):
        target = scaling[n_features + row]
        small = SMALL_SHARE * (abs(target.center) + target.scale)
        term = 0
        for i in range(n_features + 1):
            for j in range(i, n_features + 1):
                size = (scaling[i - 1].scale if i else 1.0) * (scaling[j - 1].scale if j else 1.0)
                if term >= first and abs(coefficients[row, term]) * size < small:
                    return True
                term += 1
    return False
