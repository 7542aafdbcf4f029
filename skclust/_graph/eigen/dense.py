"""Eigenpairs from the dense Laplacian, by LAPACK."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from skclust._core.compilation import kernel
from skclust._core.memory import check_memory
from skclust._graph.adjacency import Graph


class Eigenpairs(NamedTuple):
    """Ascending eigenvalues of ``L y = lambda M y``, and M-orthonormal eigenvectors in columns."""

    values: np.ndarray
    vectors: np.ndarray


def lapack_eigenpairs(graph: Graph, n_wanted: int) -> Eigenpairs:
    """Return the smallest eigenpairs, to rounding."""
    laplacian = symmetric_laplacian(graph)
    if 4 * n_wanted < graph.n_nodes:
        # Of the drivers for a subset, this one is reliable on clusters of equal eigenvalues.
        subset = (0, n_wanted - 1)
        values, vectors = linalg.eigh(
            laplacian, subset_by_index=subset, driver="evx", check_finite=False
        )
    else:
        values, vectors = np.linalg.eigh(laplacian)
    return from_symmetric(graph, values[:n_wanted], vectors[:, :n_wanted])


def symmetric_laplacian(graph: Graph) -> np.ndarray:
    """Return ``M^-1/2 L M^-1/2``."""
    check_memory(32 * graph.n_nodes**2, "Solving a dense graph", "Ask for fewer clusters.")
    laplacian = np.zeros((graph.n_nodes, graph.n_nodes))
    graph.map_nodes(_write_laplacian, graph.masses**-0.5, laplacian)
    return laplacian


def from_symmetric(graph: Graph, values: np.ndarray, vectors: np.ndarray) -> Eigenpairs:
    """Turn eigenpairs of ``symmetric_laplacian`` into the graph's."""
    return Eigenpairs(np.maximum(values, 0), graph.masses[:, None] ** -0.5 * vectors)


@kernel
def _write_laplacian(
    graph: Graph, scales: np.ndarray, out: np.ndarray, start: int, stop: int
) -> None:
    for node in range(start, stop):
        out[node, node] = graph.links[node] * scales[node] * scales[node]
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            other = graph.neighbors[edge]
            out[node, other] -= graph.weights[edge] * scales[node] * scales[other]
