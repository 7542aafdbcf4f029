"""The sums of one soft step: memberships times rows, never more than a tile of them."""

from functools import reduce

import numpy as np

from skclust._core.blocks import Block
from skclust._core.compilation import kernel
from skclust._core.distances import Targets
from skclust._core.rows import Rows, kernel_rows, values_per_row
from skclust._core.threads import map_chunks
from skclust._core.vectors import (
    DOUBLE_LANES,
    convert,
    lanes_of,
    load,
    load_first,
    multiply_add,
    round_up,
    splat,
    store,
    store_first,
    sum_lanes,
)
from skclust.kmeans.softmax import soften
from skclust.kmeans.totals import ROWS_PER_SUM, Totals, kernel_weights, weight_of


def soft_totals(
    block: Block, centers: np.ndarray, origin: np.ndarray, temperature: float
) -> Totals:
    """Sum the rows into every cluster, by their memberships."""
    X, weights = block.X, kernel_weights(block)
    n_clusters, n_features = centers.shape
    targets = Targets(centers.astype(X.dtype, copy=False), X)
    unit = weights.max(initial=0) or 1.0  # float32 could not hold every weight.

    def sum_dense(start: int, stop: int) -> np.ndarray:
        sums = np.zeros((n_features + 2, n_clusters))
        terms = np.empty((min(targets.tile_rows, stop - start), n_features + 2), X.dtype)
        for first, shares in targets.tiles(X, start, stop):
            soften(shares, temperature)
            _weighted_terms(X, weights, unit, origin, first, terms[: len(shares)])
            sums += terms[: len(shares)].T @ shares
        return sums * unit

    def sum_sparse(start: int, stop: int) -> np.ndarray:
        sums = np.zeros((n_features + 2, round_up(n_clusters, DOUBLE_LANES)))
        for first, shares in targets.tiles(X, start, stop):
            soften(shares, temperature)
            _add_sparse_rows(kernel_rows(X), weights, first, shares, sums)
        return sums[:, :n_clusters]

    sum_chunk = sum_dense if isinstance(X, np.ndarray) else sum_sparse
    min_rows = int(ROWS_PER_SUM * n_features / values_per_row(X) * max(1, n_clusters / 8))
    parts = map_chunks(sum_chunk, X.shape[0], 3 * targets.nanoseconds_per_row, min_rows)
    sums = reduce(np.add, parts).T
    return Totals(np.ascontiguousarray(sums[:, :-2]), np.ascontiguousarray(sums[:, -2:]))


@kernel
def _weighted_terms(
    X: np.ndarray,
    weights: np.ndarray,
    unit: float,
    origin: np.ndarray,
    first: int,
    terms: np.ndarray,
) -> None:
    """Write each row's weight times: its offset from the origin, one, and its squared offset."""
    lanes, n_features = lanes_of(X), X.shape[1]
    for row in range(len(terms)):
        weight = weight_of(weights, first + row) / unit
        squares = splat(X.dtype.type(0), lanes)
        for at in range(0, n_features, lanes):
            left = n_features - at
            offset = load_first(X, (first + row, at), lanes, left)
            offset -= convert(load_first(origin, at, lanes, left), X.dtype)
            store_first(terms, (row, at), offset * weight, left)
            squares = multiply_add(offset, offset, squares)
        terms[row, n_features] = weight
        terms[row, n_features + 1] = weight * sum_lanes(squares)


@kernel
def _add_sparse_rows(
    X: Rows, weights: np.ndarray, first: int, shares: np.ndarray, sums: np.ndarray
) -> None:
    n_features, n_clusters = len(sums) - 2, shares.shape[1]
    for row in range(first, first + len(shares)):
        for at in range(0, n_clusters, DOUBLE_LANES):
            share = convert(
                load_first(shares, (row - first, at), DOUBLE_LANES, n_clusters - at), np.float64
            )
            share *= weight_of(weights, row)
            square = 0.0
            for entry in range(X.indptr[row], X.indptr[row + 1]):
                value, place = np.float64(X.data[entry]), (X.indices[entry], at)
                store(sums, place, multiply_add(share, value, load(sums, place, DOUBLE_LANES)))
                square += value * value
            for line, factor in ((n_features, 1.0), (n_features + 1, square)):
                store(
                    sums,
                    (line, at),
                    multiply_add(share, factor, load(sums, (line, at), DOUBLE_LANES)),
                )
