"""What the two k-means estimators share."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from skclust._core.blocks import Blocks
from skclust._core.distances import squared_distances
from skclust._core.estimator import Estimator
from skclust._core.memory import check_memory
from skclust._core.parameters import check_choice, check_flag, check_integer, check_number
from skclust._core.tables import dense_rows, spread_sample
from skclust._core.validation import (
    Points,
    as_points,
    check_magnitude,
    check_values,
    largest_magnitude,
)
from skclust.kmeans.history import replay
from skclust.kmeans.lloyd import Clustering, Settings
from skclust.kmeans.nearest import nearest_centers
from skclust.kmeans.seeding import METHODS, Start, draw_starts

_RANDOM_RESTARTS = 10
_CENTER_COPIES = 5  # The start, the last and next centres, their sums, and a search's own.


class BaseKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """Starts, fitted attributes, and predictions from the centres."""

    init: Any
    n_init: int | str
    max_iter: int
    tol: float
    keep_history: bool

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and return ``labels_``. The arguments are those of :meth:`fit`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and return :meth:`transform` of ``X``. The arguments are those of :meth:`fit`."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's nearest centre, the lowest among ties.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_samples, n_features)

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            A lazy Dask array for Dask input.
        """
        return self._map_rows(X, type(self)._label, np.int32, method_checks_values=True)

    def transform(self, X: Any) -> np.ndarray:
        """Return each row's distance to every centre.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_samples, n_features)

        Returns
        -------
        distances : ndarray of shape (n_samples, n_clusters)
            A lazy Dask array for Dask input.
        """
        return self._map_rows(X, type(self)._measure, None, lambda: self._n_features_out)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _centers(self) -> np.ndarray:
        """Return the centres for a kernel, which trusts their shape. Users may have set them."""
        centers = as_points(self.cluster_centers_)
        if centers.shape[1] != self.n_features_in_:
            raise ValueError(
                f"cluster_centers_ has {centers.shape[1]} features, but the model was fitted "
                f"with {self.n_features_in_}."
            )
        return centers

    def _label(self, X: Points) -> np.ndarray:
        # Bad rows show in the labels, which spares a pass over all the values.
        owner = type(self).__name__
        check_values(spread_sample(X) if isinstance(X, np.ndarray) else X, owner)
        labels = nearest_centers(X, self._centers())
        if labels.min() < 0:
            check_values(X, owner)
            raise ValueError("cluster_centers_ must be finite.")
        return labels

    def _measure(self, X: Points) -> np.ndarray:
        return squared_distances(X, self._centers(), root=True)

    def _settings(self) -> Settings:
        return Settings(
            max_iter=check_integer(self.max_iter, "max_iter"),
            tol=check_number(self.tol, "tol"),
            keep_path=check_flag(self.keep_history, "keep_history"),
        )

    def _starts(
        self, X: Any, blocks: Blocks, n_clusters: int, rng: np.random.Generator
    ) -> Iterable[Start]:
        check_memory(
            _CENTER_COPIES * 8 * n_clusters * blocks.n_features,
            f"Fitting {n_clusters:,} dense centres of {blocks.n_features:,} features",
            "Lower n_clusters, or reduce the features first.",
        )
        init, n_init = self.init, None
        if isinstance(self.n_init, str):
            check_choice(self.n_init, "n_init", ["auto"])
        else:
            n_init = check_integer(self.n_init, "n_init")
        if isinstance(init, str):
            check_choice(init, "init", METHODS)
            n_init = n_init or (1 if init == "k-means++" else _RANDOM_RESTARTS)
            return draw_starts(blocks, init, n_clusters, n_init, rng)
        shape = n_clusters, blocks.n_features
        if not callable(init):
            return [_given_start(init, shape, blocks.dtype)]
        data = X if blocks.whole is None else blocks.whole.X.copy()  # The callable may write.
        state = np.random.RandomState(rng.integers(2**32))
        return (
            _given_start(init(data, n_clusters, random_state=state), shape, blocks.dtype)
            for _ in range(n_init or _RANDOM_RESTARTS)
        )

    def _keep(self, X: Any, blocks: Blocks, start: Start, result: Clustering) -> None:
        """Set the fitted attributes that every k-means has."""
        self.cluster_centers_ = result.centers.copy()
        self.inertia_ = result.inertia
        self.n_iter_, self.converged_ = result.descent.n_iter, result.descent.converged
        self.labels_ = self.predict(X) if result.labels is None else result.labels
        if self.keep_history:
            self.history_ = replay(blocks, start, result)


def warn_of_empty_clusters(result: Clustering) -> None:
    """Warn if some centre is nearest to no row."""
    if result.n_occupied < len(result.centers):
        warnings.warn(
            f"Number of distinct clusters ({result.n_occupied}) found smaller than n_clusters "
            f"({len(result.centers)}). X may have too few distinct rows.",
            ConvergenceWarning,
            stacklevel=3,
        )


def _given_start(centers: Any, shape: tuple[int, int], dtype: np.dtype) -> Start:
    try:
        points = as_points(centers)
        check_magnitude(largest_magnitude(points), dtype, fitting=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"init must name a method or give finite centres. {error}") from error
    if points.shape != shape:
        raise ValueError(f"init has shape {points.shape}; (n_clusters, n_features) is {shape}.")
    return Start(dense_rows(points, slice(None)).astype(np.float64))
