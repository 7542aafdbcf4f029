"""A graph together with what its nodes stand for."""

from typing import Any, NamedTuple

import numpy as np

from skclust._core.validation import Points
from skclust._graph.adjacency import Graph, Traversal, as_graph, breadth_first, subgraph


class NodeGraph(NamedTuple):
    """A graph, with the mass of each node, and their places where they have any."""

    W: Any
    adjacency: Graph
    traversal: Traversal
    masses: np.ndarray
    points: Points | None = None
    pieces: np.ndarray | None = None  # Of the neighbour lists, where it was built from those.
    owners: np.ndarray | None = None  # Then, for each point that was listed, its node.
    tolerance: float | None = None  # Of its eigenvalues, where the graph itself is approximate.
    rows: Any = slice(None)  # Which of the points are the nodes. A subgraph copies none.

    def part(self, is_kept: np.ndarray) -> "NodeGraph":
        """Return the graph of some nodes."""
        if is_kept.all():
            return self
        nodes = np.flatnonzero(is_kept)
        fields = {"points": self.points, "rows": nodes, "tolerance": self.tolerance}
        return node_graph(subgraph(self.adjacency, nodes), self.masses[nodes], **fields)


def node_graph(W: Any, masses: np.ndarray, **fields: Any) -> NodeGraph:
    """Return the graph of some weights, with any further fields."""
    adjacency = as_graph(W)
    return NodeGraph(W, adjacency, breadth_first(adjacency), masses, **fields)
