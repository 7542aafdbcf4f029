"""Rows that stand for a stream in a soft fit, which needs the spread that means have lost.

They are a priority sample (Duffield, Lund and Thorup, JACM, 2007), adjusted to the exact weight and
mean of each of the stream's clusters.
"""

from typing import NamedTuple

import numpy as np

from skclust._core.blocks import Block, Blocks
from skclust._core.memory import check_memory
from skclust._core.tables import dense_rows
from skclust.kmeans.assign import nearest_centers
from skclust.kmeans.soft.temperature import squared_gaps
from skclust.kmeans.statistics import origin_of, sum_clusters
from skclust.kmeans.stream.follow import Stream, stream_of
from skclust.kmeans.stream.summary import summary_of

_MAX_ROWS, _MAX_VALUES = 4096, 1 << 19
_LEAST_PER_CLUSTER = 16
_WORK = 10**7  # The multiply-adds that one batch may spend on EM. Later batches carry on.
_PAIR_WORK = 25  # An exponential and its bookkeeping, in multiply-adds.
_STAND_INS = 7  # For each cluster.


class Reservoir(NamedTuple):
    """The rows of highest priority so far. Weights and priorities are logs."""

    rows: np.ndarray
    weights: np.ndarray
    priorities: np.ndarray
    threshold: float = -np.inf  # The highest priority of a row that was left out.
    n_seen: int = 0


def open_reservoir(stream: Stream, temperature: float) -> tuple[Reservoir, Stream]:
    """Start a reservoir. Where a fit kept no rows, stand-ins take their place in the stream too.

    They are the nodes of a Gauss-Hermite rule, for a Gaussian along each cluster's axis.
    """
    means, total = stream.means, stream.summary.total
    reservoir = Reservoir(means[:0], np.empty(0), np.empty(0))
    if total == 0:
        return reservoir, stream
    # A given temperature may far exceed the spread, of which borders hide no more than half.
    variance = min(temperature / 2, 2 * stream.mean_cost)
    gaps = squared_gaps(means, origin_of(Blocks(Block(means))))
    deviations = (
        (means[gaps.argmin(axis=1)] - means) / np.sqrt(gaps.min(axis=1))[:, None] * variance**0.5
    )
    nodes, shares = np.polynomial.hermite_e.hermegauss(_STAND_INS)
    rows = np.concatenate([means + node * deviations for node in nodes])
    weights = np.outer(shares / shares.sum(), stream.sizes).ravel()
    scatter = max(stream.mean_cost - stream.sizes @ (deviations**2).sum(axis=1), 0)
    stream = stream_of(summary_of(rows, weights, scatter, total, means), means)
    return offer(reservoir, Block(rows, weights * total), len(means)), stream


def offer(reservoir: Reservoir, batch: Block, n_clusters: int) -> Reservoir:
    """Return the reservoir after a batch."""
    n_rows, n_features = batch.X.shape
    size = max(min(_MAX_ROWS, _MAX_VALUES // n_features), _LEAST_PER_CLUSTER * n_clusters)
    purpose = f"A sample of {size:,} dense rows of {n_features:,} features"
    check_memory(32 * size * n_features, purpose, "Lower n_clusters, or reduce the features.")
    with np.errstate(divide="ignore"):
        weights = np.zeros(n_rows) if batch.weights is None else np.log(batch.weights)
    priorities = weights + np.random.default_rng(reservoir.n_seen).exponential(size=n_rows)
    both, threshold = np.concatenate([reservoir.priorities, priorities]), reservoir.threshold
    if len(both) > size:
        threshold = max(threshold, np.partition(both, -size - 1)[-size - 1])
    old, new = reservoir.priorities > threshold, np.flatnonzero(priorities > threshold)
    return Reservoir(
        np.concatenate([reservoir.rows[old], dense_rows(batch.X, new)]),
        np.concatenate([reservoir.weights[old], weights[new]]),
        both[both > threshold],
        float(threshold),
        reservoir.n_seen + n_rows,
    )


def affordable_steps(sample: Blocks, n_clusters: int) -> int:
    """Return how many soft steps to take on the sample for one batch."""
    return 1 + _WORK // (sample.n_rows * n_clusters * (sample.n_features + _PAIR_WORK))


def calibrated(reservoir: Reservoir, stream: Stream, spherical: bool) -> Blocks:
    """Return the weighted rows, shifted and reweighted to match the stream's clusters."""
    weights = np.maximum(reservoir.weights, reservoir.threshold)
    sample = Block(reservoir.rows, np.exp(weights - weights.max()))
    if reservoir.threshold == -np.inf:  # It is the whole stream.
        return Blocks(sample)
    labels = nearest_centers(sample.X, stream.centers(spherical))
    sums = sum_clusters(sample, labels, origin_of(Blocks(sample)), len(stream.means))
    is_missing = sums.weights == 0
    rows = np.concatenate([stream.means - sums.means(stream.means), stream.means[is_missing]])
    rows = rows[np.concatenate([labels, np.arange(len(stream.means), len(rows))])]
    rows[: len(labels)] += sample.X
    shares = sample.weights / np.where(is_missing, 1, sums.weights)[labels]
    weights = np.concatenate([shares * stream.sizes[labels], stream.sizes[is_missing]])
    return Blocks(Block(rows, weights))
