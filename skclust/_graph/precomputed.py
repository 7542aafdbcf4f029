"""Checks of a graph that the user built."""

from typing import Any

import numpy as np
from scipy import sparse

from skclust._core.validation import Points, as_points, largest_magnitude

_SYMMETRY_TOLERANCE = {4: 1e-4, 8: 1e-8}  # Of the largest weight, by the dtype's size.


def check_graph(X: Any, owner: str | None = None) -> Points:
    """Return a square matrix of weights, made exactly symmetric. It may share memory with ``X``."""
    W = as_points(X, owner)
    largest = largest_magnitude(W, owner)
    if W.shape[0] != W.shape[1]:
        raise ValueError(f"A precomputed affinity matrix must be square, got shape {W.shape}.")
    check_affinities(W)
    if largest * W.shape[0] ** 2 > float(np.finfo(W.dtype).max):
        raise ValueError(
            f"Sums of affinities up to {largest:.3g} overflow {W.dtype}: rescale them."
        )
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


def _stored(W: Any) -> np.ndarray:
    return W.data if sparse.issparse(W) else W
