"""The smallest eigenpairs of a graph's Laplacians, one connected component at a time."""

from typing import Any, NamedTuple

import numpy as np

from skclust._core import tuning
from skclust._core.layout import copy_by_rows
from skclust._core.memory import check_memory
from skclust._core.threads import map_chunks, single_threaded_blas
from skclust._graph.adjacency import Graph, Traversal, as_graph, breadth_first, renumber, section
from skclust._graph.eigen.connected import Accuracy, connected_eigenpairs

FREE_PAIRS = 6  # Fewer cost the same: they fill the solver's narrowest block.


class Spectrum(NamedTuple):
    """Eigenpairs in ascending order, and what was learnt about the graph on the way."""

    eigenvalues: np.ndarray
    eigenvectors: np.ndarray
    degrees: np.ndarray
    components: np.ndarray  # Numbered from the largest. Their indicators are the first vectors.
    n_components: int
    graph: Graph  # As it was solved, with the masses that the eigenvectors are orthonormal under.
    order: np.ndarray  # Its node i is node order[i] of W.


def laplacian_spectrum(
    W: Any,
    n_pairs: int,
    *,
    laplacian: str = "symmetric",
    masses: np.ndarray | None = None,
    tolerance: float | None = None,
    n_shown: int = 0,
    n_rough: int = 0,
    traversal: Traversal | None = None,
) -> Spectrum:
    """Return the `n_pairs` smallest eigenpairs of a Laplacian of W, or as many as it has.

    W is dense or sparse, symmetric and non-negative; self-loops count in the degrees. Where a node
    stands for several rows, `masses` counts them and W holds the sums of their weights; an
    eigenvector then has the value that each of those rows would have. `tolerance` is the relative
    error of the eigenvalues. By default it grows with the graph, from none for a small one.
    After those come `n_shown` pairs with fewer digits, and `n_rough` with no set accuracy.
    """
    graph = as_graph(W)
    degrees, accuracy = graph.masses, Accuracy(tolerance, n_pairs, n_shown)
    n_pairs = min(n_pairs + n_shown + n_rough, graph.n_nodes)
    check_memory(16 * graph.n_nodes * n_pairs, f"{n_pairs:,} eigenvectors", "Ask for fewer.")
    counts = np.ones(graph.n_nodes) if masses is None else np.asarray(masses, np.float64)
    if laplacian == "unnormalized":
        graph = graph._replace(masses=counts.copy())
    else:  # An isolated node has eigenvalue 0 at any mass.
        graph = graph._replace(masses=np.where(degrees > 0, degrees, 1.0))
    order, components = _components_by_size(traversal or breadth_first(graph), counts)
    sizes = np.bincount(components)
    if len(sizes) == 1 and tuning.node_order(graph.n_nodes) == "given":
        solved, order = graph, np.arange(graph.n_nodes)
    else:
        solved = renumber(graph, order)
    with single_threaded_blas():
        values, vectors = _eigenpairs(solved, order, sizes, n_pairs, accuracy)
    if laplacian == "symmetric":
        vectors *= np.sqrt(graph.masses / counts)[:, None]
    return Spectrum(values, vectors, degrees, components, len(sizes), solved, order)


def _components_by_size(traversal: Traversal, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes one component after another, largest first, and each node's component."""
    order, components = traversal
    if components.any():
        largest_first = np.argsort(-np.bincount(components, counts), kind="stable")
        components = np.argsort(largest_first)[components]
        order = order[np.argsort(components[order], kind="stable")]
    return order, components


def _eigenpairs(
    graph: Graph, order: np.ndarray, sizes: np.ndarray, n_pairs: int, accuracy: Accuracy
) -> tuple[np.ndarray, np.ndarray]:
    """Merge the spectra of the components, which are runs of `sizes` nodes, in W's numbering."""
    stops = np.cumsum(sizes[:n_pairs])
    parts = [section(graph, stop - size, stop) for stop, size in zip(stops, sizes)]
    members = np.split(order, stops)
    values, vectors = np.zeros(n_pairs), np.zeros((n_pairs, graph.n_nodes))
    for vector, nodes, part in zip(vectors, members, parts):
        vector[nodes] = part.masses.sum() ** -0.5
    accuracy = accuracy._replace(n_needed=accuracy.n_needed - len(parts))
    found = _smallest_among(parts, n_pairs - len(parts), accuracy)

    def place(start: int, stop: int) -> None:
        for row, (value, index, vector) in enumerate(found[start:stop], len(parts) + start):
            values[row] = value
            vectors[row, members[index]] = vector
            vectors[row] *= _sign(vectors[row])

    map_chunks(place, len(found), 4 * graph.n_nodes, calls_blas=False)
    return values, copy_by_rows(vectors.T, np.float64)


def _smallest_among(
    parts: list[Graph], n_pairs: int, accuracy: Accuracy
) -> list[tuple[float, int, np.ndarray]]:
    """Return the smallest nonzero eigenvalues of some components, each with its part and vector.

    Each is asked for twice its part by size, and for more only if all that it gave are used.
    """
    sizes = np.array([part.n_nodes for part in parts])
    limits = np.minimum(n_pairs, sizes - 1)
    counts = np.minimum(np.maximum(2 * n_pairs * sizes // sizes.sum() + 2, FREE_PAIRS), limits)
    found: list[tuple[float, int, np.ndarray]] = []
    solved, pending = {}, np.flatnonzero(counts).tolist()
    while pending:
        for part in pending:
            solved[part] = connected_eigenpairs(parts[part], int(counts[part]), accuracy)
        found = [
            (value, part, vector)
            for part, pairs in solved.items()
            for value, vector in zip(pairs.values, pairs.vectors.T)
        ]
        found = sorted(found, key=lambda pair: pair[0])[:n_pairs]
        used = np.bincount([part for _, part, _ in found], minlength=len(parts))
        pending = np.flatnonzero((used == counts) & (counts < limits)).tolist()
        counts[pending] = np.minimum(3 * counts, limits)[pending]
    return found


def _sign(vector: np.ndarray) -> float:
    """Return the sign of the first large entry. The very largest ties in a symmetric graph."""
    sizes = np.abs(vector)
    return np.sign(vector[np.argmax(sizes > 0.9 * sizes.max())])
