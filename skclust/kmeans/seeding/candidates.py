"""Squared distances from some rows to a few of them, in one pass and with no copy of the rows."""

from typing import Any

import numpy as np
from llvmlite import ir

from skclust._core import vectors as simd
from skclust._core.compilation import subkernel
from skclust._core.memory import aligned_zeros
from skclust._core.rows import Rows, by_layout, squared_distance
from skclust._core.validation import Points
from skclust._core.vectors import LANES, round_up
from skclust._core.vectors.vector import INT32, Vector, primitive

TRIALS = 4  # Candidates measured in one pass.
_PREFETCHED_VALUES = 512
_LEAST_TRUSTED = 1e-30  # Below this, float32 squares may have vanished.
_TRUSTED_FRACTION = 1e-7  # A difference of float64 squares this far below them still has 8 digits.


def candidate_table(X: Points) -> np.ndarray:
    """Return room for the candidates' values: a line for each, or for each sparse feature."""
    if isinstance(X, np.ndarray):
        return aligned_zeros((TRIALS, round_up(X.shape[1], LANES)), X.dtype)
    return np.zeros((X.shape[1], TRIALS))


def _measure_dense(
    X: Rows, rows: np.ndarray, candidates: np.ndarray, table: np.ndarray, out: np.ndarray
) -> None:
    lanes, n_features = simd.lanes_of(X), X.shape[1]
    for trial in range(TRIALS):
        for feature in range(0, n_features, lanes):
            place = rows[candidates[trial]], feature
            simd.store(
                table, (trial, feature), simd.load_first(X, place, lanes, n_features - feature)
            )
    ahead = 1 + _PREFETCHED_VALUES // (n_features + lanes)
    for at in range(len(rows)):
        row, upcoming = rows[at], rows[min(at + ahead, len(rows) - 1)]
        a = b = c = d = simd.splat(X.dtype.type(0), lanes)
        for feature in range(0, n_features, lanes):
            simd.prefetch(X, (upcoming, feature))
            values = simd.load_first(X, (row, feature), lanes, n_features - feature)
            a = simd.add_square(values - simd.load(table, (0, feature), lanes), a)
            b = simd.add_square(values - simd.load(table, (1, feature), lanes), b)
            c = simd.add_square(values - simd.load(table, (2, feature), lanes), c)
            d = simd.add_square(values - simd.load(table, (3, feature), lanes), d)
        distances = simd.convert(_sum_each(a, b, c, d), np.float64)
        _store_column(out, at, distances)
        if simd.mask_bits(distances < _LEAST_TRUSTED):
            for trial in range(TRIALS):
                out[trial, at] = squared_distance(X, row, table, trial)


@by_layout(_measure_dense)
def measure_candidates(
    X: Rows, rows: np.ndarray, candidates: np.ndarray, table: np.ndarray, out: np.ndarray
) -> None:
    """Write ``|X[rows[at]] - X[rows[candidates[trial]]]|^2`` in ``out[trial, at]``."""
    norms = simd.local_array(TRIALS, np.float64)
    for trial in range(TRIALS):
        norms[trial] = _scatter(X, rows[candidates[trial]], 1.0, table, trial)
    for at in range(len(rows)):
        products, norm = simd.splat(0.0, TRIALS), 0.0
        for entry in range(X.indptr[rows[at]], X.indptr[rows[at] + 1]):
            value = np.float64(simd.element(X.data, entry))
            column = simd.load(table, (simd.element(X.indices, entry), 0), TRIALS)
            products, norm = simd.multiply_add(column, value, products), norm + value * value
        squares = simd.load(norms, 0, TRIALS) + norm
        distances = squares - 2 * products
        _store_column(out, at, distances)
        doubtful = simd.mask_bits(distances < squares * _TRUSTED_FRACTION)
        while doubtful:
            trial = simd.lowest_bit(doubtful)
            out[trial, at] = _distance_between(X, rows[at], rows[candidates[trial]])
            doubtful &= doubtful - 1
    for trial in range(TRIALS):
        _scatter(X, rows[candidates[trial]], 0.0, table, trial)


@primitive
def _sum_each(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Return four vectors' sums as one vector, in half the steps of summing them apart."""

    def emit(_: Any, builder: Any, __: Any, vectors: Any) -> Any:
        def halve(left: Any, right: Any, run: int, n_inputs: int = 2) -> Any:
            """Add the halves of each run of lanes, and put the two results side by side."""
            low = [lane for lane in range(n_inputs * left.type.count) if lane % run < run // 2]
            picks = ([lane + shift for lane in low] for shift in (0, run // 2))
            masks = (ir.Constant(ir.VectorType(INT32, len(low)), lanes) for lanes in picks)
            return builder.fadd(*(builder.shuffle_vector(left, right, mask) for mask in masks))

        first, second = (halve(vectors[at], vectors[at + 1], a.lanes) for at in (0, 2))
        total = halve(first, second, a.lanes // 2)
        while total.type.count > TRIALS:
            total = halve(total, total, total.type.count // TRIALS, n_inputs=1)
        return total

    return Vector(a.dtype, TRIALS)(a, b, c, d), emit


@subkernel
def _store_column(out: np.ndarray, at: int, distances: Any) -> None:
    line = simd.local_array(TRIALS, np.float64)
    simd.store(line, 0, distances)
    for trial in range(TRIALS):
        out[trial, np.uintp(at)] = line[trial]


@subkernel
def _scatter(X: Rows, row: int, factor: float, table: np.ndarray, trial: int) -> float:
    """Write a multiple of a sparse row in the table, and return the row's squared length."""
    norm = 0.0
    for entry in range(X.indptr[row], X.indptr[row + 1]):
        value = np.float64(X.data[entry])
        table[X.indices[entry], trial] = factor * value
        norm += value * value
    return norm


@subkernel
def _distance_between(X: Rows, row: int, other: int) -> float:
    """Return the squared distance between two sparse rows, by direct differences."""
    a, a_stop, b, b_stop = X.indptr[row], X.indptr[row + 1], X.indptr[other], X.indptr[other + 1]
    total = 0.0
    while a < a_stop or b < b_stop:
        in_a = b == b_stop or (a < a_stop and X.indices[a] <= X.indices[b])
        in_b = a == a_stop or (b < b_stop and X.indices[b] <= X.indices[a])
        gap = (np.float64(X.data[a]) if in_a else 0.0) - (X.data[b] if in_b else 0.0)
        total, a, b = total + gap * gap, a + in_a, b + in_b
    return total
