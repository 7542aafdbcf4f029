"""A graph together with what its nodes stand for."""

from typing import Any, NamedTuple

import numpy as np

from skclust._core.validation import Points
from skclust._graph.adjacency import Graph, Traversal, as_graph, breadth_first


class NodeGraph(NamedTuple):
    """A graph, with the mass of each node, and their places where they have any."""

    W: Any
    adjacency: Graph
    traversal: Traversal
    masses: np.ndarray
    points: Points | None = None
    tolerance: float | None = None  # Of its eigenvalues, where the graph itself is approximate.
    is_remote: np.ndarray | None = None
    rows: Any = slice(None)  # Which of the points are the nodes. A subgraph copies none.


def node_graph(W: Any, masses: np.ndarray, **fields: Any) -> NodeGraph:
    """Return the graph of some weights, with any further fields."""
    adjacency = as_graph(W)
    return NodeGraph(W, adjacency, breadth_first(adjacency), masses, **fields)
