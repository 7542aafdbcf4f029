"""The number of clusters for single linkage: score the cuts of a dendrogram of the observations.

Copies and lattices give a dendrogram ties, which say nothing about clusters. Where the rows have
any, the count is read from a second dendrogram, of the rows as ``_core.observations`` sees them.
"""

import math
from typing import Any

import numpy as np

from skclust._core.cluster_count import MOST_COUNTED, check_counted, curve_up_to
from skclust._core.metric import COSTS, LARGEST
from skclust._core.observations import LEAST_ROWS, are_few_piles, observe, pile_counts
from skclust._core.progress import Tick
from skclust._core.validation import Points
from skclust.linkage.cuts import cut_labels, cuts_of
from skclust.linkage.dendrogram import Dendrogram, build_dendrogram
from skclust.linkage.edges import join_edges, make_edges
from skclust.linkage.metrics import has_cost
from skclust.linkage.persistence import score_cuts
from skclust.linkage.spanning import spanning_tree


def score_counts(
    dendrogram: Dendrogram,
    X: Points | None,
    metric: Any,
    min_size: int | None,
    most: int,
    tick: Tick,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the counts up to ``most``, and their scores."""
    n_rows = len(dendrogram.heights) + 1
    if has_cost(metric) and COSTS[metric] <= LARGEST:  # Near values are near under these alone.
        seen = observe(X)
        copies, are_clusters = seen.counts, seen.are_clusters
        if seen.points is not X and not are_clusters:
            points = seen.points[np.arange(len(copies)).repeat(copies)]
            dendrogram = build_dendrogram(spanning_tree(points, metric, tick).edges, True)
    else:
        groups = cut_labels(dendrogram, np.flatnonzero(dendrogram.heights), False)
        copies = np.bincount(groups)
        if not (are_clusters := are_few_piles(copies)) and len(copies) < n_rows:
            dendrogram = _with_copies(dendrogram, groups, pile_counts(copies))
    if are_clusters:
        counts = 1 + np.arange(max(np.count_nonzero(copies >= (min_size or LEAST_ROWS)), 1))
        return curve_up_to(most, counts, counts)
    size = min_size and math.ceil(min_size * (len(dendrogram.heights) + 1) / n_rows)
    cuts = cuts_of(dendrogram, size, np.empty(0, np.intp))
    counts = 1 + np.arange(min(most, MOST_COUNTED, cuts.most_clusters))
    scores = np.array(score_cuts(dendrogram, [cuts.by_count(count) for count in counts]))
    check_counted(counts[scores.argmax()], most)
    return counts, scores


def _with_copies(dendrogram: Dendrogram, groups: np.ndarray, counts: np.ndarray) -> Dendrogram:
    """Return the dendrogram in which each group of rows at distance 0 has this many rows."""
    between = np.flatnonzero(dendrogram.heights)
    originals = np.arange(len(counts)).repeat(counts - 1)
    parts = [
        make_edges(dendrogram.heights[between], *groups[dendrogram.links[between].T]),
        make_edges(np.zeros(len(originals)), originals, len(counts) + np.arange(len(originals))),
    ]
    return build_dendrogram(join_edges(parts), True)
