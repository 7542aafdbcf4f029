"""Boruvka's minimum spanning tree, on lists of neighbours that are searched for only when needed.

In each round, components take their least edges to other components. The lists give candidate
edges, and a list's last cost is a floor under its point's other edges. A point is in doubt, and
is searched again, only if that floor is under its component's least candidate. Any component
may wait for a round, and the tree is still the minimum one.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from skclust._core.neighbors.costs import NOT_FOUND, blank_lists
from skclust._core.neighbors.search import Search
from skclust._core.progress import Tick
from skclust._core.threads import map_chunks
from skclust.linkage.edges import Edges, join_edges
from skclust.linkage.forest import (
    WAITS,
    Candidates,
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
    n_rows = len(search.keys)
    forest = Forest(
        0, search.keys, np.empty(n_rows, np.int64), np.empty(n_rows), np.empty(n_rows, np.int64)
    )
    taken: list[Edges] = []
    candidates, sizes = _grow_locally(search, forest, taken, tick)
    while len(sizes) > 1:
        offers = no_offers(len(sizes))
        candidates = collect_offers(forest, candidates, offers)
        # The largest component has the most to search, and the others will reach it anyway.
        largest = sizes.argmax()
        offers.costs[largest] = -np.inf
        doubtful = np.concatenate(_map_parts(forest, partial(_doubtful, offers=offers)))
        found = _search_again(search, forest, doubtful, offers.costs.copy(), tick)
        candidates = _join([candidates, collect_offers(forest, found, offers)])
        offers.targets[largest] = WAITS
        sizes = _merge(forest, offers, sizes, taken)
    return join_edges(taken)


def _grow_locally(
    search: Search, forest: Forest, taken: list[Edges], tick: Tick
) -> tuple[Candidates, np.ndarray]:
    """List all neighbours, and do each chunk's first rounds while its lists are in the cache."""
    k = min(LIST_LENGTH, len(forest.keys) - 1)
    own_search = search.own_search(k, tick)

    def grow(start: int, stop: int) -> tuple[np.ndarray, Candidates, np.ndarray]:
        part, lists = forest.part(start, stop), blank_lists(stop - start, k)
        own_search(start, stop, lists)
        part.floors[:], part.floor_keys[:] = lists.costs[:, -1], lists.keys[:, -1]
        listed = Candidates(
            np.arange(start, stop).repeat(k), lists.keys.ravel(), lists.costs.ravel()
        )
        left, sizes = _merge_while_certain(part, listed, taken)
        return part.components, Candidates(*map(np.copy, left)), sizes

    parts = map_chunks(grow, len(forest.keys), search.nanoseconds_per_query, search.least_queries)
    components, candidates, sizes = zip(*parts)
    for numbers, offset in zip(components[1:], np.cumsum([len(part) for part in sizes])):
        numbers += offset
    return _join(candidates), np.concatenate(sizes)


def _merge_while_certain(
    part: Forest, candidates: Candidates, taken: list[Edges]
) -> tuple[Candidates, np.ndarray]:
    """Do rounds with no search, in which components with a doubtful point wait."""
    part.components[:], sizes = np.arange(len(part.keys)), np.ones(len(part.keys))
    while True:
        offers = no_offers(n_before := len(sizes))
        candidates = collect_offers(part, candidates, offers)
        offers.targets[part.components[_doubtful(part, offers) - part.start]] = WAITS
        sizes = _merge(part, offers, sizes, taken)
        if len(sizes) > _STALLED * n_before:
            return candidates, sizes


def _doubtful(part: Forest, offers: Offers) -> np.ndarray:
    points = np.empty(len(part.keys), np.int64)
    return points[: find_doubtful(part, offers, points)]


def _search_again(
    search: Search, forest: Forest, points: np.ndarray, limits: np.ndarray, tick: Tick
) -> Candidates:
    """Find these points' least foreign edges within their components' limits, as new floors.

    The threads lower ``limits`` as they find edges. A missed update only leaves a looser limit.
    """
    search.set_groups(forest.components)

    def search_chunk(start: int, stop: int) -> Candidates:
        rows, found = points[start:stop], blank_lists(stop - start, 1)
        search.search(search.points, rows, forest.components.take(rows), limits, found)
        costs, keys = found.costs[:, 0], found.keys[:, 0]
        forest.floors[rows], forest.floor_keys[rows] = costs, keys
        hits = np.flatnonzero(keys != NOT_FOUND)
        tick()
        return Candidates(rows[hits], keys[hits], costs[hits])

    cost, least = search.nanoseconds_per_query, search.least_queries
    return _join(map_chunks(search_chunk, len(points), cost, least))


def _join(parts: Sequence[Candidates]) -> Candidates:
    return Candidates(*map(np.concatenate, zip(*parts)))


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
