"""Moving nodes, and tightly linked groups of them, between clusters while the cut falls.

The levels follow Dhillon, Guan and Kulis (2007), "Weighted graph cuts without eigenvectors", and
the uphill moves Dueck and Scheuer (1990), "Threshold accepting".
"""

from typing import NamedTuple

import numpy as np

from skclust._core.compilation import kernel
from skclust._graph.adjacency import Graph, contract
from skclust._graph.cut import cuts_and_volumes, sum_of_ratios
from skclust._graph.eigen.coarsening import aggregate_nodes

MAX_SWEEPS = 30  # Later sweeps move a handful of nodes.
GROUP_SIZE = 4  # Small groups give many levels, and so moves of many sizes.
LEAST_SHRINKAGE = 0.85  # A level that keeps more of the nodes offers no new moves.
# A move must gain more than rounding can fake, and leave its cluster a volume that is still known.
LEAST_GAIN, LEAST_REMAINDER = 1e-13, 1e-9
FAINT_CUT = 1e-5  # Below this, a cut is summed afresh after the moves.
# The rises that threshold accepting allows, in units of the cut for each node.
THRESHOLDS = np.geomspace(8, 0.05, 12)


class Cut(NamedTuple):
    """Labels from 0, and their normalized cut."""

    labels: np.ndarray
    ncut: float


def evaluate(graph: Graph, labels: np.ndarray, n_clusters: int) -> Cut:
    """Return the labels with their cut."""
    return Cut(labels, sum_of_ratios(*cuts_and_volumes(graph, labels, n_clusters)))


def move_nodes(graph: Graph, labels: np.ndarray, n_clusters: int, slack: float = 0) -> Cut:
    """Move single nodes to neighbouring clusters while that lowers the cut. None is emptied.

    With `slack`, the first sweep also takes moves that raise the cut by up to that much.
    """
    labels = labels.astype(np.uint32)
    gain_table = np.zeros((graph.n_nodes, n_clusters))  # Each node's weight to each cluster.
    leaving = np.empty(graph.n_nodes)
    graph.map_nodes(_fill_gain_table, labels, gain_table, leaving)
    cuts, on_border = np.bincount(labels, leaving, n_clusters), leaving > 0
    volumes = np.bincount(labels, graph.masses, n_clusters)
    for least_gain in [LEAST_GAIN - slack] + [LEAST_GAIN] * MAX_SWEEPS:
        if not _sweep(graph, labels, gain_table, cuts, volumes, on_border, least_gain):
            break
    ncut = sum_of_ratios(cuts, volumes)
    # The running sums are too coarse to tell one faint cut from another.
    return Cut(labels, ncut) if ncut > FAINT_CUT else evaluate(graph, labels, n_clusters)


def threshold_accepting(graph: Graph, labels: np.ndarray, n_clusters: int) -> Cut:
    """Move nodes, also through small rises of the cut, as when two nodes have to change places."""
    best = move_nodes(graph, labels, n_clusters)
    for threshold in THRESHOLDS:
        trial = move_nodes(graph, best.labels, n_clusters, threshold * best.ncut / graph.n_nodes)
        best = trial if trial.ncut < best.ncut else best
    return best


def move_groups(graph: Graph, labels: np.ndarray, n_clusters: int) -> Cut:
    """Contract the graph within its clusters, and move nodes at each level from the coarsest.

    A group can cross where each of its nodes alone would raise the cut.
    """
    groups, n_groups = aggregate_nodes(graph, GROUP_SIZE, sides=labels)
    if 2 * n_clusters < n_groups < LEAST_SHRINKAGE * graph.n_nodes:
        group_labels = np.empty(n_groups, np.uint32)
        group_labels[groups] = labels
        coarse = contract(graph, groups, n_groups)
        labels = move_groups(coarse, group_labels, n_clusters).labels[groups]
    return move_nodes(graph, labels, n_clusters)


def merge_clusters(graph: Graph, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Join the two linked clusters that leave the lowest cut, until `n_clusters` remain."""
    joined = labels
    for count in range(labels.max() + 1, n_clusters, -1):
        graph = contract(graph, joined, count)
        left, right, ratios = graph.sources(), graph.neighbors, graph.links / graph.masses
        cuts = graph.links[left] + graph.links[right] - 2 * graph.weights
        changes = cuts / (graph.masses[left] + graph.masses[right]) - ratios[left] - ratios[right]
        joined = join_pair(count, left[changes.argmin()], right[changes.argmin()])
        labels = joined[labels]
    return labels


def join_pair(n_clusters: int, first: int, second: int) -> np.ndarray:
    """Return each cluster's number after two of them are joined."""
    return np.insert(np.arange(n_clusters - 1), max(first, second), min(first, second))


@kernel
def _fill_gain_table(
    graph: Graph, labels: np.ndarray, table: np.ndarray, leaving: np.ndarray, start: int, stop: int
) -> None:
    starts, neighbors, weights, _, _ = graph
    for node in range(start, stop):
        home, inner, outer = labels[node], 0.0, 0.0
        for edge in range(starts[node], starts[node + 1]):
            other = labels[neighbors[edge]]
            if other == home:
                inner += weights[edge]
            else:
                table[node, other] += weights[edge]
                outer += weights[edge]
        table[node, home], leaving[node] = inner, outer


@kernel
def _sweep(
    graph: Graph,
    labels: np.ndarray,
    gain_table: np.ndarray,
    cuts: np.ndarray,
    volumes: np.ndarray,
    on_border: np.ndarray,
    least_gain: float,
) -> int:
    """Offer each border node its best move, and return how many moved."""
    starts, neighbors, weights, links, masses = graph
    n_moved = 0
    for node in range(len(labels)):
        if not on_border[node]:
            continue
        home, link, mass = labels[node], links[node], masses[node]
        if volumes[home] - mass < LEAST_REMAINDER * volumes[home]:
            continue
        home_cut = cuts[home] - link + 2 * gain_table[node, home]
        leaving_gain = cuts[home] / volumes[home] - home_cut / (volumes[home] - mass)
        best, best_gain, best_cut = home, least_gain, 0.0
        for other in range(len(cuts)):
            if gain_table[node, other] > 0 and other != home:
                cut = cuts[other] + link - 2 * gain_table[node, other]
                gain = leaving_gain + cuts[other] / volumes[other] - cut / (volumes[other] + mass)
                if gain > best_gain:
                    best, best_gain, best_cut = other, gain, cut
        if best != home:
            labels[node], cuts[home], cuts[best] = best, home_cut, best_cut
            volumes[home] -= mass
            volumes[best] += mass
            n_moved += 1
            for edge in range(starts[node], starts[node + 1]):
                gain_table[neighbors[edge], home] -= weights[edge]
                gain_table[neighbors[edge], best] += weights[edge]
                on_border[neighbors[edge]] = True
    return n_moved
