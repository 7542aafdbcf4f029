"""Bray-Curtis and the boolean metrics, which all follow from sum |a - b| and sum |a + b|."""

from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from skclust._core.compilation import kernel, subkernel
from skclust._core.rows import Rows, by_layout, kernel_rows
from skclust._core.validation import Points
from skclust._core.vectors import (
    DOUBLE_LANES,
    absolute,
    aligned_zeros,
    load,
    round_up,
    select,
    splat,
    store,
)

STEP = 2 * DOUBLE_LANES  # Distances are written this many at a time.
_NAMES = ("braycurtis", "dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
_BRAY_CURTIS, _DICE, _JACCARD, _ROGERS_TANIMOTO, _RUSSELL_RAO, _SOKAL_SNEATH, _YULE = range(7)


def ratio_formula(metric: Any, *tables: Points) -> int | None:
    """Return the number of the formula that gives SciPy's distances on these rows, if one does."""
    if metric not in _NAMES:
        return None
    values = (X.data if sparse.issparse(X) else X for X in tables)
    if metric == "braycurtis" or _reads_truth(metric) or all((v == (v != 0)).all() for v in values):
        return _NAMES.index(metric)
    return None


@cache
def _reads_truth(metric: str) -> bool:
    """Say whether SciPy takes any nonzero value as true. That varies with metric and release."""
    probe = np.array([[2.0, 0, -3, 0, 5, 1, 0], [7, 4, 0, 0, 5, 0, 0]])
    return bool(
        cdist(probe[:1], probe[1:], metric) == cdist(probe[:1] != 0, probe[1:] != 0, metric)
    )


def ratio_rows(X: Points, formula: int) -> Rows:
    """Return float64 rows for ``measure_row``. Dense ones are transposed, to fill the lanes."""
    if sparse.issparse(X):
        data = X.data if formula == _BRAY_CURTIS else X.data != 0
        return kernel_rows(X)._replace(data=data.astype(np.float64))
    columns = aligned_zeros((X.shape[1], round_up(len(X), STEP)), np.float64)
    columns[:, : len(X)] = X.T if formula == _BRAY_CURTIS else X.T != 0
    return columns


def ratio_table(A: Points, B: Points, formula: int) -> np.ndarray:
    """Return the distances between the rows of two sparse matrices."""
    table = np.empty((A.shape[0], round_up(B.shape[0], STEP)))
    scratch, order = np.zeros(A.shape[1]), np.arange(max(A.shape[0], B.shape[0]))
    _fill_table(ratio_rows(A, formula), ratio_rows(B, formula), order, formula, scratch, table)
    return table[:, : B.shape[0]]


@kernel
def _fill_table(
    A: Rows, B: Rows, order: np.ndarray, formula: int, scratch: np.ndarray, table: np.ndarray
) -> None:
    for row in range(len(table)):
        measure_row(A, row, B, len(B.indptr) - 1, order, formula, scratch, table[row])


def _measure_dense_row(
    A: Rows, at: int, B: Rows, count: int, order: Any, formula: int, scratch: Any, out: Any
) -> None:
    size = 0.0
    for feature in range(len(A)):
        scratch[feature] = A[feature, at]
        size += abs(scratch[feature])
    for first in range(0, count, STEP):
        apart = together = splat(0.0, STEP)
        for feature in range(len(B)):
            values = load(B, (feature, first), STEP)
            apart += absolute(values - scratch[feature])
            together += absolute(values + scratch[feature])
        store(out, first, _ratio(formula, apart, together, size, len(B)))


@by_layout(_measure_dense_row)
def measure_row(
    A: Rows, at: int, B: Rows, count: int, order: Any, formula: int, scratch: Any, out: Any
) -> None:
    """Write the distances from position ``at`` of ``A`` to the first ``count`` positions of ``B``.

    ``order`` gives the sparse row at each position. ``scratch`` is a row of zeros.
    """
    entries, size = range(A.indptr[order[at]], A.indptr[order[at] + 1]), 0.0
    for entry in entries:
        scratch[A.indices[entry]] = A.data[entry]
        size += abs(A.data[entry])
    for position in range(count):
        apart = together = met = 0.0
        row = order[position]
        for stored in range(np.uint64(B.indptr[row]), np.uint64(B.indptr[row + 1])):
            a, b = scratch[np.uint32(B.indices[stored])], B.data[stored]
            apart, together, met = apart + abs(a - b), together + abs(a + b), met + abs(a)
        unmet = splat(max(size - met, 0.0), 1)
        store(out, position, _ratio(formula, unmet + apart, unmet + together, size, len(scratch)))
    for entry in entries:
        scratch[A.indices[entry]] = 0


@subkernel
def _ratio(formula: int, apart: Any, together: Any, size: float, n_features: int) -> Any:
    """Return distances from the two sums. ``size`` is the sum of the first row."""
    if formula <= _DICE:  # Dice is Bray-Curtis on booleans.
        return apart / together
    both = (together - apart) * 0.5
    if formula == _JACCARD:
        return select(apart > 0, apart / (apart + both), 0.0)
    if formula == _ROGERS_TANIMOTO:
        return 2 * apart / (n_features + apart)
    if formula == _RUSSELL_RAO:
        return (n_features - both) / n_features
    if formula == _SOKAL_SNEATH:
        return 2 * apart / (2 * apart + both)
    crossed = (size - both) * (apart - size + both)
    return select(crossed > 0, 2 * crossed / (both * (n_features - both - apart) + crossed), 0.0)
