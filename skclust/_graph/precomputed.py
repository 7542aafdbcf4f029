"""Checks of a graph that the user built."""

from typing import Any

import numpy as np
from scipy import sparse

from skclust._core.compilation import kernel
from skclust._core.validation import Points, as_points, for_kernels, largest_magnitude
from skclust._graph.adjacency import stored_entries

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio.
_FEW_ENTRIES = 50_000  # Up to this many, comparing with the transpose beats compiling a kernel.
_SYMMETRY_TOLERANCE = {4: 1e-4, 8: 1e-8}  # Of the largest weight, by the dtype's size.


def check_graph(X: Any, owner: str | None = None) -> Points:
    """Return a square matrix of weights, made exactly symmetric. It may share memory with ``X``."""
    W = _as_matrix(X, owner)
    largest = largest_magnitude(W, owner)
    if W.shape[0] != W.shape[1]:
        raise ValueError(f"A precomputed affinity matrix must be square, got shape {W.shape}.")
    check_affinities(W)
    if largest * W.shape[0] ** 2 > float(np.finfo(W.dtype).max):
        raise ValueError(
            f"Sums of affinities up to {largest:.3g} overflow {W.dtype}: rescale them."
        )
    if W.size > _FEW_ENTRIES and _skew_checksum(*_entry_bits(W)) == 0:
        return W
    skew = W.T - W
    asymmetry = np.max(_stored(skew), initial=0)
    if asymmetry > _SYMMETRY_TOLERANCE[W.dtype.itemsize] * largest:
        raise ValueError(
            f"A precomputed affinity matrix must be symmetric, but W and W.T differ by up to "
            f"{asymmetry:.3g}. Pass (W + W.T) / 2."
        )
    return as_points((W + W.T) / 2) if asymmetry else W


def check_affinities(W: Points) -> Points:
    """Return weights if none is negative."""
    if (least := np.min(_stored(W), initial=0)) < 0:
        raise ValueError(
            f"Negative values in data: precomputed affinities cannot be negative, got {least:.3g}."
        )
    return W


def _as_matrix(X: Any, owner: str | None) -> Points:
    """Convert as for points, but spare a CSR graph the sorting of its rows, which nothing needs."""
    if sparse.issparse(X) and X.format == "csr" and X.ndim == 2 and X.dtype == np.float64 and X.nnz:
        W = sparse.csr_array(X)
        W.data = for_kernels(W.data)
        W.check_format(full_check=True)  # Kernels trust the indices.
        if W.data.min() >= 0:  # Otherwise repeated entries might still sum to valid weights.
            return W
    return as_points(X, owner)


def _entry_bits(W: Points) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    offsets, columns, entries = stored_entries(W)
    return offsets, columns, entries.view(np.uint64)


@kernel
def _skew_checksum(offsets: np.ndarray, columns: np.ndarray, bits: np.ndarray) -> np.uint64:
    """Add a 64-bit hash of each entry above the diagonal, and subtract it for each below."""
    total = np.uint64(0)
    for row in range(len(offsets) - 1):
        for entry in range(offsets[row], offsets[row + 1]):
            column: Any = np.int64(columns[entry] if len(columns) else entry - offsets[row])
            mixed = np.uint64((min(row, column) << 32) + max(row, column)) * _MIXER ^ bits[entry]
            for _ in range(2):
                mixed = (mixed ^ mixed >> np.uint64(32)) * _MIXER
            total += np.uint64((column > row) - (column < row)) * (mixed ^ mixed >> np.uint64(32))
    return total


def _stored(W: Any) -> np.ndarray:
    return W.data if sparse.issparse(W) else W
