"""The graph that the solvers work on, its components and its contraction."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from skclust._core import tuning
from skclust._core import vectors as simd
from skclust._core.compilation import kernel, subkernel
from skclust._core.memory import check_memory
from skclust._core.tables import concatenate
from skclust._core.threads import map_chunks
from skclust._core.validation import for_kernels

# Smaller weights have underflowed: they count as no edge, since their reciprocals overflow.
LEAST_WEIGHT = 1e-290
_NODES_AHEAD = 8  # A search loads a node's edges this many steps before their use.


class Graph(NamedTuple):
    """A symmetric graph in CSR form, with the two diagonals of ``L y = lambda M y``."""

    starts: np.ndarray  # uint64, and the neighbours uint32: unsigned indices skip numba's wrapping.
    neighbors: np.ndarray
    weights: np.ndarray
    links: np.ndarray  # Each node's weight to other nodes: the diagonal of L.
    masses: np.ndarray  # The diagonal of M.

    @property
    def n_nodes(self) -> int:
        return len(self.masses)

    def sources(self) -> np.ndarray:
        """Return the node that each edge leaves."""
        return np.repeat(np.arange(self.n_nodes), np.diff(self.starts).astype(np.intp))

    def map_nodes(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Call ``function(graph, *arguments, start, stop)`` on runs of the nodes, in the pool."""
        cost = tuning.node_nanoseconds(self.n_nodes, len(self.weights))
        return map_chunks(
            lambda *run: function(self, *arguments, *run), self.n_nodes, cost, calls_blas=False
        )

    def to_sparse(self) -> Any:
        """Return the weights as a SciPy array."""
        parts = self.weights, self.neighbors.view(np.int32), self.starts.view(np.int64)
        return sparse.csr_array(parts, shape=(self.n_nodes, self.n_nodes))


class Traversal(NamedTuple):
    """The nodes in search order, one component after another, and each node's component."""

    order: np.ndarray
    components: np.ndarray


