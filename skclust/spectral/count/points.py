"""The number of clusters among points, by comparison with a cloud that has none.

The comparison follows the gap statistic of Tibshirani, Walther and Hastie (2001). Measuring it on
a neighbour graph, and the scores of the levels, are our own.
"""

from typing import NamedTuple

import numpy as np

from skclust._core.neighbors import Neighbors
from skclust._core.observations import observe
from skclust._core.progress import Tick
from skclust._core.validation import Points
from skclust._graph import approximation
from skclust._graph.adjacency import Graph, as_graph
from skclust._graph.knn_graph import (
    DEFAULT_NEIGHBORS,
    SHAPE_DIMENSION,
    directed_graph,
    intrinsic_dimension,
    neighbor_lists,
)
from skclust.spectral.count.curve import Count, Terms, best_count, known_count
from skclust.spectral.count.reference import reference_cloud
from skclust.spectral.count.sample import draw_sample
from skclust.spectral.count.tree import coverage_gap, expected_coverage, merge_levels, tree_depth


class Scoring(NamedTuple):
    """What depends on the dimension of the points."""

    rank_power: int  # An edge's weight falls with the neighbour's rank to this power.
    rise_weight: float  # Of the rise in the cost of a cut, in a level's score.
    least_gap: float  # The reference matches a real cloud no better than this.


# benchmarks/suites/cluster_count.py shows what each of these is worth.
# On curves and sheets nearly all edges lie inside clusters at every level, so the rise decides.
LOW_DIMENSIONAL, HIGH_DIMENSIONAL = Scoring(0, 0.2, 0.022), Scoring(1, 0.02, 0.06)
RESOLUTION = 0.6
CHANCE_GAP = 1.1  # What samples of one cloud seldom exceed, times the root of their points.
FREE_CUT = 0.01  # Normalized cuts below this are all about as good as none.
NEIGHBORS_PER_ROOT = 2 / 3  # Of the number of points. Small tables have small clusters.


def count_points(
    points: Points,
    masses: np.ndarray,
    copies: np.ndarray,
    max_clusters: int,
    min_mass: float | None,
    tick: Tick,
) -> Count:
    """Score each count for distinct points, each with the weight and the number of its rows."""
    # Each copy of a rounded row becomes a point, and landmarks may stand for any number of rows.
    copies = np.ceil(copies * min(approximation.MAX_NEIGHBOR_ROWS / copies.sum(), 1))
    seen = observe(points, masses, copies)
    unit = seen.masses.sum() / seen.counts.sum()  # Only the ratios of the weights matter.
    seen, min_size = seen._replace(masses=seen.masses / unit), (min_mass or 0) / unit
    if seen.are_clusters:
        return known_count(int(np.sum(seen.masses >= min_size)), max_clusters)
    rng = np.random.default_rng(0)  # The count belongs to the data, so it takes no seed.
    sample = draw_sample(seen, min_size, max_clusters, rng)
    n_separate = sample.n_groups + sample.n_small_groups
    if not sample.n_groups or n_separate >= max_clusters:
        return known_count(n_separate, max_clusters)

    is_low = intrinsic_dimension(sample.lists, points.shape[1]) < SHAPE_DIMENSION
    scoring, weights = LOW_DIMENSIONAL if is_low else HIGH_DIMENSIONAL, sample.weights
    graph, depth = _graph(sample.lists, weights, scoring), tree_depth(len(weights), max_clusters)
    levels = merge_levels(graph, depth, sample.masses, min_size, tick)

    cloud = reference_cloud(sample.points, sample.copies, rng)
    cloud_weights = np.resize(rng.permutation(weights), cloud.shape[0])
    cloud_graph = _graph(neighbor_lists(cloud, DEFAULT_NEIGHBORS), cloud_weights, scoring)
    expected = expected_coverage(levels, cloud_graph, tick)

    chance_gap = CHANCE_GAP * np.linalg.norm(weights) / weights.sum()
    evidence = coverage_gap(levels, expected) / np.hypot(chance_gap, scoring.least_gap)
    terms = Terms(levels.coverage, expected, scoring.rise_weight * _cost_rises(levels.ncut))
    counts = (levels.counts + sample.n_small_groups).clip(1, max_clusters)
    return best_count(terms, RESOLUTION, counts, sample.n_groups, evidence)


def _graph(lists: Neighbors, weights: np.ndarray, scoring: Scoring) -> Graph:
    """Join neighbours whatever their distance, so that skew and outliers make no cheap cuts."""
    indices = lists.indices[:, : int(NEIGHBORS_PER_ROOT * np.sqrt(len(weights)))]
    by_rank = (np.arange(indices.shape[1]) + 2) ** scoring.rank_power
    directed = directed_graph(np.sqrt(weights[:, None] * weights[indices]) / by_rank, indices)
    return as_graph(directed + directed.T)


def _cost_rises(ncuts: np.ndarray) -> np.ndarray:
    """Return the log of how many times more each level's next cut costs than its last one."""
    # A cut counts as no dearer than a later one, which the tree could as well have made first.
    costs = np.minimum.accumulate(np.diff(ncuts)[::-1])[::-1].clip(0)
    return np.diff(np.log(np.concatenate([[0], costs, costs[-1:]]) + FREE_CUT))
