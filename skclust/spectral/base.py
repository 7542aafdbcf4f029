"""What the two spectral estimators share: the nodes that they keep, and answers for new rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from numbers import Integral
from operator import add
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from skclust._core.blocks import Block, Blocks, check_blocks
from skclust._core.cluster_count import (
    MAX_CLUSTERS,
    check_cluster_count,
    check_size_or_auto,
    keep_cluster_curve,
)
from skclust._core.estimator import Estimator
from skclust._core.metric import cosine_from_squares, directions
from skclust._core.neighbors import NeighborIndex, Neighbors, closeness
from skclust._core.parameters import (
    check_choice,
    check_integer,
    check_number_or_auto,
    check_verbose,
    make_generator,
)
from skclust._core.progress import Tick, progress
from skclust._core.public import warn
from skclust._core.validation import Points, is_dask
from skclust._graph.samples import gather, scored_sample
from skclust._graph.score import graph_score
from skclust.spectral import extension
from skclust.spectral.graphs.gaussian import FAINT_WEIGHT
from skclust.spectral.graphs.node_graph import node_graph
from skclust.spectral.pipeline import GraphClustering, cluster_rows
from skclust.spectral.recipes import Options
from skclust.spectral.search import GraphFit

# A search takes the first of equal scores. That should not be a graph in too many pieces.
_TIE_BREAK = 1e-10


class SpectralEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """A clusterer that answers for new rows from the labelled nodes of its graph."""

    n_clusters: Any
    max_clusters: int
    min_cluster_size: Any
    sigma: Any
    metric: Any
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
    levels_: np.ndarray
    sigma_: float
    sigmas_: np.ndarray
    sigma_scores_: np.ndarray

    _nodes: Any  # The nodes' points. A network's have none.
    _node_labels: np.ndarray

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and return ``labels_``. The arguments are those of :meth:`fit`."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self.fit(X, **weights).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and return the rows' embedding. The arguments are those of :meth:`fit`."""
        self.fit_predict(X, sample_weight=sample_weight)
        return self._embed(X) if self._nodes is None else self.embedding_.copy()

    def predict(self, X: Any) -> np.ndarray:
        """Give each row the label of the nearest training rows, or of the sample that was kept.

        On low-dimensional data the nearest decides, and otherwise the nearest few vote, weighted
        by nearness. With a precomputed graph, a row joins the cluster it has most affinity to.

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

    def confidence(self, X: Any) -> np.ndarray:
        """Return the fraction of each row's nearest training rows that have its predicted label.

        It is 1 inside a cluster, and falls towards a border. A row that equals a training row
        does not count itself. With a precomputed graph, it is the fraction of the row's affinity.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
            The rows, or with a precomputed graph their affinities to the training nodes.

        Returns
        -------
        ndarray of shape (n_samples,)
            Values from 0 to 1, lazy for Dask input.

        See Also
        --------
        score_samples : Flags the rows that lie far from every cluster.
        """
        return self._map_rows(X, type(self)._confidence, np.float64)

    def score_samples(self, X: Any) -> np.ndarray:
        """Return minus each row's mean distance to its five nearest training rows.

        Low values mark rows that fit no cluster. A row that equals a training row does not count
        itself, so a low quantile of the training rows' values is a fair threshold for new rows.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The values, under `metric`. They are lazy for Dask input.
        """
        return self._map_rows(X, type(self)._closeness, np.float64)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Score the clusters on a neighbour graph of the training rows and `X`. Higher is better.

        The graph does not depend on `sigma` or `n_neighbors`, so a search can compare those, and
        cluster counts, without labels.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
            The rows to score. Each is labelled by its strongest path to a training row.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights.

        Returns
        -------
        float
        """
        self._check_fitted()
        blocks, k = check_blocks(self, X, sample_weight, reset=False), self._n_clusters
        rows, weights = gather(blocks, scored_sample(blocks.n_rows))
        rows, weights = self._mapped(rows[np.flatnonzero(weights)]), weights[weights > 0]
        masses = np.append(self._node_masses, weights * self._mass_scale)
        score = graph_score(self._nodes, self._node_labels, rows, self._label, k, masses=masses)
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
        state = {key: value for key, value in super().__getstate__().items() if key != "_index"}
        if "_node_labels" in state:  # A byte or two holds each.
            state["_node_labels"] = self._node_labels.astype(np.min_scalar_type(self.n_clusters_))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_nodes" in state:
            self._node_labels = self._node_labels.astype(np.intp)
            self._index_nodes()

    def _index_nodes(self) -> None:
        self._index: Any = None if self._nodes is None else NeighborIndex(self._nodes)

    def _upgrade_format_1(self) -> None:
        self.max_clusters, self.min_cluster_size = MAX_CLUSTERS, 1
        if self.__sklearn_is_fitted__():
            self.n_clusters_, self._votes = int(self._node_labels.max()) + 1, False

    def _upgrade_format_2(self) -> None:
        if self.__sklearn_is_fitted__():
            self._node_masses, self._mass_scale = np.ones(len(self._node_labels)), 1.0

    @contextmanager
    def _fitting_steps(self) -> Iterator[Tick]:
        show = check_verbose(self.verbose)
        with self._fitting(), progress(show, type(self).__name__, "steps") as tick:
            metric = check_choice(self.metric, "metric", ("euclidean", "cosine"))
            self._is_cosine = metric == "cosine"
            yield tick

    def _fit_rows(self, X: Any, sample_weight: Any, tick: Tick) -> GraphClustering:
        """Run the pipeline on rows, and keep the result."""
        blocks = check_blocks(self, X, sample_weight, reset=True)
        options = self._options(blocks)
        rows = blocks.converted(partial(_prepared, self._mass_scale, self._is_cosine))
        clustering = cluster_rows(rows, options, tick)
        self._keep(clustering, X, blocks.dtype)
        return clustering

    def _options(self, blocks: Blocks) -> Options:
        """Check the shared parameters, and set the factor from weights to masses."""
        k, is_auto = check_cluster_count(self.n_clusters, self.max_clusters, blocks.n_rows)
        total, n_weighted = blocks.summarise(_weight_totals, add)
        self._mass_scale = _mass_scale(total / n_weighted, is_auto)
        size = check_size_or_auto(self.min_cluster_size, "min_cluster_size", total, float)
        if isinstance(self.min_cluster_size, Integral) and size == 1:
            size = 0
        if size and size * (1 if is_auto else k) > total:
            raise ValueError(
                f"n_samples={blocks.n_rows}, of total weight {total:g}, is too few for n_clusters="
                f"{self.n_clusters!r} with min_cluster_size={size:g} each."
            )
        min_mass = size and size * self._mass_scale
        sigma = check_number_or_auto(self.sigma, "sigma", positive=True)
        seed = int(make_generator(self.random_state).integers(np.iinfo(np.int32).max + 1))
        return Options(k, is_auto, min_mass, sigma, check_integer(self.n_init, "n_init"), seed)

    def _keep(self, clustering: GraphClustering, X: Any, dtype: np.dtype) -> None:
        """Copy the fitted attributes from a result, and warn where it falls short."""
        fit, labelling = clustering.fit, clustering.fit.labelling
        if count := clustering.found_count:
            keep_cluster_curve(self, np.arange(len(count.scores)) + 1, count.scores)
        if fit.sigma:
            self.sigma_ = fit.sigma
        if fit.width_scores:
            self.sigmas_, self.sigma_scores_ = np.array(sorted(fit.width_scores.items())).T
        used, self._node_labels = np.unique(labelling.labels, return_inverse=True)
        self._nodes, self._node_masses = clustering.nodes.points, clustering.nodes.masses
        self._node_embedding, self._votes = labelling.embedding, clustering.votes
        self._index_nodes()
        self._n_clusters, self.n_clusters_ = clustering.n_clusters, len(used)
        self.eigenvalues_ = labelling.eigenvalues
        if count:  # A size limit can leave fewer clusters than were counted.
            self.levels_ = np.union1d(count.levels[count.levels != self._n_clusters], len(used))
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
            has_all_pairs = fit.recipe.is_low_dimensional
            advice = f"a larger {'sigma' if has_all_pairs else 'n_clusters'} avoids that."
            if graph.adjacency.masses.min() <= FAINT_WEIGHT:  # A remote row's edge does not count.
                graph = node_graph(graph.W * (graph.W > FAINT_WEIGHT), graph.masses)
        components = graph.traversal.components
        count = self.n_connected_components_ = int(components.max()) + 1
        are_shared = count > self._n_clusters
        if self._nodes is None and count > 1:
            advice = "nodes with no path to a cluster join the largest."
            pairs = np.unique(
                components * self.n_clusters_ + self._node_labels[self._node_masses > 0]
            )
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
        return directions(X) if self._is_cosine else X

    def _predict(self, X: Points) -> np.ndarray:
        return self._label(self._mapped(X))

    def _label(self, rows: Points) -> np.ndarray:
        return extension.label_rows(self._index, self._node_labels, rows, self._votes)

    def _confidence(self, X: Points) -> np.ndarray:
        rows, nodes = self._mapped(X), (self._index, self._node_labels, self._node_masses)
        return extension.vote_shares(*nodes, rows, self._label(rows))

    def _closeness(self, X: Points) -> np.ndarray:
        def query(count: int) -> Neighbors:
            distances, indices = self._index.query(count, self._mapped(X))
            return Neighbors(
                cosine_from_squares(distances**2) if self._is_cosine else distances, indices
            )

        return closeness(query, len(self._node_masses), self._node_masses)

    def _embed(self, X: Any) -> Any:
        """Transform, whatever container ``set_output`` asks for."""
        return self._map_rows(X, type(self)._embed_rows, None, lambda: self._n_features_out)

    def _embed_rows(self, X: Points) -> np.ndarray:
        sigma = getattr(self, "sigma_", None)
        return extension.embed(self._index, self._node_embedding, sigma, self._mapped(X))


def _weight_totals(block: Block) -> np.ndarray:
    """Return the rows' weight, and how many have any."""
    n_weighted = block.X.shape[0] if block.weights is None else np.count_nonzero(block.weights)
    return np.array([block.total_weight(), n_weighted])


def _mass_scale(mean_weight: float, finds_count: bool) -> float:
    """Return the factor that makes weights count as rows, so that built-in sizes apply to them.

    Survey weights are no evidence of clusters, so for a count only their ratios are kept.
    """
    mean_mass = 1 if finds_count else np.clip(mean_weight, 1, 1 / np.finfo(float).eps)
    return float(mean_mass / mean_weight)


def _prepared(mass_scale: float, is_cosine: bool, block: Block) -> Block:
    """Return rows whose Euclidean distances rank as the metric's do, with their masses."""
    masses = None if block.weights is None else block.weights * mass_scale
    return block._replace(X=directions(block.X) if is_cosine else block.X, weights=masses)
