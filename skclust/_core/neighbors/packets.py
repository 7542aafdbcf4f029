"""Search a k-d tree with a packet of nearby queries, one in each vector lane.

The packet walks the tree as one. A node is entered if any lane could find a better point there,
and box tests, distances and the insertion into the sorted lists are all vector operations.
"""

from typing import Any

import numpy as np

from skclust._core.compilation import kernel, subkernel
from skclust._core.neighbors.costs import (
    MAGNITUDES,
    MISMATCHES,
    NOT_FOUND,
    SQUARES,
    Found,
    add_term,
    precedes,
)
from skclust._core.neighbors.tree import AXIS, LOWEST_KEY, RIGHT, START, STOP, Tree
from skclust._core.vectors import (
    DOUBLE_LANES,
    load,
    local_array,
    mask_bits,
    maximum,
    minimum,
    select,
    splat,
    store,
    sum_lanes,
)

PACKET = 2 * DOUBLE_LANES
_FOUR_PACKETS = 4 * PACKET
_MAX_DEPTH = 256  # Children have at most 7/8 of the leaves, so 2**31 rows need about 150 levels.


@kernel
def search_packets(
    tree: Tree,
    kind: int,
    scanned_size: int,
    groups: np.ndarray,
    node_groups: np.ndarray,
    queries: np.ndarray,
    query_groups: np.ndarray,
    limits: np.ndarray,
    lanes: np.ndarray,
    lists: Found,
    found: Found,
) -> int:
    """Fill ``found``, lower the groups' limits to it, and return how many points were scanned.

    ``lanes`` and ``lists`` hold one packet's queries and results, transposed.
    """
    n_scanned = 0
    own_groups = local_array(PACKET, np.int64)
    for first in range(0, len(queries), PACKET):
        for lane in range(PACKET):
            query = min(first + lane, len(queries) - 1)
            own_groups[lane] = query_groups[query]
            lists.costs[0, lane] = limits[query_groups[query]] if len(limits) else np.inf
            for feature in range(len(lanes)):
                lanes[feature, lane] = queries[query, feature]
        for rank in range(len(lists.costs)):
            store(lists.costs, (rank, 0), load(lists.costs, (0, 0), PACKET))
            store(lists.keys, (rank, 0), splat(NOT_FOUND, PACKET))
        own = load(own_groups, 0, PACKET)
        n_scanned += _walk(tree, kind, scanned_size, groups, node_groups, lanes, own, lists)
        for lane in range(min(PACKET, len(queries) - first)):
            for rank in range(len(lists.costs)):
                found.costs[first + lane, rank] = lists.costs[rank, lane]
                found.keys[first + lane, rank] = lists.keys[rank, lane]
            if len(limits) and lists.costs[0, lane] < limits[own_groups[lane]]:
                limits[own_groups[lane]] = lists.costs[0, lane]
    return n_scanned


@subkernel
def _walk(
    tree: Tree,
    kind: int,
    scanned_size: int,
    groups: np.ndarray,
    node_groups: np.ndarray,
    lanes: np.ndarray,
    own: Any,
    lists: Found,
) -> int:
    """Visit the lanes' home nodes, which give every lane a tight bound, and then the others."""
    nodes, last = tree.nodes, len(lists.costs) - 1
    stack, homes = local_array(_MAX_DEPTH, np.int64), local_array(PACKET, np.int64)
    store(homes, 0, splat(-1, PACKET))
    is_unbounded = mask_bits(load(lists.costs, (last, 0), PACKET) == np.inf)
    n_homes = _find_homes(tree, scanned_size, lanes, homes) if is_unbounded else 0
    stack[0] = 0
    for home in range(n_homes):
        stack[1 + home] = homes[home]
    depth, n_scanned = 1 + n_homes, 0
    while depth:
        depth -= 1
        node, is_home_visit = stack[depth], n_homes > 0
        n_homes -= 1
        worst = load(lists.costs, (last, 0), PACKET), load(lists.keys, (last, 0), PACKET)
        if kind == SQUARES:  # A constant kind compiles to a loop with no choice inside.
            costs = _box_costs(tree, node, SQUARES, lanes)
        else:
            costs = _box_costs(tree, node, kind, lanes)
        could_gain = precedes(costs, nodes[node, LOWEST_KEY], worst[0], worst[1])
        if not mask_bits(could_gain & (own != node_groups[node])):
            continue
        if not _is_scanned(nodes, node, scanned_size):
            axis, right = nodes[node, AXIS], nodes[node, RIGHT]
            center = sum_lanes(load(lanes, (axis, 0), PACKET)) / PACKET
            left_first = center - tree.highs[node + 1, axis] <= tree.lows[right, axis] - center
            stack[depth], stack[depth + 1] = (right, node + 1) if left_first else (node + 1, right)
            depth += 2
        elif is_home_visit or not mask_bits(load(homes, 0, PACKET) == node):
            _scan(tree, node, kind, groups, lanes, own, lists)
            n_scanned += nodes[node, STOP] - nodes[node, START]
    return n_scanned


