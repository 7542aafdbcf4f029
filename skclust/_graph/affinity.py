"""The graph builder: from distances to symmetric weights."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skclust._core.compilation import kernel
from skclust._core.distances import MAX_FUSED_FEATURES, squared_distances
from skclust._core.neighbors import Neighbors
from skclust._core.threads import map_chunks
from skclust._core.validation import Points
from skclust._graph.eigen import Spectrum
from skclust._graph.gaps import parts_between_gaps

DEFAULT_NEIGHBORS = 20  # Fewer make the density estimate noisy; more bridge thin gaps.

# Measured on labelled sets. A half more or less of any one changes little.
_OVERLAP_POWER = 4
_VALLEY_POWER = 6
_PEAK_HOPS = 5
# No factor falls below this, so the weights never split what the neighbour lists join.
_LEAST_FACTOR = 1e-6
_MAX_GAP_ROWS = 5000  # With more rows, neighbour lists seldom reach across a clear gap.

_NEGLIGIBLE_EXPONENT = 30.0  # exp(-30) of a node's degree is lost in an eigensolver's rounding.
_FAINTEST_EXPONENT = 500.0  # Degrees and their inverse roots stay well inside float64.
_FAINT_WEIGHT = 1e-200  # Above that faintest weight, even times the masses of representatives.


def default_neighbor_count(n_rows: int, n_clusters: int = 2) -> int:
    """Return a neighbour count that is small beside an average cluster."""
    return min(DEFAULT_NEIGHBORS, max(2, n_rows // (2 * n_clusters)), n_rows - 1)


def neighbor_graph(neighbors: Neighbors) -> sparse.csr_array:
    """Weigh each row's edges to its neighbours, whatever the data's scale and density.

    A Gaussian at the local scale is damped where the two ends share few neighbours, where either
    lies in a valley of the density, and across a gap that is wider than any inside the shapes.
    """
    distances, indices = map(np.ascontiguousarray, neighbors)
    n_rows, n_neighbors = indices.shape
    if n_neighbors == 0:
        return sparse.csr_array((n_rows, n_rows))
    tiny = np.finfo(np.float64).tiny ** 0.5  # Distinct rows can be at distance 0 by underflow.
    scales = np.maximum(distances[:, (n_neighbors - 1) // 2], tiny)
    heights = _relative_density(np.maximum(distances.mean(axis=1), tiny), indices)
    valleys = np.maximum(heights**_VALLEY_POWER, _LEAST_FACTOR)
    weights = np.empty(indices.shape)

    def weigh(start: int, stop: int) -> None:
        marks = np.zeros(n_rows, np.uint8)
        _weigh_edges(distances, indices, scales, valleys, start, stop, marks, weights)

    map_chunks(weigh, n_rows, n_neighbors * (n_neighbors + 20))
    if n_rows <= _MAX_GAP_ROWS:
        parts = parts_between_gaps(distances, indices, DEFAULT_NEIGHBORS)
        weights[parts[:, None] != parts[indices]] *= _LEAST_FACTOR
    directed = _directed_graph(weights, indices)
    return directed + directed.T


def gaussian_weights(squares: np.ndarray, sigma: float) -> np.ndarray:
    """Return ``exp(-d^2 / (2 sigma^2))``."""
    return np.exp(-_exponents(squares, sigma))


def dense_gaussian_graph(squares: np.ndarray, sigma: float) -> np.ndarray:
    """Return the Gaussian weights of all pairs, less those that are negligible at both ends.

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


def whole_gaussian_graph(X: Points, sigma: float) -> np.ndarray:
    """Return the Gaussian weights of all pairs, exactly as defined."""
    W = gaussian_weights(all_squares(X), sigma)
    np.fill_diagonal(W, 0)
    return W


def all_squares(X: Points) -> np.ndarray:
    """Return the squared distances between all rows, in float64 and exactly symmetric."""
    X = X.astype(np.float64, copy=False)
    squares = squared_distances(X, X)
    by_differences = isinstance(X, np.ndarray) and X.shape[1] <= MAX_FUSED_FEATURES
    return squares if by_differences else np.minimum(squares, squares.T)


def count_components(W: Any, spectrum: Spectrum) -> int:
    """Count a Gaussian graph's components, without the faint edges of its remote rows."""
    if spectrum.degrees.min() > _FAINT_WEIGHT:
        return int(spectrum.n_components)
    return int(connected_components(sparse.csr_array(W > _FAINT_WEIGHT), directed=False)[0])


