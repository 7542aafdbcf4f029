"""The cheapest moves of rows that bring every cluster's size within its limits.

This is a minimum-cost flow, solved by successive shortest paths on a graph whose nodes are the
clusters (Tokuyama and Nakano, "Efficient algorithms for the Hitchcock transportation problem", SIAM
J. Comput. 24, 1995; Lin, He and Xiao, IJCAI 2019). An edge stands for the row that is cheapest to
move along it. One more node, the hub, lets each cluster's quota vary between the limits.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from skclust._core.compilation import kernel, subkernel


class Offers(NamedTuple):
    """For the rows near a border, the clusters within reach, their own among them."""

    labels: np.ndarray
    starts: np.ndarray  # Where each row's offers begin, as in a CSR matrix.
    clusters: np.ndarray
    costs: np.ndarray  # With prices, and above that of the row's own cluster.
    reach: np.ndarray  # For each pair of clusters: a move that is not offered costs more.


class _Heaps(NamedTuple):
    """For each pair of clusters, a heap of the moves from one to the other."""

    roots: np.ndarray
    lengths: np.ndarray  # Of the edges: each root's cost or the reach, whichever is less.
    costs: np.ndarray
    links: np.ndarray  # For each move: its first child, its next sibling and its row.


def quotas_and_excess(
    sizes: np.ndarray, prices: np.ndarray, low: int, high: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sizes that the prices call for, and each node's excess, with the hub last."""
    quotas = np.minimum(np.maximum(sizes, low), high)
    quotas[prices > 0], quotas[prices < 0] = high, low
    return quotas, np.concatenate([sizes - quotas, [(quotas - sizes).sum()]])


def move_rows(
    offers: Offers, sizes: np.ndarray, prices: np.ndarray, low: int, high: int
) -> tuple[np.ndarray, int]:
    """Change ``offers.labels`` and ``sizes``. Return new prices, and the excess that is left."""
    n_clusters, capacity = len(sizes), 4 * len(offers.costs)
    quotas, excess = quotas_and_excess(sizes, prices, low, high)
    heaps = _Heaps(
        np.full((n_clusters, n_clusters), -1, np.int32),
        _edges(offers.reach, quotas, prices, low, high),
        np.empty(capacity),
        np.empty((capacity, 3), np.int32),
    )
    rises, parents = np.zeros(n_clusters + 1), np.empty(n_clusters + 1, np.intp)
    work = np.empty((2, n_clusters + 1))
    _augment(offers, heaps, prices, quotas, low, high, excess, rises, parents, work)
    sizes[:] = quotas + excess[:-1]
    return _rebased(prices, rises, quotas, low, high), int(abs(excess).sum()) // 2


def central_prices(
    offers: Offers, sizes: np.ndarray, prices: np.ndarray, low: int, high: int
) -> np.ndarray:
    """Return optimal prices at which no row is tied that need not be.

    Shortest paths from any one source give optimal prices, with ties. Their mean has fewest ties.
    """
    lengths = _edges(offers.reach, sizes, prices, low, high)
    sources = offers.labels.repeat(np.diff(offers.starts))
    np.minimum.at(lengths, (sources, offers.clusters), offers.costs)
    limit = offers.reach.min()
    edges = np.nonzero(lengths < limit)
    graph = sparse.csr_array((lengths[edges], edges), lengths.shape)
    paths = np.minimum(dijkstra(graph, limit=limit), limit)
    return _rebased(prices, -paths.mean(axis=0), sizes, low, high)


def _edges(
    reach: np.ndarray, quotas: np.ndarray, prices: np.ndarray, low: int, high: int
) -> np.ndarray:
    """Return the edges' lengths before any offer, with the hub's last."""
    lengths = np.zeros((len(prices) + 1,) * 2)
    lengths[:-1, :-1] = reach
    lengths[:-1, -1] = np.where(quotas < high, -prices, np.inf)
    lengths[-1, :-1] = np.where(quotas > low, prices, np.inf)
    return lengths


