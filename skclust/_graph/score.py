"""The label-free score of a clustering: ``lambda_{k+1} - Ncut`` on one neighbour graph."""

from collections.abc import Callable

import numpy as np
from scipy.sparse.csgraph import dijkstra

from skclust._core.blocks import Blocks
from skclust._core.distinct import distinct_rows
from skclust._core.neighbors import Neighbors, nearest_neighbors
from skclust._core.tables import stack_rows
from skclust._core.validation import Points
from skclust._graph.affinity import default_neighbor_count, neighbor_graph
from skclust._graph.cut import ncut_value
from skclust._graph.eigen import laplacian_spectrum
from skclust._graph.samples import gather

MAX_SCORED_ROWS = 25_000  # Of the training rows, and of the scored ones. More are sampled.
SCORE_TOLERANCE = 1e-3
# A path costs about as much as its weakest edge, so labels meet where a cut is cheapest.
_BOTTLENECK_POWER = 8

Search = Callable[[Points, int], Neighbors]


class ScoreGraph:
    """The graph of some distinct rows, ready to score any number of their labellings."""

    def __init__(self, rows: Points, n_clusters: int, search: Search = nearest_neighbors) -> None:
        self.n_clusters = n_clusters
        self.neighbors = neighbor_lists(rows, default_neighbor_count(rows.shape[0]), search)
        self.W = neighbor_graph(self.neighbors)
        spectrum = laplacian_spectrum(self.W, n_clusters + 1, tolerance=SCORE_TOLERANCE)
        self.eigenvalue = float(spectrum.eigenvalues[-1])

    def score(self, labels: np.ndarray) -> float:
        """Return how hard the graph is to cut once more, less how much these labels cut."""
        return self.eigenvalue - ncut_value(self.W, labels, self.n_clusters)

    def spread(self, known: np.ndarray) -> np.ndarray:
        """Extend the first rows' labels along the strongest paths; -1 where there is none."""
        if len(known) == self.W.shape[0]:
            return known
        resistances = self.W.copy()
        resistances.data **= -_BOTTLENECK_POWER
        *_, sources = dijkstra(
            resistances, indices=np.arange(len(known)), min_only=True, return_predecessors=True
        )
        return np.where(sources < 0, -1, known[np.maximum(sources, 0)])


def graph_score(
    train: Points,
    labels: np.ndarray,
    X: Points,
    predict: Callable[[Points], np.ndarray],
    n_clusters: int,
    search: Search = nearest_neighbors,
) -> float:
    """Score a clustering of ``train`` on the graph of its distinct rows and those of ``X``.

    ``predict`` labels the rows that no label reaches. ``search(rows, n_neighbors)`` finds each
    row's neighbours among the others, and so sets the metric.
    """
    kept = _sample(train.shape[0])
    rows = stack_rows([train[kept], X[_sample(X.shape[0])]])
    first = distinct_rows(rows).first
    rows = rows[first]
    graph = ScoreGraph(rows, n_clusters, search)
    labels = graph.spread(labels[kept[first[first < len(kept)]]])
    if (unreached := np.flatnonzero(labels < 0)).size:
        labels[unreached] = predict(rows[unreached])
    return graph.score(labels)


def neighbor_lists(rows: Points, n_neighbors: int, search: Search = nearest_neighbors) -> Neighbors:
    """Return each row's nearest other rows, or all of them where there are fewer."""
    if rows.shape[0] == 1:
        return Neighbors(np.empty((1, 0)), np.empty((1, 0), np.intp))
    return search(rows, min(n_neighbors, rows.shape[0] - 1))


def scored_rows(blocks: Blocks) -> Points:
    """Return the rows that ``graph_score`` would sample, without gathering the others."""
    return gather(blocks, _sample(blocks.n_rows))


def _sample(n_rows: int) -> np.ndarray:
    if n_rows <= MAX_SCORED_ROWS:
        return np.arange(n_rows)
    # A fixed seed: every candidate of a search must meet the same graph.
    return np.sort(np.random.default_rng(0).choice(n_rows, MAX_SCORED_ROWS, replace=False))
