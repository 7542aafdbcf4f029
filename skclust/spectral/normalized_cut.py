"""NormalizedCut: the general graph clusterer."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from skclust._core.blocks import Block, Blocks
from skclust._core.distinct import distinct_rows
from skclust._core.estimator import refuse_dask
from skclust._core.parameters import (
    check_choice,
    check_flag,
    check_integer,
    check_n_clusters,
    check_number_or_auto,
    check_verbose,
    make_generator,
)
from skclust._core.progress import progress
from skclust._core.units import unit_rows
from skclust._core.validation import Points, check_features, check_points
from skclust._graph.affinity import share_among_copies, whole_gaussian_graph
from skclust._graph.cut import ncut_value
from skclust._graph.precomputed import check_affinities, check_graph
from skclust.spectral._base import SpectralEstimator
from skclust.spectral.extension import nearest_nodes, strongest_labels
from skclust.spectral.gaussian import MAX_EXACT_NODES
from skclust.spectral.neighborhood import cut_neighbor_graph
from skclust.spectral.recipes import CutRecipe, PointGraph, draw_seed
from skclust.spectral.representatives import landmarks, represent

_AFFINITIES = ("nearest_neighbors", "rbf", "precomputed")
_METRICS = ("euclidean", "cosine")
_MAX_ROWS = 200_000  # A neighbour graph takes about 2 kB a row to build and solve.


class NormalizedCut(SpectralEstimator):
    """Cluster points or a graph by minimising ``sum_c cut(c, rest) / vol(c)``.

    Solves ``(D - W) y = lambda D y``, rounds the eigenvectors to labels, and then moves nodes
    while the cut falls.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters.
    affinity : {"nearest_neighbors", "rbf", "precomputed"}, default="nearest_neighbors"
        The graph: each distinct row's neighbours, with weights scaled to the local density;
        ``exp(-|x_i - x_j|^2 / (2 sigma^2))``; or `X` itself, dense or sparse.
    n_neighbors : int or "auto", default="auto"
        For "nearest_neighbors". "auto" takes 20, fewer where the clusters are small, and 7
        where that cuts a small set of up to three features much more clearly.
    sigma : float or "auto", default="auto"
        For "rbf": the kernel's width. "auto" takes the width with the best `score`.
    metric : {"euclidean", "cosine"}, default="euclidean"
        "cosine" scales each row to length 1 first. Not used with "precomputed".
    refine : bool, default=True
        Whether to move nodes after rounding.
    n_init : int, default=3
        The number of k-means starts in rounding.
    verbose : int or bool, default=0
        Whether to show a progress bar.
    random_state : int, RandomState, Generator or None, default=None
        Seeds rounding and the choice of representatives.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster.
    ncut_ : float
        The normalized cut of `affinity_matrix_`.
    affinity_matrix_ : ndarray or sparse array of shape (n_nodes, n_nodes)
        W. The nodes are the rows, or `representatives_` where those exist.
    degrees_ : ndarray of shape (n_nodes,)
        The diagonal of D.
    eigenvalues_ : ndarray
        Ascending from the first to three past those used, so that the gap shows.
    embedding_ : ndarray of shape (n_samples, n_clusters)
        The eigenvectors y, from the first.
    n_connected_components_ : int
        The graph's components.
    n_neighbors_ : int
        With "nearest_neighbors", the count used.
    sigma_ : float
        With "rbf", the width used.
    sigmas_, sigma_scores_ : ndarray
        With "rbf" and ``sigma="auto"``, the widths tried, ascending, and their scores.
    representatives_ : ndarray or sparse array of shape (n_nodes, n_features)
        The points that stand for the rows in the graph: above 1,000 rows with "rbf", and above
        200,000 with "nearest_neighbors".
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, where they all are strings.

    See Also
    --------
    SpectralMoons : One Gaussian width, any Laplacian, `transform`, and Dask input.
    image_graph : The pixel graph of an image, for ``affinity="precomputed"``.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from skclust import NormalizedCut
    >>> from skclust.metrics import clustering_accuracy
    >>> X, y = make_circles(400, noise=0.05, factor=0.4, random_state=0)
    >>> clustering_accuracy(y, NormalizedCut(random_state=0).fit_predict(X))
    1.0

    Two pairs of nodes, joined by one weak edge:

    >>> W = [[0, 4, 0, 0], [4, 0, 1, 0], [0, 1, 0, 4], [0, 0, 4, 0]]
    >>> round(NormalizedCut(affinity="precomputed").fit(W).ncut_, 4)
    0.2222
    """

    embedding_: np.ndarray

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        affinity: str = "nearest_neighbors",
        n_neighbors: int | str = "auto",
        sigma: float | str = "auto",
        metric: str = "euclidean",
        refine: bool = True,
        n_init: int = 3,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.affinity = affinity
        self.n_neighbors = n_neighbors
        self.sigma = sigma
        self.metric = metric
        self.refine = refine
        self.n_init = n_init
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows, or the nodes of a precomputed graph.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features) or (n_samples, n_samples)
            The rows, or symmetric, non-negative weights.
        y : ignored

        Returns
        -------
        self
        """
        refuse_dask(self, X, "Use SpectralMoons, or fit a sample and predict the rest lazily.")
        with self._fitting():
            affinity = check_choice(self.affinity, "affinity", _AFFINITIES)
            self._is_cosine = check_choice(self.metric, "metric", _METRICS) == "cosine"
            check_number_or_auto(self.sigma, "sigma", positive=True)
            n_neighbors = self._neighbor_count()
            is_graph = affinity == "precomputed"
            X = self._checked_graph(X) if is_graph else check_points(self, X, reset=True)
            recipe = CutRecipe(
                check_n_clusters(self.n_clusters, X.shape[0]),
                check_flag(self.refine, "refine"),
                check_integer(self.n_init, "n_init"),
                draw_seed(make_generator(self.random_state)),
            )
            if is_graph:
                self._fit_graph(X, recipe)
            elif affinity == "rbf":
                self._fit_gaussian(self._in_graph_space(X), recipe)
            else:
                self._fit_neighbors(self._in_graph_space(X), n_neighbors, recipe)
            self.embedding_ = self.embedding_.astype(X.dtype, copy=False)
        return self

    def predict(self, X: Any) -> Any:
        """Give each row the label of the nearest training row, or of the nearest representative.

        With a precomputed graph, each row joins the cluster that it has most affinity to, or
        the largest if it has none.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
            The rows, or their affinities to the training nodes.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels, lazy for Dask input.
        """
        return self._map_rows(X, NormalizedCut._predict, np.intp)

    @available_if(lambda self: self.affinity != "precomputed")
    def score(self, X: Any, y: Any = None) -> float:
        """Return the graph score, as `SpectralMoons.score` does. Higher is better.

        A precomputed graph has no score.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
            The rows, which take the labels that spread to them along the graph.
        y : ignored

        Returns
        -------
        float
        """
        return self._score(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.affinity == "precomputed"
        return tags

    def _checked_graph(self, X: Any) -> Points:
        W = check_graph(X, "NormalizedCut")
        check_features(self, X, W.shape[1], reset=True)
        return W.copy()  # It becomes an attribute, which the caller's later edits must not reach.

    def _neighbor_count(self) -> int | None:
        if isinstance(self.n_neighbors, str):
            check_choice(self.n_neighbors, "n_neighbors", ("auto",))
            return None
        return check_integer(self.n_neighbors, "n_neighbors")

    def _fit_graph(self, W: Any, recipe: CutRecipe) -> None:
        graph = PointGraph(W, None, np.ones(W.shape[0]))
        with progress(check_verbose(self.verbose), "NormalizedCut", "graphs", 1) as tick:
            solution = recipe.solve(graph)
            tick()
        self._keep(None, solution, recipe.n_clusters)
        self._report_components(solution.spectrum.n_components, "Raise n_clusters to part them.")
        self.labels_, self.embedding_ = self._node_labels.copy(), solution.embedding
        self._describe(W, self.labels_)

    def _fit_neighbors(self, X: Points, n_neighbors: int | None, recipe: CutRecipe) -> None:
        groups = distinct_rows(X) if X.shape[0] <= max(_MAX_ROWS, 4 * recipe.n_clusters) else None
        if groups is None:
            count = max(_MAX_ROWS // 2, 2 * recipe.n_clusters)
            points = landmarks(Blocks(Block(X)), count, np.random.default_rng(recipe.seed)).points
        else:
            points = X[groups.first]
        with progress(check_verbose(self.verbose), "NormalizedCut", "steps") as tick:
            self.n_neighbors_, graph, solution = cut_neighbor_graph(
                points, n_neighbors, recipe, tick
            )
        self._keep(points, solution, recipe.n_clusters)
        self._report_components(solution.spectrum.n_components, "Raise n_neighbors to join them.")
        owners = nearest_nodes(points, X) if groups is None else groups.inverse
        self.labels_, self.embedding_ = self._node_labels[owners], solution.embedding[owners]
        if groups is None:
            self.representatives_ = points
            self._describe(graph.W, self._node_labels)
        else:
            self._describe(share_among_copies(graph.W, *groups), self.labels_)

    def _fit_gaussian(self, X: Points, recipe: CutRecipe) -> None:
        nodes, rows_to_nodes = represent(Blocks(Block(X)), recipe.n_clusters, recipe.seed)
        fitted = self._solve_gaussian(nodes, recipe)
        owners = nearest_nodes(nodes.points, X) if rows_to_nodes is None else rows_to_nodes
        self.labels_, self.embedding_ = self._node_labels[owners], fitted.solution.embedding[owners]
        if X.shape[0] <= MAX_EXACT_NODES:
            self._describe(whole_gaussian_graph(X, self.sigma_), self.labels_)
        else:
            self.representatives_ = fitted.graph.points
            self._describe(fitted.graph.W, fitted.graph_labels)

    def _describe(self, W: Any, labels: np.ndarray) -> None:
        self.affinity_matrix_ = W
        self.degrees_ = W.sum(axis=1, dtype=np.float64)
        self.ncut_ = ncut_value(W, labels)

    def _in_graph_space(self, X: Points) -> Points:
        return unit_rows(X)[0] if self._is_cosine else X

    def _predict(self, X: Points) -> np.ndarray:
        if self._nodes is None:
            return strongest_labels(check_affinities(X), self._node_labels)
        return super()._predict(X)