def _rebased(
    prices: np.ndarray, rises: np.ndarray, quotas: np.ndarray, low: int, high: int
) -> np.ndarray:
    """Shift the hub's price to zero. Only a cluster at a limit then has any other price."""
    prices = prices + (rises[:-1] - rises[-1])
    if low == high:  # The hub is idle.
        return prices - np.sort(prices)[len(prices) // 2]
    return np.where(np.where(prices > 0, high, low) == quotas, prices, 0.0)


@kernel
def _augment(
    offers: Offers,
    heaps: _Heaps,
    prices: np.ndarray,
    quotas: np.ndarray,
    low: int,
    high: int,
    excess: np.ndarray,
    rises: np.ndarray,
    parents: np.ndarray,
    work: np.ndarray,
) -> None:
    """Send one row at a time from a node with too many to the nearest one with too few."""
    hub, lengths, n_moves = len(quotas), heaps.lengths, 0
    for row in range(len(offers.labels)):
        n_moves = _list_moves(offers, heaps, row, offers.labels[row], n_moves)
    for source in range(hub + 1):
        while excess[source] > 0 and n_moves + len(offers.costs) <= len(heaps.costs):
            sink = node = _shortest_path(lengths, source, excess, rises, parents, work[0], work[1])
            while node != source and (
                max(node, parents[node]) == hub
                or lengths[parents[node], node] < offers.reach[parents[node], node]
            ):
                node = parents[node]
            if node != source:  # The path needs a move that was not offered.
                break
            excess[source] -= 1
            excess[sink] += 1
            while sink != source:
                node, sink = sink, parents[sink]
                if max(node, sink) == hub:
                    cluster = min(node, sink)
                    quotas[cluster] += 1 if node == hub else -1
                    lengths[cluster, hub] = -prices[cluster] if quotas[cluster] < high else np.inf
                    lengths[hub, cluster] = prices[cluster] if quotas[cluster] > low else np.inf
                else:
                    row = heaps.links[heaps.roots[sink, node], 2]
                    n_moves = _list_moves(offers, heaps, row, node, n_moves)


@subkernel
def _shortest_path(
    lengths: np.ndarray,
    source: int,
    excess: np.ndarray,
    rises: np.ndarray,
    parents: np.ndarray,
    distances: np.ndarray,
    barred: np.ndarray,
) -> int:
    """Run Dijkstra's algorithm to a node with too few rows. Raise prices so that path costs 0."""
    for node in range(len(rises)):
        distances[node], barred[node] = np.inf, 0.0
    node, distances[source] = source, 0.0
    while excess[node] >= 0:
        barred[node], base, nearest, least = np.inf, distances[node] - rises[node], node, np.inf
        for other in range(len(rises)):
            through = base + lengths[node, other] + rises[other] + barred[other]
            if through < distances[other]:
                distances[other], parents[other] = through, node
            if distances[other] + barred[other] < least:
                nearest, least = other, distances[other]
        node = nearest
    for other in range(len(rises)):
        rises[other] += max(distances[node] - distances[other], 0.0)
    return node


@subkernel
def _list_moves(offers: Offers, heaps: _Heaps, row: int, cluster: int, n_moves: int) -> int:
    """Put a row in a cluster, and its moves in that cluster's heaps. Return the moves' count."""
    old, own_cost, links = offers.labels[row], 0.0, heaps.links
    offers.labels[row] = cluster
    for offer in range(offers.starts[row], offers.starts[row + 1]):
        own_cost = offers.costs[offer] if offers.clusters[offer] == cluster else own_cost
    for offer in range(offers.starts[row], offers.starts[row + 1]):
        target = offers.clusters[offer]
        root = heaps.roots[old, target]
        while root >= 0 and offers.labels[links[root, 2]] != old:  # Its row has left.
            root = _pop(heaps, root)
        _set_root(offers, heaps, old, target, root)
        if target != cluster:
            heaps.costs[n_moves] = offers.costs[offer] - own_cost
            links[n_moves, 0], links[n_moves, 1], links[n_moves, 2] = -1, -1, row
            root = _meld(heaps, heaps.roots[cluster, target], n_moves)
            _set_root(offers, heaps, cluster, target, root)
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
