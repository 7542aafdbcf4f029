"""SpectralMoons: spectral clustering with one Gaussian width."""

from typing import Any, Literal, Self

import numpy as np

from skclust._core.blocks import Blocks
from skclust._core.cluster_count import MAX_CLUSTERS
from skclust._core.parameters import check_choice, check_flag, check_integer
from skclust._graph import approximation
from skclust.spectral.base import SpectralEstimator
from skclust.spectral.graphs.gaussian import whole_gaussian_graph
from skclust.spectral.labels.ng_jordan_weiss import laplacian_matrix
from skclust.spectral.recipes import Options, is_textbook

_LAPLACIANS = ("auto", "symmetric", "random_walk", "unnormalized")


class SpectralMoons(SpectralEstimator):
    """Spectral clustering with one Gaussian width, which it can choose itself.

    Joins the rows by ``w_ij = exp(-|x_i - x_j|^2 / (2 sigma^2))``, with ``w_ii = 0``, and runs
    k-means on the eigenvectors of the graph's Laplacian. Above 1,000 distinct rows, or 5,000 if
    `laplacian` is set, the graph is approximated by a sparse one or by a sample of the rows.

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
    sigma : float or "auto", default="auto"
        The kernel's width, in the data's units: ``1 / sqrt(2 gamma)`` for scikit-learn's
        ``gamma``. "auto" takes the width with the best `score`.
    metric : {"euclidean", "cosine"}, default="euclidean"
        "cosine" scales each row to length 1 first, and `sigma` applies to those rows.
    laplacian : {"auto", "symmetric", "random_walk", "unnormalized"}, default="auto"
        "symmetric" is ``I - D^-1/2 W D^-1/2``, and scales the embedded rows to length 1 for
        k-means. "random_walk" is ``I - D^-1 W``, and "unnormalized" is ``D - W``. "auto" is
        "symmetric" on low-dimensional data (up to three features, or curves and surfaces in more).
        On other data it keeps only each row's weights to its 20 nearest neighbours, and labels
        that graph as `NormalizedCut` does. Setting `laplacian`, `n_components` or `drop_first`
        gives the textbook method on any data.
    n_components : int, default=None
        The number of eigenvectors in the embedding. None means `n_clusters`.
    drop_first : bool, default=False
        Whether the embedding starts at the second eigenvector.
    n_init : int, default=3
        The number of k-means starts.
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
    embedding_ : ndarray of shape (n_samples, n_components)
        The eigenvectors. Lazy where `labels_` is.
    eigenvalues_ : ndarray
        The smallest, ascending: those used and three more, which show the eigengap.
    sigma_ : float
        The width used. Above 20,000 rows it is at least the spacing of the sampled rows.
    sigmas_, sigma_scores_ : ndarray
        With ``sigma="auto"``, the widths tried, ascending, and their scores.
    n_connected_components_ : int
        The graph's components, without the weights that are lost in rounding.
    affinity_matrix_, laplacian_matrix_ : ndarray of shape (n_samples, n_samples)
        The whole W and its Laplacian, for up to 1,000 rows. Where ``laplacian="auto"`` keeps only
        the neighbours, `eigenvalues_` and `embedding_` belong to that graph instead.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, where they all are strings.

    See Also
    --------
    NormalizedCut : Follows the local density, and takes precomputed graphs.

    References
    ----------
    The choices of the width and of the count, and the handling of small groups, are our own.

    .. [1] Ng, Jordan and Weiss, "On spectral clustering: analysis and an algorithm", NIPS 2001.
    .. [2] von Luxburg, "A tutorial on spectral clustering", Statistics and Computing, 2007.
    .. [3] Coifman and Lafon, "Diffusion maps", Applied and Computational Harmonic Analysis, 2006.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from skclust import SpectralMoons
    >>> from skclust.metrics import clustering_accuracy
    >>> X, y = make_moons(300, noise=0.05, random_state=0)
    >>> model = SpectralMoons(random_state=0).fit(X)
    >>> clustering_accuracy(y, model.labels_)
    1.0
    >>> model.transform([[0.0, 1.0]]).shape
    (1, 2)
    """

    affinity_matrix_: np.ndarray
    laplacian_matrix_: np.ndarray

    def __init__(
        self,
        n_clusters: int | Literal["auto"] = 2,
        *,
        max_clusters: int = MAX_CLUSTERS,
        min_cluster_size: float | Literal["auto"] = "auto",
        sigma: float | Literal["auto"] = "auto",
        metric: Literal["euclidean", "cosine"] = "euclidean",
        laplacian: Literal["auto", "symmetric", "random_walk", "unnormalized"] = "auto",
        n_components: int | None = None,
        drop_first: bool = False,
        n_init: int = 3,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.max_clusters = max_clusters
        self.min_cluster_size = min_cluster_size
        self.sigma = sigma
        self.metric = metric
        self.laplacian = laplacian
        self.n_components = n_components
        self.drop_first = drop_first
        self.n_init = n_init
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
            The rows.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts as the row twice, and a row of weight 0 is labelled by `predict`.
            With ``n_clusters="auto"`` only the weights' ratios matter.

        Returns
        -------
        self
        """
        with self._fitting_steps() as tick:
            nodes, row_nodes, *_ = self._fit_rows(X, sample_weight, tick)
            if row_nodes is not None and len(row_nodes) <= approximation.MAX_EXACT_NODES:
                W = whole_gaussian_graph(nodes.points[row_nodes], self.sigma_)
                laplacian = "symmetric" if self.laplacian == "auto" else self.laplacian
                self.affinity_matrix_, self.laplacian_matrix_ = W, laplacian_matrix(W, laplacian)
        return self

    def _upgrade_format_2(self) -> None:
        super()._upgrade_format_2()
        self.metric, self._is_cosine = "euclidean", False

    def _options(self, blocks: Blocks) -> Options:
        options, n_columns, n_rows = super()._options(blocks), None, blocks.n_rows
        if self.n_components is not None:
            n_columns = check_integer(self.n_components, "n_components")
            if n_columns > n_rows:
                raise ValueError(f"n_samples={n_rows} should be >= n_components={n_columns}.")
        laplacian = check_choice(self.laplacian, "laplacian", _LAPLACIANS)
        options = options._replace(
            method="kmeans",
            laplacian=None if laplacian == "auto" else laplacian,
            first_column=int(check_flag(self.drop_first, "drop_first")),
            n_columns=n_columns,
        )
        return options._replace(min_mass=options.min_mass or 0) if is_textbook(options) else options
