"""Metrics that divide one sum over the features by another.

Bray-Curtis and the boolean metrics all follow from sum |a - b| and sum |a + b|. Jensen-Shannon
has a divergence in place of the first.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skclust._core import tuning
from skclust._core import vectors as simd
from skclust._core.compilation import kernel, subkernel
from skclust._core.memory import aligned_zeros
from skclust._core.rows import Rows, SparseRows, by_layout
from skclust._core.tables import drop_unused_columns, stack_rows
from skclust._core.validation import Points
from skclust._core.vectors import DOUBLE_LANES, round_up

STEP = 2 * DOUBLE_LANES  # Distances are written this many at a time.
_BRAY_CURTIS, _DICE, _JACCARD, _ROGERS, _RUSSELL_RAO, _SOKAL, _YULE, _JENSEN_SHANNON = range(8)
_FORMULAS = {
    "braycurtis": _BRAY_CURTIS,
    "dice": _DICE,
    "jaccard": _JACCARD,
    "rogerstanimoto": _ROGERS,
    "russellrao": _RUSSELL_RAO,
    "sokalsneath": _SOKAL,
    "yule": _YULE,
    "jensenshannon": _JENSEN_SHANNON,
}
_LOG_2 = math.log(2)
# As a float64's bits: the root of 1/2, and one step of the exponent.
_ROOT_HALF_BITS = int(np.float64(0.5**0.5).view(np.int64))
_EXPONENT_ONE = 1 << 52


class Ratio(NamedTuple):
    """What the kernels need to measure one metric."""

    formula: int
    n_features: int
    scratch: np.ndarray  # A row of zeros.


def ratio_formula(metric: Any, *tables: Points) -> int | None:
    """Return the number of the formula that gives SciPy's distances on these rows, if one does."""
    if callable(metric) or metric not in _FORMULAS or not tuning.compiled_ratios():
        return None
    if metric == "jensenshannon":
        are_counts = all(X.min() >= 0 and X.sum(axis=1).all() for X in tables)
        return _JENSEN_SHANNON if are_counts else None
    return _FORMULAS[metric]


def ratio_rows(formula: int, *tables: Points) -> tuple[list[Rows], Ratio]:
    """Return float64 rows for ``measure_row``. Dense ones are transposed, to fill the lanes."""
    n_features = tables[0].shape[1]
    if not any(map(sparse.issparse, tables)):
        columns = [padded_columns(_values(X, formula)) for X in tables]
        return columns, Ratio(formula, n_features, np.zeros(n_features))
    # Only the features in use are numbered, so that memory follows the entries.
    stacked = drop_unused_columns(stack_rows(tables))[0]
    values, edges = _values(stacked, formula), [0, tables[0].shape[0]][: len(tables)]
    rows = [SparseRows(values, stacked.indices, stacked.indptr[at:]) for at in edges]
    return rows, Ratio(formula, n_features, np.zeros(stacked.shape[1]))


def _values(X: Points, formula: int) -> np.ndarray:
    X = X.astype(np.float64, copy=False)
    values = X.data if sparse.issparse(X) else X.T
    if formula == _JENSEN_SHANNON:
        totals = X.sum(axis=1)
        return values / (totals.repeat(np.diff(X.indptr)) if sparse.issparse(X) else totals)
    return values if formula == _BRAY_CURTIS else (values != 0).astype(np.float64)


def padded_columns(values: np.ndarray) -> np.ndarray:
    """Copy a table with a row for each feature into float64 rows of whole steps."""
    # An odd count of steps: at a power of two, the rows would compete for the same cache sets.
    columns = aligned_zeros((len(values), round_up(values.shape[1], STEP) | STEP), np.float64)
    columns[:, : values.shape[1]] = values
    return columns


def ratio_table(A: Points, B: Points, formula: int) -> np.ndarray:
    """Return the distances from each row of ``A`` to each row of ``B``."""
    n_rows, count = A.shape[0], B.shape[0]
    table, order = np.empty((n_rows, round_up(count, STEP))), np.arange(max(n_rows, count))
    rows, ratio = ratio_rows(formula, A, B)
    _fill_table(*rows, count, order, ratio, table)
    return table[:, :count]


