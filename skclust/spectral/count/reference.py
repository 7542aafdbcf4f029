"""A cloud with the spread, skew and correlations of some points, and no clusters.

It is a Gaussian copula with unimodal margins, as in Helgeson, Vock and Bair (2021), "Nonparametric
cluster significance testing with reference to a unimodal null distribution".
"""

import numpy as np
from scipy import fft, sparse, special, stats
from scipy.optimize import isotonic_regression
from sklearn.utils.extmath import row_norms

from skclust._core.distinct import distinct_rows
from skclust._core.lattice import MOST_COLUMNS
from skclust._core.tables import drop_unused_columns
from skclust._core.units import unit_rows
from skclust._core.validation import Points, as_points
from skclust._graph.adjacency import Graph, as_graph, subgraph

SHAPED_COLUMNS = 100  # The widest columns keep their distributions, and the rest their covariance.


def reference_cloud(
    points: Points, originals: Points, copies: np.ndarray, rng: np.random.Generator
) -> Points:
    """Return the distinct rows of such a cloud, for points that each occur some times.

    The `originals` are the points before their lattice columns were spread.
    """
    rows = np.arange(len(copies)).repeat(copies)
    points, originals, lengths = points[rows], originals[rows], row_norms(points)
    if sparse.issparse(points):
        used = drop_unused_columns(points)[1]
        if len(used) <= MOST_COLUMNS:
            points, originals = points[:, used].toarray(), originals[:, used].toarray()
    if sparse.issparse(points):
        cloud = _shuffled_entries(points, rng)
    else:
        cloud = _copula(points, rng)
        # Categories have no dip to fill. They are kept, and made independent of the rest.
        for block in _categorical_blocks(originals):
            cloud[:, block] = rng.permutation(points[:, block])
    if np.allclose(lengths[lengths > 0], lengths.max(), atol=0):  # A sphere has a dimension less.
        cloud = unit_rows(cloud)[0]
    return cloud[distinct_rows(cloud).first]


def rewired(graph: Graph, rng: np.random.Generator) -> Graph:
    """Return the network with its edges' ends paired at random, as in the configuration model."""
    edges = sparse.triu(graph.to_sparse(), format="coo")
    ends = rng.permutation(np.concatenate(edges.coords)).reshape(2, -1)
    W = sparse.csr_array((edges.data, tuple(ends)), edges.shape)
    shuffled = as_graph(W + W.T)
    # Chance loops would count as inside every cluster, and would leave some nodes alone.
    return subgraph(shuffled._replace(masses=shuffled.links), np.flatnonzero(shuffled.links))


def _copula(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    center = points.mean(axis=0, dtype=np.float64).astype(points.dtype)
    table = points - center
    widest = np.argsort(-np.einsum("ij,ij->j", table, table), kind="stable")[:SHAPED_COLUMNS]
    shaped = widest[np.ptp(table[:, widest], axis=0) > 0]
    quantiles = np.sort(table[:, shaped], axis=0)
    ranks = stats.rankdata(table[:, shaped], axis=0)
    table[:, shaped] = stats.zscore(special.ndtri(ranks / (len(table) + 1)))
    table = _mixed_rows(_mixed_rows(table, rng), rng)
    fractions = np.linspace(0, 1, len(table))
    for column, values in zip(shaped, quantiles.T):
        table[:, column] = np.interp(special.ndtr(table[:, column]), fractions, _unimodal(values))
    return as_points(table + center)


def _categorical_blocks(table: np.ndarray) -> list[list[int]]:
    """Divide the two-valued columns into one-hot blocks, in which no row has two high values."""
    is_high, is_low = table == table.max(axis=0), table == table.min(axis=0)
    flags = np.flatnonzero((is_high != is_low).all(axis=0))
    if len(flags) > MOST_COLUMNS:  # So many were not spread.
        return []
    highs = is_high[:, flags].astype(np.float32)
    overlaps, left, blocks = highs.T @ highs > 0, list(range(len(flags))), []
    while left:
        block: list[int] = []
        for flag in left:
            if not overlaps[flag, block].any():
                block.append(flag)
        left = [flag for flag in left if flag not in block]
        blocks.append(flags[block].tolist())
    return blocks


def _mixed_rows(table: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Apply a random orthogonal map to every column. That keeps the covariance exactly.

    Each new row is a sum of all rows with random signs, and so is nearly Gaussian.
    """
    signs = rng.choice(np.array([-1, 1], table.dtype), (len(table), 1))
    return fft.dct(signs * table, axis=0, norm="ortho")


def _unimodal(quantiles: np.ndarray) -> np.ndarray:
    """Return quantiles whose gaps shrink up to the densest place, and grow from there."""
    gaps = np.diff(quantiles)
    window = int(np.sqrt(len(gaps)))
    mode = np.argmin(quantiles[window:] - quantiles[:-window]) + window // 2
    parts = isotonic_regression(gaps[:mode], increasing=False), isotonic_regression(gaps[mode:])
    return np.concatenate([quantiles[:1], parts[0].x, parts[1].x]).cumsum()


def _shuffled_entries(points: Points, rng: np.random.Generator) -> Points:
    """Deal the entries to random rows, in their own columns. A row gets as many as it had."""
    order = rng.permutation(points.nnz)
    parts = points.data[order], points.indices[order], points.indptr
    return as_points(sparse.csr_array(parts, points.shape).tocoo().tocsr())
