"""The shortest edges among rows that lie on a grid, such as the places of pixels or voxels.

Ties slow a tree's searches down, and a grid is all ties. But no rows are nearer than those in cells
side by side, so Kruskal's algorithm (1956) can start on those pairs, with no search at all.
"""

import math
from typing import NamedTuple

import numpy as np

from skclust._core import vectors as simd
from skclust._core.compilation import kernel
from skclust._core.neighbors.costs import add_term
from skclust._core.union_find import find_root
from skclust.linkage.edges import Edges, pack, unpack

_SAMPLE = 128  # Rows that propose the step.
_CELLS_PER_ROW = 8  # At most. A sparser grid has few rows side by side.
_OFF_GRID = 0.01  # In steps. Up to here, cells side by side are still nearer than any others.
_LONGEST_STEP = 1.3  # Times the shortest. It must stay under a diagonal.
_ROWS_PER_PART = 32  # At least. Boruvka's own start is quicker at joining smaller parts.


class Parts(NamedTuple):
    """Some edges of the minimum spanning tree, and the connected parts that they make."""

    edges: Edges
    labels: np.ndarray  # each row's part, numbered from 0


def join_adjacent_cells(X: np.ndarray, kind: int) -> Parts | None:
    """Return the tree's edges between adjacent cells, or None unless the rows fill a grid."""
    if (grid := _find_cells(X)) is None:
        return None
    (cells, strides), rows = grid, np.arange(len(X))
    table = np.full(cells.max() + 1 + strides.max(initial=0), -1, np.int32)
    table[cells] = rows
    if (table[cells] != rows).any():
        return None
    edges = Edges(np.empty(len(X) * len(strides)), np.empty(len(X) * len(strides), np.int64))
    count = _list_adjacent(X, kind, cells, np.append(strides, -strides), table, edges)
    lengths, pairs = edges.lengths[:count], edges.pairs[:count]
    if count and lengths.min() < lengths.max():  # Rounding has made some steps longer than others.
        order = np.argsort(lengths, kind="stable")
        lengths, pairs = lengths[order], pairs[order]
    count = _keep_spanning(Edges(lengths, pairs), labels := rows)
    if (len(X) - count) * _ROWS_PER_PART > len(X):
        return None
    return Parts(Edges(lengths[:count], pairs[:count]), labels)


def _find_cells(X: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Return each row's cell, and the strides to follow. An empty layer pads each axis."""
    sample = np.sort(X[np.random.default_rng(0).integers(len(X), size=_SAMPLE)], axis=0)
    gaps, most = np.diff(sample, axis=0), _CELLS_PER_ROW * len(X)
    steps = gaps.min(axis=0, where=gaps > 0, initial=np.inf)
    if (least := steps.min()) == np.inf or np.log1p(gaps.sum(axis=0) / steps).sum() > math.log(
        most
    ):
        return None
    steps[steps == np.inf] = least
    tolerance = _OFF_GRID * (least / steps.max()) ** 2
    cells, strides, stride, n_cells = np.zeros(len(X), np.intp), np.zeros(len(steps), np.intp), 1, 1
    for axis, column in enumerate(X.T):
        places = (column - column.min()) / steps[axis]
        whole = np.rint(places)
        if stride * (last := whole.max()) > most or np.abs(places - whole).max() > tolerance:
            return None
        if last:
            cells += stride * (whole.astype(np.intp) + 1)
            strides[axis], stride, n_cells = stride, stride * int(last + 2), n_cells * int(last + 1)
    # Round a hole, a diagonal may be shorter than a long step. A full grid has no holes.
    is_safe = (steps < _LONGEST_STEP * least) | (n_cells == len(X))
    return cells, strides[is_safe & (strides > 0)]


@kernel
def _list_adjacent(
    X: np.ndarray, kind: int, cells: np.ndarray, moves: np.ndarray, table: np.ndarray, edges: Edges
) -> int:
    """List the pairs of rows in adjacent cells, in the order of their numbers. Return the count."""
    lengths, pairs = edges
    count = 0
    for row in range(len(cells)):
        first = count
        for move in moves:
            other = table[cells[row] + move]
            if other <= row:
                continue
            cost = simd.splat(0.0, 1)
            for feature in range(X.shape[1]):  # In a search's order, so with its rounding.
                a, b = simd.load(X, (row, feature), 1), simd.load(X, (other, feature), 1)
                cost = add_term(kind, cost, a, b)
            lengths[count], pairs[count] = simd.sum_lanes(cost), pack(row, other)
            for at in range(count, first, -1):
                if pairs[at - 1] > pairs[at]:
                    pairs[at - 1], pairs[at] = pairs[at], pairs[at - 1]
                    lengths[at - 1], lengths[at] = lengths[at], lengths[at - 1]
            count += 1
    return count


@kernel
def _keep_spanning(edges: Edges, parents: np.ndarray) -> int:
    """Move the edges that close no cycle to the front, count them, and number the rows' parts."""
    lengths, pairs, count = edges.lengths, edges.pairs, 0
    for at in range(len(pairs)):
        row, other = unpack(pairs[at])
        a, b = find_root(parents, row), find_root(parents, other)
        parents[max(a, b)] = min(a, b)
        lengths[count], pairs[count] = lengths[at], pairs[at]
        count += a != b
    n_parts = 0
    for row in range(len(parents)):  # A parent comes before its children.
        is_root = parents[row] == row
        parents[row] = n_parts if is_root else parents[parents[row]]
        n_parts += is_root
    return count
