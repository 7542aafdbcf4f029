"""Boruvka's minimum spanning tree, on lists of neighbours that are searched for only when needed.

In each round, components take their least edges to other components. A point's list mostly holds
its part of that answer. Once a list has no foreign point left, its last cost is still a floor
under the point's edges, and the point is in doubt only if that floor is within its component's
least known edge. Any component may wait for a round, and the tree is still the minimum one.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from skclust._core.neighbors.costs import NOT_FOUND, blank_lists
from skclust._core.neighbors.search import Search
from skclust._core.progress import Tick
from skclust._core.threads import map_chunks
from skclust.linkage.edges import Edges, join_edges
from skclust.linkage.forest import (
    WAITS,
    Forest,
    Offers,
    collect_offers,
    find_doubtful,
    merge_components,
    no_offers,
)

LIST_LENGTH = 6  # Longer lists cost more than the searches that they save.
_STALLED = 0.6  # Rounds from the lists alone end when this share of the components is left.


def boruvka_tree(search: Search, tick: Tick) -> Edges:
    """Return the minimum spanning tree of two or more rows, with costs for lengths."""
    forest, taken, listed, sizes = _grow_locally(
        search, min(LIST_LENGTH, len(search.keys) - 1), tick
    )
    while len(sizes) > 1:
        offers = no_offers(len(sizes))
        listed = listed[: collect_offers(forest, listed, offers)]
        # The largest component has the most to search, and the others will reach it anyway.
        largest = sizes.argmax()
        offers.costs[largest] = -np.inf
        doubtful = np.concatenate(_map_parts(forest, partial(_doubtful, offers=offers)))
        renewed = _search_again(search, forest, doubtful, offers.costs.copy(), tick)
        collect_offers(forest, renewed, offers)
        listed = np.concatenate([listed, renewed])
        offers.targets[largest] = WAITS
        sizes = _merge(forest, offers, sizes, taken)
    return join_edges(taken)


def _grow_locally(
    search: Search, k: int, tick: Tick
) -> tuple[Forest, list[Edges], np.ndarray, np.ndarray]:
    """List all neighbours, and do each chunk's first rounds while its lists are in the cache."""
    n_rows = len(search.keys)
    taken: list[Edges] = []
    lists = blank_lists(n_rows, k)
    forest = Forest(0, search.keys, lists, np.empty(n_rows, np.int64), np.empty(n_rows))
    own_search = search.own_search(k)

    def grow(start: int, stop: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        part = forest.part(start, stop)
        own_search(start, stop, part.lists)
        listed, sizes = _merge_while_certain(part, taken)
        tick()
        return part.components, listed + start, sizes

    parts = map_chunks(grow, n_rows, search.nanoseconds_per_query, search.least_queries)
    components, listed, sizes = zip(*parts)
    for numbers, offset in zip(components[1:], np.cumsum([len(part) for part in sizes])):
        numbers += offset
    return forest, taken, np.concatenate(listed), np.concatenate(sizes)


def _merge_while_certain(part: Forest, taken: list[Edges]) -> tuple[np.ndarray, np.ndarray]:
    """Do rounds from the lists alone, in which components with a doubtful point wait."""
    listed, sizes = np.arange(len(part.keys)), np.ones(len(part.keys))
    part.components[:] = listed
    while True:
        offers = no_offers(n_before := len(sizes))
        listed = listed[: collect_offers(part, listed, offers)]
        offers.targets[part.components[_doubtful(part, offers) - part.start]] = WAITS
        sizes = _merge(part, offers, sizes, taken)
        if len(sizes) > _STALLED * n_before:
            return listed, sizes


def _doubtful(part: Forest, offers: Offers) -> np.ndarray:
    points = np.empty(len(part.keys), np.int64)
    return points[: find_doubtful(part, offers.costs, points)]


def _search_again(
    search: Search, forest: Forest, points: np.ndarray, limits: np.ndarray, tick: Tick
) -> np.ndarray:
    """End these points' lists with their nearest foreign neighbour; return those that have one.

    The threads lower ``limits`` as they find edges. A missed update only leaves a looser limit.
    """
    search.set_groups(forest.components)

    def search_chunk(start: int, stop: int) -> np.ndarray:
        rows = points[start:stop]
        found = blank_lists(len(rows), 1)
        search.search(search.points, rows, forest.components.take(rows), limits, found)
        costs, keys = found.costs[:, 0], found.keys[:, 0]
        forest.floors[rows] = np.maximum(forest.floors[rows], costs)
        hits = np.flatnonzero(keys != NOT_FOUND)
        renewed = rows[hits]
        forest.lists.costs[renewed, -1], forest.lists.keys[renewed, -1] = costs[hits], keys[hits]
        tick()
        return renewed

    cost, least = search.nanoseconds_per_query, search.least_queries
    return np.concatenate(map_chunks(search_chunk, len(points), cost, least))


def _merge(forest: Forest, offers: Offers, sizes: np.ndarray, taken: list[Edges]) -> np.ndarray:
    """Add the offered edges to ``taken``, renumber the components, and return their sizes."""
    names = np.arange(len(sizes))
    edges = Edges(np.empty(len(sizes)), np.empty(len(sizes), np.int64))
    n_taken = merge_components(forest.components, offers, names, edges)
    taken.append(Edges(edges.lengths[:n_taken], edges.pairs[:n_taken]))
    _map_parts(forest, lambda part: names.take(part.components, out=part.components, mode="clip"))
    return np.bincount(names, sizes)


def _map_parts(forest: Forest, function: Callable[[Forest], np.ndarray]) -> list[np.ndarray]:
    return map_chunks(lambda a, b: function(forest.part(a, b)), len(forest.keys), 1)
