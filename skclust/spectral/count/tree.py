"""A tree of merges: one partition of a graph for each number of clusters.

Clusters are merged by their weight over the product of their volumes, as in Bonald, Charpentier,
Galland and Hollocou (2018), "Hierarchical graph clustering using node pair sampling". Moving nodes
after each merge, so that an early mistake does not last, is our own.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import entr

from skclust._core.progress import Tick
from skclust._graph.adjacency import Graph, contract
from skclust._graph.cut import sum_of_ratios
from skclust.spectral.labels.refinement import join_pair, move_nodes

LEAST_NODES = 3  # Of a cluster.
SPARE_LEVELS = 30  # Past max_clusters, to see whether that limit hides a better level.
CLUSTERS_PER_MERGE = 6  # Where levels are skipped, a round makes one merge for so many clusters.


class Levels(NamedTuple):
    """What is measured of each partition, from one cluster up."""

    counts: np.ndarray  # of the clusters that meet the size limit
    coverage: np.ndarray  # the fraction of the edges' weight that lies inside clusters
    chance: np.ndarray  # the coverage if the edges were drawn at random
    entropy: np.ndarray  # of the clusters' volumes
    ncut: np.ndarray


def tree_depth(n_nodes: int, max_clusters: int) -> int:
    """Return the most clusters to make."""
    return min(max_clusters + SPARE_LEVELS, n_nodes // LEAST_NODES)


def merge_levels(
    graph: Graph, depth: int, masses: np.ndarray, min_mass: float, tick: Tick
) -> Levels:
    """Measure the partitions into 1 to `depth` clusters."""
    rows = []
    for labels, coarse in _partitions(graph, depth, depth):
        count = np.count_nonzero(np.bincount(labels, masses) >= min_mass)
        chance = np.sum((coarse.masses / coarse.masses.sum()) ** 2)
        ncut = sum_of_ratios(coarse.links, coarse.masses)
        rows.append((count, _coverage(coarse), chance, _entropy(coarse), ncut))
        tick()
    return Levels(*map(np.array, zip(*rows[::-1])))


def expected_coverage(levels: Levels, reference: Graph, tick: Tick) -> np.ndarray:
    """Return the coverage that a graph without clusters reaches at each level's entropy."""
    rows = [(0.0, 1.0)]
    for _, coarse in _partitions(reference, len(levels.counts), 1):  # The curve is smooth.
        rows.append((_entropy(coarse), _coverage(coarse)))
        tick()
    return np.interp(levels.entropy, *zip(*sorted(rows)))


def coverage_gap(levels: Levels, expected: np.ndarray) -> float:
    """Return the largest lead in coverage, on the scale where chance is alike at all levels."""
    return float(np.max(np.arcsin(np.sqrt(levels.coverage)) - np.arcsin(np.sqrt(expected))))


def _coverage(coarse: Graph) -> float:
    return max(1 - coarse.links.sum() / coarse.masses.sum(), 0)


def _entropy(coarse: Graph) -> float:
    return entr(coarse.masses / coarse.masses.sum()).sum()


def _partitions(graph: Graph, depth: int, complete: int) -> Iterator[tuple[np.ndarray, Graph]]:
    """Yield the labels and the graph of up to `depth` clusters. From `complete` down, skip none."""
    labels, coarse = np.arange(graph.n_nodes), graph
    while (count := coarse.n_nodes) > 1:
        stop = depth if count > depth else complete
        joined = _join_closest(coarse, max(min(count // CLUSTERS_PER_MERGE, count - stop), 1))
        labels, count = joined[labels], int(joined.max()) + 1
        if count > 2 * depth:  # A move needs a table of nodes by clusters.
            coarse = contract(coarse, joined, count)
            continue
        labels = move_nodes(graph, labels, count).labels
        coarse = contract(graph, labels, count)
        if count <= depth:
            yield labels, coarse


def _join_closest(graph: Graph, most: int) -> np.ndarray:
    """Return each node's group, after the `most` best-linked nodes each join their closest."""
    if not len(graph.weights):
        return join_pair(graph.n_nodes, *np.argsort(graph.masses, kind="stable")[:2])
    sources, targets = graph.sources(), graph.neighbors
    closeness = graph.weights / graph.masses[sources] / graph.masses[targets]
    if most == 1:
        return join_pair(graph.n_nodes, sources[closeness.argmax()], targets[closeness.argmax()])
    best = np.zeros(graph.n_nodes)
    np.maximum.at(best, sources, closeness)
    edges = np.flatnonzero(closeness == best[sources])
    edges = edges[np.unique(sources[edges], return_index=True)[1]]
    edges = edges[np.argsort(-closeness[edges], kind="stable")[:most]]
    links = np.ones(len(edges)), (sources[edges], targets[edges])
    return connected_components(sparse.csr_array(links, (graph.n_nodes,) * 2), directed=False)[1]
