"""A tree of merges: one partition of a graph for each number of clusters.

Clusters are merged by their weight over the product of their volumes, as in Bonald, Charpentier,
Galland and Hollocou (2018), "Hierarchical graph clustering using node pair sampling". Moving nodes
between merges, so that an early mistake does not last, is our own.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import entr

from skclust._core.progress import Tick
from skclust._graph.adjacency import Graph, contract
from skclust.spectral.labels.discretization import fill_empty
from skclust.spectral.labels.refinement import join_pair, move_groups, move_nodes

LEAST_NODES = 3  # Of a cluster.
SPARE_LEVELS = 30  # Past max_clusters, to see whether that limit hides a better level.
CLUSTERS_PER_MERGE = 5  # Nodes move after each round, which has one merge for so many clusters.


class MergeTree(NamedTuple):
    """Row ``k - 1`` of each table describes the partition into k clusters, and is 0 past them."""

    volumes: np.ndarray  # as fractions of the whole graph's
    inner: np.ndarray  # the part of each volume that edges inside the cluster make up
    masses: np.ndarray
    costs: np.ndarray  # one for each level: how much of its normalized cut the next merge removes

    @property
    def coverage(self) -> np.ndarray:
        """The fraction of the edges' weight that lies inside clusters."""
        return self.inner.sum(axis=1).clip(0, 1)

    @property
    def entropy(self) -> np.ndarray:
        return entr(self.volumes).sum(axis=1)

    def counts(self, min_mass: float) -> np.ndarray:
        """Return how many clusters of each level have that mass."""
        return np.count_nonzero((self.masses > 0) & (self.masses >= min_mass), axis=1)


def tree_depth(n_nodes: int, max_clusters: int) -> int:
    """Return the most clusters to make."""
    return min(max_clusters + SPARE_LEVELS, n_nodes // LEAST_NODES)


def merge_tree(graph: Graph, masses: np.ndarray, depth: int, tick: Tick) -> MergeTree:
    """Partition the graph into `depth` clusters, and merge those down to one."""
    table = np.zeros((depth, depth))
    tree = MergeTree(table, table.copy(), table.copy(), np.zeros(depth))
    labels, count = _pieces(graph, depth), depth
    while count > 1:
        n_merges = _merges_in_round(count)
        # Few clusters have long borders, which single nodes cannot shift far.
        labels = (move_nodes if n_merges > 1 else move_groups)(graph, labels, count).labels
        labels = fill_empty(labels, count)  # Rounding can hide a very light cluster's last node.
        clusters = _Clusters(contract(graph, labels, count), np.bincount(labels, masses))
        for level in range(count - 1, count - 1 - n_merges, -1):
            tree.volumes[level, : level + 1] = clusters.volumes
            tree.inner[level, : level + 1] = clusters.inner
            tree.masses[level, : level + 1] = clusters.masses
            tree.costs[level] = clusters.merge_closest()
        labels, count = clusters.numbers[labels], count - n_merges
        tick()
    tree.volumes[0, 0], tree.inner[0, 0], tree.masses[0, 0] = 1, 1, masses.sum()
    return tree


def expected_coverage(tree: MergeTree, reference: Graph, tick: Tick) -> np.ndarray:
    """Return the coverage that a graph without clusters reaches at each level's entropy."""
    other = merge_tree(reference, reference.masses, min(len(tree.costs), reference.n_nodes), tick)
    order = np.argsort(other.entropy)
    return np.interp(tree.entropy, other.entropy[order], other.coverage[order])


def coverage_gaps(tree: MergeTree, expected: np.ndarray) -> np.ndarray:
    """Return each level's lead in coverage, on the scale where chance is alike at all levels."""
    return np.arcsin(np.sqrt(tree.coverage)) - np.arcsin(np.sqrt(expected.clip(0, 1)))


def _merges_in_round(count: int) -> int:
    return max(count // CLUSTERS_PER_MERGE, 1)


class _Clusters:
    """The graph of the clusters as a dense table, which is quick to merge one pair at a time."""

    def __init__(self, graph: Graph, masses: np.ndarray) -> None:
        total = graph.masses.sum()
        self.between = np.zeros((graph.n_nodes, graph.n_nodes))
        self.between[graph.sources(), graph.neighbors] = graph.weights / total
        self.volumes, self.inner = graph.masses / total, (graph.masses - graph.links) / total
        self.masses = masses
        self.numbers = np.arange(graph.n_nodes)  # What each of the first clusters has become.

    def merge_closest(self) -> float:
        """Merge two clusters, the lightest if none are linked. Return the fall in the cut."""
        count, before = len(self.volumes), self._ncut()
        closeness = self.between / self.volumes / self.volumes[:, None]
        pair = divmod(int(closeness.argmax()), count)
        kept, gone = sorted(pair if closeness[pair] else self.volumes.argsort(kind="stable")[:2])
        self.inner[kept] += 2 * self.between[kept, gone]
        for values in self.volumes, self.inner, self.masses, self.between, self.between.T:
            values[kept] += values[gone]
            values[gone] = values[-1]  # The last cluster takes the number that has become free.
        self.between[kept, kept] = 0
        self.volumes, self.inner, self.masses = self.volumes[:-1], self.inner[:-1], self.masses[:-1]
        self.between = self.between[:-1, :-1]
        self.numbers[self.numbers == gone] = kept
        self.numbers[self.numbers == count - 1] = gone
        return before - self._ncut()

    def _ncut(self) -> float:
        return len(self.volumes) - (self.inner / self.volumes).sum()


def _pieces(graph: Graph, count: int) -> np.ndarray:
    """Return labels for `count` clusters, by rounds of many merges at once."""
    labels = np.arange(graph.n_nodes)
    while graph.n_nodes > count:
        joined = _join_closest(graph, min(_merges_in_round(graph.n_nodes), graph.n_nodes - count))
        labels, graph = joined[labels], contract(graph, joined, int(joined.max()) + 1)
    return labels


def _join_closest(graph: Graph, most: int) -> np.ndarray:
    """Return each node's group, after the `most` best-linked nodes each join their closest."""
    if not len(graph.weights):
        return join_pair(graph.n_nodes, *np.argsort(graph.masses, kind="stable")[:2])
    sources, targets = graph.sources(), graph.neighbors
    pulls, best = graph.weights / graph.masses[targets], np.zeros(graph.n_nodes)
    np.maximum.at(best, sources, pulls)
    edges = np.flatnonzero(pulls == best[sources])
    edges = edges[np.diff(sources[edges], prepend=-1) > 0]  # One for each node.
    closeness = graph.weights[edges] / graph.masses[sources[edges]] / graph.masses[targets[edges]]
    edges = edges[np.argsort(-closeness, kind="stable")[:most]]
    links = np.ones(len(edges)), (sources[edges], targets[edges])
    return connected_components(sparse.csr_array(links, (graph.n_nodes,) * 2), directed=False)[1]
