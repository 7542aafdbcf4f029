"""From the nodes of a solved graph to any other rows."""

from typing import Any

import numpy as np
from scipy import sparse

from skclust._core.memory import check_memory
from skclust._core.neighbors import nearest_neighbors
from skclust._core.units import unit_rows
from skclust._core.validation import Points
from skclust._graph.affinity import gaussian_weights
from skclust.spectral.recipes import PointGraph, Solution

_BLENDED_NODES = 8  # About the ring of grid cells round a row in the plane.
_ROWS_AT_ONCE = 1 << 17
_LEAST_SAY = 1e-3  # A node with less of a row's weight than this cannot label it.


def nearest_nodes(nodes: Points, X: Points) -> np.ndarray:
    """Return the number of each row's nearest node."""
    return nearest_neighbors(nodes, 1, X).indices[:, 0]


def embed(nodes: Points, embedding: np.ndarray, sigma: float, X: Points) -> np.ndarray:
    """Place each row at the Gaussian mean of its nearest nodes, or on the node that it equals."""
    shape = (X.shape[0], embedding.shape[1])
    check_memory(
        shape[0] * shape[1] * embedding.itemsize,
        f"An embedding of {shape[0]:,} rows by {shape[1]:,} components",
        "Lower n_components, or pass a Dask array.",
    )
    out = np.empty(shape, embedding.dtype)
    for start in range(0, len(out), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        out[rows] = _blend(*_shares(nodes, np.ones(len(embedding)), sigma, X[rows]), embedding)
    return out


def lift(graph: PointGraph, solution: Solution, sigma: float, X: Points) -> Solution:
    """Return the embedding and labels of rows, from those of their coarse representatives.

    A row between nodes of several clusters joins the one whose centre is nearest to its own
    embedding, so boundaries are smooth and do not follow the cells.
    """
    labels, embedding, masses = solution.labels, solution.embedding, graph.masses
    shares, indices = _shares(graph.points, masses, sigma, X)
    lifted = _blend(shares, indices, embedding)
    offered = np.where(shares >= _LEAST_SAY, labels[indices], labels[indices[:, :1]])
    chosen = offered[:, 0].copy()
    torn = np.flatnonzero((offered != offered[:, :1]).any(axis=1))
    members = sparse.csr_array((masses, (labels, np.arange(len(labels)))))
    centers, _ = unit_rows(members @ embedding)
    agreement = np.einsum("rc,rnc->rn", lifted[torn], centers[offered[torn]])
    chosen[torn] = offered[torn, agreement.argmax(axis=1)]
    return Solution(chosen, lifted, solution.spectrum)


def strongest_labels(affinities: Any, labels: np.ndarray) -> np.ndarray:
    """Give each row the cluster that it has most affinity to, or the largest if it has none."""
    members = sparse.csr_array((np.ones(len(labels)), (np.arange(len(labels)), labels)))
    totals = affinities @ members
    totals = totals.toarray() if sparse.issparse(totals) else totals
    return np.where(totals.any(axis=1), totals.argmax(axis=1), np.bincount(labels).argmax())


def _shares(
    nodes: Points, masses: np.ndarray, sigma: float, X: Points
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights, summing to 1, of each row's nearest nodes, and those nodes."""
    distances, indices = nearest_neighbors(nodes, min(_BLENDED_NODES, len(masses)), X)
    squares = distances**2
    # Relative to the nearest node, so that the weights of a remote row do not all vanish.
    shares = gaussian_weights(squares - squares[:, :1], sigma) * masses[indices]
    shares[distances[:, 0] == 0, 1:] = 0
    shares /= shares.sum(axis=1, keepdims=True)
    return shares, indices


def _blend(shares: np.ndarray, indices: np.ndarray, values: np.ndarray) -> np.ndarray:
    starts = np.arange(0, indices.size + 1, indices.shape[1])
    shape = (len(indices), len(values))
    return sparse.csr_array((shares.ravel(), indices.ravel(), starts), shape) @ values
