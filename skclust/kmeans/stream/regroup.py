"""k-means on the micro-clusters of a summary, in one kernel, since it may run for every batch.

Micro-clusters are heavy beside their clusters, so Lloyd's algorithm would stall. They move one at a
time instead, by the exact change in inertia (Hartigan, Clustering Algorithms, 1975). Then swaps
split one cluster and merge two others, and are kept if the inertia falls.
"""

from typing import NamedTuple

import numpy as np

from skclust._core import vectors as simd
from skclust._core.compilation import kernel, subkernel
from skclust._core.rows import squared_distance
from skclust._core.vectors import DOUBLE_LANES, LANES, round_up
from skclust.kmeans.stream.summary import FREE, Summary
from skclust.kmeans.ward import inlined_ward_cost, move_toward

_MAX_SWEEPS = 10
_SPLIT_STEPS = 2
_MAX_SWAPS_PER_CLUSTER = 4
_MAX_FAILURES = 4
_LEAST_PROMISE = 0.5  # To be tried, a split must save this fraction of the cheapest merge's cost.
_ROUNDING = 1e-9
_UNKNOWN = -1.0
_RIVALS = 4 * DOUBLE_LANES  # Clusters that are ruled out together.


class _Grouping(NamedTuple):
    """Micro-clusters, and their clusters with a spare one at the end, for a split's second half."""

    means: np.ndarray
    weights: np.ndarray
    owners: np.ndarray
    members: np.ndarray  # Room to list one cluster's micro-clusters.
    movers: np.ndarray  # The same, for a list that outlasts others.
    centers: np.ndarray  # Two more rows hold the halves of a split.
    gaps: np.ndarray  # The distances from one centre, padded with infinity.
    sizes: np.ndarray  # The clusters' weights.
    split_gains: np.ndarray
    merge_costs: np.ndarray
    partners: np.ndarray
    has_changed: np.ndarray


