"""A summary of a stream, of bounded size, that does not care about the rows' order.

The summary is a set of micro-clusters, as in BIRCH (Zhang, Ramakrishnan and Livny, SIGMOD 1996).
Rows that they fit badly open new ones, drawn by squared distance (Meyerson, FOCS 2001), and Ward's
merges make room.
"""

from typing import NamedTuple

import numpy as np

from skclust._core.blocks import Block, Blocks
from skclust._core.compilation import kernel
from skclust._core.memory import check_memory
from skclust._core.rows import (
    Rows,
    add_row,
    distance_by_norm,
    kernel_rows,
    norms_for,
    squared_distance,
)
from skclust._core.tables import dense_rows
from skclust._core.validation import Points
from skclust.kmeans.assign import assigned_distances, nearest_centers

_KEPT = 3 / 4  # A full summary is merged down to this fraction of its capacity.
_USUAL_COST = 1.1  # A batch whose mean cost is within this factor of the scatter is nothing new.
_SETTLED = 0.9  # Once the summary has this fraction of the weight, try a rough search first.
_FIRST_EXTRAS = 8  # A batch may open this many micro-clusters more than its weight warrants.


class Summary(NamedTuple):
    """Micro-clusters. Weights and costs are fractions of ``total``, and so cannot overflow."""

    means: np.ndarray  # Both arrays have a fixed length, of which ``size`` rows are in use.
    weights: np.ndarray
    size: int = 0
    total: float = 0.0
    scatter: float = 0.0  # The mean squared distance of the rows from their micro-clusters.
    last_search: tuple[float, float] = (0.0, 0.0)  # The total and the mean cost at that time.

    def block(self) -> Block:
        return Block(self.means[: self.size], self.weights[: self.size])


def summary_of_fit(
    centers: np.ndarray, weights: np.ndarray, inertia: float, spherical: bool
) -> Summary:
    """Return the summary whose micro-clusters are the clusters of a fit."""
    total = float(weights.sum())
    means, scatter = centers, inertia / total
    if spherical:  # The length of a mean of unit rows is their mean cosine to it.
        length = max(1 - scatter, 0)
        means, scatter = centers * length, 1 - length**2
    return Summary(means, weights / total, len(means), total, scatter)


def absorb(summary: Summary, blocks: Blocks, centers: np.ndarray) -> Summary:
    """Return the summary with a batch in memory added. The centres speed up the search."""
    X, weights, *_ = next(iter(blocks))
    weights = np.ones(X.shape[0]) if weights is None else weights
    capacity = _capacity(*centers.shape)
    if not weights.any():
        return summary
    total = summary.total + float(weights.sum())
    if total == np.inf:
        raise ValueError("The sum of sample_weight over all batches overflows.")
    weights, kept = weights / total, summary.total / total
    means, cost = summary.block().X, np.inf
    if kept > _SETTLED:
        labels, cost = _assign_by_centers(means, centers, X, weights)
    if not cost <= _USUAL_COST * (1 - kept) * summary.scatter:
        means, labels, cost = _assign(summary, X, weights, capacity)
    sizes = np.zeros(max(len(means), capacity))
    sizes[: summary.size] = kept * summary.weights[: summary.size]
    size, means = len(means), _moved(means, sizes, X, weights, labels)
    if size > capacity or not sizes[:size].all():
        count = np.count_nonzero(sizes) - int(_KEPT * capacity) if size > capacity else 0
        cost += _merge(means, sizes, count, np.where(sizes > 0, 0, np.inf), np.full(len(sizes), -1))
        order, size = np.argsort(sizes == 0, kind="stable")[:capacity], int(np.count_nonzero(sizes))
        means, sizes = means[order], sizes[order]
    scatter = float(kept * summary.scatter + cost)
    return Summary(means, sizes, size, total, scatter, summary.last_search)


