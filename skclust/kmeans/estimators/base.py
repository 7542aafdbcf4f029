"""What the k-means estimators have in common."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from skclust._core.blocks import Blocks
from skclust._core.distances import squared_distances
from skclust._core.estimator import Estimator
from skclust._core.memory import check_memory
from skclust._core.metric import cosine_distances, cosine_from_squares
from skclust._core.parameters import check_choice, check_integer, check_number
from skclust._core.progress import Tick
from skclust._core.public import warn
from skclust._core.tables import dense_rows
from skclust._core.units import unit_rows
from skclust._core.validation import (
    Points,
    as_points,
    check_magnitude,
    check_values,
    largest_magnitude,
)
from skclust.kmeans.assign import assign_once, nearest_centers
from skclust.kmeans.assign.exact import row_measurer
from skclust.kmeans.lloyd import Clustering, Settings, unit_centers
from skclust.kmeans.problem import Problem
from skclust.kmeans.seeding.starts import METHODS, Start, draw_starts

# The array types are spelt out, since ``ArrayLike`` would let a misspelt name through.
Init = (
    Literal["k-means++", "random", "random-partition"]
    | NDArray[Any]
    | Sequence[Sequence[float]]
    | Callable[..., ArrayLike]
)
Metric = Literal["euclidean", "cosine"]
Seed = int | np.random.RandomState | np.random.Generator | None

_RANDOM_RESTARTS = 10
_CENTER_COPIES = 4  # The start, the last centres, their sums, and a search's own.


class BaseKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """The metric, starts, fitted attributes, and predictions from the centres."""

    init: Init
    n_init: int | str
    max_iter: int
    tol: float
    metric: Metric

    cluster_centers_: NDArray[np.floating]
    labels_: NDArray[np.int32]
    inertia_: float
    n_iter_: int
    converged_: bool
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]

    _spherical = False  # Whether the last fit used the cosine.

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> NDArray[np.int32]:
        """Fit, and return ``labels_``. The arguments are those of :meth:`fit`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None
    ) -> NDArray[np.floating]:
        """Fit, and return :meth:`transform` of ``X``. The arguments are those of :meth:`fit`."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: Any) -> NDArray[np.int32]:
        """Return each row's nearest centre, the lowest among ties.

        :class:`BalancedKMeans` adds ``prices_`` to the squared distances, but enforces no sizes.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_samples, n_features)

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            A lazy Dask array for Dask input.
        """
        return self._map_rows(X, type(self)._label, np.int32, method_checks_values=True)

    def transform(self, X: Any) -> NDArray[np.floating]:
        """Return each row's distance to every centre: Euclidean, or ``1 - cos`` under the cosine.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_samples, n_features)

        Returns
        -------
        distances : ndarray of shape (n_samples, n_clusters)
            A lazy Dask array for Dask input.
        """
        return self._map_rows(X, type(self)._measure, None, lambda: self._n_features_out)

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """Return minus each row's squared distance, or cosine distance, to its nearest centre.

        Rows with the lowest scores fit no cluster. Size limits play no part.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_samples, n_features)

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            Higher is better. A lazy Dask array for Dask input.
        """
        return self._map_rows(X, BaseKMeans._closeness, np.float64, method_checks_values=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def n_clusters_(self) -> int:
        """The number of centres."""
        return len(self.cluster_centers_)

    @property
    def _n_features_out(self) -> int:
        return self.n_clusters_

    def _centers(self) -> np.ndarray:
        """Return the centres, checked: users may have set them, and kernels check no shapes."""
        centers = as_points(self.cluster_centers_)
        if centers.shape[1] != self.n_features_in_:
            raise ValueError(
                f"cluster_centers_ has {centers.shape[1]} features, but the model was fitted "
                f"with {self.n_features_in_}."
            )
        return centers

    def _euclidean_form(self, X: Points) -> tuple[Points, np.ndarray, np.ndarray | None]:
        """Return rows and centres whose squared distances rank as the fitted metric does.

        Under the cosine both have unit length, and the third item marks the all-zero rows.
        """
        if not self._spherical:
            return X, self._centers(), None
        check_values(X, type(self).__name__)
        units, is_zero = unit_rows(X)
        return units, unit_centers(self._centers()), is_zero

    def _label(self, X: Points) -> np.ndarray:
        rows, centers, _ = self._euclidean_form(X)
        labels = nearest_centers(rows, centers, check_for=type(self).__name__)
        if not np.isfinite(centers[labels[0], 0]):  # Any finite centre would have been nearer.
            raise ValueError("cluster_centers_ must be finite.")
        return labels

    def _measure(self, X: Points) -> np.ndarray:
        if self._spherical:
            return cosine_distances(X, self._centers())
        return squared_distances(X, self._centers(), root=True)

    def _closeness(self, X: Points) -> np.ndarray:
        rows, centers, is_zero = self._euclidean_form(X)
        centers, squares = centers.astype(np.float64, copy=False), np.empty(X.shape[0])
        assign_once(rows, centers, row_measurer(rows, centers, out=squares), type(self).__name__)
        if not np.isfinite(squares[0]):
            raise ValueError("cluster_centers_ must be finite.")
        return -(squares if is_zero is None else np.where(is_zero, 1, cosine_from_squares(squares)))

    def _upgrade_format_2(self) -> None:
        self.__dict__.setdefault("metric", "euclidean")

    def _pose(
        self, blocks: Blocks, tick: Tick, *, weighted: bool = False
    ) -> tuple[Problem, Settings]:
        """Validate the parameters of a run on validated data."""
        settings, compact = self._settings(tick), isinstance(self.init, str)
        problem = Problem(blocks, weighted=weighted, spherical=settings.spherical, compact=compact)
        problem.check_direction()
        tol = settings.tol * (problem.blocks.n_features / problem.n_features)
        return problem, settings._replace(tol=tol)  # Dropped columns have no variance.

    def _settings(self, tick: Tick) -> Settings:
        max_iter, tol = check_integer(self.max_iter, "max_iter"), check_number(self.tol, "tol")
        metric = check_choice(self.metric, "metric", ["euclidean", "cosine"])
        return Settings(max_iter, tol, spherical=metric == "cosine", tick=tick)

    def _check_memory(self, problem: Problem, n_clusters: int) -> None:
        check_memory(
            8 * n_clusters * (problem.n_features + _CENTER_COPIES * problem.blocks.n_features),
            f"Fitting {n_clusters:,} dense centres of {problem.n_features:,} features",
            "Lower n_clusters, or reduce the features first.",
        )

    def _starts(
        self, X: Any, blocks: Blocks, n_clusters: int, settings: Settings, rng: np.random.Generator
    ) -> Iterable[Start]:
        """Validate ``init`` and ``n_init``, and return starts that are drawn only if used."""
        starts = self._raw_starts(X, blocks, n_clusters, settings, rng)
        return directed(starts, settings)

    def _raw_starts(
        self, X: Any, blocks: Blocks, n_clusters: int, settings: Settings, rng: np.random.Generator
    ) -> Iterable[Start]:
        init, n_init = self.init, None
        if isinstance(self.n_init, str):
            check_choice(self.n_init, "n_init", ["auto"])
        else:
            n_init = check_integer(self.n_init, "n_init")
        if isinstance(init, str):
            check_choice(init, "init", METHODS)
            n_init = n_init or (1 if init == "k-means++" else _RANDOM_RESTARTS)
            return draw_starts(blocks, init, n_clusters, n_init, rng, settings)
        shape = n_clusters, blocks.n_features
        if not callable(init):
            if n_init and n_init > 1:
                warn(
                    "Explicit initial center position passed: performing only one init in "
                    f"{type(self).__name__} instead of n_init={n_init}.",
                    RuntimeWarning,
                )
            return [_given_start(init, shape, blocks.dtype)]
        data = X if blocks.whole is None else blocks.whole.X.copy()  # The callable may write.
        state = np.random.RandomState(rng.integers(2**32))
        return (
            _given_start(init(data, n_clusters, random_state=state), shape, blocks.dtype)
            for _ in range(n_init or _RANDOM_RESTARTS)
        )

    def _keep(self, X: Any, problem: Problem, result: Clustering) -> None:
        """Set the fitted attributes that every k-means has."""
        self.cluster_centers_, self._spherical = problem.centers(result.centers), problem.spherical
        self.inertia_ = problem.objective(result.inertia)
        self.n_iter_, self.converged_ = result.descent.n_iter, result.descent.converged
        self.labels_ = self.predict(X) if result.labels is None else result.labels

    def _warn_of_lost_clusters(self, result: Clustering) -> None:
        """Warn if some centre is nearest to no row."""
        if result.n_occupied < len(result.centers):
            warn(
                f"Number of distinct clusters ({result.n_occupied}) found smaller than n_clusters "
                f"({len(result.centers)}). X may have too few distinct rows.",
                ConvergenceWarning,
            )


def directed(starts: Iterable[Start], settings: Settings) -> Iterable[Start]:
    """Scale the starts to unit length for spherical k-means."""
    if not settings.spherical:
        return starts
    return (start._replace(centers=unit_centers(start.centers)) for start in starts)


def _given_start(centers: Any, shape: tuple[int, int], dtype: np.dtype) -> Start:
    try:
        points = as_points(centers)
        check_magnitude(largest_magnitude(points), dtype, fitting=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"init must name a method or give finite centres. {error}") from error
    if points.shape != shape:
        raise ValueError(f"init has shape {points.shape}; (n_clusters, n_features) is {shape}.")
    return Start(dense_rows(points, slice(None)).astype(np.float64))
