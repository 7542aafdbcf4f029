"""Checks of a graph that the user built."""

from typing import Any

import numpy as np
from scipy import sparse

from skclust._core.public import warn
from skclust._core.symmetry import asymmetry, rounding_error, symmetric_part
from skclust._core.validation import Points, as_points, largest_magnitude


def check_graph(X: Any, owner: str | None = None) -> Points:
    """Return a square matrix of weights, made exactly symmetric. It may share memory with ``X``."""
    W, is_symmetric, fault = _examine(X, owner)
    if fault:
        raise ValueError(f"{fault} Pass (W + W.T) / 2.")
    return W if is_symmetric else as_points(symmetric_part(W))


def copy_network(X: Any, owner: str) -> Points:
    """Return a symmetric copy with zeros on the diagonal. A directed graph is only warned of."""
    W, is_symmetric, fault = _examine(X, owner)
    if fault:
        warn(f"{fault} It was averaged with its transpose.")
    W = W.copy() if is_symmetric else as_points(symmetric_part(W))
    if not sparse.issparse(W):
        np.fill_diagonal(W, 0)
    elif (loops := W.diagonal()).any():
        W = W - sparse.diags_array(loops, format="csr")
    return W


def check_affinities(W: Points) -> Points:
    """Return weights if none is negative."""
    if (least := np.min(W.data if sparse.issparse(W) else W, initial=0)) < 0:
        raise ValueError(
            f"Negative values in data: precomputed affinities cannot be negative, got {least:.3g}."
        )
    return W


def _examine(X: Any, owner: str | None) -> tuple[Points, bool, str]:
    """Return the weights, whether they are exactly symmetric, and a complaint if far from it."""
    W = as_points(X, owner)
    largest = largest_magnitude(W, owner)
    if W.shape[0] != W.shape[1]:
        raise ValueError(f"A precomputed affinity matrix must be square, got shape {W.shape}.")
    check_affinities(W)
    if largest * W.shape[0] ** 2 > float(np.finfo(W.dtype).max):
        raise ValueError(
            f"Sums of affinities up to {largest:.3g} overflow {W.dtype}: rescale them."
        )
    difference = asymmetry(W)
    fault = f"The affinity matrix is not symmetric: W and W.T differ by up to {difference:.3g}."
    return W, difference == 0, fault if difference > rounding_error(largest, W.dtype) else ""
