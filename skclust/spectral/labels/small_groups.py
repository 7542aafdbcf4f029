"""Which small groups get a cluster.

A few stray rows are the cheapest cut of any graph, so small groups are set aside, and the rest is
clustered alone. A group keeps a cluster if it is separate and heavy enough, or if the score is
higher with it. The rows of any other join their nearest cluster.
"""

import numpy as np

from skclust._graph.cut import cut_ratios, cuts_and_volumes
from skclust._graph.score import BALANCED
from skclust._graph.separation import CLUSTER_MASS, REST, SMALL, SPACING_RANK, separate_groups
from skclust.spectral.graphs.node_graph import NodeGraph
from skclust.spectral.labels.candidates import Labelling, best_labelling, embedding_of
from skclust.spectral.labels.nearest import nearest_members
from skclust.spectral.recipes import Options, Recipe, is_textbook

ROUNDS = 2  # The first solve can trim off groups that the lists did not show.


def cluster_graph(
    graph: NodeGraph, recipe: Recipe, options: Options, limit: float = 0
) -> Labelling:
    """Cluster a graph. A group under `limit` is small too, and never keeps a cluster."""
    k = options.n_clusters
    if k == 1 or (is_textbook(options) and not limit):
        return best_labelling(graph, recipe, options)
    pieces = _pieces(graph, k)
    mean = _mean_mass(graph, pieces, k)
    small = max(_small_mass(mean, options), limit)
    groups = _first_groups(graph, pieces, max(small, SMALL * mean))
    kept = _separate_clusters(graph, groups, k, limit)
    # Any other group is only set aside if it is small, and the rest can do without it.
    is_large = _group_masses(graph, groups) >= (small if graph.points is not None else 2 * small)
    groups[np.isin(groups, np.setdiff1d(np.flatnonzero(is_large), kept))] = REST
    if not _can_fill(graph.masses[groups == REST], k - len(kept), small):
        groups[~np.isin(groups, kept)] = REST
    if np.count_nonzero(groups == REST) < k - len(kept):
        groups[:], kept = REST, kept[:0]

    for rounds_left in reversed(range(ROUNDS)):
        rest, n_left = graph.part(groups == REST), k - len(kept)
        labelling = best_labelling(rest, recipe, options._replace(n_clusters=n_left))
        is_small = np.bincount(labelling.labels, rest.masses)[labelling.labels] < small
        labelling = labelling._replace(is_trimming=bool(is_small.any()))
        if not (
            rounds_left and is_small.any() and _can_fill(rest.masses[~is_small], n_left, small)
        ):
            break
        trimmed = np.flatnonzero(groups == REST)[is_small]
        groups[trimmed] = groups.max() + 1 + labelling.labels[is_small]
        kept = max(kept, _separate_clusters(graph, groups, k, limit), key=len)
    if (groups == REST).all():
        return labelling

    if len(rivals := _rivals(graph, groups, kept, limit)):
        labelling, n_won = _best_with_rivals(
            graph, groups, rivals, rest, labelling, recipe, options
        )
        kept = np.append(kept, rivals[:n_won])
        is_trimming = np.bincount(labelling.labels, rest.masses).min() < small
        labelling = labelling._replace(is_trimming=bool(is_trimming))
    return _label_all(graph, groups, kept, labelling, recipe, options)


def _pieces(graph: NodeGraph, n_clusters: int) -> np.ndarray:
    """Number the groups that may be separate. Among piles and strays alone, each pile is one."""
    pieces = graph.traversal.components if graph.pieces is None else graph.pieces
    is_pile = graph.masses >= CLUSTER_MASS
    if graph.points is not None and is_pile.any():
        is_pile &= np.bincount(pieces, graph.masses * ~is_pile)[pieces] < CLUSTER_MASS
        if np.count_nonzero(is_pile) <= n_clusters:
            return np.where(is_pile, pieces.max() + is_pile.cumsum(), pieces)
    return pieces


def _mean_mass(graph: NodeGraph, pieces: np.ndarray, n_clusters: int) -> float:
    """Return a cluster's mean mass. Isolated nodes and pairs, however many, are in none."""
    masses = np.bincount(pieces, graph.masses)
    return (masses[masses >= SPACING_RANK].sum() or masses.sum()) / n_clusters


def _small_mass(mean: float, options: Options) -> float:
    """Return the mass below which a group is small. The least cut, if asked for, may be uneven."""
    if options.min_mass == 0:
        return 0.0
    stray = min(SPACING_RANK, mean / 3)
    return stray if options.method == "cut" else max(stray, SMALL * mean)


