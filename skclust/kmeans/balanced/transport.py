"""The cheapest moves of weight that bring every cluster's size within its limits.

This is a minimum-cost flow, solved by successive shortest paths on a graph whose nodes are the
clusters (Tokuyama and Nakano, "Efficient algorithms for the Hitchcock transportation problem", SIAM
J. Comput. 24, 1995; Lin, He and Xiao, IJCAI 2019). An edge stands for the row that is cheapest to
move along it. One more node, the hub, lets each cluster's quota vary between the limits.

Weights are integers, so sizes are exact. A path may move part of a row's weight.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from skclust._core import vectors as simd
from skclust._core.compilation import kernel, subkernel
from skclust._core.vectors import DOUBLE_LANES, round_up


class Offers(NamedTuple):
    """For the rows near a border, the clusters within reach, their own among them."""

    labels: np.ndarray  # The cluster with the largest share of each row.
    weights: np.ndarray
    starts: np.ndarray  # Where each row's offers begin, as in a CSR matrix.
    clusters: np.ndarray
    costs: np.ndarray  # With prices, and above that of the row's own cluster.
    shares: np.ndarray  # The weight that each offer holds, if its row is split. Otherwise 0.
    reach: np.ndarray  # For each pair of clusters: a move that is not offered costs more.


class Quotas(NamedTuple):
    """The size that each cluster should have at some prices."""

    sizes: np.ndarray
    prices: np.ndarray  # Above zero only at the upper limit, and below it only at the lower.
    low: int
    high: int
    excess: np.ndarray  # Each cluster's weight above its quota, and last the hub's.

    def misplaced(self) -> int:
        """Return the weight that has to move."""
        return int(abs(self.excess).sum()) // 2


class _Heaps(NamedTuple):
    """For each pair of clusters, a heap of the moves from one to the other."""

    roots: np.ndarray
    lengths: np.ndarray  # Of the edges: each root's cost or the reach, whichever is less.
    costs: np.ndarray
    links: np.ndarray  # For each move: its first child, next sibling, row, and two offers.


_ROW, _FROM, _TO = 2, 3, 4


def quotas_for(sizes: np.ndarray, prices: np.ndarray, low: int, high: int) -> Quotas:
    """Return the quotas nearest to these sizes that the prices allow."""
    quotas = np.minimum(np.maximum(sizes, low), high)
    quotas[prices > 0], quotas[prices < 0] = high, low
    excess = np.concatenate([sizes - quotas, [(quotas - sizes).sum()]])
    return Quotas(quotas, prices, low, high, excess)


def move_weight(offers: Offers, quotas: Quotas) -> np.ndarray:
    """Remove what excess the offers can, in place. Return each price's rise, and last the hub's."""
    n_clusters = len(quotas.sizes)
    # Each share lists its row's moves, and so does each step of a path.
    n_listings = n_clusters + np.count_nonzero(offers.shares)
    capacity = 4 * len(offers.costs) + n_listings * n_clusters
    costs, links = np.empty(capacity), np.empty((capacity, 5), np.int32)
    rises, work = np.zeros(n_clusters + 1), np.empty((4, round_up(n_clusters + 1, DOUBLE_LANES)))
    roots = np.full((n_clusters, n_clusters), -1, np.int32)
    heaps = _Heaps(roots, _edges(offers.reach, quotas), costs, links)
    _augment(offers, heaps, quotas, rises, work)
    return rises


def central_rises(offers: Offers, quotas: Quotas, ties: tuple[np.ndarray, ...]) -> np.ndarray:
    """Return rises that keep the prices optimal, and leave no row tied that need not be.

    Shortest paths from any one source give optimal prices, with ties. Their mean has fewest ties.
    ``ties`` holds the pairs of clusters that share a row.
    """
    lengths = _edges(offers.reach, quotas)
    sources = offers.labels.repeat(np.diff(offers.starts))
    np.minimum.at(lengths, (sources, offers.clusters), offers.costs)
    lengths[ties] = lengths[ties[::-1]] = 0
    limit = offers.reach.min()
    edges = np.nonzero(lengths < limit)
    graph = sparse.csr_array((lengths[edges], edges), (len(lengths),) * 2)
    return -np.minimum(dijkstra(graph, limit=limit), limit).mean(axis=0)


def _edges(reach: np.ndarray, quotas: Quotas) -> np.ndarray:
    """Return the edges' lengths before any offer, with the hub's last, in whole vectors."""
    hub = len(reach)
    lengths = np.empty((hub + 1, round_up(hub + 1, DOUBLE_LANES)))
    lengths[:hub, :hub], lengths[:, hub:] = reach, np.inf
    lengths[:hub, hub] = np.where(quotas.sizes < quotas.high, -quotas.prices, np.inf)
    lengths[hub, :hub] = np.where(quotas.sizes > quotas.low, quotas.prices, np.inf)
    return lengths


@kernel
def _augment(
    offers: Offers, heaps: _Heaps, quotas: Quotas, rises: np.ndarray, work: np.ndarray
) -> None:
    """Send weight from each node with too much to the nearest ones with too little."""
    excess, parents, n_moves = quotas.excess, work[0], 0
    for row in range(len(offers.labels)):
        n_moves = _open_row(offers, heaps, row, n_moves)
    room = len(heaps.costs) - len(quotas.sizes) ** 2  # Leaves enough for the longest path.
    for source in range(len(excess)):
        while excess[source] > 0 and n_moves <= room:
            sink = node = _shortest_path(heaps.lengths, source, excess, rises, work)
            amount = min(excess[source], -excess[sink])
            while node != source and amount:
                parent = int(parents[node])
                amount, node = min(amount, _capacity(offers, heaps, quotas, parent, node)), parent
            if not amount:
                break
            excess[source] -= amount
            excess[sink] += amount
            while sink != source:
                node, sink = sink, int(parents[sink])
                n_moves = _send(offers, heaps, quotas, sink, node, amount, n_moves)
    for row in range(len(offers.labels)):
        _close_row(offers, row)


@subkernel
def _shortest_path(
    lengths: np.ndarray, source: int, excess: np.ndarray, rises: np.ndarray, work: np.ndarray
) -> int:
    """Run Dijkstra's algorithm to a node with too little. Raise prices so that path costs 0."""
    # A settled node's distance moves from `tentative` to `settled`, and its toll bars the way back.
    parents, tentative, settled, tolls = work[0], work[1], work[2], work[3]
    for node in range(len(tolls)):
        tentative[node] = settled[node] = np.inf
        tolls[node] = rises[node] if node < len(rises) else np.inf
    node, distance = source, 0.0
    while excess[node] >= 0:
        settled[node], tentative[node], tolls[node] = distance, np.inf, np.inf
        least = least_at = simd.splat(np.inf, DOUBLE_LANES)
        for at in range(0, len(tolls), DOUBLE_LANES):
            edges = simd.load(lengths, (node, at), DOUBLE_LANES)
            through = edges + (distance - rises[node]) + simd.load(tolls, at, DOUBLE_LANES)
            known = simd.load(tentative, at, DOUBLE_LANES)
            before = simd.load(parents, at, DOUBLE_LANES)
            simd.store(parents, at, simd.select(through < known, _spread(node), before))
            known = simd.minimum(through, known)
            simd.store(tentative, at, known)
            least_at = simd.select(known < least, _spread(at), least_at)
            least = simd.minimum(known, least)
        distance = simd.min_lanes(least)
        nodes = least_at + simd.convert(simd.lane_numbers(DOUBLE_LANES), np.float64)
        node = int(simd.min_lanes(simd.select(least == distance, nodes, _spread(np.inf))))
    for other in range(len(rises)):
        rises[other] += max(distance - settled[other], 0.0)
    return node


