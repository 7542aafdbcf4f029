"""What the two spectral estimators share: the nodes that they keep, and answers for new rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from skclust._core.blocks import check_blocks
from skclust._core.cluster_count import (
    MAX_CLUSTERS,
    check_cluster_count,
    check_size_or_auto,
    keep_cluster_curve,
)
from skclust._core.estimator import Estimator
from skclust._core.neighbors import NeighborIndex
from skclust._core.parameters import (
    check_integer,
    check_number_or_auto,
    check_verbose,
    make_generator,
)
from skclust._core.progress import Tick, progress
from skclust._core.public import warn
from skclust._core.validation import Points, is_dask
from skclust._graph.score import graph_score, scored_rows
from skclust.spectral import extension
from skclust.spectral.graphs.gaussian import FAINT_WEIGHT
from skclust.spectral.graphs.node_graph import node_graph
from skclust.spectral.pipeline import Clustering, GraphFit
from skclust.spectral.recipes import Options

# A search takes the first of equal scores. That should not be a graph in too many pieces.
_TIE_BREAK = 1e-10


class SpectralEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """A clusterer that answers for new rows from the labelled nodes of its graph."""

    n_clusters: Any
    max_clusters: int
    min_cluster_size: Any
    sigma: Any
    n_init: int
    verbose: int
    random_state: Any

    labels_: np.ndarray
    embedding_: np.ndarray
    eigenvalues_: np.ndarray
    n_clusters_: int
    n_connected_components_: int
    cluster_counts_: np.ndarray
    cluster_count_scores_: np.ndarray
    sigma_: float
    sigmas_: np.ndarray
    sigma_scores_: np.ndarray

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Cluster the rows, and return their embedding."""
        self.fit(X)
        return self._embed(X) if self._nodes is None else self.embedding_.copy()

    def predict(self, X: Any) -> np.ndarray:
        """Give each row the label of the nearest training rows, or representatives.

        On shapes the nearest decides, and in more dimensions 8 vote, weighted by nearness.
        With a precomputed graph, a row joins the cluster that it has most affinity to.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
            The rows, or with a precomputed graph their affinities to the training nodes.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels, lazy for Dask input.
        """
        return self._map_rows(X, type(self)._predict, np.intp)

    def transform(self, X: Any) -> np.ndarray:
        """Embed each row at a weighted mean of its nearest training rows' embeddings.

        A row that equals a training row gets exactly that row's embedding.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
            The rows, or with a precomputed graph their affinities to the training nodes.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The embedding, lazy for Dask input.
        """
        return self._embed(X)

    def score(self, X: Any, y: Any = None) -> float:
        """Score the clusters on a neighbour graph of the training rows and `X`. Higher is better.

        The graph does not depend on the parameters, so a search can compare widths and cluster
        counts without labels.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
            The rows, which take the labels that spread to them along the graph.
        y : ignored

        Returns
        -------
        float
        """
        self._check_fitted()
        rows, k = self._mapped(scored_rows(check_blocks(self, X, reset=False))), self._n_clusters
        score = graph_score(self._nodes, self._node_labels, rows, self._label, k)
        return score - _TIE_BREAK * max(0, 1 - k / self.n_connected_components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return self._node_embedding.shape[1]

    def __getstate__(self) -> dict[str, Any]:
        # The index only speeds predictions up, and its layout may change between releases.
        return {key: value for key, value in super().__getstate__().items() if key != "_index"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_nodes" in state:
            self._index_nodes()

    def _index_nodes(self) -> None:
        self._index: Any = None if self._nodes is None else NeighborIndex(self._nodes)

    def _upgrade_format_1(self) -> None:
        self.max_clusters, self.min_cluster_size = MAX_CLUSTERS, 1
        if self.__sklearn_is_fitted__():
            self.n_clusters_, self._votes = int(self._node_labels.max()) + 1, False

    @contextmanager
    def _fitting_steps(self) -> Iterator[Tick]:
        show = check_verbose(self.verbose)
        with self._fitting(), progress(show, type(self).__name__, "steps") as tick:
            yield tick

    def _options(self, n_rows: int) -> Options:
        """Check the shared parameters."""
        k, is_auto = check_cluster_count(self.n_clusters, self.max_clusters, n_rows)
        min_size = check_size_or_auto(self.min_cluster_size, "min_cluster_size", n_rows)
        if min_size and min_size * (1 if is_auto else k) > n_rows:
            raise ValueError(
                f"n_samples={n_rows} is too few for n_clusters={self.n_clusters!r} with "
                f"min_cluster_size={min_size} rows each."
            )
        sigma = check_number_or_auto(self.sigma, "sigma", positive=True)
        seed = int(make_generator(self.random_state).integers(2**31))
        return Options(k, is_auto, min_size, sigma, check_integer(self.n_init, "n_init"), seed)

    def _keep(self, clustering: Clustering, X: Any, dtype: np.dtype) -> None:
        """Copy the fitted attributes from a result, and warn where it falls short."""
        fit, labelling, scores = clustering.fit, clustering.fit.labelling, clustering.count_scores
        if scores is not None:
            keep_cluster_curve(self, np.arange(len(scores)) + 1, scores)
        if fit.sigma:
            self.sigma_ = fit.sigma
        if fit.width_scores:
            self.sigmas_, self.sigma_scores_ = np.array(sorted(fit.width_scores.items())).T
        used, self._node_labels = np.unique(labelling.labels, return_inverse=True)
        self._nodes, self._node_embedding = clustering.points, labelling.embedding
        self._index_nodes()
        self._votes = not fit.recipe.is_low_dimensional
        self._n_clusters, self.n_clusters_ = clustering.n_clusters, len(used)
        self.eigenvalues_ = labelling.eigenvalues
        if len(used) < self._n_clusters:
            too_few_rows = len(labelling.labels) < self._n_clusters
            cause = "distinct rows" if too_few_rows else "distinct clusters of a permitted size"
            message = f"Found only {len(used)} {cause}, fewer than n_clusters={self._n_clusters}."
            warn(message, ConvergenceWarning)
        self._count_components(fit)
        self._answer_for_training_rows(X, dtype, clustering.row_nodes)

    def _count_components(self, fit: GraphFit) -> None:
        """Record their number, and warn where some had to share a cluster for want of edges."""
        graph, advice = fit.graph, "more neighbours join them."
        if fit.sigma:
            remedy = "with a named laplacian, a" if fit.recipe.uses_transitions else "a"
            advice = f"{remedy} larger sigma joins them."
            if graph.adjacency.masses.min() <= FAINT_WEIGHT:  # A remote row's edge does not count.
                graph = node_graph(graph.W * (graph.W > FAINT_WEIGHT), graph.masses)
        components = graph.traversal.components
        count = self.n_connected_components_ = int(components.max()) + 1
        are_shared = count > self._n_clusters
        if self._nodes is None and count > 1:
            advice = "nodes with no path to a cluster join the largest."
            pairs = np.unique(components * self.n_clusters_ + self._node_labels)
            are_shared = len(pairs) > self.n_clusters_
        if are_shared:
            warn(
                f"The graph has {count} connected components, and with n_clusters="
                f"{self._n_clusters} some share a cluster. Graph is not fully connected: {advice}"
            )

    def _answer_for_training_rows(
        self, X: Any, dtype: np.dtype, rows_to_nodes: np.ndarray | None
    ) -> None:
        """Set `labels_` and `embedding_`."""
        largest = np.finfo(dtype).max / 2  # A node of vanishing degree can have a vast entry.
        self._node_embedding = self._node_embedding.clip(-largest, largest).astype(dtype)
        if rows_to_nodes is None or is_dask(X):
            self.labels_, self.embedding_ = self.predict(X), self._embed(X)
        else:
            self.labels_ = self._node_labels[rows_to_nodes]
            self.embedding_ = self._node_embedding[rows_to_nodes]

    def _mapped(self, X: Points) -> Points:
        """Return new rows as the nodes were made from the training rows."""
        return X

    def _predict(self, X: Points) -> np.ndarray:
        return self._label(self._mapped(X))

    def _label(self, rows: Points) -> np.ndarray:
        label = extension.voted_labels if self._votes else extension.nearest_labels
        return label(self._index, self._node_labels, rows)

    def _embed(self, X: Any) -> Any:
        """Transform, whatever container ``set_output`` asks for."""
        return self._map_rows(X, type(self)._embed_rows, None, lambda: self._n_features_out)

    def _embed_rows(self, X: Points) -> np.ndarray:
        sigma = getattr(self, "sigma_", None)
        return extension.embed(self._index, self._node_embedding, sigma, self._mapped(X))
