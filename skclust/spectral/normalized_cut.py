"""NormalizedCut: the general graph clusterer."""

from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from skclust._core.blocks import Block, Blocks
from skclust._core.cluster_count import MAX_CLUSTERS
from skclust._core.distinct import distinct_rows
from skclust._core.estimator import refuse_dask
from skclust._core.metric import directions
from skclust._core.parameters import check_choice, check_flag, check_integer
from skclust._core.progress import Tick
from skclust._core.validation import Points, check_features, check_weights, refuse_zero_weight
from skclust._graph import approximation
from skclust._graph.cut import ncut_value
from skclust._graph.knn_graph import spread_over_copies
from skclust._graph.precomputed import check_affinities, copy_network
from skclust.spectral import extension
from skclust.spectral.base import SpectralEstimator
from skclust.spectral.graphs.gaussian import whole_gaussian_graph
from skclust.spectral.pipeline import GraphClustering, cluster_network
from skclust.spectral.recipes import Options

_AFFINITIES = ("auto", "nearest_neighbors", "rbf", "precomputed")


def _has_rows(model: "NormalizedCut") -> bool:
    return model.affinity != "precomputed"


class NormalizedCut(SpectralEstimator):
    """Spectral clustering of tables, text, embeddings, curved clusters and networks.

    Solves ``(D - W) y = lambda D y``, and looks for the clusters with the least normalized cut,
    ``sum_c cut(c, rest) / vol(c)``. Where that cut would only trim off small groups, as on most
    real data, it runs k-means on the graph's diffusion map instead.

    Parameters
    ----------
    n_clusters : int or "auto", default=2
        The number of clusters. "auto" finds it, and may find 1.
    max_clusters : int, default=100
        The largest count that "auto" tries. Reaching it gives a warning.
    min_cluster_size : int, float or "auto", default="auto"
        The least size of a cluster, as a count of rows (or their weight) or as a fraction of all.
        Copies of a row stay together, so a limit can leave fewer clusters, with a warning. With
        "auto" a few outlying rows join their nearest cluster, and a well separated group of 20
        rows or more gets its own. With 1, any group may be a cluster.
    affinity : {"auto", "nearest_neighbors", "rbf", "precomputed"}, default="auto"
        The graph: each distinct row's neighbours; ``exp(-|x_i - x_j|^2 / (2 sigma^2))``; or `X`
        itself, dense or sparse, without its diagonal. "auto" is "rbf" where `sigma` is a number,
        and otherwise "nearest_neighbors".
    n_neighbors : int or "auto", default="auto"
        For "nearest_neighbors". "auto" takes 20, or fewer for small clusters and thin curves.
    sigma : float or "auto", default="auto"
        For "rbf": the kernel's width. "auto" takes the width with the best `score`. On
        high-dimensional data only each row's strongest weights are kept, as in `SpectralMoons`,
        unless ``assign_labels="cut"``.
    metric : {"euclidean", "cosine"}, default="euclidean"
        "cosine" scales each row to length 1 first. Not used with "precomputed".
    assign_labels : {"auto", "cut", "diffusion"}, default="auto"
        The least cut that is found, or k-means on the diffusion map. "auto" takes the cut on
        low-dimensional data (up to three features, or curves and surfaces in more), and otherwise
        whichever of the two scores higher.
    refine : bool, default=True
        Whether to improve the first labels. Nodes move between clusters while the cut falls. With
        diffusion, unless the graph is precomputed, it is :class:`LloydKMeans`' ``refine`` instead.
    n_init : int, default=3
        The number of k-means starts. With diffusion, each uses a different diffusion time.
    verbose : int or bool, default=0
        Whether to show a progress bar.
    random_state : int, RandomState, Generator or None, default=None
        Seeds k-means and, on large data, the sample of rows that stands in for the rest.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster. Lazy after a Dask fit, and then left out of pickles.
    n_clusters_ : int
        The number of clusters found.
    cluster_counts_, cluster_count_scores_ : ndarray
        With ``n_clusters="auto"``, the counts tried and their scores. Higher is better.
    levels_ : ndarray of shape (n_levels,)
        With ``n_clusters="auto"``, up to four plausible numbers of clusters, from coarse to
        fine, including `n_clusters_`.
    assign_labels_ : {"cut", "diffusion"}
        The method that gave the labels.
    ncut_ : float
        The normalized cut of the labels on `affinity_matrix_`.
    affinity_matrix_ : ndarray or sparse array of shape (n_nodes, n_nodes)
        The weights W. The nodes are the rows, or `representatives_` where those exist. With "rbf"
        and up to 1,000 rows it is the whole kernel, whatever part of it was solved. A precomputed
        graph is scaled by `sample_weight` on both sides, and loses its nodes of weight 0.
    degrees_ : ndarray of shape (n_nodes,)
        The diagonal of D.
    eigenvalues_ : ndarray
        The smallest, ascending: those used and three more, which show the eigengap.
    embedding_ : ndarray of shape (n_samples, n_clusters)
        The eigenvectors y, from the first, of the graph without its outlying rows.
    n_connected_components_ : int
        The graph's components.
    n_neighbors_ : int
        With "nearest_neighbors", the count used.
    sigma_ : float
        With "rbf", the width used.
    sigmas_, sigma_scores_ : ndarray
        With "rbf" and ``sigma="auto"``, the widths tried, ascending, and their scores.
    representatives_ : ndarray or sparse array of shape (n_nodes, n_features)
        The graph's nodes, where they are not simply the rows: with "rbf" above 1,000 rows; with
        "nearest_neighbors" above 200,000, except for dense rows in memory with 32 features or
        more; and if some rows have weight 0.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, where they all are strings.

    See Also
    --------
    SpectralMoons : One Gaussian width, and the textbook Laplacians.
    image_graph : The pixel graph of an image, for ``affinity="precomputed"``.

    References
    ----------
    The neighbour graph's weights, the choices of the method and of the count, and the handling of
    small groups are our own.

    .. [1] Shi and Malik, "Normalized cuts and image segmentation", IEEE TPAMI, 2000.
    .. [2] Coifman and Lafon, "Diffusion maps", Applied and Computational Harmonic Analysis, 2006.
    .. [3] Zelnik-Manor and Perona, "Self-tuning spectral clustering", NIPS 2004.
    .. [4] Dhillon, Guan and Kulis, "Weighted graph cuts without eigenvectors", IEEE TPAMI, 2007.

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

    assign_labels_: str
    ncut_: float
    affinity_matrix_: Any
    degrees_: np.ndarray
    n_neighbors_: int
    representatives_: Any

    def __init__(
        self,
        n_clusters: int | Literal["auto"] = 2,
        *,
        max_clusters: int = MAX_CLUSTERS,
        min_cluster_size: float | Literal["auto"] = "auto",
        affinity: Literal["auto", "nearest_neighbors", "rbf", "precomputed"] = "auto",
        n_neighbors: int | Literal["auto"] = "auto",
        sigma: float | Literal["auto"] = "auto",
        metric: Literal["euclidean", "cosine"] = "euclidean",
        assign_labels: Literal["auto", "cut", "diffusion"] = "auto",
        refine: bool = True,
        n_init: int = 3,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.max_clusters = max_clusters
        self.min_cluster_size = min_cluster_size
        self.affinity = affinity
        self.n_neighbors = n_neighbors
        self.sigma = sigma
        self.metric = metric
        self.assign_labels = assign_labels
        self.refine = refine
        self.n_init = n_init
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows, or the nodes of a precomputed graph.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
            The rows, or a square matrix of non-negative weights. One that is not symmetric is
            averaged with its transpose, with a warning.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts as the row twice, and a row of weight 0 is labelled by `predict`.
            With ``n_clusters="auto"`` only the weights' ratios matter.

        Returns
        -------
        self
        """
        with self._fitting_steps() as tick:
            if check_choice(self.affinity, "affinity", _AFFINITIES) == "precomputed":
                clustering = self._fit_network(X, sample_weight, tick)
            else:
                clustering = self._fit_rows(X, sample_weight, tick)
            self._describe_graph(clustering)
        return self

    score = available_if(_has_rows)(SpectralEstimator.score)
    score_samples = available_if(_has_rows)(SpectralEstimator.score_samples)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.affinity == "precomputed"
        return tags

    def _upgrade_format_1(self) -> None:
        super()._upgrade_format_1()
        self.assign_labels = "cut"
        if not self.__sklearn_is_fitted__():
            return
        self.assign_labels_, labels = "cut", self._node_labels
        if self._is_cosine and self._nodes is not None:
            self._nodes = directions(self._nodes)
        # Format 1 does not say which rows were the nodes. Where their embeddings cannot tell,
        # any row of a node's cluster stands in.
        rows = np.arange(len(self.labels_))
        rows = rows if len(rows) == len(labels) else distinct_rows(self.embedding_).first
        if not np.array_equal(self.labels_[rows], labels):
            rows = np.unique(self.labels_, return_index=True)[1][labels]
        self._node_embedding = self.embedding_[rows]

    def _fit_network(self, X: Any, sample_weight: Any, tick: Tick) -> GraphClustering:
        refuse_dask(self, X, "Compute the affinity matrix first.")
        W = copy_network(X, "NormalizedCut")
        check_features(self, X, W.shape[0], reset=True)
        weights = check_weights(1 if sample_weight is None else sample_weight, W.shape[0])
        if weights is None or not weights.any():
            refuse_zero_weight()
        options = self._options(Blocks(Block(W, weights)))
        clustering = cluster_network(W, weights * self._mass_scale, options, tick)
        self._keep(clustering, X, W.dtype)
        return clustering

    def _options(self, blocks: Blocks) -> Options:
        method = check_choice(self.assign_labels, "assign_labels", ("auto", "cut", "diffusion"))
        has_width = self.affinity == "rbf" or (self.affinity == "auto" and self.sigma != "auto")
        options, refine = super()._options(blocks), check_flag(self.refine, "refine")
        return options._replace(
            is_gaussian=has_width, n_neighbors=self._neighbor_count(), method=method, refine=refine
        )

    def _neighbor_count(self) -> int | None:
        if isinstance(self.n_neighbors, str):
            check_choice(self.n_neighbors, "n_neighbors", ("auto",))
            return None
        return check_integer(self.n_neighbors, "n_neighbors")

    def _describe_graph(self, clustering: GraphClustering) -> None:
        """Describe the graph: that of the rows where that is cheap, or else of the nodes."""
        fit, row_nodes = clustering.fit, clustering.row_nodes
        W, labels, points = fit.graph.W, fit.graph_labels, fit.graph.points
        if points is None:
            labels = self._node_labels[self._node_masses > 0]
        elif row_nodes is None or (fit.sigma and len(row_nodes) > approximation.MAX_EXACT_NODES):
            self.representatives_ = points[:, : self.n_features_in_]  # Cosine adds a feature.
        elif fit.sigma:
            W = whole_gaussian_graph(clustering.nodes.points[row_nodes], fit.sigma)
            labels = self._node_labels[row_nodes]
        elif fit.graph.owners is not None:
            W = spread_over_copies(W, fit.graph.owners[row_nodes])
            labels = self._node_labels[row_nodes]
        if fit.n_neighbors is not None:
            self.n_neighbors_ = fit.n_neighbors
        self.affinity_matrix_, self.degrees_ = W, W.sum(axis=1, dtype=np.float64)
        self.ncut_, self.assign_labels_ = ncut_value(W, labels), fit.labelling.method

    def _predict(self, X: Points) -> np.ndarray:
        if self._nodes is None:
            return extension.strongest_labels(self._affinities(X), self._node_labels)
        return super()._predict(X)

    def _confidence(self, X: Points) -> np.ndarray:
        if self._nodes is None:
            totals = extension.cluster_affinities(self._affinities(X), self._node_labels)
            return totals.max(axis=1) / np.where(totals.any(axis=1), totals.sum(axis=1), 1)
        return super()._confidence(X)

    def _embed_rows(self, X: Points) -> np.ndarray:
        if self._nodes is None:
            return extension.nystrom(self._affinities(X), self._node_embedding, self.eigenvalues_)
        return super()._embed_rows(X)

    def _affinities(self, X: Points) -> Points:
        """Return new rows' affinities to the training nodes, each as often as its mass."""
        X, masses = check_affinities(X), self._node_masses
        return X if (masses == 1).all() else X @ sparse.diags_array(masses / masses.max())
