"""Boruvka's minimum spanning tree, with neighbour searches for the edges.

Boruvka (1926): every row starts as a component. In each round, each component takes its least edge
to another, and the components so joined are contracted. A component may sit out a round, and the
tree is still the minimum one. March, Ram and Gray (KDD 2010) find those edges with a k-d tree.

Our own part is to search seldom. Each row lists its nearest neighbours once, as candidate edges.
Its other edges cost at least as much as the last of those, which is its lower bound. The row is
searched again only when that bound is below its component's least candidate.
"""

from itertools import accumulate
from typing import Any

import numpy as np

from skclust._core.memory import scratch
from skclust._core.neighbors.costs import NOT_FOUND, ROW_SHIFT, Found, blank_lists
from skclust._core.neighbors.index import Search
from skclust._core.neighbors.tree_search import TreeSearch
from skclust._core.progress import Tick
from skclust._core.threads import map_chunks
from skclust.linkage.edges import Edges, join_edges
from skclust.linkage.forest import (
    WAITS,
    Candidates,
    Components,
    Forest,
    drop_inner,
    find_contenders,
    find_uncertain,
    grow_part,
    merge_components,
    new_components,
    offer_candidates,
)
from skclust.linkage.grid import Parts

# Longer lists cost more than the searches that they save. A tree's searches are the cheapest.
LIST_LENGTH, _TREE_LIST_LENGTH = 7, 5


def boruvka_tree(search: Search, tick: Tick, parts: Parts | None = None) -> Edges:
    """Return the minimum spanning tree of two or more rows, with costs for lengths.

    It may go on from some ``parts`` of that tree.
    """
    n_rows = len(search.keys)
    forest = Forest(0, search.keys, *(np.empty(n_rows, kind) for kind in ("i8", "f8", "i8")))
    early_edges, batches, state = (
        _resume(forest, parts) if parts else _grow_locally(search, forest, tick)
    )
    n_live, n_taken, taken = len(state.sizes), 0, _blank_edges(len(state.sizes))

    def list_uncertain(start: int, stop: int) -> np.ndarray:
        points = np.empty(stop - start, np.int64)
        return points[: find_uncertain(forest.part(start, stop), state, points)]

    def rename(start: int, stop: int) -> None:
        state.names.take(part := forest.components[start:stop], out=part, mode="clip")

    while n_live > 1:
        batches = _offer(forest, batches, state)
        # The largest component sits out: it has the most to search, and the others will reach it.
        largest = state.sizes[:n_live].argmax()
        state.costs[largest] = -np.inf
        uncertain = np.concatenate(map_chunks(list_uncertain, n_rows, 1, calls_blas=False))
        if len(uncertain):
            found = _search_again(search, forest, uncertain, state.costs[:n_live].copy(), tick)
            batches += _offer(forest, found, state)
        state.targets[largest] = WAITS
        n_live, n_taken = merge_components(forest.components, state, n_live, taken, n_taken)
        map_chunks(rename, n_rows, 1, calls_blas=False)
    return join_edges([*early_edges, _first(taken, n_taken)])


def _resume(forest: Forest, parts: Parts) -> tuple[Any, Any, Components]:
    """Make the parts the components. Nothing is known of the edges between them."""
    forest.components[:] = parts.labels[forest.keys >> ROW_SHIFT]
    forest.lower_bounds[:], forest.bound_keys[:] = 0, 0
    return [parts.edges], [], new_components(np.bincount(parts.labels))


def _grow_locally(search: Search, forest: Forest, tick: Tick) -> tuple[Any, Any, Components]:
    """List all neighbours, and do each chunk's first rounds while its lists are in the cache."""
    k = min(
        _TREE_LIST_LENGTH if isinstance(search, TreeSearch) else LIST_LENGTH, len(forest.keys) - 1
    )
    list_neighbors = search.own_lists(k, tick)

    def grow(start: int, stop: int) -> tuple[np.ndarray, Edges, Candidates, np.ndarray]:
        part, size = forest.part(start, stop), stop - start
        points, keys, costs = scratch("candidates", (3, size * k), np.int64)
        listed = Candidates(points, keys, costs.view(np.float64))
        list_neighbors(start, stop, Found(listed.costs.reshape(size, k), keys.reshape(size, k)))
        state, taken = new_components(np.ones(size, np.int64)), _blank_edges(size)
        n_kept, n_live, n_taken = grow_part(part, listed, state, taken)
        kept = Candidates(*map(np.copy, _first(listed, n_kept)))
        return part.components, _first(taken, n_taken), kept, state.sizes[:n_live].copy()

    cost, least = search.nanoseconds_per_query + 60, search.least_queries
    components, edges, candidates, sizes = zip(*map_chunks(grow, len(forest.keys), cost, least))
    for numbers, offset in zip(components[1:], accumulate(map(len, sizes))):
        numbers += offset
    return edges, candidates, new_components(np.concatenate(sizes))


def _offer(forest: Forest, batches: list[Candidates], state: Components) -> list[Candidates]:
    """Lower the least edges, and return the candidates that still join two components."""

    limits, sizes = state.costs.copy(), [len(batch.keys) for batch in batches]

    def sift(start: int, stop: int) -> tuple[Candidates, Candidates]:
        batch = Candidates(*map(np.concatenate, zip(*batches[start:stop])))
        kept = _first(batch, drop_inner(forest, batch, len(batch.keys)))
        best = Candidates(*map(np.empty_like, kept))
        return kept, _first(best, find_contenders(forest, kept, limits, best))

    if not any(sizes):
        return []
    parts = map_chunks(sift, len(batches), 12 * sum(sizes) / len(sizes), calls_blas=False)
    for _, best in parts:
        offer_candidates(forest, best, len(best.keys), state)
    return [kept for kept, _ in parts]


def _search_again(
    search: Search, forest: Forest, points: np.ndarray, limits: np.ndarray, tick: Tick
) -> list[Candidates]:
    """Find each point's least edge out of its component, up to that component's limit.

    The result is the point's new lower bound. The threads lower ``limits`` as they find edges, and
    an update that one misses only leaves a looser limit.
    """
    search.set_groups(forest.components)

    def search_chunk(start: int, stop: int) -> Candidates:
        rows, found = points[start:stop], blank_lists(stop - start, 1)
        search.search(search.points, rows, forest.components.take(rows), limits, found)
        costs, keys = found.costs[:, 0], found.keys[:, 0]
        forest.lower_bounds[rows], forest.bound_keys[rows] = costs, keys
        hits = np.flatnonzero(keys != NOT_FOUND)
        tick()
        return Candidates(rows[hits], keys[hits], costs[hits])

    cost, least = 2 * search.nanoseconds_per_query, 1 + search.least_queries // 3
    return map_chunks(search_chunk, len(points), cost, least)


def _first(columns: Any, count: int) -> Any:
    return columns._make([values[:count] for values in columns])


def _blank_edges(count: int) -> Edges:
    return Edges(np.empty(count), np.empty(count, np.int64))
