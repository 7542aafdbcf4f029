"""Centres that follow a stream: each is its cluster's mean, and a search regroups the clusters.

The rule for when to search is our own.
"""

from typing import Any, NamedTuple

import numpy as np

from skclust._core.blocks import Block, Blocks
from skclust.kmeans.assign import nearest_centers
from skclust.kmeans.lloyd import unit_centers
from skclust.kmeans.stream.regroup import cluster_means, regroup
from skclust.kmeans.stream.summary import FREE, Summary, absorb

MAX_STREAM_CLUSTERS = 10_000  # A search measures every pair of centres.
_GROWTH = 1.5  # Search again once the stream's weight has grown by this factor,
_CHANGE = 0.01  # or once the mean cost has changed by this fraction.
# A start is drawn from at least this many rows, and from at least one row in so many.
_OPENING_ROWS, _OPENING_ROWS_PER_CLUSTER, _MAX_STRIDE = 64, 4, 8


class Stream(NamedTuple):
    """All that is kept of the rows so far."""

    summary: Summary
    means: np.ndarray  # Of the clusters. An empty one keeps its last place.
    sizes: np.ndarray  # Their fractions of the weight.
    mean_cost: float
    last_search: tuple[float, float] = (0.0, 0.0)  # The total weight and mean cost at that time.
    given: np.ndarray | None = None  # Starting centres whose numbers the user chose.

    def centers(self, spherical: bool) -> np.ndarray:
        return unit_centers(self.means) if spherical else self.means

    @property
    def has_just_searched(self) -> bool:
        return self.last_search[0] == self.summary.total

    def pack(self) -> tuple[Any, ...]:
        """Return plain tuples, since a pickle must name no private class."""
        return tuple(self.summary), *self[1:]

    @classmethod
    def unpack(cls, packed: tuple[Any, ...]) -> "Stream":
        return cls(Summary(*packed[0]), *packed[1:])


def opening_sample(batch: Block, n_clusters: int) -> Blocks:
    """Return a few rows to draw a start from. The first search makes up for what they miss."""
    weights = np.ones(batch.X.shape[0]) if batch.weights is None else batch.weights
    rows = np.flatnonzero(weights)
    stride = len(rows) // (_OPENING_ROWS + _OPENING_ROWS_PER_CLUSTER * n_clusters)
    rows = rows[:: min(max(stride, 1), _MAX_STRIDE)]
    return Blocks(Block(batch.X[rows], weights[rows] / weights[rows].max()))


def stream_of(summary: Summary, centers: np.ndarray, given: np.ndarray | None = None) -> Stream:
    """Return a stream that goes on from a summary under these centres."""
    return Stream(summary, *cluster_means(summary, centers), given=given)


def follow(stream: Stream, batch: Block, labels: np.ndarray) -> Stream:
    """Return the stream with a batch added, given the rows' nearest centres."""
    if batch.total_weight() == 0:
        return stream
    summary, older = absorb(stream.summary, batch, labels)
    means, sizes, cost = cluster_means(summary, stream.means)
    total_then, cost_then = stream.last_search
    is_usual = summary.total < _GROWTH * total_then and abs(cost - cost_then) <= _CHANGE * cost_then
    if is_usual and sizes.all():
        return Stream(summary, means, sizes, cost, stream.last_search, stream.given)
    found = summary._replace(owners=regroup(summary, means, sizes))
    found = _renumbered(found, summary.owners, older, means, stream.given)
    means, sizes, cost = cluster_means(found, means)
    return Stream(found, means, sizes, cost, (found.total, cost), stream.given)


def _renumbered(
    found: Summary,
    earlier: np.ndarray,
    older: np.ndarray,
    centers: np.ndarray,
    given: np.ndarray | None,
) -> Summary:
    """Number the clusters so that most of the ``older`` weight keeps its ``earlier`` owner.

    First, though, a cluster that has changed takes the number of a ``given`` centre, if each is
    the other's nearest.
    """
    has_moved, weights = earlier != found.owners, older + 1e-9 * found.weights
    count, sources, targets = len(centers), earlier[has_moved], found.owners[has_moved]
    stayed = np.bincount(earlier + 1, weights * ~has_moved, count + 1)[1:]
    left = np.bincount(sources, weights[has_moved], count)[sources]
    # The numbers stand if what moved is outweighed at its source, or else at its target.
    if (left <= np.maximum(stayed[sources], stayed[targets] if given is None else 0)).all():
        return found
    used = earlier != FREE
    old, new, weights = earlier[used], found.owners[used], weights[used]
    pairs, inverse = np.unique(new * np.intp(count) + old, return_inverse=True)
    pairs = pairs[np.argsort(-np.bincount(inverse, weights), kind="stable")]
    claims = list(zip((pairs // count).tolist(), (pairs % count).tolist()))
    if given is not None:
        means, sizes, _ = cluster_means(found, centers)
        occupied, changed = np.flatnonzero(sizes), np.union1d(sources, targets)
        wanted = nearest_centers(means[changed], given)
        is_mutual = occupied[nearest_centers(given[wanted], means[occupied])] == changed
        claims = [*zip(changed[is_mutual].tolist(), wanted[is_mutual].tolist()), *claims]
    numbers, unused = [FREE] * count, dict.fromkeys(range(count))
    for cluster, number in claims:
        if numbers[cluster] == FREE and number in unused:
            numbers[cluster] = number
            del unused[number]
    spares = iter(unused)
    numbers = [next(spares) if number == FREE else number for number in numbers]
    return found._replace(owners=np.array([*numbers, FREE], np.int32)[found.owners])
