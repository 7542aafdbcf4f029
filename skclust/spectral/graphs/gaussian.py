"""Gaussian weights, ``exp(-d^2 / (2 sigma^2))``, between all pairs or between neighbours."""

import numpy as np
from scipy import sparse

from skclust._core.distances import squared_distances
from skclust._core.neighbors import Neighbors
from skclust._core.validation import Points
from skclust._graph.directions import directed_graph
from skclust._graph.knn_graph import LEAST_FACTOR, symmetric_graph

_NEGLIGIBLE_EXPONENT = 30.0  # exp(-30) of a node's degree is lost in an eigensolver's rounding.
_FAINTEST_EXPONENT = 500.0  # Degrees and their inverse roots stay well inside float64.
# Above that faintest weight, even times the masses of its ends.
FAINT_WEIGHT = np.exp(_NEGLIGIBLE_EXPONENT - _FAINTEST_EXPONENT)


def gaussian_weights(squares: np.ndarray, sigma: float) -> np.ndarray:
    """Return the weights for some squared distances."""
    return np.exp(-_exponents(squares, sigma))


def all_squares(X: Points) -> np.ndarray:
    """Return the squared distances between all rows, in float64 and exactly symmetric."""
    X = X.astype(np.float64, copy=False)
    squares = squared_distances(X, X)
    return np.minimum(squares, squares.T)


def whole_gaussian_graph(X: Points, sigma: float) -> np.ndarray:
    """Return the weights of all pairs, exactly as defined."""
    W = gaussian_weights(all_squares(X), sigma)
    np.fill_diagonal(W, 0)
    return W


def dense_gaussian_graph(squares: np.ndarray, sigma: float) -> np.ndarray:
    """Return the weights of all pairs, less those that are negligible at both ends.

    A row too remote for any weight keeps a faint edge to its nearest row. Alone, it would be a
    component, and take a cluster from the rest.
    """
    exponents = _exponents(squares, sigma)
    np.fill_diagonal(exponents, np.inf)
    limits = _exponent_limits(exponents.min(axis=1))
    matters = (exponents <= limits) | (exponents <= limits[:, None])
    W = np.exp(-np.minimum(exponents, _FAINTEST_EXPONENT, out=exponents), out=exponents)
    W *= matters
    np.fill_diagonal(W, 0)
    return W


def sparse_gaussian_graph(neighbors: Neighbors, sigma: float) -> sparse.csr_array:
    """Return the edges of ``dense_gaussian_graph`` that join a row to one of its neighbours."""
    exponents = _exponents(neighbors.distances**2, sigma)
    weights = np.exp(-np.minimum(exponents, _FAINTEST_EXPONENT))
    weights *= exponents <= _exponent_limits(exponents[:, :1])
    directed = directed_graph(weights, neighbors.indices)
    return directed.maximum(directed.T)


def transition_graph(
    neighbors: Neighbors, sigma: float, masses: np.ndarray | None = None
) -> sparse.csr_array:
    """Scale the weights to each row's neighbours to sum to 1, and average the two directions.

    In many dimensions the degrees at one width span many orders of magnitude. These do not.
    """
    squares = neighbors.distances**2
    weights = np.maximum(gaussian_weights(squares - squares[:, :1], sigma), LEAST_FACTOR)
    return symmetric_graph(weights / weights.sum(axis=1, keepdims=True), neighbors.indices, masses)


def _exponents(squares: np.ndarray, sigma: float) -> np.ndarray:
    with np.errstate(over="ignore"):  # Infinity is the right exponent for a vanishing sigma.
        exponents = np.divide(squares, sigma, dtype=np.float64)
        exponents /= 2 * sigma
    return exponents


def _exponent_limits(nearest: np.ndarray) -> np.ndarray:
    """Return the largest exponent that matters to each row, from that of its nearest row."""
    return np.maximum(nearest, np.minimum(nearest + _NEGLIGIBLE_EXPONENT, _FAINTEST_EXPONENT))
