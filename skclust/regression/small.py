"""A tiny fit in one kernel, since the Python between its steps would take most of the time.

The steps are the usual ones. Only the SVD differs, as a kernel cannot call LAPACK.
"""

import math

import numpy as np

from skclust._core import tuning
from skclust._core.blocks import Block
from skclust._core.compilation import kernel, subkernel
from skclust.regression.design import count_terms, read_table
from skclust.regression.householder import TILE_ROWS, reflect_rows
from skclust.regression.rank import EPSILON
from skclust.regression.refine import MAX_PRODUCTS, add_correction, dot
from skclust.regression.scaling import SCALING, standardise_in_place
from skclust.regression.solve import SAFE_SINGULAR_VALUE, Solution, unscale_all
from skclust.regression.tsqr import Factor

MAX_SWEEPS = 30  # Jacobi's method needs about five.


def fit_small(block: Block, weights_are_counts: bool) -> tuple[Factor, Solution] | None:
    """Fit with an intercept and no penalty. Return None unless the problem is small and plain."""
    n_rows, n_features = block.X.shape
    n_terms = count_terms(n_features)
    if n_rows < n_terms or not tuning.one_kernel_regression(n_rows, n_terms):
        return None
    table = read_table(block, 0, n_rows)
    n_targets = len(table) - 1 - n_features
    scaling, n_columns = np.empty(len(table) - 1, SCALING), n_terms + n_targets
    matrix, rss = np.zeros((n_terms, n_columns)), np.zeros(n_targets)
    root, results = np.empty((n_terms, n_terms)), np.zeros((4, n_targets, n_terms))
    tile = np.empty((n_columns, TILE_ROWS))
    weight = _fit(table, table.copy(), tile, scaling, matrix, rss, root, results)
    if not weight:
        return None
    n_observations = weight if weights_are_counts else n_rows
    solution = Solution(results[0], results[1], root, rss, [], n_observations, n_terms, 0.0)
    return Factor(n_features, n_rows, weight, scaling, matrix, rss), solution


@kernel
def _fit(
    table: np.ndarray,
    standardised: np.ndarray,
    tile: np.ndarray,
    scaling: np.ndarray,
    matrix: np.ndarray,
    rss: np.ndarray,
    root: np.ndarray,
    results: np.ndarray,
) -> float:
    """Return the total weight, or 0 for a row without weight, a bad value or a doubtful rank."""
    coefficients, scaled, n_rows = results[0], results[1], table.shape[1]
    for row in range(n_rows):
        if table[-1, row] == 0:
            return 0.0
    weight = standardise_in_place(standardised, np.bool_(True), scaling)
    if math.isnan(weight):
        return 0.0
    reflect_rows(standardised, len(scaling) - len(rss), tile, matrix, rss)
    if not (_solve(matrix, root, scaled) and unscale_all(scaled, scaling, coefficients)):
        return 0.0
    if n_rows * coefficients.size <= MAX_PRODUCTS:
        add_correction(table, scaling, weight, root, results[2:], coefficients)
    return weight


@subkernel
def _solve(matrix: np.ndarray, root: np.ndarray, scaled: np.ndarray) -> bool:
    """Find ``c = V S^-1 U^T Z`` for ``[F | Z]``, and say whether every singular value is safe."""
    n_terms = len(root)
    for row in range(n_terms):
        if abs(matrix[row, row]) <= SAFE_SINGULAR_VALUE:  # The least singular value is no larger.
            return False
    if not _rotate_rows(matrix):
        return False
    for row in range(n_terms):
        square = dot(matrix[row, :n_terms], matrix[row, :n_terms])
        if square <= SAFE_SINGULAR_VALUE**2:
            return False
        for term in range(n_terms):
            root[row, term] = matrix[row, term] / square
            for target in range(len(scaled)):
                scaled[target, term] += matrix[row, n_terms + target] * root[row, term]
    return True


@subkernel
def _rotate_rows(matrix: np.ndarray) -> bool:
    """Turn ``[F | Z]`` into ``[S V^T | U^T Z]``, an equivalent factor, and say if that converged.

    The one-sided Jacobi SVD (Hestenes, 1958) rotates pairs of rows until all are orthogonal.
    """
    n_terms = len(matrix)
    for _ in range(MAX_SWEEPS):
        is_done = True
        for i in range(n_terms):
            for j in range(i):
                a, b = matrix[i, :n_terms], matrix[j, :n_terms]
                aa, bb, ab = dot(a, a), dot(b, b), dot(a, b)
                if ab * ab <= (n_terms * EPSILON) ** 2 * aa * bb:
                    continue
                is_done, cotangent = False, (bb - aa) / (2 * ab)  # Of twice the angle.
                tangent = 1 / (cotangent + math.copysign(math.sqrt(1 + cotangent**2), cotangent))
                cosine = 1 / math.sqrt(1 + tangent**2)
                for column in range(matrix.shape[1]):
                    x, y = matrix[i, column], matrix[j, column]
                    matrix[i, column] = cosine * (x - tangent * y)
                    matrix[j, column] = cosine * (y + tangent * x)
        if is_done:
            return True
    return False
