"""The nodes that stand for the rows: distinct rows, sampled landmarks, or the cells of a grid.

Clustering weighted representatives follows Yan, Huang and Jordan (2009), "Fast approximate
spectral clustering".
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skclust._core.blocks import Block, Blocks
from skclust._core.distances import squared_distances
from skclust._core.distinct import distinct_rows
from skclust._core.neighbors import nearest_neighbors
from skclust._core.tables import dense_rows, largest_first, merge_largest, stack_rows
from skclust._core.validation import Points
from skclust._graph.dimension import MAX_FLAT_AXES
from skclust._graph.samples import gather

_SAMPLED_PER_REMOTE = 40  # Room for the small, remote groups that a sample would miss.


class Nodes(NamedTuple):
    """Distinct points, each for some rows."""

    points: Points
    masses: np.ndarray  # The rows' summed weight, above 0.
    copies: np.ndarray  # How many rows.
    spreads: np.ndarray  # The mean squared distance that is taken to lie between two of them.


class _Remote(NamedTuple):
    """The rows that lie farthest from their nearest landmark."""

    squares: np.ndarray
    rows: Points
    masses: np.ndarray
    owners: np.ndarray


class _Counts(NamedTuple):
    """What some rows add to the landmarks nearest to them."""

    masses: np.ndarray
    copies: np.ndarray
    squares: np.ndarray
    remote: _Remote


def represent(
    blocks: Blocks, max_rows: int, n_landmarks: int, seed: int
) -> tuple[Nodes, np.ndarray | None]:
    """Return the distinct rows and which of them each row is, or landmarks if rows are many.

    Rows of weight 0 have no node. Then, as with landmarks, None stands for the rows' nodes.
    """
    if blocks.whole and (weights := blocks.whole.weights) is not None and not weights.all():
        kept = Blocks(Block(*gather(blocks, np.flatnonzero(weights))))
        return represent(kept, max_rows, n_landmarks, seed)[0], None
    if blocks.n_rows > max_rows:
        return landmarks(blocks, n_landmarks, seed), None
    if not blocks.whole:
        whole = Blocks(Block(*gather(blocks, np.arange(blocks.n_rows))))
        return represent(whole, max_rows, n_landmarks, seed)
    first, inverse, copies = distinct_rows(blocks.whole.X)
    points, masses = blocks.whole.X[first], np.bincount(inverse, weights).astype(np.float64)
    if (masses != 1).any():
        # Where copies stand among the rows must not matter, so the nodes take their own order.
        order = _outward_order(points, masses)
        points, masses, copies = points[order], masses[order], copies[order]
        inverse = np.argsort(order)[inverse]
    return Nodes(points, masses, copies, np.zeros(len(first))), inverse


def resolution(nodes: Nodes, is_low_dimensional: bool) -> float:
    """Return the narrowest width at which neighbouring landmarks are joined as their rows are.

    In many dimensions, good widths lie far below the distance between neighbours.
    """
    spacing = 2 * float(np.sqrt(np.median(nodes.spreads)))
    return spacing if is_low_dimensional else spacing * 2 / nodes.points.shape[1]


def landmarks(blocks: Blocks, count: int, seed: int) -> Nodes:
    """Return sampled rows, weighted by the rows nearest to each, and the rows they cover worst.

    It takes two passes, and the result does not depend on how the rows are cut into blocks.
    """
    positions = np.random.default_rng(seed).choice(blocks.n_rows, count, replace=False)
    sample, _ = gather(blocks, np.sort(positions))
    sample = sample[distinct_rows(sample).first]
    n_remote = count // _SAMPLED_PER_REMOTE
    masses, copies, squares, remote = blocks.summarise(
        partial(_count_rows, sample, n_remote), partial(_merge_counts, n_remote)
    )
    np.subtract.at(masses, remote.owners, remote.masses)
    np.subtract.at(copies, remote.owners, 1)
    np.subtract.at(squares, remote.owners, remote.masses * remote.squares)
    points = stack_rows([sample, remote.rows])
    first, inverse, _ = distinct_rows(points)
    masses = np.bincount(inverse, np.concatenate([masses, remote.masses]))
    copies = np.bincount(inverse, np.concatenate([copies, np.ones(len(remote.masses))]))
    squares = np.bincount(inverse[: len(squares)], np.maximum(squares, 0), len(first))
    kept = np.flatnonzero((copies > 0) & (masses > 0))
    masses, copies = masses[kept], copies[kept]
    # One of a landmark's rows is the landmark itself.
    spreads = squares[kept] / masses * copies / np.maximum(copies - 1, 1)
    return Nodes(points[first[kept]], masses, copies.astype(np.intp), spreads)


def grid_cells(nodes: Nodes, side: float, min_cells: int) -> Nodes:
    """Merge the nodes in each cell of a grid, which is made finer until it has enough cells.

    Masses at the cells' centroids are a quadrature rule for a kernel that is no narrower than
    a cell. The rule needs no correction for the spread inside a cell.
    """
    points, lows, highs = nodes.points, nodes.points.min(axis=0), nodes.points.max(axis=0)
    is_varied = dense_rows((lows != highs).reshape(1, -1), slice(None))[0]
    if not 0 < np.count_nonzero(is_varied) <= MAX_FLAT_AXES:
        return nodes  # With more features, few rows share a cell.
    points = dense_rows(points[:, is_varied], slice(None)).astype(np.float64, copy=False)
    offsets = points - points.min(axis=0)
    extent = offsets.max()
    side = min(side, extent / min_cells ** (1 / points.shape[1]))
    while len(points) > min_cells and side > extent * np.finfo(np.float64).eps:
        first, cells, _ = distinct_rows(np.floor(offsets / side))
        if len(first) >= min_cells:
            masses = np.bincount(cells, nodes.masses)
            shares = nodes.masses / masses[cells], (cells, np.arange(len(cells)))
            centroids = sparse.coo_array(shares) @ nodes.points
            return Nodes(centroids, masses, np.bincount(cells, nodes.copies), np.zeros(len(first)))
        side /= max(1.2, (min_cells / len(first)) ** (1 / points.shape[1]))
    return nodes


def _outward_order(points: Points, masses: np.ndarray) -> np.ndarray:
    """Sort by the distance from the mean, in few digits, so that rounding breaks no tie."""
    mean = (masses / masses.sum() @ points).astype(points.dtype)
    squares = squared_distances(points, mean[None])[:, 0]
    return np.argsort((squares / (squares.max() or 1)).astype(np.float32), kind="stable")


def _count_rows(sample: Points, n_remote: int, block: Block) -> _Counts:
    distances, indices = nearest_neighbors(sample, 1, block.X)
    squares, owners = distances[:, 0] ** 2, indices[:, 0]
    masses = np.ones(len(owners)) if block.weights is None else block.weights
    farthest = largest_first(squares * (masses > 0), n_remote)
    return _Counts(
        np.bincount(owners, masses, sample.shape[0]),
        np.bincount(owners, masses > 0, sample.shape[0]),
        np.bincount(owners, masses * squares, sample.shape[0]),
        _Remote(*(field[farthest] for field in (squares, block.X, masses, owners))),
    )


def _merge_counts(n_remote: int, a: _Counts, b: _Counts) -> _Counts:
    remote = merge_largest(n_remote, a.remote, b.remote)
    return _Counts(a.masses + b.masses, a.copies + b.copies, a.squares + b.squares, remote)
