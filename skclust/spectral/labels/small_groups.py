"""Keeping stray rows and isolated nodes from taking a cluster: set them aside, and solve again."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from skclust._core.neighbors import nearest_neighbors
from skclust._graph.adjacency import breadth_first, nearest_sources, subgraph
from skclust._graph.cut import cut_norm, cuts_and_volumes
from skclust._graph.knn_graph import STRAY_ROWS
from skclust._graph.score import scored_sample
from skclust.spectral.graphs.node_graph import NodeGraph, node_graph
from skclust.spectral.labels.candidates import (
    SMALL,
    TRIMMED,
    Labelling,
    solve,
)
from skclust.spectral.recipes import Options, Recipe

# Each solve can trim off new groups. A size that the user set is pursued for longer.
AUTO_ROUNDS, MAX_ROUNDS = 3, 20
# An eigenvalue over the next: at a gap that is wide, at any gap, and where there is none.
WIDE_GAP, GAP, NO_GAP = 0.1, 0.4, 0.85
FAIR_CUT = 1.5  # On shapes, a cut up to this many times the next eigenvalue beats keeping strays.
CLOUD_EIGENVALUE = 0.1  # In more dimensions, a single cloud has no mode slower than this.


def cluster(graph: NodeGraph, recipe: Recipe, options: Options) -> Labelling:
    """Cluster a graph, and give the nodes of groups that are too small to their nearest cluster."""
    if options.min_size == 1 or options.n_clusters == 1:
        return solve(graph, recipe, options)
    groups, min_size = _small_pieces(graph, recipe, options)
    if options.min_size:
        rounds = _rounds(graph, groups, min_size, recipe, options, MAX_ROUNDS)
        results = (_without_small(graph, groups < 0, *outcome[1:3]) for outcome in rounds)
        return max(results, key=lambda result: len(np.unique(result.labels)))
    if (repeated := _repeated_remote_nodes(graph, groups, min_size, options.n_clusters)).size:
        kept = groups[repeated] = groups.max() + 1 + np.arange(len(repeated))
        return _with_groups(graph, groups, kept, recipe, options)
    ((rest, labelling, _, last),) = deque(
        _rounds(graph, groups, min_size, recipe, options, AUTO_ROUNDS), 1
    )
    if (kept := _groups_to_keep(rest, last, labelling, groups, graph.masses)).size:
        return _with_groups(graph, groups, kept, recipe, options)
    return _extend(graph, groups < 0, labelling)


def _small_pieces(graph: NodeGraph, recipe: Recipe, options: Options) -> tuple[np.ndarray, float]:
    """Return each node's group if it is set aside from the start or else -1, and the least size."""
    pieces, k, is_network = _pieces(graph), options.n_clusters, graph.points is None
    sizes = np.bincount(pieces, graph.masses)[pieces]
    # A thresholded network can be mostly isolated nodes and pairs, which belong to no cluster.
    total = (is_network and graph.masses[sizes >= STRAY_ROWS].sum()) or graph.masses.sum()
    min_size = min_piece = options.min_size or min(STRAY_ROWS, total / k / 3)
    if not options.min_size and options.method != "cut":
        min_size = max(min_size, SMALL * total / k)
        min_piece = max(min_size, is_network * TRIMMED * total / k)
    is_small = sizes < max(min_piece, 2)
    is_small &= _can_spare(is_small, graph.masses, k, max(k * min_size, total / 4))
    return np.where(is_small, pieces, -1), min_size


def _rounds(
    graph: NodeGraph,
    groups: np.ndarray,
    min_size: float,
    recipe: Recipe,
    options: Options,
    n_rounds: int,
) -> Iterator[tuple[NodeGraph, Labelling, np.ndarray, Recipe]]:
    """Yield the rest, its labelling and its small clusters' nodes; then add those to `groups`."""
    k = options.n_clusters
    for done in range(1, n_rounds + 1):
        if done == AUTO_ROUNDS:  # The cut keeps trimming, so these rows form no shapes after all.
            method = options.method if recipe.method == "cut" else recipe.method
            recipe = recipe._replace(method=method, is_low_dimensional=False)
            options = options._replace(min_size=1)
        rest = _part(graph, groups < 0)
        labelling = solve(rest, recipe, options)
        is_small = np.bincount(labelling.labels, rest.masses)[labelling.labels] < min_size
        yield rest, labelling, is_small, recipe
        if done == n_rounds or not _can_spare(is_small, rest.masses, k, k * min_size):
            return
        groups[np.flatnonzero(groups < 0)[is_small]] = groups.max() + 1 + labelling.labels[is_small]


def _without_small(
    graph: NodeGraph, is_kept: np.ndarray, labelling: Labelling, is_small: np.ndarray
) -> Labelling:
    """Dissolve the clusters that are too small: a size that was set counts for more than k."""
    stays = ~is_small | (labelling.labels == np.bincount(labelling.labels).argmax())
    is_kept[is_kept] = stays
    labels, embedding = labelling.labels[stays], labelling.embedding[stays]
    return _extend(graph, is_kept, labelling._replace(labels=labels, embedding=embedding))


