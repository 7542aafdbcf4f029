"""Search a k-d tree with a packet of nearby queries, one in each vector lane.

The packet walks the tree as one. A node is entered if any lane could find a better point there,
and box tests, distances and the insertion into the sorted lists are all vector operations.
"""

from typing import Any, NamedTuple

import numpy as np

from skclust._core import vectors as simd
from skclust._core.compilation import kernel, subkernel
from skclust._core.neighbors.costs import (
    NOT_FOUND,
    Found,
    add_term,
    precedes,
    round_cost,
)
from skclust._core.neighbors.tree import AXIS, LOWEST_KEY, RIGHT, START, STOP, Tree
from skclust._core.vectors import DOUBLE_LANES

PACKET = 2 * DOUBLE_LANES
_FOUR_PACKETS = 4 * PACKET
_MAX_DEPTH = 256  # Children have at most 7/8 of the leaves, so 2**31 rows need about 150 levels.


class Scan(NamedTuple):
    """Points, and how to offer them to the lists."""

    points: np.ndarray
    keys: np.ndarray
    groups: np.ndarray
    kind: tuple  # A tuple as long as the kind's number, so that numba compiles for that kind alone.


@kernel
def search_packets(
    scan: Scan, walk: Any, queries: Any, groups: Any, limits: Any, work: Any, found: Found
) -> int:
    """Fill ``found``, lower the groups' limits to it, and return how many points were scanned.

    Without a ``walk``, all points are scanned. ``work`` holds a packet and its lists, transposed.
    """
    (lanes, lists), n_scanned, own_groups = work, 0, simd.local_array(PACKET, np.int64)
    for first in range(0, len(queries), PACKET):
        for lane in range(PACKET):
            query = min(first + lane, len(queries) - 1)
            own_groups[lane] = groups[query]
            lists.costs[0, lane] = limits[groups[query]] if len(limits) else np.inf
            for feature in range(len(lanes)):
                lanes[feature, lane] = queries[query, feature]
        for rank in range(len(lists.costs)):
            simd.store(lists.costs, (rank, 0), simd.load(lists.costs, (0, 0), PACKET))
            simd.store(lists.keys, (rank, 0), simd.splat(NOT_FOUND, PACKET))
        own = simd.load(own_groups, 0, PACKET)
        if walk is None:
            _scan(scan, 0, len(scan.keys), lanes, own, lists)
        else:
            n_scanned += _walk(scan, walk, lanes, own, lists)
        for lane in range(min(PACKET, len(queries) - first)):
            for rank in range(len(lists.costs)):
                found.costs[first + lane, rank] = lists.costs[rank, lane]
                found.keys[first + lane, rank] = lists.keys[rank, lane]
            if len(limits) and lists.costs[0, lane] < limits[own_groups[lane]]:
                limits[own_groups[lane]] = lists.costs[0, lane]
    return n_scanned


@subkernel
def _walk(scan: Scan, walk: Any, lanes: np.ndarray, own: Any, lists: Found) -> int:
    """Scan the queries' own leaves, which give each a tight bound, and then the other nodes."""
    tree, leaf_size, node_groups = walk
    kind, nodes, last = len(scan.kind), tree.nodes, len(lists.costs) - 1
    stack, leaves = simd.local_array(_MAX_DEPTH, np.int64), simd.local_array(PACKET, np.int64)
    simd.store(leaves, 0, simd.splat(-1, PACKET))
    is_unbounded = simd.mask_bits(simd.load(lists.costs, (last, 0), PACKET) == np.inf)
    n_leaves = _find_leaves(tree, leaf_size, lanes, leaves) if is_unbounded else 0
    stack[0] = 0
    for leaf in range(n_leaves):
        stack[1 + leaf] = leaves[leaf]
    depth, n_scanned = 1 + n_leaves, 0
    while depth:
        depth -= 1
        node, is_own_leaf = stack[depth], n_leaves > 0
        n_leaves -= 1
        worst = simd.load(lists.costs, (last, 0), PACKET), simd.load(lists.keys, (last, 0), PACKET)
        costs = _box_costs(tree, node, kind, lanes)
        could_gain = precedes(costs, nodes[node, LOWEST_KEY], worst[0], worst[1])
        if not simd.mask_bits(could_gain & (own != node_groups[node])):
            continue
        if nodes[node, STOP] - nodes[node, START] > leaf_size:
            axis, right = nodes[node, AXIS], nodes[node, RIGHT]
            center = simd.sum_lanes(simd.load(lanes, (axis, 0), PACKET)) / PACKET
            left_first = center - tree.highs[node + 1, axis] <= tree.lows[right, axis] - center
            stack[depth], stack[depth + 1] = (right, node + 1) if left_first else (node + 1, right)
            depth += 2
        elif is_own_leaf or not simd.mask_bits(simd.load(leaves, 0, PACKET) == node):
            _scan(scan, nodes[node, START], nodes[node, STOP], lanes, own, lists)
            n_scanned += nodes[node, STOP] - nodes[node, START]
    return n_scanned