def stored_entries(W: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return W's row offsets, columns and float64 entries. A dense W lists no columns."""
    if sparse.issparse(W):
        W = W.tocsr()
        offsets, columns, entries = W.indptr, W.indices, W.data
    else:
        offsets, columns, entries = np.arange(len(W) + 1) * len(W), np.empty(0), np.ravel(W)
    return (
        offsets.astype(np.uint64),
        for_kernels(columns.astype(np.int32, copy=False)).view(np.uint32),
        for_kernels(entries.astype(np.float64, copy=False)),
    )


def as_graph(W: Any) -> Graph:
    """Return dense or sparse W as a graph whose masses are its degrees, self-loops included.

    The graph shares the memory of a sparse W that stores nothing but its edges.
    """
    if isinstance(W, Graph):
        return W
    check_memory(32 * W.size, "Listing the graph's edges", "Use a sparser graph.")
    offsets, columns, entries = stored_entries(W)
    stored = Graph(offsets, columns, entries, *np.empty((2, W.shape[0])))
    sizes = np.zeros(stored.n_nodes + 1, np.uint64)
    stored.map_nodes(_sum_entries, sizes[1:])
    starts = np.cumsum(sizes)
    if starts[-1] == len(columns) == len(entries):
        return stored
    edges = np.empty(starts[-1], np.uint32), np.empty(starts[-1])
    graph = Graph(starts, *edges, stored.links, stored.masses)
    stored.map_nodes(_copy_edges, graph)
    return graph


def subgraph(graph: Graph, nodes: np.ndarray) -> Graph:
    """Return the graph of some ascending nodes, with their self-loops and no edge to others."""
    if len(nodes) == graph.n_nodes:
        return graph
    part = as_graph(graph.to_sparse()[nodes][:, nodes])
    return part._replace(masses=part.links + (graph.masses - graph.links)[nodes])


def nearest_sources(
    graph: Graph, is_source: np.ndarray, power: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's distance to the nearest source, and that source: -1 without a path.

    An edge is ``w^-power`` long.
    """
    if not graph.links[~is_source].any():
        return np.where(is_source, 0, np.inf), np.where(is_source, np.arange(graph.n_nodes), -1)
    lengths = graph.to_sparse().multiply(~is_source).tocsr()  # No path needs to enter a source.
    lengths.eliminate_zeros()
    with np.errstate(over="ignore"):  # So faint an edge is as good as none.
        lengths.data = (lengths.data.max() / lengths.data) ** power if lengths.nnz else lengths.data
    starts = np.flatnonzero(is_source)
    found = dijkstra(lengths, indices=starts, min_only=True, return_predecessors=True)
    return found[0], np.maximum(found[2], -1)


def contract(graph: Graph, groups: np.ndarray, n_groups: int) -> Graph:
    """Return the graph with each group as one node. Weights and masses add up."""
    groups = groups.astype(np.uint32, copy=False)
    members = np.full(n_groups, -1), np.empty(graph.n_nodes, np.intp)
    _link_members(groups, *members)
    masses, most_edges = np.zeros(n_groups), np.zeros(n_groups, np.int64)
    _sum_nodes(graph, groups, masses, most_edges)

    def contract_some(start: int, stop: int) -> Graph:
        part = _empty_graph(masses[start:stop], int(most_edges[start:stop].sum()))
        _sum_edges(graph, groups, *members, np.zeros(n_groups), start, part)
        return _trimmed(part)

    cost = tuning.node_nanoseconds(graph.n_nodes, len(graph.weights)) * graph.n_nodes / n_groups
    parts = map_chunks(contract_some, n_groups, cost, calls_blas=False)
    if len(parts) == 1:
        return parts[0]
    sizes = np.concatenate([np.zeros(1, np.uint64), *(np.diff(part.starts) for part in parts)])
    return Graph(np.cumsum(sizes), *map(concatenate, list(zip(*parts))[1:]))


def breadth_first(graph: Graph) -> Traversal:
    """Search the whole graph."""
    order, components = np.empty(graph.n_nodes, np.intp), np.full(graph.n_nodes, -1)
    _search(graph, order, components)
    return Traversal(order, components)


def renumber(graph: Graph, order: np.ndarray) -> Graph:
    """Return the graph whose node ``i`` is ``order[i]``."""
    positions = np.empty(graph.n_nodes, np.uint32)
    positions[order] = np.arange(graph.n_nodes)
    sizes = np.diff(graph.starts)[order]
    renumbered = Graph(
        np.append(np.uint64(0), np.cumsum(sizes)),
        np.empty_like(graph.neighbors),
        np.empty_like(graph.weights),
        graph.links[order],
        graph.masses[order],
    )
    renumbered.map_nodes(_copy_rows, graph, graph.starts[order], positions)
    return renumbered


def section(graph: Graph, start: int, stop: int) -> Graph:
    """Return a run of nodes that has no edge to the others."""
    first, last = graph.starts[start], graph.starts[stop]
    return Graph(
        graph.starts[start : stop + 1] - first,
        graph.neighbors[first:last] - np.uint32(start) if start else graph.neighbors[:last],
        graph.weights[first:last],
        graph.links[start:stop],
        graph.masses[start:stop],
    )


def _empty_graph(masses: np.ndarray, n_edges: int) -> Graph:
    # One spare place lets the kernels write first and decide afterwards, without a branch.
    neighbors, weights = np.empty(n_edges + 1, np.uint32), np.empty(n_edges + 1)
    starts = np.zeros(len(masses) + 1, np.uint64)
    return Graph(starts, neighbors, weights, np.empty(len(masses)), masses)


def _trimmed(graph: Graph) -> Graph:
    n_edges = graph.starts[-1]
    return graph._replace(neighbors=graph.neighbors[:n_edges], weights=graph.weights[:n_edges])


@subkernel
def _entry_at(stored: Graph, node: int, entry: int) -> tuple[Any, float]:
    """Return an entry's column, and its weight if it counts. With no columns, rows are dense."""
    offsets, columns, entries, _, _ = stored
    column = columns[entry] if len(columns) else entry - offsets[node]
    return column, entries[entry] if entries[entry] >= LEAST_WEIGHT else 0.0


@kernel
def _sum_entries(stored: Graph, sizes: np.ndarray, start: int, stop: int) -> None:
    """Fill in the links and masses of a stored matrix, and count each node's edges."""
    for node in range(start, stop):
        link, loop, size = 0.0, 0.0, 0
        for entry in range(stored.starts[node], stored.starts[node + 1]):
            neighbor, weight = _entry_at(stored, node, entry)
            if neighbor == node:
                loop += weight
            else:
                link, size = link + weight, size + (weight > 0)
        sizes[node], stored.links[node], stored.masses[node] = size, link, link + loop


@kernel
def _copy_edges(stored: Graph, graph: Graph, start: int, stop: int) -> None:
    for node in range(start, stop):
        edge, entry = graph.starts[node], stored.starts[node]
        while edge < graph.starts[node + 1]:
            neighbor, weight = _entry_at(stored, node, entry)
            graph.neighbors[edge], graph.weights[edge] = neighbor, weight
            edge += np.uint64((weight > 0) & (neighbor != node))  # Or else it is written over.
            entry += np.uint64(1)


@kernel
def _link_members(groups: np.ndarray, first_member: np.ndarray, next_member: np.ndarray) -> None:
    for node in range(len(groups) - 1, -1, -1):
        next_member[node] = first_member[groups[node]]
        first_member[groups[node]] = node


@kernel
def _sum_nodes(
    graph: Graph, groups: np.ndarray, masses: np.ndarray, most_edges: np.ndarray
) -> None:
    """Add up each group's mass, and the most edges that it can have."""
    for node, group in enumerate(groups):
        n_edges = np.int64(graph.starts[node + 1] - graph.starts[node])
        masses[group] += graph.masses[node]
        most_edges[group] = min(most_edges[group] + n_edges, len(masses))


@kernel
def _sum_edges(
    graph: Graph,
    groups: np.ndarray,
    first_member: np.ndarray,
    next_member: np.ndarray,
    sums: np.ndarray,
    first_group: int,
    coarse: Graph,
) -> None:
    starts, neighbors, weights, _, _ = graph
    coarse_starts, coarse_neighbors, coarse_weights, links, _ = coarse
    end = 0
    for row in range(len(links)):
        group = first_group + row
        begin, node = end, first_member[group]
        sums[group] = 1.0  # Looks listed already, so inner edges are left out.
        while node >= 0:
            for edge in range(starts[node], starts[node + 1]):
                other = groups[neighbors[edge]]
                coarse_neighbors[end] = other
                end += sums[other] == 0
                sums[other] += weights[edge]
            node = next_member[node]
        link = sums[group] = 0.0
        for place in range(begin, end):
            coarse_weights[place] = sums[coarse_neighbors[place]]
            link += coarse_weights[place]
            sums[coarse_neighbors[place]] = 0.0
        coarse_starts[row + 1], links[row] = end, link


@kernel
def _copy_rows(
    out: Graph, graph: Graph, old_starts: np.ndarray, positions: np.ndarray, start: int, stop: int
) -> None:
    for node in range(start, stop):
        for edge in range(out.starts[node], out.starts[node + 1]):
            old = old_starts[node] + (edge - out.starts[node])
            out.neighbors[edge] = positions[graph.neighbors[old]]
            out.weights[edge] = graph.weights[old]


@kernel
def _search(graph: Graph, order: np.ndarray, components: np.ndarray) -> None:
    starts, neighbors, _, _, _ = graph
    head = tail = component = 0
    for root in range(len(components)):
        if components[root] >= 0:
            continue
        order[tail], components[root] = root, component
        tail += 1
        while head < tail < len(components):
            node = order[head]
            head += 1
            upcoming = starts[order[min(head + _NODES_AHEAD, tail - 1)]]
            simd.prefetch(neighbors, upcoming)
            simd.prefetch(neighbors, upcoming + np.uint64(16))  # The next cache line.
            for edge in range(starts[node], starts[node + 1]):
                if components[neighbors[edge]] < 0:
                    order[tail], components[neighbors[edge]] = neighbors[edge], component
                    tail += 1
        component += 1