def cluster_means(summary: Summary, fallback: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the clusters' means and weights, and the rows' mean squared distance from them.

    An empty cluster keeps its row of ``fallback``.
    """
    centers, sizes = fallback.copy(), np.zeros(len(fallback))
    cost = _average_all(summary.means, summary.weights, summary.owners, centers, sizes)
    return centers, sizes, summary.scatter + cost


def regroup(summary: Summary, centers: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return owners of lower inertia, from the summary's ``cluster_means``."""
    owners, count = summary.owners.copy(), len(centers) + 1
    rows = np.concatenate([centers, np.zeros((3, centers.shape[1]))])
    floats, gaps = np.zeros((3, count)), np.full(round_up(count, _RIVALS), np.inf)
    floats[0, :-1] = sizes
    per_cluster = *floats, np.zeros(count, np.intp), np.ones(count, np.bool_)
    lists = np.empty((2, len(owners) + LANES), np.int32)
    arrays = summary.means, summary.weights, owners, *lists, rows, gaps, *per_cluster
    _search(arrays, np.empty_like(owners), _MAX_FAILURES)
    return owners


@kernel
def _average_all(
    means: np.ndarray,
    weights: np.ndarray,
    owners: np.ndarray,
    centers: np.ndarray,
    sizes: np.ndarray,
) -> float:
    cost = 0.0
    for place, owner in enumerate(owners):
        if owner != FREE:
            if sizes[owner]:
                gap = squared_distance(means, place, centers, owner)
                cost += inlined_ward_cost(sizes[owner], weights[place], gap)
            sizes[owner] = _include(means, place, weights[place], centers, owner, sizes[owner])
    return cost


@subkernel
def _include(
    means: np.ndarray, place: int, weight: float, centers: np.ndarray, at: int, size: float
) -> float:
    """Add a micro-cluster to a centre of some weight, and return the new weight."""
    if size == 0:
        centers[at].fill(0)
    move_toward(centers, at, means, place, weight / (size + weight))
    return size + weight


@kernel
def _search(arrays: tuple, saved: np.ndarray, max_failures: int) -> None:
    state = _Grouping(*arrays)
    spare, n_failures = len(state.sizes) - 1, 0
    _settle(state)
    # Bounded, since under extreme weights rounding can make every swap seem to pay.
    for _ in range(_MAX_SWAPS_PER_CLUSTER * (spare - 1)):
        split = _best_split(state)
        gain = state.split_gains[split]
        cost = state.merge_costs[_cheapest_merge(state, FREE)]
        if n_failures == max_failures or gain <= _LEAST_PROMISE * cost:
            break
        for place, owner in enumerate(state.owners):
            saved[place] = owner
        for place in state.members[: _split(state, split)[1]]:
            state.owners[place] = spare
        _refresh(state, split)
        _refresh(state, spare)
        change = -gain - _settle(state)
        freed = _cheapest_merge(state, split)
        change += state.merge_costs[freed]
        if change < np.inf:
            _merge(state, freed)
            change -= _settle(state)
        if not change < -gain * 1e-3:
            _restore(state, saved)
            _settle(state)
            state.split_gains[split] = 0
            n_failures += 1


@kernel
def _settle(state: _Grouping) -> float:
    """Move micro-clusters out of the clusters that have changed, and return the inertia saved."""
    gain = 0.0
    for _ in range(_MAX_SWEEPS):
        for cluster, has_changed in enumerate(state.has_changed):
            if has_changed:
                state.has_changed[cluster], state.split_gains[cluster] = False, _UNKNOWN
                _measure_gaps(state, cluster)
                gain += _move_out(state, cluster)
    for cluster, has_changed in enumerate(state.has_changed):
        if has_changed:  # The sweeps ran out, but the costs of merges must be true.
            state.split_gains[cluster] = _UNKNOWN
            _measure_gaps(state, cluster)
    return gain


@subkernel
def _measure_gaps(state: _Grouping, cluster: int) -> None:
    """Measure from one centre to the others, and update the merges that it is part of."""
    sizes, costs, partners = state.sizes, state.merge_costs, state.partners
    if sizes[cluster] == 0:  # To give up an empty cluster is free.
        for other, partner in enumerate(partners):
            state.has_changed[other] |= partner == cluster and sizes[other] > 0
        costs[cluster], partners[cluster] = 0 if cluster < len(sizes) - 1 else np.inf, cluster
        return
    costs[cluster] = np.inf
    for other, size in enumerate(sizes):
        state.gaps[other] = np.inf
        if size and other != cluster:
            gap = squared_distance(state.centers, cluster, state.centers, other)
            cost, state.gaps[other] = inlined_ward_cost(sizes[cluster], size, gap), np.sqrt(gap)
            if cost < costs[cluster]:
                costs[cluster], partners[cluster] = cost, other
            if cost < costs[other] or partners[other] == cluster:
                costs[other], partners[other] = cost, cluster


@subkernel
def _move_out(state: _Grouping, cluster: int) -> float:
    """Give each of a cluster's micro-clusters to another cluster, if that lowers the inertia."""
    means, centers, sizes, gain = state.means, state.centers, state.sizes, 0.0
    if sizes[cluster] == 0:
        return gain
    for place in state.movers[: _list_members(state, cluster, state.movers)]:
        weight, own = state.weights[place], squared_distance(means, place, centers, cluster)
        saving = _saving(sizes[cluster], weight, own)
        least, target, radius = saving * (1 - 1e-6), FREE, np.sqrt(own)
        for at in range(0, len(sizes), _RIVALS):
            size = simd.load_first(sizes, at, _RIVALS, len(sizes) - at)
            # No centre is nearer than this, by the triangle inequality.
            nearest = simd.maximum(simd.load(state.gaps, at, _RIVALS) - radius, 0)
            rivals = simd.mask_bits(size * weight * nearest * nearest < (size + weight) * least)
            while rivals:
                other = at + simd.lowest_bit(rivals)
                distance = squared_distance(means, place, centers, other)
                cost = inlined_ward_cost(simd.element(sizes, other), weight, distance)
                target, least = other if cost < least else target, min(cost, least)
                rivals &= rivals - 1
        if target != FREE:
            state.owners[place], state.has_changed[target] = target, True
            sizes[target] = _include(means, place, weight, centers, target, sizes[target])
            _refresh(state, cluster)
            gain += saving - least
    return gain


@subkernel
def _saving(size: float, weight: float, squared_distance: float) -> float:
    """Return the inertia that a cluster loses with a member, or 0 if that is all of it."""
    rest = size - weight
    return size / rest * weight * squared_distance if rest > _ROUNDING * size else 0.0


@subkernel
def _list_members(state: _Grouping, cluster: int, out: np.ndarray) -> int:
    """Write a cluster's micro-clusters, and return their number."""
    count = 0
    for at in range(0, len(state.owners), LANES):
        left = len(state.owners) - at
        is_member = simd.load_first(state.owners, at, LANES, left) == cluster
        is_member &= simd.lane_numbers(LANES) < left
        simd.store(out, count, simd.true_lanes(is_member) + at)
        count += simd.count_true(is_member)
    return count


@subkernel
def _average(state: _Grouping, members: np.ndarray, at: int) -> float:
    """Write some micro-clusters' mean as a centre, and return their weight."""
    size = 0.0
    for place in members:
        size = _include(state.means, place, state.weights[place], state.centers, at, size)
    return size


@subkernel
def _refresh(state: _Grouping, cluster: int) -> None:
    count = _list_members(state, cluster, state.members)
    state.sizes[cluster] = _average(state, state.members[:count], cluster)
    state.has_changed[cluster] = True


@subkernel
def _best_split(state: _Grouping) -> int:
    gains, best = state.split_gains, 0
    for cluster in range(len(gains) - 1):
        if gains[cluster] == _UNKNOWN:
            gains[cluster] = _split(state, cluster)[0] if state.sizes[cluster] else 0
        best = cluster if gains[cluster] > gains[best] else best
    return best


@subkernel
def _split(state: _Grouping, cluster: int) -> tuple[float, int]:
    """Run 2-means in a cluster. Return the gain, and how many of ``members`` are one half."""
    means, centers = state.means, state.centers
    members = state.members[: _list_members(state, cluster, state.members)]
    one, other, most = len(centers) - 2, len(centers) - 1, 0.0
    for at, place in enumerate(members):  # Start from the member that costs the cluster most.
        distance = squared_distance(means, place, centers, cluster)
        saving = _saving(state.sizes[cluster], state.weights[place], distance)
        if saving > most:
            most, members[at], members[0] = saving, members[0], place
    cut = 1
    for step in range(_SPLIT_STEPS + 1):
        if most == 0 or not 0 < cut < len(members):
            return 0.0, 0
        sizes = _average(state, members[:cut], one), _average(state, members[cut:], other)
        if step == _SPLIT_STEPS or len(members) == 2:
            break
        cut = 0
        for at, place in enumerate(members):
            to_one = squared_distance(means, place, centers, one)
            if to_one < squared_distance(means, place, centers, other):
                members[at], members[cut] = members[cut], place
                cut += 1
    return inlined_ward_cost(*sizes, squared_distance(centers, one, centers, other)), cut


@subkernel
def _cheapest_merge(state: _Grouping, split: int) -> int:
    """Return a cluster of the cheapest merge, other than that of ``split`` and the spare."""
    best, least, spare = 0, np.inf, len(state.sizes) - 1
    for cluster, partner in enumerate(state.partners):
        is_undoing = min(cluster, partner) == split and max(cluster, partner) == spare
        if state.merge_costs[cluster] < least and not is_undoing:
            best, least = cluster, state.merge_costs[cluster]
    return best


@subkernel
def _merge(state: _Grouping, cluster: int) -> None:
    """Merge a cluster with its partner, and give the spare cluster the number that is freed."""
    partner, spare = state.partners[cluster], len(state.sizes) - 1
    is_lighter = state.sizes[cluster] < state.sizes[partner]
    is_freed = cluster == spare or (is_lighter and partner != spare)
    freed, kept = (cluster, partner) if is_freed else (partner, cluster)
    for place, owner in enumerate(state.owners):
        state.owners[place] = kept if owner == freed else freed if owner == spare else owner
    for changed in (kept, freed, spare):
        _refresh(state, changed)


@subkernel
def _restore(state: _Grouping, saved: np.ndarray) -> None:
    for place, owner in enumerate(state.owners):
        if owner != saved[place]:
            state.has_changed[owner] = state.has_changed[saved[place]] = True
            state.owners[place] = saved[place]
    for cluster, has_changed in enumerate(state.has_changed):
        if has_changed:
            _refresh(state, cluster)