@kernel
def _fill_table(A: Rows, B: Rows, count: int, order: Any, ratio: Ratio, table: Any) -> None:
    for row in range(len(table)):
        measure_row(A, row, B, count, order, ratio, table[row])


def _dense_row(A: Rows, at: int, B: Rows, count: int, order: Any, ratio: Ratio, out: Any) -> None:
    formula, n_features, scratch = ratio
    size = 0.0
    for feature in range(len(A)):
        scratch[feature] = A[feature, at]
        size += abs(scratch[feature])
    for first in range(0, count, STEP):
        apart = together = simd.splat(0.0, STEP)
        for feature in range(len(B)):
            values = simd.load(B, (feature, first), STEP)
            apart += _gap(formula, values, simd.splat(scratch[feature], STEP))
            together += simd.absolute(values + scratch[feature])
        simd.store(out, first, _ratio(formula, apart, together, size, n_features))


@by_layout(_dense_row)
def measure_row(A: Rows, at: int, B: Rows, count: int, order: Any, ratio: Ratio, out: Any) -> None:
    """Write the distances from position ``at`` of ``A`` to the first ``count`` positions of ``B``.

    ``order`` gives the sparse row at each position.
    """
    formula, n_features, scratch = ratio
    entries, size = range(A.indptr[order[at]], A.indptr[order[at] + 1]), 0.0
    for entry in entries:
        scratch[A.indices[entry]] = A.data[entry]
        size += abs(A.data[entry])
    for position in range(count):
        apart, together, met = simd.splat(0.0, 1), 0.0, 0.0
        row = order[position]
        for stored in range(np.uint64(B.indptr[row]), np.uint64(B.indptr[row + 1])):
            a, b = scratch[np.uint32(B.indices[stored])], B.data[stored]
            apart += _gap(formula, simd.splat(a, 1), simd.splat(b, 1))
            together, met = together + abs(a + b), met + abs(a)
        unmet = simd.splat(max(size - met, 0.0), 1)
        distance = _ratio(formula, unmet + apart, unmet + together, size, n_features)
        simd.store(out, position, distance)
    for entry in entries:
        scratch[A.indices[entry]] = 0


@subkernel
def _gap(formula: int, a: Any, b: Any) -> Any:
    """Return one feature's part of the first sum, which is ``|a|`` where ``b`` is zero."""
    if formula != _JENSEN_SHANNON:
        return simd.absolute(a - b)
    mean = (a + b) * 0.5
    return simd.select(a != b, a * _log2(a / mean) + b * _log2(b / mean), 0.0)


@subkernel
def _log2(values: Any) -> Any:
    """Return logarithms from the exponent and the series of artanh; a finite number for zero."""
    bits = simd.reinterpret(values, np.int64)
    exponents = (bits - _ROOT_HALF_BITS) & -_EXPONENT_ONE
    near_one = simd.reinterpret(bits - exponents, np.float64)
    ratio = (near_one - 1) / (near_one + 1)  # At most 0.172, so ten terms give every digit.
    series = ratio * 0
    for odd in range(19, 0, -2):
        series = simd.multiply_add(series, ratio * ratio, 2 / _LOG_2 / odd)
    return simd.multiply_add(series, ratio, simd.convert(exponents, np.float64) / _EXPONENT_ONE)


@subkernel
def _ratio(formula: int, apart: Any, together: Any, size: float, n_features: int) -> Any:
    """Return distances from the two sums. ``size`` is the sum of the first row."""
    if formula <= _DICE:  # Dice is Bray-Curtis on booleans.
        return apart / together
    if formula == _JENSEN_SHANNON:
        return simd.square_root(simd.maximum(apart, 0.0) * (_LOG_2 / 2))
    both = (together - apart) * 0.5
    if formula == _JACCARD:
        return simd.select(apart > 0, apart / (apart + both), 0.0)
    if formula == _ROGERS:
        return 2 * apart / (n_features + apart)
    if formula == _RUSSELL_RAO:
        return (n_features - both) / n_features
    if formula == _SOKAL:
        return 2 * apart / (2 * apart + both)
    crossed = (size - both) * (apart - size + both)
    agreeing = both * (n_features - both - apart)
    return simd.select(crossed > 0, 2 * crossed / (agreeing + crossed), 0.0)
