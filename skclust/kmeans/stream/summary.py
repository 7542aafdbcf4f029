"""A summary of a stream, of bounded size: each cluster's rows as a few weighted means.

These are micro-clusters, as in BIRCH (Zhang, Ramakrishnan and Livny, SIGMOD 1996). A row joins
the nearest one of its cluster. Rows open new ones in proportion to their cost (Meyerson, FOCS
2001), and Ward's merges make room.
"""

from typing import NamedTuple

import numpy as np

from skclust._core import vectors as simd
from skclust._core.blocks import Block
from skclust._core.compilation import kernel, subkernel
from skclust._core.memory import check_memory, scratch
from skclust._core.rows import (
    Rows,
    add_row,
    distance_by_norm,
    kernel_rows,
    norms_for,
    squared_distance,
)
from skclust.kmeans.assign import nearest_centers
from skclust.kmeans.assign.exact import distance_buffer, first_nearest
from skclust.kmeans.ward import inlined_ward_cost, move_toward

FREE = -1  # The owner of a place that holds no micro-cluster.
# Places for micro-clusters. Narrow ones are cheap, so a cluster has a few more of those.
_PER_CLUSTER, _NARROW_PER_CLUSTER, _EXTRA = 4, 6, 16
_NARROW_VALUES = 96
_KEPT = 3 / 4  # A full summary is merged down to this fraction of its places.
_OPENING_COST = 3  # One opens each time that the scatter grows by this many places' share of it.
_MISFIT = 1.2  # A row of this many times the mean cost may join a new one of another cluster.
# Rows that are placed before the means move. Beside sparse rows, moving them costs much more.
_DENSE_PIECE, _SPARSE_PIECE = 256, 2048
_RUN = 32  # Rows that are tested together.


class Summary(NamedTuple):
    """Micro-clusters. Weights and costs are fractions of ``total``, and so cannot overflow."""

    means: np.ndarray
    weights: np.ndarray
    owners: np.ndarray  # The cluster of each.
    total: float
    scatter: float  # The mean squared distance of the rows from their micro-clusters.
    debt: float  # The cost since a micro-cluster last opened.


