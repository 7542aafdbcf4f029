"""The number of communities in a network.

A level scores its modularity (Newman and Girvan, 2004), at a resolution as in Reichardt and
Bornholdt (2006), plus the gap that follows its last eigenvalue.
"""

import numpy as np

from skclust._core.progress import Tick
from skclust._graph.adjacency import Graph, breadth_first, subgraph
from skclust._graph.approximation import MAX_SMALL_NODES, ROUGH_TOLERANCE
from skclust._graph.eigen import laplacian_spectrum
from skclust._graph.separation import CLUSTER_MASS
from skclust.spectral.count.curve import Count, best_count, known_count, rate_by_coverage
from skclust.spectral.count.reference import rewired
from skclust.spectral.count.sample import are_clusters
from skclust.spectral.count.tree import (
    LEAST_NODES,
    SPARE_LEVELS,
    coverage_gaps,
    expected_coverage,
    merge_tree,
    tree_depth,
)

# `python -m benchmarks.graph_count_ablation` shows what each of these is worth.
RESOLUTION = 0.8
LEAST_GAP = 0.05  # What large random networks seldom exceed.
MAX_DEPTH = MAX_SMALL_NODES // LEAST_NODES  # As for points. The time grows as their cube.


def count_network(
    graph: Graph, masses: np.ndarray, max_clusters: int, min_mass: float | None, tick: Tick
) -> Count:
    """Score each count for the network without its isolated nodes and its minor components."""
    components = breadth_first(graph).components
    sizes, min_size = masses / masses.mean(), (min_mass or 0) / masses.mean()
    is_cluster = are_clusters(np.bincount(components, sizes * (graph.links > 0)), min_size)
    nodes, n_groups = np.flatnonzero(is_cluster[components]), int(is_cluster.sum())
    depth = tree_depth(len(nodes), max_clusters)
    if max(n_groups, 1) >= min(depth, max_clusters):
        return known_count(n_groups, max_clusters)
    if depth > MAX_DEPTH:
        raise ValueError(
            f"max_clusters={max_clusters} is too many to try on a network of {len(nodes):,} nodes. "
            f"Pass at most {MAX_DEPTH - SPARE_LEVELS}, or the number of clusters itself."
        )

    graph = subgraph(graph, nodes)
    tree = merge_tree(graph, sizes[nodes], depth, tick)
    chance, evidence = np.sum(tree.volumes**2, axis=1), None
    if len(nodes) >= CLUSTER_MASS:  # Fewer nodes have too few ways to be rewired.
        expected = expected_coverage(tree, rewired(graph, np.random.default_rng(0)), tick)
        least_gap = np.hypot(1 / (2 * np.sqrt(len(nodes))), LEAST_GAP)  # Small ones vary more.
        evidence = coverage_gaps(tree, np.maximum(expected, chance)).max() / least_gap
    spectrum = laplacian_spectrum(
        graph, depth + 1, laplacian="random_walk", tolerance=ROUGH_TOLERANCE
    )
    rating = rate_by_coverage(tree.coverage, chance, RESOLUTION, np.diff(spectrum.eigenvalues))
    return best_count(rating, tree.counts(min_size).clip(1, max_clusters), n_groups, evidence)