def laplacian_matrix(W: np.ndarray, kind: str) -> np.ndarray:
    """Return a dense graph's Laplacian. An isolated node has a row of zeros."""
    degrees = W.sum(axis=1)
    L = np.diag(degrees) - W
    divisors = np.where(degrees > 0, degrees, 1)
    if kind == "random_walk":
        L /= divisors[:, None]
    elif kind == "symmetric":
        L /= np.sqrt(divisors)[:, None]
        L /= np.sqrt(divisors)
    return L


def sparse_gaussian_graph(neighbors: Neighbors, sigma: float) -> sparse.csr_array:
    """Return the edges of ``dense_gaussian_graph`` that join a row to one of its neighbours."""
    exponents = _exponents(neighbors.distances**2, sigma)
    weights = np.exp(-np.minimum(exponents, _FAINTEST_EXPONENT))
    weights *= exponents <= _exponent_limits(exponents[:, :1])
    directed = _directed_graph(weights, neighbors.indices)
    return directed.maximum(directed.T)


def share_among_copies(
    W: sparse.csr_array, first: np.ndarray, inverse: np.ndarray, counts: np.ndarray
) -> sparse.csr_array:
    """Spread a graph of distinct rows over all rows, with the same cuts and eigenvectors.

    Each copy takes an equal share of its row's edges, and ties them to first copies only, so the
    graph stays sparse however many copies there are.
    """
    n_rows = len(inverse)
    if n_rows == len(first):
        return W
    shares = (sparse.diags_array(0.5 / counts) @ W).tocsr()[inverse]
    directed = sparse.csr_array((shares.data, first[shares.indices], shares.indptr), (n_rows,) * 2)
    return directed + directed.T


def _exponents(squares: np.ndarray, sigma: float) -> np.ndarray:
    with np.errstate(over="ignore"):  # Infinity is the right exponent for a vanishing sigma.
        exponents = np.divide(squares, sigma, dtype=np.float64)
        exponents /= 2 * sigma
    return exponents


def _exponent_limits(nearest: np.ndarray) -> np.ndarray:
    """Return the largest exponent that matters to each row, from that of its nearest row."""
    return np.maximum(nearest, np.minimum(nearest + _NEGLIGIBLE_EXPONENT, _FAINTEST_EXPONENT))


def _directed_graph(weights: np.ndarray, indices: np.ndarray) -> sparse.csr_array:
    n_rows, n_neighbors = indices.shape
    index_type = sparse.get_index_dtype(maxval=2 * indices.size)
    starts = np.arange(n_rows + 1, dtype=index_type) * n_neighbors
    # Through the transpose, which orders every row's columns in linear time.
    columns = (weights.ravel(), indices.astype(index_type).ravel(), starts)
    return sparse.csc_array(columns, (n_rows, n_rows)).tocsr()


def _relative_density(radii: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return the radius at the densest row within a few hops, over each row's own radius."""
    radii = (radii + radii[indices].mean(axis=1)) / 2
    least = radii
    for _ in range(_PEAK_HOPS):
        previous, least = least, np.empty_like(least)
        _least_among_neighbors(previous, indices, least)
    return least / radii


@kernel
def _least_among_neighbors(values: np.ndarray, indices: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(values)):
        least = values[row]
        for rank in range(indices.shape[1]):
            least = min(least, values[indices[row, rank]])
        out[row] = least


@kernel
def _weigh_edges(
    distances: np.ndarray,
    indices: np.ndarray,
    scales: np.ndarray,
    valleys: np.ndarray,
    start: int,
    stop: int,
    marks: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write half of each directed edge's weight. ``marks`` is zero before and after."""
    n_neighbors = indices.shape[1]
    for row in range(start, stop):
        marks[row] = 1
        for rank in range(n_neighbors):
            marks[indices[row, rank]] = 1
        for rank in range(n_neighbors):
            other, distance = indices[row, rank], distances[row, rank]
            shared = 1
            for position in range(n_neighbors):
                shared += marks[indices[other, position]]
            overlap = max((shared / (n_neighbors + 1)) ** _OVERLAP_POWER, _LEAST_FACTOR)
            closeness = np.exp(-(distance / scales[row]) * (distance / scales[other]))
            valley = min(valleys[row], valleys[other])
            out[row, rank] = max(closeness, _LEAST_FACTOR) * overlap * valley / 2
        marks[row] = 0
        for rank in range(n_neighbors):
            marks[indices[row, rank]] = 0
