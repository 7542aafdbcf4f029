"""One step of iterative refinement, for the last digits of a small problem's coefficients.

Rounding errors scale with y, so a coefficient that adds little to y loses digits. A fit to the
residuals recovers them, if those are summed in twice the precision (Ogita, Rump and Oishi, 2005).
"""

import numpy as np

from skclust._core.blocks import Block
from skclust._core.compilation import kernel, subkernel
from skclust.regression.design import read_table
from skclust.regression.scaling import unscale
from skclust.regression.solve import Solution
from skclust.regression.tsqr import Factor

MAX_PRODUCTS = 4096  # Rows times coefficients. With more, refinement would dominate the time.
# Far from the origin the terms cancel, and rounded coefficients no longer reproduce y.
MAX_CANCELLATION = 1e13
SPLITTER = 2.0**27 + 1  # Cuts a float64 into two halves whose products are exact.


def refine(block: Block, factor: Factor, solution: Solution) -> None:
    """Improve the coefficients in place, if the block is small."""
    n_rows, coefficients = block.X.shape[0], solution.coefficients
    if n_rows * coefficients.size <= MAX_PRODUCTS:
        table, work = read_table(block, 0, n_rows), np.zeros((2, *coefficients.shape))
        add_correction(table, factor.scaling, factor.weight, solution.root, work, coefficients)


@kernel
def add_correction(
    table: np.ndarray,
    scaling: np.ndarray,
    total_weight: float,
    root: np.ndarray,
    zeros: np.ndarray,
    coefficients: np.ndarray,
) -> None:
    """Add the fit to the residuals. ``zeros`` is room for two arrays like ``coefficients``."""
    gradient, correction = zeros[0], zeros[1]
    if not _add_gradient(table, scaling, total_weight, coefficients, gradient):
        return
    for target in range(len(coefficients)):
        for row in range(len(root)):
            along = dot(root[row], gradient[target])
            for term in range(root.shape[1]):
                correction[target, term] += along * root[row, term]
    unscale(correction, scaling, len(scaling) - len(coefficients), coefficients)


@subkernel
def dot(a: np.ndarray, b: np.ndarray) -> float:
    """Return the product of two short vectors."""
    total = 0.0
    for at in range(len(a)):
        total += a[at] * b[at]
    return total


@subkernel
def _add_gradient(
    table: np.ndarray,
    scaling: np.ndarray,
    total_weight: float,
    coefficients: np.ndarray,
    gradient: np.ndarray,
) -> bool:
    """Add ``A^T W r``, for the standardised design and the residuals. Say if it is reliable."""
    n_features = len(scaling) - len(coefficients)
    for target in range(len(coefficients)):
        limit = MAX_CANCELLATION * scaling[n_features + target].scale
        for sample in range(table.shape[1]):
            point = table[:, sample]
            y = point[n_features + target]
            residual, size = _residual(point[:n_features], y, coefficients[target])
            if not size + 0 * residual < limit:  # Also if the residual is not finite.
                return False
            residual *= point[len(scaling)] / total_weight
            term = 0
            for i in range(n_features + 1):
                left = residual * _scaled(point, scaling, i)
                for j in range(i, n_features + 1):
                    gradient[target, term] += left * _scaled(point, scaling, j)
                    term += 1
    return True


@subkernel
def _scaled(point: np.ndarray, scaling: np.ndarray, i: int) -> float:
    return (point[i - 1] - scaling[i - 1].center) * scaling[i - 1].gain if i else 1.0


@subkernel
def _residual(x: np.ndarray, y: float, coefficients: np.ndarray) -> tuple[float, float]:
    """Return y minus the polynomial, with rounding errors added back, and the terms' size."""
    total, lost, size, term = y, 0.0, 0.0, 0
    for i in range(len(x) + 1):
        for j in range(i, len(x) + 1):
            value, value_error = _exact_product(x[i - 1] if i else 1.0, x[j - 1] if j else 1.0)
            part, part_error = _exact_product(value, -coefficients[term])
            total, total_error = _exact_sum(total, part)
            lost += total_error + part_error - value_error * coefficients[term]
            size += abs(part)
            term += 1
    return total + lost, size


@subkernel
def _exact_sum(a: float, b: float) -> tuple[float, float]:
    """Return the rounded sum and its rounding error, by Knuth's method."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


@subkernel
def _exact_product(a: float, b: float) -> tuple[float, float]:
    """Return the rounded product and its rounding error, by the method of Dekker (1971)."""
    a_high, b_high = SPLITTER * a - (SPLITTER * a - a), SPLITTER * b - (SPLITTER * b - b)
    a_low, b_low = a - a_high, b - b_high
    product = a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