@subkernel
def _find_leaves(tree: Tree, leaf_size: int, lanes: np.ndarray, leaves: np.ndarray) -> int:
    """List the distinct leaves that the queries fall in, and return their count."""
    nodes = tree.nodes
    unplaced, count = (1 << PACKET) - 1, 0
    while unplaced:
        leader, together, node = unplaced & -unplaced, unplaced, 0
        while nodes[node, STOP] - nodes[node, START] > leaf_size:
            axis, right = nodes[node, AXIS], nodes[node, RIGHT]
            values = simd.load(lanes, (axis, 0), PACKET)
            middle = (tree.highs[node + 1, axis] + tree.lows[right, axis]) / 2
            left = simd.mask_bits(values <= middle)
            node, side = (node + 1, left) if left & leader else (right, ~left)
            together &= side
        leaves[count] = node
        count += 1
        unplaced &= ~together
    return count


@subkernel
def _box_costs(tree: Tree, node: int, kind: int, lanes: np.ndarray) -> Any:
    """Return each lane's cost to the nearest place in a node's box."""
    costs = simd.splat(0.0, PACKET)
    for feature in range(len(lanes)):
        values = simd.load(lanes, (feature, 0), PACKET)
        low, high = tree.lows[node, feature], tree.highs[node, feature]
        costs = add_term(kind, costs, values, simd.minimum(simd.maximum(values, low), high))
    return round_cost(kind, costs)


@subkernel
def _scan(scan: Scan, start: int, stop: int, lanes: np.ndarray, own: Any, lists: Found) -> None:
    """Offer some points to the lists."""
    four = simd.local_array(_FOUR_PACKETS, np.float64)
    for at in range(start, stop, 4):
        a, b, c, d = _four_costs(scan.points, at, stop, len(scan.kind), lanes)
        worst = simd.load(lists.costs, (len(lists.costs) - 1, 0), PACKET)
        if not simd.mask_bits(simd.minimum(simd.minimum(a, b), simd.minimum(c, d)) <= worst):
            continue
        simd.store(four, 0, a)
        simd.store(four, PACKET, b)
        simd.store(four, 2 * PACKET, c)
        simd.store(four, 3 * PACKET, d)
        for point in range(at, min(at + 4, stop)):
            costs = simd.load(four, (point - at) * PACKET, PACKET)
            _insert(lists, costs, scan.keys[point], own != scan.groups[point])


@subkernel
def _four_costs(points: np.ndarray, at: int, stop: int, kind: int, lanes: np.ndarray) -> Any:
    """Return the lanes' costs to four points. Four at a time hide the latency of the sums."""
    p, q = np.uint64(at), np.uint64(min(at + 1, stop - 1))
    r, s = np.uint64(min(at + 2, stop - 1)), np.uint64(min(at + 3, stop - 1))
    a = b = c = d = simd.splat(0.0, PACKET)
    for feature in range(len(lanes)):
        values = simd.load(lanes, (feature, 0), PACKET)
        a = add_term(kind, a, values, simd.splat(points[p, feature], PACKET))
        b = add_term(kind, b, values, simd.splat(points[q, feature], PACKET))
        c = add_term(kind, c, values, simd.splat(points[r, feature], PACKET))
        d = add_term(kind, d, values, simd.splat(points[s, feature], PACKET))
    return round_cost(kind, a), round_cost(kind, b), round_cost(kind, c), round_cost(kind, d)


@subkernel
def _insert(lists: Found, costs: Any, key: int, allowed: Any) -> None:
    """Insert one point in each lane's sorted list, moving worse entries down."""
    rank = len(lists.costs) - 1
    old_costs = simd.load(lists.costs, (rank, 0), PACKET)
    old_keys = simd.load(lists.keys, (rank, 0), PACKET)
    enters = precedes(costs, key, old_costs, old_keys) & allowed
    if not simd.mask_bits(enters):
        return
    while rank:
        above_costs = simd.load(lists.costs, (rank - 1, 0), PACKET)
        above_keys = simd.load(lists.keys, (rank - 1, 0), PACKET)
        passes = precedes(costs, key, above_costs, above_keys) & allowed
        new_costs = simd.select(passes, above_costs, simd.select(enters, costs, old_costs))
        new_keys = simd.select(passes, above_keys, simd.select(enters, key, old_keys))
        simd.store(lists.costs, (rank, 0), new_costs)
        simd.store(lists.keys, (rank, 0), new_keys)
        rank, enters, old_costs, old_keys = rank - 1, passes, above_costs, above_keys
    simd.store(lists.costs, (0, 0), simd.select(enters, costs, old_costs))
    simd.store(lists.keys, (0, 0), simd.select(enters, key, old_keys))
