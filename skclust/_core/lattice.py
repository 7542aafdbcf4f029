"""Columns of a few repeated values, such as counts, ratings, flags and rounded measurements.

Each value of such a column stands for an interval. Left as points, the values look like clusters
with empty space between them, so a search for the number of clusters first spreads the rows over
their intervals, as in Nagler's continuous convolution (Statistics & Probability Letters, 2018).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import isotonic_regression

from skclust._core.distinct import distinct_rows
from skclust._core.tables import dense_rows, drop_unused_columns
from skclust._core.validation import Points, as_points

# Distances that sum over more lattice columns than this are smooth already, as between texts.
MOST_COLUMNS = 256
_HOLE = 1.99  # A gap of two steps, less rounding, has room for a value that no row takes.
_ROUNDING = 1e-3  # Steps that differ by this fraction are equal.
_COMMON, _RARE = 0.1, 0.02  # Fractions of the rows that have one value.
_MOST_ROWS = 0.8  # The fraction of rows that need a neighbour along a column, to make a run.


class Column(NamedTuple):
    """A column on a lattice, which may be uneven: the logarithms of counts are one."""

    number: int
    values: np.ndarray  # distinct and ascending
    levels: np.ndarray  # each row's place among the values


def lattice_columns(points: Points) -> list[Column]:
    """Return the columns of some distinct rows whose values repeat, or are evenly spaced."""
    found = []
    for number, ordered in _sorted_columns(points):
        starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
        if _is_lattice(ordered[starts], np.diff(starts, append=len(ordered))):
            found.append((number, ordered[starts].astype(np.float64)))
        if len(found) > MOST_COLUMNS:
            return []
    cells = dense_rows(points, np.s_[:, [number for number, _ in found]])
    return [Column(*column, column[1].searchsorted(at)) for column, at in zip(found, cells.T)]


def spread(points: Points, columns: list[Column], counts: np.ndarray) -> Points:
    """Repeat each row by its count, and move each repeat at random within its values' intervals.

    The noise does not depend on the rows' order, on a seed, on the units or on constant columns.
    """
    rng, owners = np.random.default_rng(0), np.repeat(np.arange(len(counts)), counts)
    order = np.argsort(_order_keys(points, columns)[owners], kind="stable")
    shifts = np.empty((len(columns), len(owners)))
    for shift, column in zip(shifts, columns):
        levels = column.levels.astype(np.min_scalar_type(len(column.values)))[owners]  # Sorts fast.
        sizes = np.bincount(levels)
        starts, widths = _intervals(column.values, sizes)
        # Stratified noise, in a random order, leaves no chance gaps in the column itself.
        shuffled = order[rng.permutation(len(order))]
        shuffled = shuffled[np.argsort(levels[shuffled], kind="stable")]
        ranks = np.arange(len(order)) - (sizes.cumsum() - sizes).repeat(sizes)
        places = (ranks + rng.random(len(order))) * (widths / sizes).repeat(sizes)
        shift[shuffled] = (starts - column.values).repeat(sizes) + places
    numbers = [column.number for column in columns]
    if isinstance(points, np.ndarray):
        rows = points[owners]
        rows[:, numbers] += shifts.T
        return rows
    starts = np.arange(len(owners) + 1) * len(columns)
    parts = shifts.T.ravel().astype(points.dtype), np.tile(numbers, len(owners)), starts
    return as_points(points[owners] + sparse.csr_array(parts, (len(owners), points.shape[1])))


def has_runs(points: Points, columns: list[Column], counts: np.ndarray) -> bool:
    """Say whether, along some column, most rows have a neighbour one step away.

    Piles that fill a lattice have, and so has a rounded cloud. One-hot piles have not.
    """
    numbers = points.indices if sparse.issparse(points) else np.arange(points.shape[1])
    for column in columns:
        others = np.setdiff1d(numbers, column.number)
        lines = distinct_rows(points[:, others]).inverse if len(others) else np.zeros(len(counts))
        order = np.lexsort((column.levels, lines))
        step = np.diff(column.values).min() * (1 + _ROUNDING)
        is_step = np.diff(column.values[column.levels[order]]) <= step
        is_step &= np.diff(lines[order]) == 0
        in_run = np.append(is_step, False) | np.append(False, is_step)
        if np.average(in_run, weights=counts[order]) > _MOST_ROWS:
            return True
    return False


def _sorted_columns(points: Points) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the number and the ascending values of each column that may lie on a lattice."""
    if isinstance(points, np.ndarray):
        for number, column in enumerate(points.T):
            yield number, np.sort(column)
        return
    if not points.nnz:
        return
    points, numbers = drop_unused_columns(points)
    # Most columns of a sparse table repeat no entry, and are ruled out all at once.
    first, _, counts = distinct_rows(np.column_stack([points.indices, points.data]))
    is_repeated = (counts > 1) | (len(numbers) == 1)
    by_column = points.tocsc()
    for at in np.unique(points.indices[first[is_repeated]]):
        entries = by_column.data[by_column.indptr[at] : by_column.indptr[at + 1]]
        yield numbers[at], np.sort(np.pad(entries, (points.shape[0] - len(entries), 0)))