def summary_of(
    means: np.ndarray, weights: np.ndarray, scatter: float, total: float, centers: np.ndarray
) -> Summary:
    """Return a summary that holds some micro-clusters, or none, each under its nearest centre."""
    means, weights = means[weights > 0], weights[weights > 0]
    size, (n_clusters, n_features) = len(means), centers.shape
    per_cluster = _PER_CLUSTER + min(_NARROW_PER_CLUSTER, _NARROW_VALUES // n_features)
    capacity = max(per_cluster * n_clusters + _EXTRA, size)
    purpose = f"A summary of {capacity:,} dense rows of {n_features:,} features"
    check_memory(32 * capacity * n_features, purpose, "Lower n_clusters, or reduce the features.")
    places = np.zeros((capacity, n_features)), np.zeros(capacity), np.full(capacity, FREE, np.int32)
    summary = Summary(*places, total, scatter, 0.0)
    if size:
        summary.means[:size], summary.weights[:size] = means, weights
        summary.owners[:size] = nearest_centers(means, centers)
    return summary


def absorb(summary: Summary, batch: Block, labels: np.ndarray) -> tuple[Summary, np.ndarray]:
    """Return the summary with labelled rows added, and each place's weight from before them."""
    total = summary.total + batch.total_weight()
    if total == np.inf:
        raise ValueError("The sum of sample_weight over all batches overflows.")
    kept, X, n_rows = summary.total / total, kernel_rows(batch.X), len(labels)
    older, scatter, debt = kept * summary.weights, kept * summary.scatter, kept * summary.debt
    means, weights = summary.means.copy(), older.copy()
    owners = np.where(older > 0, summary.owners, np.int32(FREE))  # A weight may have underflowed.
    shares = np.full(n_rows, 1 / total) if batch.weights is None else batch.weights / total
    misfit = _MISFIT * summary.scatter if summary.total else np.inf
    limits = misfit, _OPENING_COST / len(means)
    step = _DENSE_PIECE if X is batch.X else _SPARSE_PIECE
    places, (gaps, costs) = np.empty(step, np.int32), np.empty((2, step))
    heads, links = np.empty((2, len(means)), np.int32)
    shifts, start = scratch("shifts", means.shape, float), 0
    while start < n_rows:
        stop, norms = min(start + step, n_rows), norms_for(batch.X, means)
        piece = X, start, shares[start:stop], labels[start:stop], places, gaps, costs
        _link(owners, heads, links)
        _place_rows(*piece, means, weights, norms, heads, links)
        count, debt = _open_places(*piece, means, weights, norms, owners, *limits, scatter, debt)
        rows = X, start, shares[start : start + count], places, gaps
        scatter += max(
            _add_rows(*rows, means, weights, len(norms) > 0, shifts, np.zeros(len(means))), 0
        )
        start += count
        if start < stop:  # No place was free.
            _link(owners, heads, links)
            n_merges = len(means) - int(_KEPT * len(means))
            cheapest = distance_buffer(len(means)), np.empty_like(links)
            scatter += _merge(means, weights, older, owners, links, n_merges, *cheapest)
    return Summary(means, weights, owners, total, scatter, debt), older


@kernel
def _link(owners: np.ndarray, heads: np.ndarray, links: np.ndarray) -> None:
    """Chain each cluster's micro-clusters: ``heads`` has its first, and ``links`` the next."""
    heads.fill(FREE)
    for place, owner in enumerate(owners):
        if owner != FREE:
            links[place], heads[owner] = heads[owner], place


@kernel
def _place_rows(
    X: Rows,
    first: int,
    shares: np.ndarray,
    labels: np.ndarray,
    places: np.ndarray,
    gaps: np.ndarray,
    costs: np.ndarray,
    means: np.ndarray,
    weights: np.ndarray,
    norms: np.ndarray,
    heads: np.ndarray,
    links: np.ndarray,
) -> None:
    """Write each row's cheapest place in its cluster, with the squared gap and Ward's cost.

    By that cost a lone row can compete with means, which in many features are always nearer.
    """
    for at, share in enumerate(shares):
        least, nearest, nearest_gap, place = np.inf, FREE, 0.0, heads[labels[at]]
        while place != FREE:
            gap = distance_by_norm(X, first + at, means, norms, np.uintp(place))
            cost = inlined_ward_cost(weights[np.uintp(place)], share, gap)
            is_less = cost < least
            nearest, nearest_gap = place if is_less else nearest, gap if is_less else nearest_gap
            least, place = min(least, cost), links[np.uintp(place)]
        places[at], gaps[at], costs[at] = (
            (nearest, nearest_gap, least) if share else (FREE, 0.0, 0.0)
        )


@kernel
def _open_places(
    X: Rows,
    first: int,
    shares: np.ndarray,
    labels: np.ndarray,
    places: np.ndarray,
    gaps: np.ndarray,
    costs: np.ndarray,
    means: np.ndarray,
    weights: np.ndarray,
    norms: np.ndarray,
    owners: np.ndarray,
    misfit: float,
    rate: float,
    scatter: float,
    debt: float,
) -> tuple[int, float]:
    """Open places at some rows, until none is free. Return the rows passed, and the debt."""
    free = 0
    for seed, weight in enumerate(shares):
        if costs[seed] == 0 or debt + costs[seed] <= rate * scatter:
            scatter, debt = scatter + costs[seed], debt + costs[seed]
            continue
        while free < len(owners) and owners[free] != FREE:
            free += 1
        if free == len(owners):
            return seed, debt
        means[free].fill(0)
        norm = add_row(X, first + seed, means[free], 1.0, means, free)
        if len(norms):
            norms[free] = norm
        weights[free], owners[free], debt = weight, labels[seed], 0.0
        places[seed], gaps[seed], costs[seed] = FREE, 0, 0  # It is in its place already.
        for run in range(0, len(shares), _RUN):
            movers = _may_move(shares, labels, costs, run, labels[seed], misfit)
            while movers:
                at, movers = run + simd.lowest_bit(movers), movers & movers - 1
                gap = distance_by_norm(X, first + at, means, norms, free)
                cost = inlined_ward_cost(weight, simd.element(shares, at), gap)
                if cost < simd.element(costs, at):
                    scatter -= costs[at] - cost if at < seed else 0
                    places[at], gaps[at], costs[at] = free, gap, cost
    return len(shares), debt


@subkernel
def _may_move(
    shares: np.ndarray, labels: np.ndarray, costs: np.ndarray, run: int, label: int, misfit: float
) -> int:
    """Return a bit for each row of a run that may join a new place: by its label, or its cost."""
    left = len(shares) - run
    limits = simd.load_first(shares, run, _RUN, left) * misfit
    may_move = simd.load_first(costs, run, _RUN, left) > limits
    may_move |= simd.load_first(labels, run, _RUN, left) == label
    return simd.mask_bits(may_move & (simd.lane_numbers(_RUN) < left))


@kernel
def _add_rows(
    X: Rows,
    first: int,
    shares: np.ndarray,
    places: np.ndarray,
    gaps: np.ndarray,
    means: np.ndarray,
    weights: np.ndarray,
    is_sparse: bool,
    shifts: np.ndarray,
    added: np.ndarray,
) -> float:
    """Move the means to take in their new rows, and return the scatter that this adds."""
    scatter = 0.0
    for at, share in enumerate(shares):
        place = int(places[at])
        if place != FREE:
            if added[place] == 0:
                shifts[place].fill(0)
            add_row(X, first + at, means[place], share, shifts, place)
            added[place] += share
            scatter += share * gaps[at]
    for place, weight in enumerate(added):
        if weight:
            weights[place] += weight
            if is_sparse:  # Such rows were summed from zero.
                for feature in range(means.shape[1]):
                    shifts[place, feature] -= weight * means[place, feature]
            mean, moved = means[place], shifts[place]
            for feature in range(len(mean)):
                moved[feature] = mean[feature] + moved[feature] / weights[place]
            scatter -= weights[place] * squared_distance(means, place, shifts, place)
            for feature in range(len(mean)):
                mean[feature] = moved[feature]
    return scatter


@kernel
def _merge(
    means: np.ndarray,
    weights: np.ndarray,
    older: np.ndarray,
    owners: np.ndarray,
    links: np.ndarray,
    count: int,
    costs: np.ndarray,
    partners: np.ndarray,
) -> float:
    """Make ``count`` of Ward's cheapest merges within clusters, and return their cost.

    No merge makes another cheaper, so an outdated cost is recomputed only when it is the least.
    """
    costs.fill(np.inf)
    for place in range(len(means)):
        _find_partner(means, weights, links, place, costs, partners)
    total = 0.0
    while count > 0:
        a = first_nearest(costs)
        b, least = partners[a], costs[a]
        gap = squared_distance(means, a, means, b)
        cost = inlined_ward_cost(weights[a], weights[b], gap)
        if weights[b] == 0 or cost > least * (1 + 1e-9):
            _find_partner(means, weights, links, a, costs, partners)
            continue
        weights[b] += weights[a]
        move_toward(means, b, means, a, weights[a] / weights[b])
        older[b] += older[a]
        weights[a], older[a], owners[a], costs[a] = 0, 0, FREE, np.inf
        total, count = total + cost, count - 1
    return total


@subkernel
def _find_partner(
    means: np.ndarray,
    weights: np.ndarray,
    links: np.ndarray,
    place: int,
    costs: np.ndarray,
    partners: np.ndarray,
) -> None:
    """Find a micro-cluster's cheapest merge with one that is later in its chain."""
    costs[place], other = np.inf, links[place]
    while other != FREE:
        if weights[other]:
            gap = squared_distance(means, place, means, other)
            cost = inlined_ward_cost(weights[place], weights[other], gap)
            if cost < costs[place]:
                costs[place], partners[place] = cost, other
        other = links[other]
