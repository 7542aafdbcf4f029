"""The number of clusters among points: whether there are any, and which level is best.

The comparison with a cloud that has no clusters follows the gap statistic of Tibshirani, Walther
and Hastie (2001). Measuring it on a neighbour graph, and the levels' scores, are our own.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from skclust._core.neighbors import Neighbors
from skclust._core.observations import LEAST_ROWS, observe
from skclust._core.progress import Tick
from skclust._core.tables import drop_unused_columns
from skclust._core.threads import single_threaded_blas
from skclust._core.validation import Points, as_points
from skclust._graph import approximation
from skclust._graph.adjacency import Graph, as_graph
from skclust._graph.directions import undirected_graph
from skclust._graph.knn_graph import (
    DEFAULT_NEIGHBORS,
    first_neighbors,
    neighbor_graph,
    neighbor_lists,
)
from skclust._graph.separation import CLUSTER_MASS
from skclust.spectral.count.curve import Count, Rating, best_count, known_count, rate_by_coverage
from skclust.spectral.count.reference import reference_cloud
from skclust.spectral.count.sample import GroupedPoints, draw_sample
from skclust.spectral.count.tree import (
    LEAST_NODES,
    MergeTree,
    coverage_gaps,
    expected_coverage,
    merge_tree,
    tree_depth,
)

# `python -m benchmarks.graph_count_ablation` shows what each of these is worth.
LOW_DIMENSIONAL_GAP, HIGH_DIMENSIONAL_GAP = 0.015, 0.045  # No reference fits a real cloud better.
RESOLUTION = 0.6  # A cut pays if it costs less than this fraction of the reference's.
MARGIN = 0.05  # Faint clusters raise that to their own fraction, plus this.
RISE_WEIGHT = 0.02
SOFTENING = 0.25  # The fit's weights show valleys, but at full strength chance ones too.
FREE_CUT = 0.003  # Normalized cuts below this are all about as good as none.


class _Comparison(NamedTuple):
    """The points' tree beside the reference cloud's."""

    tree: MergeTree
    expected: np.ndarray  # the reference's coverage at each level
    evidence: float  # for any clusters; one cloud seldom has more than 1


def count_points(
    points: Points,
    masses: np.ndarray,
    copies: np.ndarray,
    max_clusters: int,
    min_mass: float | None,
    tick: Tick,
) -> Count:
    """Score each count for distinct points, each with the weight and the number of its rows."""
    if len(masses) == 1:
        return known_count(1, max_clusters)
    # The count belongs to the table, so neither a seed nor the rows' order may change it.
    rng, points = np.random.default_rng(0), _varying_columns(points)
    with single_threaded_blas():
        order = np.argsort(points @ rng.random(points.shape[1]), kind="stable")
    points, masses, copies = points[order], masses[order], copies[order]
    unit = masses.sum() / copies.sum()  # Only the ratios of the weights matter.
    # Each copy of a rounded row becomes a point, and landmarks may stand for any number of rows.
    copies = np.ceil(copies * min(approximation.MAX_NEIGHBOR_ROWS / copies.sum(), 1))
    # In a large table, tight groups of three or four rows are repeats, and not clusters.
    is_small = len(masses) <= LEAST_ROWS * CLUSTER_MASS
    seen = observe(points, masses, copies, least_cluster=LEAST_NODES if is_small else LEAST_ROWS)
    seen, min_size = seen._replace(masses=seen.masses / unit), (min_mass or 0) / unit
    if seen.are_clusters:
        return known_count(int(np.sum(seen.masses >= min_size)), max_clusters)

    sample = draw_sample(seen, min_size, rng)
    n_separate = sample.n_groups + sample.n_other_groups
    depth = tree_depth(len(sample.rows), max_clusters)
    if max(sample.n_groups, 1) >= depth or n_separate >= max_clusters:
        return known_count(n_separate, max_clusters)

    tree, expected, evidence = _compare(sample, points[sample.rows], depth, rng, tick)
    if sample.is_low_dimensional:
        tree = merge_tree(_density_graph(sample), sample.masses, depth, tick)
        rating = _rate_by_rises(tree, sample.n_groups)
    else:
        rating = _rate_by_reference(tree, expected, evidence, sample.n_groups)
    counts = (tree.counts(min_size) + sample.n_other_groups).clip(1, max_clusters)
    return best_count(rating, counts, sample.n_groups, evidence)


def _varying_columns(points: Points) -> Points:
    """Drop the constant columns, so that they can change no count."""
    if sparse.issparse(points):
        points = drop_unused_columns(points)[0]
    ranges = points.max(axis=0) - points.min(axis=0)
    varying = ranges.nonzero()[-1]
    return points if len(varying) == points.shape[1] else as_points(points[:, np.sort(varying)])


def _compare(
    sample: GroupedPoints, originals: Points, depth: int, rng: Generator, tick: Tick
) -> _Comparison:
    """Measure how much more cheaply the points are cut than a reference cloud."""
    weights, is_low = sample.weights, sample.is_low_dimensional
    graph = _rank_graph(sample.lists, weights, sample.groups, is_low)
    tree = merge_tree(graph, sample.masses, depth, tick)
    chance_gap = np.linalg.norm(weights) / weights.sum()  # One over the root of the points.
    if is_low:
        least_gap = np.hypot(chance_gap, LOW_DIMENSIONAL_GAP)
    else:  # Longer borders average chance out.
        least_gap = np.hypot(chance_gap / np.sqrt(2), HIGH_DIMENSIONAL_GAP)

    def with_new_cloud() -> _Comparison:
        cloud = reference_cloud(sample.points, originals, sample.copies, rng)
        lists, size = neighbor_lists(cloud, DEFAULT_NEIGHBORS), cloud.shape[0]
        shuffled = np.resize(rng.permutation(weights), size)
        graph = _rank_graph(lists, shuffled, np.zeros(size), is_low)
        expected = expected_coverage(tree, graph, tick)
        return _Comparison(tree, expected, coverage_gaps(tree, expected).max() / least_gap)

    first = with_new_cloud()
    if sample.n_groups == 1 and 1 < first.evidence < 2:  # The cloud's tree may have missed a cut.
        return first._replace(evidence=min(first.evidence, with_new_cloud().evidence))
    return first


def _rank_graph(lists: Neighbors, weights: np.ndarray, groups: np.ndarray, is_low: bool) -> Graph:
    """Join neighbours whatever their distance, so that skew and outliers make no cheap cuts."""
    # Small tables have small clusters. In many dimensions, far neighbours say little.
    indices = lists.indices[:, : int(np.sqrt(len(weights) / (1 if is_low else 2)))]
    edges = np.sqrt(weights[:, None] * weights[indices])
    if not is_low:
        edges /= np.arange(indices.shape[1]) + 2
    # Every point keeps its nearest neighbour, so that none is left alone.
    edges[:, 1:] *= groups[indices[:, 1:]] == groups[:, None]
    return as_graph(undirected_graph(2 * edges, indices))


def _density_graph(sample: GroupedPoints) -> Graph:
    """Return the same edges, weakened where they cross a valley of the density."""
    plain = _rank_graph(sample.lists, sample.weights, sample.groups, is_low=True)
    lists = first_neighbors(sample.lists, int(np.sqrt(plain.n_nodes)))
    return as_graph(plain.to_sparse() * neighbor_graph(lists).power(SOFTENING))


def _rate_by_reference(
    tree: MergeTree, expected: np.ndarray, evidence: float, n_groups: int
) -> Rating:
    """In many dimensions all borders cut many edges. Good ones cut fewer than the cloud's."""
    clearest, resolution = coverage_gaps(tree, expected).argmax(), RESOLUTION
    cut, expected_cut = 1 - tree.coverage[clearest], 1 - expected[clearest]
    if cut < expected_cut:
        # The clearest level must beat no cut at all, but doubtful evidence keeps the count low.
        resolution += max(cut / expected_cut + MARGIN - RESOLUTION, 0) * np.clip(evidence - 1, 0, 1)
    rises = _cost_rises(tree, n_groups)
    scores, others = rate_by_coverage(tree.coverage, expected, resolution, RISE_WEIGHT * rises)
    return Rating(scores, [*_levels_from(rises, 1), *others])


def _rate_by_rises(tree: MergeTree, n_groups: int) -> Rating:
    """In few dimensions every level covers nearly all the edges, so the cuts' costs decide."""
    scores = _cost_rises(tree, n_groups) - 2 * (1 - tree.coverage)
    return Rating(scores, _levels_from(scores, scores[1:].max() / 2))


def _levels_from(values: np.ndarray, least: float) -> list[int]:
    """Return the levels past the first that reach some value, the highest first."""
    ranked = 1 + np.argsort(-values[1:], kind="stable")
    return ranked[values[ranked] >= least].tolist()


def _cost_rises(tree: MergeTree, n_groups: int) -> np.ndarray:
    """Return the log of how many times more each level's next cut costs than its last one."""
    # A cut counts as no dearer than a later one, which the tree could as well have made first.
    costs = np.minimum.accumulate(tree.costs[::-1])[::-1].clip(0)
    rises = np.diff(np.log(np.append(costs, costs[-1]) + FREE_CUT))
    # Long curves are cheap to cut, but the gaps between separate groups are cheaper still.
    rises[n_groups - 1] = max(rises[n_groups - 1], 1)
    return rises