@subkernel
def _spread(value: float) -> Any:
    return simd.splat(np.float64(value), DOUBLE_LANES)


@subkernel
def _capacity(offers: Offers, heaps: _Heaps, quotas: Quotas, source: int, target: int) -> int:
    """Return the weight that an edge can carry, which is 0 if it stands for no offer."""
    hub = len(quotas.sizes)
    if target == hub:
        return quotas.high - quotas.sizes[source]
    if source == hub:
        return quotas.sizes[target] - quotas.low
    if heaps.lengths[source, target] < offers.reach[source, target]:
        return offers.shares[heaps.links[heaps.roots[source, target], _FROM]]
    return 0


@subkernel
def _send(
    offers: Offers,
    heaps: _Heaps,
    quotas: Quotas,
    source: int,
    target: int,
    amount: int,
    n_moves: int,
) -> int:
    """Send weight along an edge. Return the number of moves listed so far."""
    hub = len(quotas.sizes)
    if max(source, target) == hub:
        cluster = min(source, target)
        quotas.sizes[cluster] += amount if target == hub else -amount
        size, price = quotas.sizes[cluster], quotas.prices[cluster]
        heaps.lengths[cluster, hub] = -price if size < quotas.high else np.inf
        heaps.lengths[hub, cluster] = price if size > quotas.low else np.inf
        return n_moves
    move = heaps.roots[source, target]
    row, old, new = heaps.links[move, _ROW], heaps.links[move, _FROM], heaps.links[move, _TO]
    offers.shares[old] -= amount
    offers.shares[new] += amount
    if not offers.shares[old]:
        for offer in range(offers.starts[row], offers.starts[row + 1]):
            root = heaps.roots[source, offers.clusters[offer]]
            while root >= 0 and not offers.shares[heaps.links[root, _FROM]]:  # Its row has left.
                root = _pop(heaps, root)
            _set_root(offers, heaps, source, offers.clusters[offer], root)
    if offers.shares[new] == amount:
        return _list_moves(offers, heaps, row, new, n_moves)
    return n_moves


