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
from skclust.linkage.dendrogram import Dendrogram, build_dendrogram, smaller_sides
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
    observed = _observed_dendrogram(dendrogram, X, metric, tick)
    if isinstance(observed, np.ndarray):
        counts = 1 + np.arange(int(np.count_nonzero(observed >= (min_size or 1))) or 1)
        return curve_up_to(most, counts, counts)
    rows_each = (len(dendrogram.heights) + 1) / (len(observed.heights) + 1)
    cuts = _list_cuts(observed, min_size and math.ceil(min_size / rows_each), most)
    scores = np.array(score_cuts(observed, cuts))
    if min_size and rows_each == 1 and observed is not dendrogram:
        # Outliers take clusters too, and spreading changes which rows are outliers. So a cut of
        # the rows themselves takes the score of the cut that splits off about as many rows.
        wanted = _rows_split_off(dendrogram, _list_cuts(dendrogram, min_size, most))
        scores = scores[np.abs(wanted[:, None] - _rows_split_off(observed, cuts)).argmin(axis=1)]
    check_counted(1 + int(scores.argmax()), most)
    return 1 + np.arange(len(scores)), scores


def _observed_dendrogram(
    dendrogram: Dendrogram, X: Points | None, metric: Any, tick: Tick
) -> Dendrogram | np.ndarray:
    """Return the dendrogram to score or, if the rows are a few piles, the size of each."""
    if has_cost(metric) and COSTS[metric] <= LARGEST:  # Only these read a value as a place.
        seen = observe(X)
        if seen.are_clusters:
            return seen.counts
        if seen.points is X:
            return dendrogram
        points = seen.points[np.arange(len(seen.counts)).repeat(seen.counts)]
        return build_dendrogram(spanning_tree(points, metric, tick).edges, True)
    groups = cut_labels(dendrogram, np.flatnonzero(dendrogram.heights), False)
    copies = np.bincount(groups)
    if are_few_piles(copies):
        return copies[copies >= LEAST_ROWS]
    return _with_copies(dendrogram, groups, pile_counts(copies)) if copies.max() > 1 else dendrogram


def _list_cuts(dendrogram: Dendrogram, min_size: int | None, most: int) -> list[np.ndarray]:
    """Return the merges to undo for 1, 2, 3, ... clusters."""
    cuts = cuts_of(dendrogram, min_size, np.empty(0, np.intp))
    return [cuts.by_count(1 + n) for n in range(min(most, MOST_COUNTED, cuts.most_clusters))]


def _rows_split_off(dendrogram: Dendrogram, cuts: list[np.ndarray]) -> np.ndarray:
    sides = smaller_sides(dendrogram)
    return np.array([sides[undone].sum() for undone in cuts])


def _with_copies(dendrogram: Dendrogram, groups: np.ndarray, counts: np.ndarray) -> Dendrogram:
    """Return the dendrogram in which each group of rows at distance 0 has this many rows."""
    between = np.flatnonzero(dendrogram.heights)
    originals = np.arange(len(counts)).repeat(counts - 1)
    parts = [
        make_edges(dendrogram.heights[between], *groups[dendrogram.links[between].T]),
        make_edges(np.zeros(len(originals)), originals, len(counts) + np.arange(len(originals))),
    ]
    return build_dendrogram(join_edges(parts), True)