@subkernel
def _is_scanned(nodes: np.ndarray, node: int, scanned_size: int) -> bool:
    return nodes[node, STOP] - nodes[node, START] <= scanned_size or nodes[node, RIGHT] == 0


@subkernel
def _find_homes(tree: Tree, scanned_size: int, lanes: np.ndarray, homes: np.ndarray) -> int:
    """List the distinct scanned nodes that the lanes fall in, and return their count."""
    nodes = tree.nodes
    homeless, count = (1 << PACKET) - 1, 0
    while homeless:
        leader, together, node = homeless & -homeless, homeless, 0
        while not _is_scanned(nodes, node, scanned_size):
            axis, right = nodes[node, AXIS], nodes[node, RIGHT]
            values = load(lanes, (axis, 0), PACKET)
            left = mask_bits(values + values <= tree.highs[node + 1, axis] + tree.lows[right, axis])
            node, side = (node + 1, left) if left & leader else (right, ~left)
            together &= side
        homes[count] = node
        count += 1
        homeless &= ~together
    return count


@subkernel
def _box_costs(tree: Tree, node: int, kind: int, lanes: np.ndarray) -> Any:
    """Return each lane's cost to the nearest place in a node's box."""
    costs = splat(0.0, PACKET)
    for feature in range(len(lanes)):
        values = load(lanes, (feature, 0), PACKET)
        nearest = minimum(maximum(values, tree.lows[node, feature]), tree.highs[node, feature])
        costs = add_term(kind, costs, values, nearest)
    return costs


@subkernel
def _scan(
    tree: Tree, node: int, kind: int, groups: np.ndarray, lanes: np.ndarray, own: Any, lists: Found
) -> None:
    """Offer a node's points to the lists."""
    points, stop = tree.points, tree.nodes[node, STOP]
    four = local_array(_FOUR_PACKETS, np.float64)
    for at in range(tree.nodes[node, START], stop, 4):
        a, b, c, d = _four_costs(points, at, stop, kind, lanes)
        worst = load(lists.costs, (len(lists.costs) - 1, 0), PACKET)
        if not mask_bits(minimum(minimum(a, b), minimum(c, d)) <= worst):
            continue
        store(four, 0, a)
        store(four, PACKET, b)
        store(four, 2 * PACKET, c)
        store(four, 3 * PACKET, d)
        for point in range(at, min(at + 4, stop)):
            costs = load(four, (point - at) * PACKET, PACKET)
            _insert(lists, costs, tree.keys[point], own != groups[point])


@subkernel
def _four_costs(points: np.ndarray, at: int, stop: int, kind: int, lanes: np.ndarray) -> Any:
    """Return the lanes' costs to four points. Four at a time hide the latency of the sums."""
    if kind == SQUARES:
        return _four_sums(points, at, stop, SQUARES, lanes)
    if kind == MAGNITUDES:
        return _four_sums(points, at, stop, MAGNITUDES, lanes)
    if kind == MISMATCHES:
        return _four_sums(points, at, stop, MISMATCHES, lanes)
    return _four_sums(points, at, stop, kind, lanes)


@subkernel
def _four_sums(points: np.ndarray, at: int, stop: int, kind: int, lanes: np.ndarray) -> Any:
    p, q = np.uint64(at), np.uint64(min(at + 1, stop - 1))
    r, s = np.uint64(min(at + 2, stop - 1)), np.uint64(min(at + 3, stop - 1))
    a = b = c = d = splat(0.0, PACKET)
    for feature in range(len(lanes)):
        values = load(lanes, (feature, 0), PACKET)
        a = add_term(kind, a, values, splat(points[p, feature], PACKET))
        b = add_term(kind, b, values, splat(points[q, feature], PACKET))
        c = add_term(kind, c, values, splat(points[r, feature], PACKET))
        d = add_term(kind, d, values, splat(points[s, feature], PACKET))
    return a, b, c, d


@subkernel
def _insert(lists: Found, costs: Any, key: int, allowed: Any) -> None:
    """Insert one point in each lane's sorted list, moving worse entries down."""
    rank = len(lists.costs) - 1
    old_costs, old_keys = load(lists.costs, (rank, 0), PACKET), load(lists.keys, (rank, 0), PACKET)
    enters = precedes(costs, key, old_costs, old_keys) & allowed
    if not mask_bits(enters):
        return
    while rank:
        above_costs = load(lists.costs, (rank - 1, 0), PACKET)
        above_keys = load(lists.keys, (rank - 1, 0), PACKET)
        passes = precedes(costs, key, above_costs, above_keys) & allowed
        store(lists.costs, (rank, 0), select(passes, above_costs, select(enters, costs, old_costs)))
        store(lists.keys, (rank, 0), select(passes, above_keys, select(enters, key, old_keys)))
        rank, enters, old_costs, old_keys = rank - 1, passes, above_costs, above_keys
    store(lists.costs, (0, 0), select(enters, costs, old_costs))
    store(lists.keys, (0, 0), select(enters, key, old_keys))
