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
from skclust.kmeans.soft.temperature import nearest_axes
from skclust.kmeans.statistics import origin_of, sum_clusters
from skclust.kmeans.stream.follow import Stream

_MAX_ROWS, _MAX_VALUES = 4096, 1 << 19
_LEAST_PER_CLUSTER = 16


class Reservoir(NamedTuple):
    """The rows of highest priority so far. Weights and priorities are logs."""

    rows: np.ndarray
    weights: np.ndarray
    priorities: np.ndarray
    threshold: float = -np.inf  # The highest priority of a row that was left out.
    n_seen: int = 0


def empty_reservoir(n_features: int) -> Reservoir:
    """Return the reservoir of no rows."""
    return Reservoir(np.empty((0, n_features)), np.empty(0), np.empty(0))


def stand_ins(stream: Stream, temperature: float) -> Block:
    """Return two rows for each cluster of a fit, with its mean, and its variance along its axis."""
    means, (partners, squared_gaps) = stream.means, nearest_axes(stream.means)
    # Each row stays nearer to its own centre than to any other.
    shares = np.sqrt(min(temperature / 2, stream.mean_cost) / squared_gaps).clip(max=0.49)
    offsets = shares[:, None] * (means[partners] - means)
    weights = np.tile(stream.sizes * (stream.summary.total / 2), 2)
    return Block(np.concatenate([means - offsets, means + offsets]), weights)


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
