"""How far a square matrix of distances or affinities is from its transpose, and their mean."""

from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from skclust._core.threads import map_chunks
from skclust._core.validation import Points

_TILE = 128  # A tile and its mirror image stay in the cache while they are compared.


def asymmetry(M: Points) -> float:
    """Return the largest absolute difference between a dense or sparse matrix and its transpose."""
    if sparse.issparse(M):
        return float(np.abs((M - M.T).data).max(initial=0))
    tiles = [slice(at, at + _TILE) for at in range(0, len(M), _TILE)]

    def compare_bands(start: int, stop: int) -> float:
        pairs = ((tiles[band], other) for band in range(start, stop) for other in tiles[band:])
        return max(np.abs(M[rows, columns] - M[columns, rows].T).max() for rows, columns in pairs)

    return float(max(map_chunks(compare_bands, len(tiles), _TILE * len(M) / 2)))


def symmetric_part(M: Points) -> Points:
    """Return the mean of a dense or sparse matrix and its transpose."""
    if sparse.issparse(M):
        return (M + M.T) / 2
    tiles, mean = [slice(at, at + _TILE) for at in range(0, len(M), _TILE)], np.empty_like(M)

    def fill_bands(start: int, stop: int) -> None:
        for rows, columns in product(tiles[start:stop], tiles):
            mean[rows, columns] = (M[rows, columns] + M[columns, rows].T) * 0.5

    map_chunks(fill_bands, len(tiles), _TILE * len(M) / 2, calls_blas=False)
    return mean


def rounding_error(largest: Any, dtype: np.dtype) -> Any:
    """Return the error that rounding explains in a computed matrix with this largest entry."""
    # A float64 matrix may have been computed in float32.
    return largest * (1e-4 if dtype == np.float32 else 1e-5)