@subkernel
def _open_row(offers: Offers, heaps: _Heaps, row: int, n_moves: int) -> int:
    """Give a whole row's weight to its own offer, and list the moves of each share."""
    for offer in range(offers.starts[row], offers.starts[row + 1]):
        if offers.clusters[offer] == offers.labels[row] and not offers.shares[offer]:
            offers.shares[offer] = offers.weights[row]
        if offers.shares[offer]:
            n_moves = _list_moves(offers, heaps, row, offer, n_moves)
    return n_moves


@subkernel
def _close_row(offers: Offers, row: int) -> None:
    """Label a row by its largest share, and clear that share if it is the whole row."""
    largest = offers.starts[row]
    for offer in range(offers.starts[row], offers.starts[row + 1]):
        largest = offer if offers.shares[offer] > offers.shares[largest] else largest
    offers.labels[row] = offers.clusters[largest]
    if offers.shares[largest] == offers.weights[row]:
        offers.shares[largest] = 0


@subkernel
def _list_moves(offers: Offers, heaps: _Heaps, row: int, own: int, n_moves: int) -> int:
    """Put the moves from one offer of a row to its others in the heaps. Return the moves' count."""
    source, links = offers.clusters[own], heaps.links
    for offer in range(offers.starts[row], offers.starts[row + 1]):
        if offer != own:
            heaps.costs[n_moves] = offers.costs[offer] - offers.costs[own]
            links[n_moves, 0], links[n_moves, 1] = -1, -1
            links[n_moves, _ROW], links[n_moves, _FROM], links[n_moves, _TO] = row, own, offer
            target = offers.clusters[offer]
            root = _meld(heaps, heaps.roots[source, target], n_moves)
            _set_root(offers, heaps, source, target, root)
            n_moves += 1
    return n_moves


@subkernel
def _set_root(offers: Offers, heaps: _Heaps, source: int, target: int, root: int) -> None:
    cost = heaps.costs[root] if root >= 0 else np.inf
    heaps.roots[source, target] = root
    heaps.lengths[source, target] = min(cost, offers.reach[source, target])


@subkernel
def _meld(heaps: _Heaps, a: int, b: int) -> int:
    """Join two pairing heaps (Fredman et al., Algorithmica, 1986). An empty one is -1."""
    if a < 0 or b < 0:
        return max(a, b)
    root, child = (a, b) if heaps.costs[a] <= heaps.costs[b] else (b, a)
    heaps.links[child, 1], heaps.links[root, 0] = heaps.links[root, 0], child
    return root


@subkernel
def _pop(heaps: _Heaps, root: int) -> int:
    """Return a heap without its root: join the children in pairs, then the pairs from the last."""
    links, child, pairs, root = heaps.links, heaps.links[root, 0], -1, -1
    while child >= 0:
        partner = links[child, 1]
        following = links[partner, 1] if partner >= 0 else -1
        pair = _meld(heaps, child, partner)
        links[pair, 1], pairs, child = pairs, pair, following
    while pairs >= 0:
        pair, pairs = pairs, links[pairs, 1]
        root = _meld(heaps, root, pair)
    return root