def _capacity(n_clusters: int, n_features: int) -> int:
    """Return how many micro-clusters to keep. Narrow ones are cheap, so there are more."""
    capacity = 4 * n_clusters + min(250 + 10 * n_clusters, 512, 100_000 // (n_features + 100))
    purpose = f"A summary of {capacity:,} dense rows of {n_features:,} features"
    check_memory(32 * capacity * n_features, purpose, "Lower n_clusters, or reduce the features.")
    return capacity


def _assign_by_centers(
    means: np.ndarray, centers: np.ndarray, X: Points, weights: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return each row's nearest mean among those of its own cluster, and the rows' cost."""
    owners, labels = nearest_centers(means, centers), nearest_centers(X, centers)
    members = owners.argsort(kind="stable")
    starts = owners[members].searchsorted(np.arange(len(centers) + 1))
    arguments = means, norms_for(X, means), members, starts, labels
    return labels, _nearest_members(kernel_rows(X), weights, *arguments)


def _assign(
    summary: Summary, X: Points, weights: np.ndarray, capacity: int
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the means with any new ones, each row's nearest, and the rows' cost."""
    means = summary.block().X if summary.size else dense_rows(X, [weights.argmax()]).astype(float)
    labels, added = nearest_centers(X, means), weights.sum()
    costs = weights * assigned_distances(X, means, labels)
    old_cost, usual = (1 - added) * summary.scatter, _USUAL_COST * added * summary.scatter
    cost, before, most = costs.sum(), np.inf, capacity * added / 2 + _FIRST_EXTRAS
    # Draw again after a large gain: a few outliers may have taken all the new seeds.
    while 0 < cost + old_cost < before / 2 and len(means) < summary.size + capacity:
        before, room = cost + old_cost, _KEPT * capacity - len(means)
        count = round(min(most, max(room, capacity * (cost - usual) / before)))
        if count <= 0 or cost == 0:
            break
        rows = np.unique(costs.cumsum().searchsorted((np.arange(count) + 0.5) / count * cost))
        seeds = dense_rows(X, rows).astype(np.float64, copy=False)
        for is_last in False, True:  # First move the seeds to means, which fit more rows.
            nearest = nearest_centers(X, seeds)
            offers = weights * assigned_distances(X, seeds, nearest)
            if not is_last:
                seeds = _moved(seeds, np.zeros(len(seeds)), X, weights * (offers < costs), nearest)
        labels = np.where(offers < costs, nearest + len(means), labels)
        means, costs = np.concatenate([means, seeds]), np.minimum(offers, costs)
        cost, most = costs.sum(), 2 * most
    return means, labels, cost


def _moved(
    means: np.ndarray, sizes: np.ndarray, X: Points, weights: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Add the rows' weights to ``sizes``, and return as many means, with the rows added."""
    moved, origin = np.zeros((len(sizes), X.shape[1])), np.zeros(X.shape[1])
    totals = sizes + np.bincount(labels, weights, len(sizes))
    _add_rows(kernel_rows(X), weights, labels, means, sizes, totals, origin, moved)
    sizes[:] = totals
    return moved


@kernel
def _nearest_members(
    X: Rows,
    weights: np.ndarray,
    means: np.ndarray,
    norms: np.ndarray,
    members: np.ndarray,
    starts: np.ndarray,
    labels: np.ndarray,
) -> float:
    cost = 0.0
    for row, center in enumerate(labels):
        least, nearest = np.inf, 0
        for at in range(starts[center], starts[center + 1]):
            distance = distance_by_norm(X, row, means, norms, members[at])
            least, nearest = min(least, distance), members[at] if distance < least else nearest
        labels[row], cost = nearest, cost + weights[row] * least
    return cost


@kernel
def _add_rows(
    X: Rows,
    weights: np.ndarray,
    labels: np.ndarray,
    means: np.ndarray,
    sizes: np.ndarray,
    totals: np.ndarray,
    origin: np.ndarray,
    moved: np.ndarray,
) -> None:
    for cluster in range(len(means)):
        kept = sizes[cluster] / totals[cluster] if totals[cluster] else 1.0
        add_row(means, cluster, origin, kept, moved, cluster)
    for row, label in enumerate(labels):
        if weights[row]:
            add_row(X, row, origin, weights[row] / totals[label], moved, np.intp(label))


@kernel
def _merge(
    means: np.ndarray, weights: np.ndarray, count: int, costs: np.ndarray, partners: np.ndarray
) -> float:
    """Make ``count`` of Ward's cheapest merges, each of which zeroes a weight. Return their cost.

    No merge makes another cheaper, so an outdated cost is recomputed only when it is the least.
    """
    total = 0.0
    while count > 0:
        a = 0
        for other in range(len(costs)):
            a = other if costs[other] < costs[a] else a
        b = partners[a]
        if b < 0:
            costs[a] = np.inf
            for other in range(a + 1, len(costs)):
                if weights[other]:
                    joint = weights[a] / (weights[a] + weights[other]) * weights[other]
                    cost = joint * squared_distance(means, a, means, other)
                    if cost < costs[a]:
                        costs[a], partners[a] = cost, other
            continue
        weights[b] += weights[a]
        for feature in range(means.shape[1]):
            means[b, feature] += weights[a] / weights[b] * (means[a, feature] - means[b, feature])
        total, count, weights[a], costs[a], partners[b] = total + costs[a], count - 1, 0, np.inf, -1
        for other in range(b):
            if partners[other] == a or partners[other] == b:
                partners[other] = -1
    return total
