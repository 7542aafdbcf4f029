"""The bookkeeping of Boruvka's rounds: components, their least known edges, and their merging."""

from typing import NamedTuple

import numpy as np

from skclust._core.compilation import kernel, subkernel
from skclust._core.neighbors.costs import NOT_FOUND, POSITION_MASK, ROW_SHIFT, Found, precedes
from skclust._core.vectors import lowest_bit
from skclust.linkage.edges import Edges, pack

WAITS = -1  # The target of a component that takes no edge in this round.


class Forest(NamedTuple):
    """A run of the search's positions. Components are numbered from 0 within the run."""

    start: int
    keys: np.ndarray
    lists: Found  # Each point's nearest neighbours.
    components: np.ndarray
    floors: np.ndarray  # Under all foreign edges of a point whose list is used up; else infinity.

    def part(self, start: int, stop: int) -> "Forest":
        """Return a view of some of the positions."""
        run = slice(start, stop)
        lists = Found(self.lists.costs[run], self.lists.keys[run])
        return Forest(start, self.keys[run], lists, self.components[run], self.floors[run])


class Offers(NamedTuple):
    """Each component's least known edge to another, and a spare slot for discarded writes."""

    costs: np.ndarray
    pairs: np.ndarray
    targets: np.ndarray  # The position at the far end, within the run.


def no_offers(n_components: int) -> Offers:
    """Return offers that any edge improves."""
    size = n_components + 1
    return Offers(np.full(size, np.inf), np.full(size, NOT_FOUND), np.full(size, WAITS))


@kernel
def collect_offers(forest: Forest, listed: np.ndarray, offers: Offers) -> int:
    """Offer each listed point's first foreign neighbour, without a branch to mispredict.

    The points that still have one move to the front of ``listed``. Return their count.
    """
    lists, components = forest.lists, forest.components
    last, spare, kept = lists.keys.shape[1] - 1, len(offers.costs) - 1, 0
    for at in range(len(listed)):
        point = np.uint64(listed[at])
        own, foreign = components[point], np.int64(0)
        for rank in range(last + 1):
            other = np.uint64((lists.keys[point, rank] & POSITION_MASK) - forest.start)
            is_outside = other >= np.uint64(len(components))
            differs = components[min(other, np.uint64(len(components) - 1))] != own
            foreign |= np.int64(is_outside | differs) << rank
        first = np.uint64(lowest_bit(foreign | 1 << last))
        cost, key = lists.costs[point, first], lists.keys[point, first]
        forest.floors[point] = np.inf if foreign else cost
        listed[np.uint64(kept)] = point
        kept += foreign != 0
        pair, slot = pack(forest.keys[point] >> ROW_SHIFT, key >> ROW_SHIFT), np.uint64(own)
        improves = precedes(cost, pair, offers.costs[slot], offers.pairs[slot]) & (foreign != 0)
        slot = np.uint64(own if improves else spare)
        offers.costs[slot], offers.pairs[slot] = cost, pair
        offers.targets[slot] = (key & POSITION_MASK) - forest.start
    return kept


@kernel
def find_doubtful(forest: Forest, costs: np.ndarray, out: np.ndarray) -> int:
    """List the points that might beat their component's cost with an unlisted edge."""
    count = 0
    for point in range(len(forest.floors)):
        out[np.uint64(count)] = forest.start + point
        count += forest.floors[point] <= costs[np.uint64(forest.components[point])]
    return count


@kernel
def merge_components(
    components: np.ndarray, offers: Offers, names: np.ndarray, taken: Edges
) -> int:
    """Take the offered edges that stay in the run, and turn ``names`` into the new numbering.

    Return the number of edges taken.
    """
    n_taken = 0
    for component in range(len(names)):
        target = np.uint64(offers.targets[component])
        if target < np.uint64(len(components)):
            a, b = _find_root(names, component), _find_root(names, components[target])
            names[max(a, b)] = min(a, b)
            taken.lengths[n_taken] = offers.costs[component]
            taken.pairs[n_taken] = offers.pairs[component]
            n_taken += a != b
    count = 0
    for component in range(len(names)):  # A parent comes before its children.
        parent = names[component]
        names[component] = count
        names[component] = names[np.uint64(parent)]
        count += parent == component
    return n_taken


@subkernel
def _find_root(parents: np.ndarray, node: int) -> np.uint64:
    at = np.uint64(parents[np.uint64(node)])
    while np.uint64(parents[at]) != at:
        parents[at] = parents[np.uint64(parents[at])]
        at = np.uint64(parents[at])
    return at
