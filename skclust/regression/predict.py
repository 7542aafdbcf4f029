"""Predictions and their score, from the standardised terms: far from 0, the raw terms cancel."""

from collections.abc import Callable
from functools import partial
from operator import add
from typing import Any

import numpy as np

from skclust._core import tuning
from skclust._core import vectors as simd
from skclust._core.blocks import Block, Blocks
from skclust._core.compilation import kernel, subkernel
from skclust._core.public import warn
from skclust._core.threads import map_chunks
from skclust._core.validation import for_kernels, refuse_zero_weight
from skclust.regression.design import STEP, build_design, read_table, transposed
from skclust.regression.estimability import Relations, standardise_rows
from skclust.regression.scaling import pool, refuse_magnitudes, require_finite, standardise


def predict_means(scaling: np.ndarray, scaled: np.ndarray, X: Any) -> np.ndarray:
    """Return the fitted values, with a column for each target."""
    n_rows, n_features = X.shape
    means = np.empty((len(scaled), n_rows))
    if n_rows <= tuning.MIN_PIECE_ROWS:
        _write_means(scaling, scaled, X, means, 0, n_rows)
    else:
        fill = partial(_write_means, scaling, scaled, X, means)
        _map_pieces(fill, n_rows, n_features, n_features + scaled.size / 10)
    return means.T


def means_and_leverages(
    scaling: np.ndarray, scaled: np.ndarray, relations: Relations, X: Any
) -> np.ndarray:
    """Return the fitted values, and last ``a^T (A^T W A)^+ a`` for each row's terms a.

    That is NaN for a row that the design cannot estimate.
    """
    (n_rows, n_features), root = X.shape, relations.root
    means, found = predict_means(scaling, scaled, X), np.empty(n_rows)

    def fill(start: int, stop: int) -> None:
        table, leverages = read_table(Block(X), start, stop), found[start:stop]
        table[:-1] = standardise_rows(scaling[:n_features], relations.epsilons, table[:-1])
        design = build_design(table, n_features)
        whitened = root @ design
        np.einsum("ij,ij->j", whitened, whitened, out=leverages)
        if len(relations.terms):
            leverages[relations.broken_by(design, leverages).any(axis=0)] = np.nan

    _map_pieces(fill, n_rows, 2 * root.shape[1], root.shape[1] + root.size / 40)
    if len(relations.terms) and (n_unknown := np.isnan(found).sum()):
        warn(
            f"The design cannot estimate {n_unknown:,} of {n_rows:,} rows, so their intervals and "
            "standard errors are NaN. They have a value or a combination of values that the "
            "training rows say nothing about, such as a third value of a two-level feature."
        )
    return np.column_stack([means, found])


def r_squared(blocks: Blocks, predict: Callable[[Any], np.ndarray]) -> float:
    """Return the targets' mean R^2, with scikit-learn's values for one row or a constant target."""

    def moments_of(block: Block) -> list[tuple[np.ndarray, float]]:
        predicted = predict(block.X)
        n_rows, n_targets = predicted.shape
        table = read_table(block._replace(X=predicted), 0, n_rows)
        if (n_given := len(table) - n_targets - 1) != n_targets:
            raise ValueError(f"y has {n_given} targets, but the model predicts {n_targets}.")
        table[:n_targets] -= table[n_targets:-1]
        _, scaling, weight = standardise(table, n_targets, True)
        return [(scaling, weight)] if weight else []

    if not (parts := blocks.summarise(moments_of, add)):
        refuse_zero_weight()
    scalings, weights = zip(*parts)
    residuals, y = np.split(pool(np.stack(scalings), np.divide(weights, sum(weights))), 2)
    errors = np.hypot(residuals["center"], residuals["scale"])
    ratios = np.where(y["scale"] > 0, errors * y["gain"], errors > 0)
    return 1 - float(np.mean(ratios**2)) if blocks.n_rows > 1 else np.nan


def _write_means(
    scaling: np.ndarray, scaled: np.ndarray, X: Any, means: np.ndarray, start: int, stop: int
) -> None:
    columns = for_kernels(np.asarray(transposed(X, start, stop), np.float64, "C"))
    if not _evaluate(columns, scaling, scaled, start, means):
        require_finite(columns, len(columns))
        refuse_magnitudes()


def _map_pieces(
    fill: Callable[[int, int], None], n_rows: int, values_per_row: int, nanoseconds_per_row: float
) -> None:
    """Call ``fill`` in the pool, on pieces that stay in cache."""
    step = max(tuning.MIN_PIECE_ROWS, tuning.CACHED_VALUES // values_per_row)

    def fill_chunk(start: int, stop: int) -> None:
        for at in range(start, stop, step):
            fill(at, min(at + step, stop))

    map_chunks(fill_chunk, n_rows, nanoseconds_per_row)


@kernel
def _evaluate(
    columns: np.ndarray, scaling: np.ndarray, scaled: np.ndarray, start: int, out: np.ndarray
) -> bool:
    """Write each target's polynomial by Horner's rule, and say whether all values are finite."""
    n_features, n_rows = columns.shape
    zero_or_nan = simd.splat(0.0, STEP)  # NaN once a value is NaN or infinite.
    for target in range(len(scaled)):
        record = scaling[n_features + target]
        for at in range(0, n_rows, STEP):
            total = simd.splat(scaled[target, 0], STEP)
            term = n_features + 1
            for i in range(n_features):
                inner = simd.splat(scaled[target, 1 + i], STEP)
                for j in range(i, n_features):
                    u_j = _load_scaled(columns, scaling, j, at)
                    inner = simd.multiply_add(u_j, scaled[target, term], inner)
                    term += 1
                total = simd.multiply_add(_load_scaled(columns, scaling, i, at), inner, total)
            total = simd.multiply_add(total, record.scale, record.center)
            if n_rows - at >= STEP:  # A masked store is slower.
                simd.store(out, (target, start + at), total)
            else:
                simd.store_first(out, (target, start + at), total, n_rows - at)
            zero_or_nan += total * 0
    return simd.sum_lanes(zero_or_nan) == 0


@subkernel
def _load_scaled(columns: np.ndarray, scaling: np.ndarray, feature: int, at: int) -> Any:
    values = simd.load_first(columns, (feature, at), STEP, columns.shape[1] - at)
    return (values - scaling[feature].center) * scaling[feature].gain
