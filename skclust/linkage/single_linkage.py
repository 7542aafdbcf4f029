"""The SingleLinkage estimator."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Bunch, Tags
from sklearn.utils.metaestimators import available_if

from skclust._core.blocks import check_blocks
from skclust._core.cluster_count import (
    MAX_CLUSTERS,
    check_cluster_count,
    check_size_or_auto,
    keep_cluster_curve,
)
from skclust._core.estimator import Estimator, refuse_dask
from skclust._core.neighbors import NeighborIndex, Neighbors, closeness, nearest_neighbors
from skclust._core.parameters import check_n_clusters, check_number, check_verbose
from skclust._core.progress import Tick, progress
from skclust._core.public import public, warn
from skclust._core.validation import Points, check_points
from skclust._graph.samples import scored_rows
from skclust.linkage.count import score_counts
from skclust.linkage.cuts import cut_labels, cuts_of
from skclust.linkage.dendrogram import Dendrogram, build_dendrogram, linkage_matrix
from skclust.linkage.metrics import (
    check_metric,
    embed,
    fit_space,
    has_cost,
    remeasure,
    unmapped_distances,
)
from skclust.linkage.pairwise import equal_or_nearest_rows, equal_rows, table_neighbors
from skclust.linkage.precomputed import nearest_columns, precomputed_tree
from skclust.linkage.spanning import Spanned, spanning_tree

# AgglomerativeClustering passes these, and callables, to SciPy, which puts the lower child first.
_LOW_CHILD_FIRST = ("precomputed", "cosine", "correlation", "sqeuclidean", "jensenshannon", "yule")


class SingleLinkage(ClusterMixin, Estimator):
    """Exact single-link clustering, in memory that grows linearly with the rows.

    Clusters merge in order of the distance between their two nearest points. That follows
    shapes of any kind, so long as no chain of points connects them.

    Parameters
    ----------
    n_clusters : int, "auto" or None, default=2
        The number of clusters. It must be None if `distance_threshold` is given. "auto" counts
        the groups whose gaps are wider than chance would make them, and may give 1. Gaps that come
        only from rounding or from whole numbers do not count. Set ``min_cluster_size="auto"`` too.
    max_clusters : int, default=100
        The largest count that "auto" may choose. It warns on reaching this, and refuses data with
        1,000 clusters or more if this is higher.
    distance_threshold : float, default=None
        Merges at or above this distance are cut.
    metric : str or callable, default="euclidean"
        "manhattan", "haversine" (latitude and longitude in radians), "precomputed", or anything
        that :func:`scipy.spatial.distance.cdist` takes, such as a function of two rows.
        "seuclidean" and "mahalanobis" always use the training rows' spread. Boolean metrics, such
        as "dice" and "matching", read any value but 0 as true. A precomputed sparse matrix is a
        graph, in which pairs with no stored entry are infinitely far apart.
    min_cluster_size : int, float or "auto", default=1
        A split counts only if both sides have this many rows, or this fraction of the rows.
        Outliers then stay in the cluster that they link to. "auto" first separates distant groups
        of 20 rows or more, and then prefers splits with a wide gap and many rows on both sides.
    verbose : int or bool, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster.
    n_clusters_ : int
        The number of clusters found.
    cluster_counts_, cluster_count_scores_ : ndarray of shape (n_counts,)
        With ``n_clusters="auto"``, the counts tried and their scores. Higher is better.
    children_ : ndarray of shape (n_samples - 1, 2)
        The nodes that each merge joins. Rows are nodes 0 to ``n_samples - 1``, and merge ``i``
        makes node ``n_samples + i``.
    distances_ : ndarray of shape (n_samples - 1,)
        The height of each merge, ascending.
    linkage_matrix_ : ndarray of shape (n_samples - 1, 4)
        The merges in SciPy's format, as :func:`scipy.cluster.hierarchy.dendrogram` takes them.
    n_leaves_ : int
        The number of training rows.
    n_connected_components_ : int
        1, unless a precomputed sparse graph has several.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` had string column names.

    Notes
    -----
    The merges are the edges of a minimum spanning tree [1]_, which is found by Boruvka's
    algorithm [2]_ with neighbour searches, much as in [3]_, or by Prim's [4]_. Our own parts are
    the lower bounds that spare most searches, the searches of wide rows from rounded products,
    the cuts under `min_cluster_size`, and the score that chooses the count.

    References
    ----------
    .. [1] J. C. Gower and G. J. S. Ross, "Minimum spanning trees and single linkage cluster
       analysis", Applied Statistics 18, 1969.
    .. [2] O. Boruvka, "O jistem problemu minimalnim", Prace Moravske Prirodovedecke
       Spolecnosti 3, 1926.
    .. [3] W. B. March, P. Ram and A. G. Gray, "Fast Euclidean minimum spanning tree: algorithm,
       analysis, and applications", KDD 2010.
    .. [4] R. C. Prim, "Shortest connection networks and some generalizations", Bell System
       Technical Journal 36, 1957.

    Examples
    --------
    >>> from skclust import SingleLinkage
    >>> model = SingleLinkage(n_clusters=2).fit([[0], [1], [3], [7]])
    >>> model.labels_, model.distances_
    (array([0, 0, 0, 1]), array([1., 2., 4.]))
    >>> model.cut(distance_threshold=2)
    array([0, 0, 2, 1])
    >>> model.predict([[2.5], [6]])
    array([0, 1])
    """

    labels_: np.ndarray
    n_clusters_: int
    cluster_counts_: np.ndarray
    cluster_count_scores_: np.ndarray
    children_: np.ndarray
    distances_: np.ndarray
    n_leaves_: int
    n_connected_components_: int
    n_features_in_: int
    feature_names_in_: np.ndarray

    def __init__(
        self,
        n_clusters: int | Literal["auto"] | None = 2,
        *,
        max_clusters: int = MAX_CLUSTERS,
        distance_threshold: float | None = None,
        metric: str | Callable[..., float] = "euclidean",
        min_cluster_size: float | Literal["auto"] = 1,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.max_clusters = max_clusters
        self.distance_threshold = distance_threshold
        self.metric = metric
        self.min_cluster_size = min_cluster_size
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the whole dendrogram and cut it.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows, or with ``metric="precomputed"`` the square matrix of their distances.
        y : ignored

        Returns
        -------
        self
        """
        refuse_dask(self, X, "Fit on X.compute() or on a sample; predict takes Dask input lazily.")
        with self._fitting():
            metric, verbose = check_metric(self.metric), check_verbose(self.verbose)
            X = check_points(self, X, reset=True)
            self.n_leaves_ = n_rows = X.shape[0]
            size = check_size_or_auto(self.min_cluster_size, "min_cluster_size", n_rows)
            threshold = _check_level(self.n_clusters, self.distance_threshold)
            count, is_auto, self._min_cluster_size = 0, False, size
            if threshold is None:
                count, is_auto = check_cluster_count(self.n_clusters, self.max_clusters, n_rows)
            self._space = fit_space(X, metric)
            with progress(verbose, "SingleLinkage", "steps") as tick:
                tree, self._index, self._indexed_rows, self._indexed_copies = self._span(X, tick)
            dendrogram = build_dendrogram(tree, callable(metric) or metric in _LOW_CHILD_FIRST)
            self._copy_merges = np.empty(0, np.intp)
            if self._indexed_rows is not None and self._index is None:  # Heights may not be 0.
                is_first = np.isin(dendrogram.links, self._indexed_rows)
                self._copy_merges = np.flatnonzero(~is_first.all(axis=1))
            self._dendrogram = Bunch(**dendrogram._asdict())
            self.children_, self.distances_ = dendrogram.children, dendrogram.heights
            self.n_connected_components_ = 1 + int(np.isinf(self.distances_).sum())
            if is_auto:
                with progress(verbose, "Counting clusters", "steps") as tick:
                    rows, metric = self._rows, self._space.metric
                    curve = score_counts(dendrogram, rows, metric, size, count, tick)
                count = keep_cluster_curve(self, *curve)
            self.labels_, self.n_clusters_ = self._cut(count, threshold)
        return self

    def cut(
        self, n_clusters: int | None = None, *, distance_threshold: float | None = None
    ) -> np.ndarray:
        """Return the labels that a fit with these values would give. The model does not change.

        Parameters
        ----------
        n_clusters : int, default=None
            The number of clusters.
        distance_threshold : float, default=None
            The height from which merges are cut. Give exactly one of the two.

        Returns
        -------
        ndarray of shape (n_leaves_,)
        """
        self._check_fitted()
        if (threshold := _check_level(n_clusters, distance_threshold)) is None:
            n_clusters = check_n_clusters(n_clusters, self.n_leaves_)
        return self._cut(n_clusters, threshold)[0]

    def predict(self, X: Any) -> Any:
        """Return the label of each row's nearest training row; of several, the first.

        For the training rows that is `labels_`, unless the cut had to part identical rows.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
            The rows, or with ``metric="precomputed"`` their distances to the training rows.

        Returns
        -------
        array of shape (n_samples,)
            Lazy if `X` is.
        """
        return self._map_rows(X, SingleLinkage._predict_rows, np.intp)

    @available_if(lambda self: self.metric != "precomputed")
    @public
    def score_samples(self, X: Any) -> Any:
        """Return minus each row's mean distance to its five nearest training rows.

        A low score flags a row that fits no cluster. A training row is not its own neighbour, so
        old and new rows can be compared. It is not available for precomputed distances.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        array of shape (n_samples,)
            Lazy if `X` is.
        """
        return self._map_rows(X, SingleLinkage._score_rows, np.float64)

    @available_if(lambda self: self.metric != "precomputed")
    @public
    def score(self, X: Any, y: Any = None) -> float:
        """Score the clusters on a neighbour graph of the training rows and `X`. Higher is better.

        It is the score of :meth:`NormalizedCut.score`, under this model's metric: the clusters'
        modularity, plus a bonus if their cut costs less than one more cut would. It is not
        available for precomputed distances.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
            The rows to score. Each is labelled by its strongest path to a training row.
        y : ignored

        Returns
        -------
        float
        """
        from skclust._graph.score import graph_score  # A fit needs no eigensolver.

        self._check_fitted()
        rows = embed(scored_rows(check_blocks(self, X, reset=False)), self._space)
        metric = self._space.metric
        search = partial(nearest_neighbors if has_cost(metric) else table_neighbors, metric=metric)
        return graph_score(self._rows, self.labels_, rows, self._label, self.n_clusters_, search)

    @property
    def linkage_matrix_(self) -> np.ndarray:
        """The merges in SciPy's format: two nodes, the height and the size."""
        self._check_fitted()
        return linkage_matrix(Dendrogram(**self._dendrogram))

    def __getstate__(self) -> dict[str, Any]:
        # The index only speeds predictions up, and its layout may change between releases.
        state = super().__getstate__()
        return {key: state[key] for key in state if not key.startswith("_index")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_space" in state:
            metric = self._space.metric
            self._index = NeighborIndex(self._rows, metric) if has_cost(metric) else None
            self._indexed_rows = self._indexed_copies = None

    def _upgrade_format_1(self) -> None:
        self.max_clusters = MAX_CLUSTERS
        if "_space" not in vars(self):
            return
        del self._lookup, self._dendrogram["is_swapped"]
        self._copy_merges = np.empty(0, np.intp)
        if self._space.pop("factor") != 1:
            self._space.metric = "directions"
        if self._space.map == "seuclidean" and sparse.issparse(self._rows):
            features = np.flatnonzero(self._space.scales)
            self._space.update(features=features, scales=np.append(self._space.scales[features], 0))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags

    def _span(self, X: Points, tick: Tick) -> Spanned:
        """Keep a copy of the mapped rows, and return their minimum spanning tree."""
        metric = self._space.metric
        if metric == "precomputed":
            self._rows = None
            return Spanned(precomputed_tree(X, tick), None)
        rows = embed(X, self._space)
        self._rows = rows.copy() if rows is X or sparse.issparse(rows) else rows
        spanned = spanning_tree(self._rows, metric, tick)
        if spanned.edges.lengths.min(initial=0) < 0:
            raise ValueError(f"metric={metric!r} gives negative distances for rows of X.")
        remeasure(X, self._space, spanned.edges)
        return spanned

    def _cut(self, n_clusters: Any, threshold: float | None) -> tuple[np.ndarray, int]:
        size, dendrogram = self._min_cluster_size, Dendrogram(**self._dendrogram)
        cuts = cuts_of(dendrogram, size, self._copy_merges)
        undone = cuts.by_count(n_clusters) if threshold is None else cuts.by_height(threshold)
        count = len(undone) + 1
        if threshold is None and count < n_clusters:
            message = f"allows only {count} of the n_clusters={n_clusters} asked for."
            warn(f"min_cluster_size={size} {message}", ConvergenceWarning)
        parts_copies = len(self._copy_merges) and np.isin(self._copy_merges, undone).any()
        if parts_copies or not self.distances_[undone].all():
            message = f"Identical rows (at distance 0) were split to make {count} clusters."
            warn(message, ConvergenceWarning)
        if 1 < count < self.n_connected_components_:
            warn(
                f"The graph has {self.n_connected_components_} unconnected parts and no distances "
                f"between them, so some were joined arbitrarily to make {count} clusters.",
                ConvergenceWarning,
            )
        return cut_labels(dendrogram, undone, size == 1), count

    def _predict_rows(self, X: Points) -> np.ndarray:
        if self._rows is None:
            return self.labels_[nearest_columns(X)]
        return self._label(embed(X, self._space))

    def _score_rows(self, X: Points) -> np.ndarray:
        n_points = self.n_leaves_ if self._index is None else self._index.rows.shape[0]
        copies = None if self._index is None else self._indexed_copies
        return closeness(partial(self._search, embed(X, self._space)), n_points, copies)

    def _search(self, embedded: Points, k: int) -> Neighbors:
        if self._index is not None:
            distances, indices = self._index.query(k, embedded)
            return Neighbors(unmapped_distances(distances, self._space), indices)
        found = table_neighbors(self._rows, k, embedded, metric=self._space.metric)
        found.distances[equal_rows(self._rows, embedded) >= 0, 0] = 0  # Even under "russellrao".
        return found

    def _label(self, embedded: Points) -> np.ndarray:
        if self._index is None:
            return self.labels_[equal_or_nearest_rows(self._rows, embedded, self._space.metric)]
        nearest = self._index.query(1, embedded).indices[:, 0]
        return self.labels_[nearest if self._indexed_rows is None else self._indexed_rows[nearest]]


def _check_level(n_clusters: Any, threshold: Any) -> float | None:
    """Return the threshold, or None where the count is given in its place."""
    if (n_clusters is None) == (threshold is None):
        raise ValueError(
            "Exactly one of n_clusters and distance_threshold must be set, and the other must "
            f"be None; got n_clusters={n_clusters!r} and distance_threshold={threshold!r}."
        )
    if isinstance(threshold, Real) and threshold == np.inf:
        return np.inf
    return None if threshold is None else check_number(threshold, "distance_threshold")