def _first_groups(graph: NodeGraph, pieces: np.ndarray, light: float) -> np.ndarray:
    """Return as groups the light pieces and the piles that are cut off, or separate."""
    masses = np.bincount(pieces, graph.masses)
    if graph.points is None:
        return np.where(pieces == masses.argmax(), REST, pieces)
    is_minor = (masses < light) | (np.bincount(pieces) == 1)
    is_minor[masses.argmax()] = False
    groups = np.where(is_minor[pieces], pieces, REST)
    components = graph.traversal.components
    is_apart = np.bincount(components, groups == REST)[components] == 0
    if not is_apart[groups != REST].all():
        is_apart |= np.isin(groups, separate_groups(graph.points, groups))
    return np.where(is_apart, groups, REST)


def _separate_clusters(graph: NodeGraph, groups: np.ndarray, k: int, limit: float) -> np.ndarray:
    """Return the groups that are separate and heavy enough, if there are clusters for them all."""
    is_heavy = _group_masses(graph, groups) >= max(CLUSTER_MASS, limit)
    if graph.points is None or not is_heavy.any():
        return np.empty(0, np.intp)
    kept = separate_groups(graph.points, groups)
    kept = kept[is_heavy[kept]]
    n_components = len(np.unique(graph.traversal.components[groups == REST]))
    return kept if len(kept) + n_components <= k else kept[:0]


def _can_fill(masses: np.ndarray, n_clusters: int, small: float) -> bool:
    """Say whether nodes of these masses are enough for some clusters that are not small."""
    return bool(len(masses) >= n_clusters and masses.sum() >= n_clusters * small)


def _rivals(graph: NodeGraph, groups: np.ndarray, kept: np.ndarray, limit: float) -> np.ndarray:
    """Return the other groups that could have a cluster, heaviest first. A pair cannot."""
    masses = _group_masses(graph, groups)
    masses[kept] = 0
    return np.argsort(-masses, kind="stable")[: np.count_nonzero((masses > 2) & (masses >= limit))]


def _best_with_rivals(
    graph: NodeGraph,
    groups: np.ndarray,
    rivals: np.ndarray,
    rest: NodeGraph,
    labelling: Labelling,
    recipe: Recipe,
    options: Options,
) -> tuple[Labelling, int]:
    """Return the rest's best labelling, and how many clusters it leaves to the first rivals.

    They compete where the rest's cut is not clear, and might be with that many clusters fewer.
    """
    k, values = labelling.labels.max() + 1, labelling.eigenvalues
    to_beat, ncut = BALANCED.parts(rest.adjacency, labelling.labels, k)
    if len(values) <= k or ncut < values[k]:
        return labelling, 0
    masses = _group_masses(graph, groups)[rivals]
    totals = cuts_and_volumes(graph.adjacency, groups - REST, groups.max() + 2)
    own_cuts = cut_ratios(*totals)[rivals - REST].cumsum()

    def may_win(n: int) -> bool:
        # Any data is clearly one cluster, so only groups that are no strays may leave just one.
        are_heavy = masses[n - 1] >= min(CLUSTER_MASS, SMALL * rest.masses.sum())
        are_enough = are_heavy or (n < k - 1 and masses[:n].sum() >= SPACING_RANK)
        return are_enough and values[: k - n].sum() + own_cuts[n - 1] < values[k - n]

    def score(n: int, modularity: float, ncut: float) -> float:
        return BALANCED.score(modularity, ncut + own_cuts[n - 1], values[k - n])

    def highest_score(n: int) -> float:
        return score(n, BALANCED.best_modularity(k - n), values[: k - n].sum())

    n_won = max(filter(may_win, range(1, min(len(rivals) + 1, k))), key=highest_score, default=0)
    if n_won and highest_score(n_won) > to_beat:
        fewer = best_labelling(rest, recipe, options._replace(n_clusters=k - n_won))
        if score(n_won, *BALANCED.parts(rest.adjacency, fewer.labels, k - n_won)) > to_beat:
            return fewer, n_won
    return labelling, 0


def _group_masses(graph: NodeGraph, groups: np.ndarray) -> np.ndarray:
    return np.bincount(groups - REST, graph.masses)[1:]


def _label_all(
    graph: NodeGraph,
    groups: np.ndarray,
    kept: np.ndarray,
    labelling: Labelling,
    recipe: Recipe,
    options: Options,
) -> Labelling:
    """Make a cluster of each kept group, and give the other groups' nodes to their nearest."""
    is_member = (groups == REST) | np.isin(groups, kept)
    if len(kept):
        labels = labelling.labels.max() + 1 + np.searchsorted(np.sort(kept), groups)
        labels[groups == REST] = labelling.labels
        embedding = embedding_of(graph.part(is_member), recipe, options)
        labelling = Labelling(
            labels[is_member], *embedding, labelling.method, labelling.is_trimming
        )
    if is_member.all():
        return labelling
    _, hosts = nearest_members(graph, is_member)
    extended = labelling.at(np.cumsum(is_member)[hosts] - 1)
    largest = np.bincount(labelling.labels, graph.masses[is_member]).argmax()
    extended.labels[hosts < 0], extended.embedding[hosts < 0] = largest, 0
    return extended
