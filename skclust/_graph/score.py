"""The one score of a clustering, which needs no labels: modularity plus clarity.

Modularity (Newman and Girvan, 2004), at a resolution as in Reichardt and Bornholdt (2006), prefers
clusters of like size. Clarity lets uneven ones win where the graph plainly has them.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skclust._core.distinct import distinct_rows
from skclust._core.neighbors import nearest_neighbors
from skclust._core.tables import stack_rows
from skclust._core.validation import Points
from skclust._graph import approximation
from skclust._graph.adjacency import Graph, as_graph, nearest_sources
from skclust._graph.cut import cuts_and_volumes, modularity, sum_of_ratios
from skclust._graph.eigen import laplacian_spectrum
from skclust._graph.knn_graph import Search, first_neighbors, neighbor_graph
from skclust._graph.neighborhoods import Neighborhoods, find_neighborhoods
from skclust._graph.samples import scored_sample

CLARITY_WEIGHT = 0.3
FULL_CLARITY = 100  # A cut this many times below the next eigenvalue is as clear as any.
# A path costs about as much as its weakest edge, so labels meet where a cut is cheapest.
_BOTTLENECK_POWER = 8


def clarity(ncut: float, next_eigenvalue: float) -> float:
    """Say how much cheaper k clusters were to cut than one more would be.

    It is the logarithm of ``lambda_{k+1} / Ncut``, from -1/2 to 1. Above 0, the cut is clear.
    """
    ratio = ncut / next_eigenvalue if next_eigenvalue > 0 else math.inf
    return max(-math.log(max(ratio, 1 / FULL_CLARITY), FULL_CLARITY), -1 / 2)


class Scoring(NamedTuple):
    """How much the score cares for even sizes, and for the cost of a cut that is not clear."""

    resolution: float
    least_clarity: float

    def parts(self, graph: Graph, labels: np.ndarray, n_clusters: int) -> tuple[float, float]:
        """Return the modularity and the normalized cut."""
        cuts, volumes = cuts_and_volumes(graph, labels, n_clusters)
        return modularity(cuts, volumes, self.resolution), sum_of_ratios(cuts, volumes)

    def best_modularity(self, n_clusters: int) -> float:
        """Return that of equal clusters with no edge between them."""
        return 1 - self.resolution / n_clusters

    def score(self, modularity: float, ncut: float, next_eigenvalue: float) -> float:
        """Return the score from its parts."""
        return modularity + CLARITY_WEIGHT * max(clarity(ncut, next_eigenvalue), self.least_clarity)


BALANCED = Scoring(resolution=0.5, least_clarity=0)
# In few dimensions any border cuts so few edges that modularity would see only the sizes.
BY_CUT = Scoring(resolution=0.05, least_clarity=-math.inf)


class ScoreGraph:
    """A neighbour graph that no parameter changes, ready to score any number of labellings."""

    def __init__(self, near: Neighborhoods, n_clusters: int) -> None:
        lists = first_neighbors(near.lists, near.usual_count())
        self.graph = as_graph(neighbor_graph(lists, near.is_low_dimensional, masses=near.masses))
        self._near, self._n_clusters = near, n_clusters
        self._scoring = BY_CUT if near.is_low_dimensional else BALANCED

    def score(self, labels: np.ndarray) -> float:
        """Score the given points' labels, numbered from 0. Each empty cluster costs 1."""
        k, (modularity, ncut) = self._n_clusters, self._parts(labels)
        # One cluster cuts nothing on any data. A vast cut is unclear, whatever the eigenvalue.
        may_count = k > 1 and ncut < (math.sqrt(FULL_CLARITY) if self._scoring is BY_CUT else 1)
        score = self._scoring.score(modularity, ncut, self._next_eigenvalue if may_count else 0)
        return score - int(np.count_nonzero(np.bincount(labels, minlength=k) == 0))

    def cuts_an_edge(self, labels: np.ndarray) -> bool:
        """Say whether other labels could cut less."""
        return self._parts(labels)[1] > 0

    def spread(self, known: np.ndarray) -> np.ndarray:
        """Extend the first points' labels along the strongest paths; -1 where there is none."""
        leaders = self._near.leaders
        _, sources = nearest_sources(self.graph, leaders < len(known), _BOTTLENECK_POWER)
        labels = np.full(len(leaders), -1)
        labels[sources >= 0] = known[leaders[sources[sources >= 0]]]
        return labels[self._near.owners]

    def _parts(self, labels: np.ndarray) -> tuple[float, float]:
        return self._scoring.parts(self.graph, labels[self._near.leaders], self._n_clusters)

    @cached_property
    def _next_eigenvalue(self) -> float:
        k, tolerance = self._n_clusters, approximation.ROUGH_TOLERANCE
        spectrum = laplacian_spectrum(self.graph, k + 1, tolerance=tolerance)
        return float(spectrum.eigenvalues.take(k, mode="clip"))


def graph_score(
    train: Points,
    labels: np.ndarray,
    X: Points,
    predict: Callable[[Points], np.ndarray],
    n_clusters: int,
    search: Search = nearest_neighbors,
    masses: np.ndarray | None = None,
) -> float:
    """Score a clustering of ``train`` on the graph of its rows and those of ``X``.

    ``predict`` labels the rows that no label reaches, and ``masses`` weighs the rows of both.
    """
    kept, scored = scored_sample(train.shape[0]), scored_sample(X.shape[0])
    rows = stack_rows([train[kept], X[scored]])
    first, inverse, _ = distinct_rows(rows)
    masses = (
        np.ones(len(inverse))
        if masses is None
        else masses[np.append(kept, train.shape[0] + scored)]
    )
    near = find_neighborhoods(rows[first], np.bincount(inverse, masses), n_clusters, search)
    graph = ScoreGraph(near, n_clusters)
    labels = graph.spread(labels[kept[first[first < len(kept)]]])
    if (unreached := np.flatnonzero(labels < 0)).size:
        labels[unreached] = predict(rows[first[unreached]])
    return graph.score(labels)