def _is_lattice(values: np.ndarray, counts: np.ndarray) -> bool:
    """Leave out the commonest value, so that a mostly zero column is judged by its other values."""
    if len(values) <= 2 or 2 * (len(values) - 1) <= counts.sum() - counts.max():
        return len(values) > 1
    gaps = np.diff(values)
    return bool(np.mean(gaps <= gaps.min() * (1 + _ROUNDING)) > 1 / 2)


def _intervals(values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and the width of each value's interval.

    The rarer of two values takes more of the gap between them. So a rare flag, whose step is
    large once it is standardised, adds little noise to the rows that lack it.
    """
    gaps = np.diff(values)
    step = np.sort(gaps)[(len(gaps) - 1) // 2]
    is_coded = _is_coded(gaps / step, counts / counts.sum())
    if not is_coded:
        gaps[gaps >= _HOLE * step] = np.nan
    shares = 1 / (1 + np.sqrt(counts[:-1] / counts[1:]))
    below, above = np.append(np.nan, gaps * (1 - shares)), np.append(gaps * shares, np.nan)
    # At an end or a hole, an interval reaches as far as on its other side.
    mirrored = np.nan_to_num(np.fmax(below, above), nan=step / 2)
    below, above = (np.where(np.isnan(side), mirrored, side) for side in (below, above))
    if not is_coded:
        return values - below, below + above
    widths = counts * _unimodal((below + above) / counts, counts)
    return values[0] - below[0] + widths.cumsum() - widths, widths


def _is_coded(steps: np.ndarray, fractions: np.ndarray) -> bool:
    """Tell codes, such as occupations or price plans, from rounded measurements.

    A dip among codes says nothing about the density, so their column is given a single peak.
    Measurements are evenly spaced, and have a hole or rare values between their groups.
    """
    is_even = np.mean(np.abs(steps - steps.round()) < _ROUNDING * steps) > 1 / 2
    is_full = steps.max() < _HOLE and fractions.min() > _RARE
    return bool(fractions.max() > _COMMON and (is_full or not is_even))


def _unimodal(spacings: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the nearest spacings that fall as far as the commonest value, and rise after it."""
    mode = counts.argmax()
    fitted = spacings.copy()
    for side in np.s_[mode::-1], np.s_[mode:]:
        fitted[side] = isotonic_regression(fitted[side], weights=counts[side]).x
    return fitted


def _order_keys(points: Points, columns: list[Column]) -> np.ndarray:
    """Return a number for each row that sorts the rows in the same way, however they came."""
    rng = np.random.default_rng(0)
    places = np.sum([rng.random() * column.levels for column in columns], axis=0)
    sums = np.asarray(points.sum(axis=1, dtype=np.float64))
    return np.lexsort((sums, places)).argsort()