def _repeated_remote_nodes(
    graph: NodeGraph, groups: np.ndarray, min_size: float, n_clusters: int
) -> np.ndarray:
    """Return the remote nodes whose copies alone fill a cluster. The graph counts each once."""
    is_heavy = (groups < 0) & (graph.masses >= max(min_size, STRAY_ROWS))
    nodes = np.flatnonzero(is_heavy & (False if graph.is_remote is None else graph.is_remote))
    return nodes if len(nodes) < n_clusters <= np.count_nonzero(groups < 0) else nodes[:0]


def _pieces(graph: NodeGraph) -> np.ndarray:
    """Number the components, and apart from them the groups of remote nodes."""
    pieces = graph.traversal.components.copy()
    if graph.is_remote is not None and (remote := np.flatnonzero(graph.is_remote)).size:
        pieces[remote] = pieces.max() + 1 + breadth_first(subgraph(graph.adjacency, remote))[1]
    return pieces


def _with_groups(
    graph: NodeGraph, groups: np.ndarray, kept: np.ndarray, recipe: Recipe, options: Options
) -> Labelling:
    """Make a cluster of each kept group, and as many fewer of the rest."""
    n_left, is_kept = options.n_clusters - len(kept), (groups < 0) | np.isin(groups, kept)
    labels = n_left + np.searchsorted(np.sort(kept), groups)
    rest = solve(_part(graph, groups < 0), recipe, options._replace(n_clusters=n_left, min_size=1))
    labels[groups < 0] = rest.labels
    whole = solve(_part(graph, is_kept), recipe, options)
    return _extend(graph, is_kept, whole._replace(labels=labels[is_kept], method=rest.method))


def _can_spare(is_small: np.ndarray, masses: np.ndarray, n_nodes: int, mass: float) -> bool:
    """Say whether some nodes are small, and the others have at least this number and mass."""
    rest = masses[~is_small]
    return bool(n_nodes <= len(rest) < len(masses) and rest.sum() >= mass)


def _part(graph: NodeGraph, is_kept: np.ndarray) -> NodeGraph:
    if is_kept.all():
        return graph
    nodes = np.flatnonzero(is_kept)
    return node_graph(
        subgraph(graph.adjacency, nodes),
        graph.masses[nodes],
        points=graph.points,
        rows=nodes,
        tolerance=graph.tolerance,
    )


def _groups_to_keep(
    rest: NodeGraph, recipe: Recipe, labelling: Labelling, groups: np.ndarray, masses: np.ndarray
) -> np.ndarray:
    """Return the largest groups, if the rest plainly has just so many clusters too few."""
    sizes = np.bincount(groups + 1, masses)[1:]
    largest = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    k, values = labelling.labels.max() + 1, labelling.eigenvalues
    if not len(largest) or len(values) <= k:
        return largest[:0]
    cut = cut_norm(*cuts_and_volumes(rest.adjacency, labelling.labels, k))
    if is_shape := recipe.is_low_dimensional:
        is_fair = cut < FAIR_CUT * values[k]
    else:
        is_fair = values[k - 1] < max(NO_GAP * values[k], CLOUD_EIGENVALUE)
    counts = np.arange(1, min(len(largest), k - 1) + 1)
    ratios = values[k - counts - 1] / np.maximum(values[k - counts], np.finfo(float).tiny)
    # The widest gap first, apart from that after the first eigenvalue.
    for count in counts[np.lexsort([ratios, counts == k - 1])]:
        are_strays, n_left = sizes[largest[count - 1]] < STRAY_ROWS, k - count
        has_gap = values[n_left - 1] < (WIDE_GAP if are_strays else GAP) * values[n_left]
        if n_left == 1:  # The gap after the first eigenvalue is always wide, so it proves little.
            has_gap = not are_strays and (is_shape or not is_fair)
        if has_gap and cut >= values[k] and not (are_strays and is_fair):
            return largest[:count]
    return largest[:0]


def _extend(graph: NodeGraph, is_kept: np.ndarray, labelling: Labelling) -> Labelling:
    """Give each other node the nearest kept one's result, or else the largest cluster's label."""
    if is_kept.all():
        return labelling
    sources = nearest_sources(graph.adjacency, is_kept)
    if graph.points is not None and (apart := np.flatnonzero(sources < 0)).size:
        kept = np.flatnonzero(is_kept)
        kept = kept[scored_sample(len(kept))]
        found = nearest_neighbors(graph.points[kept], 1, graph.points[apart])
        sources[apart] = kept[found.indices[:, 0]]
    hosts = np.where(sources < 0, -1, np.cumsum(is_kept)[sources] - 1)
    labels, embedding = labelling.labels[hosts], labelling.embedding[hosts]
    labels[hosts < 0], embedding[hosts < 0] = np.bincount(labelling.labels).argmax(), 0
    return labelling._replace(labels=labels, embedding=embedding)
