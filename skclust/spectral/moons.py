"""SpectralMoons: spectral clustering with one Gaussian width."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from skclust._core.blocks import check_blocks
from skclust._core.parameters import (
    check_choice,
    check_flag,
    check_integer,
    check_n_clusters,
    make_generator,
)
from skclust._core.validation import Points, is_dask
from skclust._graph.affinity import laplacian_matrix, whole_gaussian_graph
from skclust.spectral._base import SpectralEstimator
from skclust.spectral.extension import embed
from skclust.spectral.gaussian import MAX_EXACT_NODES
from skclust.spectral.recipes import KMeansRecipe, draw_seed
from skclust.spectral.representatives import represent

_LAPLACIANS = ("symmetric", "random_walk", "unnormalized")


class SpectralMoons(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SpectralEstimator):
    """Spectral clustering with one Gaussian width, which it can choose itself.

    Joins the rows by ``w_ij = exp(-|x_i - x_j|^2 / (2 sigma^2))``, with ``w_ii = 0``, and runs
    k-means on the eigenvectors of the graph's Laplacian. Up to 1,000 distinct rows are solved
    exactly, and more through a sparse graph or weighted representatives.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters.
    sigma : float or "auto", default="auto"
        The kernel's width, in the data's units: ``1 / sqrt(2 gamma)`` for scikit-learn's
        ``gamma``. "auto" takes the width with the best `score`, and the largest among ties.
    laplacian : {"symmetric", "random_walk", "unnormalized"}, default="symmetric"
        ``I - D^-1/2 W D^-1/2``, ``I - D^-1 W`` or ``D - W``. With the first, k-means sees each
        row of the embedding scaled to length 1.
    n_components : int, default=None
        The number of eigenvectors in the embedding. None means `n_clusters`.
    drop_first : bool, default=False
        Whether the embedding starts at the second eigenvector.
    n_init : int, default=3
        The number of k-means starts.
    verbose : int or bool, default=0
        Whether to show a progress bar.
    random_state : int, RandomState, Generator or None, default=None
        Seeds k-means and the choice of representatives.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster. Lazy after a Dask fit, and then left out of pickles.
    embedding_ : ndarray of shape (n_samples, n_components)
        The eigenvectors. Lazy where `labels_` is.
    eigenvalues_ : ndarray
        Ascending from the first to three past those used, so that the gap shows.
    sigma_ : float
        The width used. Above 20,000 rows it is no finer than the representatives can resolve.
    sigmas_, sigma_scores_ : ndarray
        With ``sigma="auto"``, the widths tried, ascending, and their scores.
    n_connected_components_ : int
        The graph's components, without the weights that are lost in rounding.
    affinity_matrix_, laplacian_matrix_ : ndarray of shape (n_samples, n_samples)
        W and its Laplacian, for up to 1,000 rows.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, where they all are strings.

    See Also
    --------
    NormalizedCut : Follows the local density, and takes precomputed graphs.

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

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        sigma: float | str = "auto",
        laplacian: str = "symmetric",
        n_components: int | None = None,
        drop_first: bool = False,
        n_init: int = 3,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.sigma = sigma
        self.laplacian = laplacian
        self.n_components = n_components
        self.drop_first = drop_first
        self.n_init = n_init
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
            The rows.
        y : ignored

        Returns
        -------
        self
        """
        with self._fitting():
            blocks = check_blocks(self, X, reset=True)
            recipe = self._recipe(blocks.n_rows)
            nodes, rows_to_nodes = represent(blocks, recipe.n_clusters, recipe.seed)
            solution = self._solve_gaussian(nodes, recipe).solution
            self._node_embedding = solution.embedding.astype(blocks.dtype)
            if rows_to_nodes is None or is_dask(X):
                self.labels_, self.embedding_ = self.predict(X), self._embed(X)
            else:
                self.labels_ = self._node_labels[rows_to_nodes]
                self.embedding_ = self._node_embedding[rows_to_nodes]
            if rows_to_nodes is not None and blocks.n_rows <= MAX_EXACT_NODES:
                W = whole_gaussian_graph(nodes.points[rows_to_nodes], self.sigma_)
                self.affinity_matrix_ = W
                self.laplacian_matrix_ = laplacian_matrix(W, recipe.laplacian)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Cluster the rows, and return a copy of `embedding_`."""
        return self.fit(X).embedding_.copy()

    def predict(self, X: Any) -> Any:
        """Give each row the label of the nearest training row, or of the nearest representative.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels, lazy for Dask input.
        """
        return self._map_rows(X, SpectralMoons._predict, np.intp)

    def transform(self, X: Any) -> Any:
        """Embed each row at the Gaussian mean of its nearest training rows' embeddings.

        A row that equals a training row gets exactly that row's embedding.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The embedding, lazy for Dask input.
        """
        return self._embed(X)

    def score(self, X: Any, y: Any = None) -> float:
        """Return ``lambda_{k+1} - Ncut`` on a neighbour graph of the training rows and `X`.

        Higher is better. The graph does not depend on the parameters, so a search can compare
        widths and cluster counts without labels.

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
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return self._node_embedding.shape[1]

    def _recipe(self, n_samples: int) -> KMeansRecipe:
        n_clusters = n_components = check_n_clusters(self.n_clusters, n_samples)
        if self.n_components is not None:
            n_components = check_integer(self.n_components, "n_components")
        if n_components > n_samples:
            raise ValueError(f"n_samples={n_samples} should be >= n_components={n_components}.")
        first = int(check_flag(self.drop_first, "drop_first"))
        return KMeansRecipe(
            n_clusters,
            check_choice(self.laplacian, "laplacian", _LAPLACIANS),
            range(first, first + n_components),
            check_integer(self.n_init, "n_init"),
            draw_seed(make_generator(self.random_state)),
        )

    def _embed(self, X: Any) -> Any:
        """Transform, whatever container ``set_output`` asks for."""
        return self._map_rows(X, SpectralMoons._embed_rows, None, lambda: self._n_features_out)

    def _embed_rows(self, X: Points) -> np.ndarray:
        return embed(self._nodes, self._node_embedding, self.sigma_, X)
