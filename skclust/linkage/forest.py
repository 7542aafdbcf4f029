"""The bookkeeping of Boruvka's rounds: components, their least known edges, and their merging."""

from typing import NamedTuple

import numpy as np

from skclust._core.compilation import kernel
from skclust._core.neighbors.costs import NOT_FOUND, POSITION_MASK, ROW_SHIFT, precedes
from skclust._core.union_find import find_root
from skclust.linkage.edges import Edges, pack

WAITS = -1  # The target of a component that takes no edge in this round.
_STALLED = 0.8  # Rounds with no search end when this fraction of the components is left.


class Forest(NamedTuple):
    """A run of the search's positions. Components are numbered from 0 within the run."""

    start: int
    keys: np.ndarray
    components: np.ndarray
    # Each edge that leaves a point's component and is no candidate is at least this cost and key.
    lower_bounds: np.ndarray
    bound_keys: np.ndarray

    def part(self, start: int, stop: int) -> "Forest":
        """Return a view of some of the positions."""
        return Forest(start, *(values[start:stop] for values in self[1:]))


class Candidates(NamedTuple):
    """Edges that searches have found, from a position to a key."""

    points: np.ndarray
    keys: np.ndarray
    costs: np.ndarray


class Components(NamedTuple):
    """Each component's least candidate and its rows. Merging moves the live ones to the front."""

    costs: np.ndarray
    pairs: np.ndarray
    targets: np.ndarray  # The position at the far end, within the run.
    sizes: np.ndarray
    names: np.ndarray  # The numbers that the last merging gave.


def new_components(sizes: np.ndarray) -> Components:
    """Return components with least edges that any candidate replaces."""
    costs, pairs, targets = (np.full(len(sizes), value) for value in (np.inf, NOT_FOUND, WAITS))
    return Components(costs, pairs, targets, sizes, np.empty_like(sizes))


@kernel
def grow_part(
    forest: Forest, listed: Candidates, state: Components, taken: Edges
) -> tuple[int, int, int]:
    """Move each list's last entry to the bounds, and do the rounds that need no search.

    Components with an uncertain point sit out. Return the counts of candidates, components and
    edges taken.
    """
    n_kept, n_live, n_taken = np.int64(0), len(forest.keys), np.int64(0)
    (points, keys, costs), k = listed, len(listed.keys) // n_live
    for point in range(n_live):
        forest.components[point], last = point, (point + 1) * k - 1
        forest.lower_bounds[point], forest.bound_keys[point] = costs[last], keys[last]
        for at in range(np.uint64(point * k), np.uint64(last)):
            to = np.uint64(n_kept)
            points[to], keys[to], costs[to] = forest.start + point, keys[at], costs[at]
            n_kept += 1
    while True:
        n_kept, n_before = drop_inner(forest, listed, n_kept), n_live
        offer_candidates(forest, listed, n_kept, state)
        uncertain = points[-len(forest.keys) :]
        for at in range(find_uncertain(forest, state, uncertain)):
            state.targets[forest.components[uncertain[at] - forest.start]] = WAITS
        n_live, n_taken = merge_components(forest.components, state, n_live, taken, n_taken)
        for point, component in enumerate(forest.components):
            forest.components[point] = state.names[np.uint64(component)]
        if n_live > _STALLED * n_before:
            return n_kept, n_live, n_taken


@kernel
def drop_inner(forest: Forest, candidates: Candidates, count: int) -> int:
    """Move the candidates that join two components to the front, and count them."""
    points, keys, costs = candidates
    components, kept = forest.components, np.uint64(0)
    last = np.uint64(len(components) - 1)
    for at in range(np.uint64(count)):
        point, key = points[at], keys[at]
        other = np.uint64((key & POSITION_MASK) - forest.start)
        differs = components[min(other, last)] != components[np.uint64(point - forest.start)]
        points[kept], keys[kept], costs[kept] = point, key, costs[at]
        kept += np.uint64(differs | (other > last))  # A branch here would be unpredictable.
    return int(np.int64(kept))


@kernel
def find_contenders(
    forest: Forest, candidates: Candidates, limits: np.ndarray, out: Candidates
) -> int:
    """Copy the candidates that may be their components' least, and count them.

    Threads lower ``limits`` together. An update that one misses only lets more candidates by.
    """
    points, keys, costs = candidates
    count = np.uint64(0)
    for at in range(np.uint64(len(points))):
        own = np.uint64(forest.components[np.uint64(points[at] - forest.start)])
        if costs[at] <= limits[own]:
            out.points[count], out.keys[count] = points[at], keys[at]
            out.costs[count] = limits[own] = costs[at]
            count += np.uint64(1)
    return int(np.int64(count))


@kernel
def offer_candidates(forest: Forest, candidates: Candidates, count: int, state: Components) -> None:
    """Lower the components' least edges."""
    points, keys, costs = candidates
    for at in range(np.uint64(count)):
        position = np.uint64(points[at] - forest.start)
        own = np.uint64(forest.components[position])
        if costs[at] <= state.costs[own]:
            pair = pack(forest.keys[position] >> ROW_SHIFT, keys[at] >> ROW_SHIFT)
            if precedes(costs[at], pair, state.costs[own], state.pairs[own]):
                state.costs[own], state.pairs[own] = costs[at], pair
                state.targets[own] = (keys[at] & POSITION_MASK) - forest.start


@kernel
def find_uncertain(forest: Forest, state: Components, out: np.ndarray) -> int:
    """List the points that may have an edge, not yet found, below their component's least."""
    count = 0
    for point in range(len(forest.lower_bounds)):
        out[np.uint64(count)] = forest.start + point
        own = np.uint64(forest.components[point])
        count += forest.lower_bounds[point] < state.costs[own]
        if forest.lower_bounds[point] == state.costs[own] and forest.bound_keys[point] != NOT_FOUND:
            pair = pack(forest.keys[point] >> ROW_SHIFT, forest.bound_keys[point] >> ROW_SHIFT)
            count += pair < state.pairs[own]
    return count


@kernel
def merge_components(
    components: np.ndarray, state: Components, n_live: int, taken: Edges, n_taken: int
) -> tuple[int, int]:
    """Take the least edges that stay in the run. Return the new counts of components and edges."""
    costs, pairs, targets, sizes, names = state
    for component in range(n_live):
        names[component] = component
    for component in range(n_live):
        if np.uint64(targets[component]) < np.uint64(len(components)):
            a, b = find_root(names, component), find_root(names, components[targets[component]])
            names[max(a, b)] = min(a, b)
            taken.lengths[n_taken], taken.pairs[n_taken] = costs[component], pairs[component]
            n_taken += a != b
    count = 0
    for component in range(n_live):  # A parent comes before its children.
        parent, size = names[component], sizes[component]
        names[component], sizes[component] = count, 0
        names[component] = names[np.uint64(parent)]
        sizes[np.uint64(names[component])] += size
        costs[component], pairs[component], targets[component] = np.inf, NOT_FOUND, WAITS
        count += parent == component
    return count, n_taken
