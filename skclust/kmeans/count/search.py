"""From the rows to a score for each number of clusters, and centres for the best."""

import math
from typing import NamedTuple

import numpy as np

from skclust._core.blocks import Block, Blocks
from skclust._core.cluster_count import MOST_COUNTED, check_counted, curve_up_to
from skclust._core.distances import squared_distances
from skclust._core.observations import LEAST_ROWS, Observations, observe
from skclust._core.progress import Tick
from skclust._core.tables import largest_first
from skclust.kmeans.count.merging import Merges, merge_pieces
from skclust.kmeans.count.valley import Rules
from skclust.kmeans.lloyd import Settings, lloyd
from skclust.kmeans.seeding.coreset import Sample, centers_at
from skclust.kmeans.seeding.greedy import greedy_seeds
from skclust.kmeans.seeding.starts import draw_coreset
from skclust.kmeans.statistics import origin_of, sum_clusters

RULES = Rules()

_SPARE_PIECES = 1.5  # Pieces for each cluster allowed, so that no piece holds two clusters.
_LEAST_PIECES = 48  # Enough to see that a low limit is too low.
_ROWS_PER_PIECE = 4  # At least, on average.
_LEAST_SAMPLE, _SAMPLE_PER_PIECE = 4096, 32
_ITERATIONS = 3  # The pieces need not converge.
_POLISHED = 1.25  # Times the best count, from which the second round of merges starts.


class CountedCenters(NamedTuple):
    """The counts that were scored, ascending, and float64 centres for the first best."""

    counts: np.ndarray
    scores: np.ndarray
    centers: np.ndarray


def choose_count(
    blocks: Blocks, max_clusters: int, rng: np.random.Generator, tick: Tick
) -> CountedCenters:
    """Score the counts up to a limit. If a higher one is best, the limit takes its score."""
    most = min(max_clusters, MOST_COUNTED)
    n_pieces = max(math.ceil(_SPARE_PIECES * most), _LEAST_PIECES)
    sample = draw_coreset(blocks, most, _LEAST_SAMPLE + _SAMPLE_PER_PIECE * n_pieces, rng).whole
    assert sample is not None and sample.weights is not None
    seen = observe(sample.X, sample.weights / sample.weights.max())
    if seen.are_clusters:
        counts = np.arange(len(seen.masses)) + 1
        heaviest = centers_at(seen.points, largest_first(seen.masses, max_clusters))
        return CountedCenters(*curve_up_to(max_clusters, counts, counts), heaviest)

    n_pieces = max(min(n_pieces, int(seen.counts.sum()) // _ROWS_PER_PIECE), 1)
    everything = Sample(seen.points, np.arange(len(seen.masses)), seen.masses, seen.masses)
    seeds = centers_at(seen.points, greedy_seeds(everything, n_pieces, rng).rows)
    centers, pieces = _settle(seen, seeds, tick)
    # An outlier would drag off any centre that it joined. Beside other clusters it keeps its own.
    is_outlier = _are_outliers(seen, centers, pieces)
    outliers, centers = centers[is_outlier], centers[~is_outlier]
    if len(outliers):
        kept = np.flatnonzero(~is_outlier[pieces])
        seen, pieces = seen.take(kept), np.unique(pieces[kept], return_inverse=True)[1]
    merges = _polish(seen, merge_pieces(seen, centers, pieces, RULES), tick)
    check_counted(merges.best, max_clusters)
    counts = np.append(1, np.arange(2, len(merges.scores) + 1) + len(outliers))
    counts, scores = curve_up_to(max_clusters, counts, merges.scores)
    unspread = Block(sample.X[seen.rows], seen.masses)
    centers = _means(unspread, merges.labels(min(merges.best, max_clusters)))
    return CountedCenters(
        counts, scores, np.concatenate([centers, outliers])[: counts[scores.argmax()]]
    )


def _settle(seen: Observations, start: np.ndarray, tick: Tick) -> tuple[np.ndarray, np.ndarray]:
    """Run Lloyd's algorithm briefly. Return the centres that have points, and each point's."""
    result = lloyd(Blocks(Block(seen.points, seen.masses)), start, Settings(_ITERATIONS, tick=tick))
    assert result.labels is not None
    used, pieces = np.unique(result.labels, return_inverse=True)
    return result.centers[used], pieces


def _polish(seen: Observations, merges: Merges, tick: Tick) -> Merges:
    """Merges never move a border, so settle a few more clusters than the best, and merge again."""
    n_clusters = math.ceil(_POLISHED * merges.best) + 2
    if merges.best == 1 or n_clusters >= len(merges.scores):
        return merges
    start = _means(Block(seen.points, seen.masses), merges.labels(n_clusters))
    again = merge_pieces(seen, *_settle(seen, start, tick), RULES)
    return again if again.scores.max() > merges.scores.max() else merges


def _means(block: Block, labels: np.ndarray) -> np.ndarray:
    statistics = sum_clusters(block, labels, origin_of(Blocks(block)), labels.max() + 1)
    return statistics.means(np.zeros(statistics.sums.shape))


def _are_outliers(seen: Observations, centers: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """Find the pieces of a few rows whose distance from the rest outweighs the rest's inertia."""
    gaps, counts = squared_distances(centers, centers), np.bincount(pieces, seen.counts)
    small = np.flatnonzero(counts < LEAST_ROWS)
    order = np.argsort(gaps[small], axis=1)[:, :LEAST_ROWS]
    enough = (counts[order].cumsum(axis=1) >= LEAST_ROWS).argmax(axis=1)
    costs = np.zeros(len(counts))  # The gap within which a piece has enough rows for a cluster.
    costs[small] = gaps[small, order[np.arange(len(small)), enough]]
    return costs * np.bincount(pieces, seen.masses) > float(np.median(gaps)) * seen.masses.sum()
