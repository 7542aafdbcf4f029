"""Score the cuts of a dendrogram, to choose the number of clusters.

A cluster's persistence is how far below its own split its rows join it, as a mean of log heights.
That follows the excess of mass of HDBSCAN (Campello, Moulavi and Sander, PAKDD 2013). Our own part
is the score: the entropy of the cluster sizes, in which each cluster counts for or against by how
its persistence compares with that of noise. One cluster scores 0.
"""

from typing import Any

import numpy as np

from skclust._core.compilation import kernel
from skclust.linkage.dendrogram import Dendrogram, log_spread, node_sizes, proper_heights

# ``python -m benchmarks.count_ablation linkage`` varies each of these.
# Persistence is in units of the spread of a cluster's log heights, which falls with its dimension.
# In noise along a line, a cluster of m rows stays under _NOISE + _CHANCE / sqrt(m). The first term
# fades fast in more dimensions, where paths lead round chance gaps.
_NOISE, _CHANCE, _LINE_SPREAD = 0.4, 7.2, 1.2
_PRIOR_ROWS = 10  # A cluster's spread is shrunk towards the overall one, with this weight.


def score_cuts(dendrogram: Dendrogram, cuts: list[np.ndarray]) -> list[float]:
    """Score cuts into 1, 2, 3, ... clusters. Each is an array of the merges that it undoes."""
    heights, children, n_rows = dendrogram.heights, dendrogram.children, len(dendrogram.sizes) + 1
    lowest = proper_heights(heights)[0] / 2  # So that even the two nearest piles persist.
    levels = np.log(heights.clip(lowest, np.finfo(float).max))
    prior, all_sizes = log_spread(heights) ** 2, node_sizes(dendrogram)
    sums, starts = np.zeros((len(all_sizes), 3)), np.zeros(len(all_sizes), np.int32)
    _describe_nodes(children, all_sizes, levels, sums, starts)

    def score(undone: np.ndarray) -> float:
        nodes, borders = children[undone].ravel(), np.sort(starts[children[undone, 1]])
        n_before = borders.searchsorted(starts[nodes], "right")
        is_whole = borders.searchsorted(starts[nodes] + all_sizes[nodes]) == n_before
        nodes, splits = nodes[is_whole], levels[undone].repeat(2)[is_whole]
        sizes, (joins, totals, squares) = all_sizes[nodes], sums[nodes].T
        scatter = squares - totals**2 / np.maximum(sizes - 1, 1) + _PRIOR_ROWS * prior
        spreads = np.sqrt(scatter.clip(prior) / (sizes - 1 + _PRIOR_ROWS))
        thresholds = _NOISE * np.minimum(spreads / _LINE_SPREAD, 1) ** 4 + _CHANCE / np.sqrt(sizes)
        margins = np.where(sizes > 1, splits - joins / sizes, 0) / spreads - thresholds
        # Even one Gaussian has a dense core, so the clearest cluster counts only as the next does.
        margins, fractions = np.minimum(margins, np.sort(margins)[-2]), sizes / n_rows
        return float(np.sum(-fractions * np.log(fractions) * np.tanh(margins)))

    return [0, *map(score, cuts[1:])]


@kernel
def _describe_nodes(children: Any, sizes: Any, levels: Any, sums: Any, starts: Any) -> None:
    """Find where each node's leaves start, and three sums.

    Those are of the levels at which its rows join a larger side, of its merges' levels, and of
    their squares.
    """
    n_rows = len(levels) + 1
    for merge, level in enumerate(levels):
        (a, b), node = children[merge], n_rows + merge
        larger, smaller = (a, b) if sizes[a] >= sizes[b] else (b, a)
        sums[node, 0] = (level if larger < n_rows else sums[larger, 0]) + sizes[smaller] * level
        sums[node, 1] = sums[a, 1] + sums[b, 1] + level
        sums[node, 2] = sums[a, 2] + sums[b, 2] + level * level
    for merge in range(len(levels) - 1, -1, -1):
        a, b = children[merge]
        starts[a], starts[b] = starts[n_rows + merge], starts[n_rows + merge] + sizes[a]
