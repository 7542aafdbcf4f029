"""Standardisation of the features and targets by their weighted moments, and the way back.

The moments of pieces are pooled, as in Chan, Golub and LeVeque (1979).
"""

import math
from typing import Any, NoReturn

import numpy as np

from skclust._core import vectors as simd
from skclust._core.compilation import kernel, subkernel

# One record a variable. Its standardised value is ``(value - center) * gain``. The gain is
# 1 / scale, or 0 for a constant. Distinct values are counted up to the three that a parabola needs.
SCALING = np.dtype(
    [(name, np.float64) for name in ("center", "scale", "gain", "low", "high", "n_distinct")]
)
LANES = 2 * simd.DOUBLE_LANES  # Two registers, so that one addition need not wait for the last.


def standardise(
    table: np.ndarray, n_features: int, centered: bool, weighted: bool = True
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the table of the samples that have weight, their scaling, and their total weight.

    The variables are standardised, perhaps in place, and the weights sum to 1.
    """
    if weighted and not table[-1].all():
        require_finite(table, n_features)  # NaN is an error even in a sample with no weight.
        table = table.compress(table[-1] > 0, axis=1)
    scaling = np.empty(len(table) - 1, SCALING)
    weight = standardise_in_place(table, centered, scaling) if table.size else 0.0
    if math.isnan(weight):
        require_finite(table, n_features)
        refuse_magnitudes()
    return table, scaling, weight


@kernel
def standardise_in_place(table: np.ndarray, centered: bool, scaling: np.ndarray) -> float:
    """Return the total weight, or stop with NaN at a variable whose scaling is not finite."""
    weights = table[-1]
    sums = simd.splat(0.0, LANES)
    for at in range(0, len(weights), LANES):
        sums += simd.load_first(weights, at, LANES, len(weights) - at)
    total = simd.sum_lanes(sums)
    for at in range(len(weights)):
        weights[at] /= total

    for variable in range(len(scaling)):
        values, record = table[variable], scaling[variable]
        record.low, record.high = _extremes(values, weights)
        mean, _, _ = _moments(values, weights, record.low, record.low, record.high)
        _, spread, any_between = _moments(values, weights, mean, record.low, record.high)
        center, scale = (mean, spread) if centered else (0.0, math.hypot(mean, spread))
        gain = 1 / scale if scale else 0.0
        if not math.isfinite(scale + gain):
            return math.nan
        record.center, record.scale, record.gain = center, scale, gain
        record.n_distinct = 1 + (record.high > record.low) + any_between
        for at in range(len(values)):
            values[at] = (values[at] - center) * gain
    return total


@subkernel
def _extremes(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    low = high = simd.splat(values[0], LANES)
    for at in range(0, len(values), LANES):
        present = simd.load_first(weights, at, LANES, len(values) - at) > 0
        some = simd.select(present, simd.load_first(values, at, LANES, len(values) - at), values[0])
        low, high = simd.minimum(some, low), simd.maximum(some, high)
    return simd.min_lanes(low), simd.max_lanes(high)


@subkernel
def _moments(
    values: np.ndarray, weights: np.ndarray, origin: float, low: float, high: float
) -> tuple[float, float, bool]:
    """Return the mean, the root mean square about ``origin``, and if a third value occurs."""
    unit = high - low if high > low else 1.0  # In this unit no square overflows or vanishes.
    first = second = simd.splat(0.0, LANES)
    between = 0
    for at in range(0, len(values), LANES):
        weight = simd.load_first(weights, at, LANES, len(values) - at)
        some = simd.select(weight > 0, simd.load_first(values, at, LANES, len(values) - at), low)
        gaps = (some - origin) * (1 / unit)
        first = simd.multiply_add(weight, gaps, first)
        second = simd.multiply_add(weight * gaps, gaps, second)
        between |= simd.mask_bits((some > low) & (some < high))
    mean = origin + unit * simd.sum_lanes(first)
    return mean, unit * math.sqrt(simd.sum_lanes(second)), between != 0


@np.errstate(all="ignore")
def pool(parts: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Return a union's scaling, from each part's scaling (a row) and fraction of the weight."""
    pooled = np.zeros(parts.shape[1], SCALING)
    # Measured from one part's centre, a constant keeps its exact value and a scale of zero.
    origin = parts["center"][fractions.argmax()]
    pooled["center"] = origin + fractions @ (parts["center"] - origin)
    spreads = np.hypot(parts["scale"], parts["center"] - pooled["center"])
    pooled["scale"] = np.hypot.reduce(spreads * np.sqrt(fractions)[:, None])
    np.divide(1, pooled["scale"], out=pooled["gain"], where=pooled["scale"] > 0)
    if not np.isfinite(pooled["scale"] + pooled["gain"]).all():
        refuse_magnitudes()

    pooled["low"], pooled["high"] = parts["low"].min(axis=0), parts["high"].max(axis=0)
    ends = np.concatenate([parts["low"], parts["high"]])
    between = ((pooled["low"] < ends) & (ends < pooled["high"])).any(axis=0)
    between |= (parts["n_distinct"] == 3).any(axis=0)
    pooled["n_distinct"] = 1 + (pooled["low"] < pooled["high"]) + between
    return pooled


@kernel
def unscale(scaled: np.ndarray, scaling: np.ndarray, n_features: int, out: np.ndarray) -> None:
    """Rewrite each row, a polynomial in the standardised features, as one in the features.

    Substitutes ``u_i = slope_i x_i + offset_i`` in each term, and adds the result to ``out``.
    """
    for row in range(len(scaled)):
        term = 0
        for i in range(n_features + 1):
            slope_i, offset_i = _line(scaling, i)
            for j in range(i, n_features + 1):
                slope_j, offset_j = _line(scaling, j)
                coefficient = scaled[row, term]
                out[row, term] += coefficient * slope_i * slope_j
                out[row, i] += coefficient * slope_i * offset_j
                out[row, j] += coefficient * offset_i * slope_j
                out[row, 0] += coefficient * offset_i * offset_j
                term += 1


@kernel
def rescale(matrix: np.ndarray, old: Any, new: Any, n_features: int, out: Any, at: int) -> None:
    """Write a design or its factor in a new scaling, transposed, from column ``at`` of ``out``."""
    term = 0
    for i in range(n_features + 1):
        slope_i, offset_i = _change(old, new, i)
        for j in range(i, n_features + 1):
            slope_j, offset_j = _change(old, new, j)
            for row in range(len(matrix)):
                times_u_i = slope_j * matrix[row, term] + offset_j * matrix[row, i]
                times_one = slope_j * matrix[row, j] + offset_j * matrix[row, 0]
                out[term, at + row] = slope_i * times_u_i + offset_i * times_one
            term += 1
    for target in range(len(old) - n_features):
        slope, offset = _change(old, new, 1 + n_features + target)
        for row in range(len(matrix)):
            out[term, at + row] = slope * matrix[row, term] + offset * matrix[row, 0]
        term += 1


@subkernel
def _change(old: np.ndarray, new: np.ndarray, i: int) -> tuple[float, float]:
    a, b = old[i - 1], new[i - 1]
    return (a.scale * b.gain, (a.center - b.center) * b.gain) if i else (0.0, 1.0)


@subkernel
def _line(scaling: np.ndarray, i: int) -> tuple[float, float]:
    return (scaling[i - 1].gain, -scaling[i - 1].center * scaling[i - 1].gain) if i else (0.0, 1.0)


def require_finite(table: np.ndarray, n_features: int) -> None:
    """Raise if a table holds NaN or infinity, and say whether in X or in y."""
    for name, values in (("y", table[n_features:]), ("X", table[:n_features])):
        if not np.isfinite(values).all():
            fault = "NaN" if np.isnan(values).any() else "infinity"
            raise ValueError(f"Input {name} contains {fault}: drop or impute those rows.")


def refuse_magnitudes() -> NoReturn:
    """Raise the error for finite data whose fit float64 cannot hold."""
    raise ValueError(
        "X, y or sample_weight has values so large or so small that the quadratic is beyond the "
        "range of float64: rescale them."
    )
