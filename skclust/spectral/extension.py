"""From the nodes of a solved graph to any other rows."""

from typing import Any

import numpy as np
from scipy import sparse

from skclust._core.memory import check_memory
from skclust._core.neighbors import NeighborIndex
from skclust._core.tables import dense_rows
from skclust._core.units import unit_rows
from skclust._core.validation import Points
from skclust._graph import approximation
from skclust._graph.knn_graph import DEFAULT_NEIGHBORS
from skclust.spectral.graphs.gaussian import gaussian_weights
from skclust.spectral.graphs.node_graph import NodeGraph
from skclust.spectral.labels.candidates import Labelling

_BLENDED_NODES = 8  # About the ring of grid cells round a row in the plane.
_LEAST_SAY = 1e-3  # A node with less of a row's weight than this cannot label it.
_LEAST_DIVISOR = 1e-6  # An eigenvalue this near 1 leaves no trace of its vector in the neighbours.


def label_rows(nodes: NeighborIndex, labels: np.ndarray, X: Points, votes: bool) -> np.ndarray:
    """Return the label with most weight among each row's nearest nodes, or else the nearest's."""
    if not votes:
        return labels[nodes.query(1, X).indices[:, 0]]
    weights, indices = _interpolation_weights(nodes, None, X)
    offered = labels[indices]
    totals = [np.sum(weights * (offered == column[:, None]), axis=1) for column in offered.T]
    return offered[np.arange(len(offered)), np.argmax(totals, axis=0)]


def vote_shares(
    nodes: NeighborIndex, labels: np.ndarray, masses: np.ndarray, X: Points, chosen: np.ndarray
) -> np.ndarray:
    """Return the fraction of the votes of each row's neighbours that its chosen label has.

    A row that equals a node leaves out one copy of it, so that old and new rows are rated alike.
    """
    # Twice the graph's neighbours see a border from farther away, where clusters are large enough.
    count = min(2 * DEFAULT_NEIGHBORS, -(-len(labels) // (2 * (labels.max() + 1))))
    distances, indices = nodes.query(min(count + 1, len(labels)), X)
    votes = masses[indices]
    votes[:, 0] -= np.minimum(votes[:, 0], distances[:, 0] == 0)
    votes = np.diff(votes.cumsum(axis=1).clip(max=count), prepend=0)
    against = np.sum(votes * (labels[indices] != chosen[:, None]), axis=1)
    return 1 - against / np.maximum(votes.sum(axis=1), np.finfo(float).tiny)


def embed(
    nodes: NeighborIndex, embedding: np.ndarray, sigma: float | None, X: Points
) -> np.ndarray:
    """Place each row at a weighted mean of its nearest nodes, or on the node that it equals."""
    shape = (X.shape[0], embedding.shape[1])
    check_memory(
        shape[0] * shape[1] * embedding.itemsize,
        f"An embedding of {shape[0]:,} rows by {shape[1]:,} components",
        "Ask for fewer, or pass a Dask array.",
    )
    out = np.empty(shape, embedding.dtype)
    for start in range(0, len(out), approximation.MAX_NEIGHBOR_ROWS):
        rows = slice(start, start + approximation.MAX_NEIGHBOR_ROWS)
        out[rows] = _blend(*_interpolation_weights(nodes, sigma, X[rows]), embedding)
    return out


def lift(graph: NodeGraph, labelling: Labelling, sigma: float, X: Points) -> Labelling:
    """Return the embedding and labels of rows, from those of their coarse representatives.

    A row between nodes of several clusters joins the one whose centre is nearest to its own
    embedding, so boundaries are smooth and do not follow the cells.
    """
    labels, embedding, masses = labelling.labels, labelling.embedding, graph.masses
    weights, indices = _interpolation_weights(NeighborIndex(graph.points), sigma, X, masses)
    lifted = _blend(weights, indices, embedding)
    offered = np.where(weights >= _LEAST_SAY, labels[indices], labels[indices[:, :1]])
    chosen = offered[:, 0].copy()
    torn = np.flatnonzero((offered != offered[:, :1]).any(axis=1))
    members = sparse.csr_array((masses, (labels, np.arange(len(labels)))))
    centers, _ = unit_rows(members @ embedding)
    agreement = np.einsum("rc,rnc->rn", lifted[torn], centers[offered[torn]])
    chosen[torn] = offered[torn, agreement.argmax(axis=1)]
    return labelling._replace(labels=chosen, embedding=lifted)


def cluster_affinities(affinities: Any, labels: np.ndarray) -> np.ndarray:
    """Return each row's summed affinity to each cluster."""
    members = sparse.csr_array((np.ones(len(labels)), (np.arange(len(labels)), labels)))
    return dense_rows(affinities @ members, slice(None))


def strongest_labels(affinities: Any, labels: np.ndarray) -> np.ndarray:
    """Give each row the cluster that it has most affinity to, or the largest if it has none."""
    totals = cluster_affinities(affinities, labels)
    return np.where(totals.any(axis=1), totals.argmax(axis=1), np.bincount(labels).argmax())


def nystrom(affinities: Any, embedding: np.ndarray, eigenvalues: np.ndarray) -> np.ndarray:
    """Solve each new node's row of ``(D - W) y = lambda D y``, as in Fowlkes et al. (2004)."""
    divisors = 1 - eigenvalues.take(range(embedding.shape[1]), mode="clip")
    divisors[np.abs(divisors) < _LEAST_DIVISOR] = 1
    degrees = affinities.sum(axis=1, dtype=np.float64)[:, None]
    return affinities @ (embedding / divisors) / np.where(degrees > 0, degrees, 1)


def _interpolation_weights(
    nodes: NeighborIndex, sigma: float | None, X: Points, masses: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights of each row's nearest nodes, which sum to 1, and those nodes.

    The weights are Gaussian, or without a width inverse fourth powers, as in Shepard (1968).
    """
    distances, indices = nodes.query(min(_BLENDED_NODES, nodes.rows.shape[0]), X)
    # Relative to the nearest node, so that the weights of a remote row do not all vanish.
    if sigma is None:
        ratios = np.ones_like(distances)
        weights = np.divide(distances[:, :1], distances, out=ratios, where=distances > 0) ** 4
    else:
        weights = gaussian_weights(distances**2 - distances[:, :1] ** 2, sigma)
    if masses is not None:
        weights *= masses[indices]
    weights[distances[:, 0] == 0, 1:] = 0
    return weights / weights.sum(axis=1, keepdims=True), indices


def _blend(weights: np.ndarray, indices: np.ndarray, values: np.ndarray) -> np.ndarray:
    starts = np.arange(0, indices.size + 1, indices.shape[1])
    shape = (len(indices), len(values))
    return sparse.csr_array((weights.ravel(), indices.ravel(), starts), shape) @ values
