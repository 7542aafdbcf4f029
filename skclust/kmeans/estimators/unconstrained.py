"""What k-means without size limits adds: weights, samples, an automatic count and streams."""

from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch

from skclust._core.blocks import Block, Blocks, check_blocks
from skclust._core.cluster_count import (
    MAX_CLUSTERS,
    check_cluster_count,
    check_size_or_auto,
    keep_cluster_curve,
)
from skclust._core.estimator import refuse_dask
from skclust._core.memory import check_memory
from skclust._core.parameters import check_flag, check_integer, check_verbose, make_generator
from skclust._core.progress import progress
from skclust._core.validation import check_points, check_values, check_weights, refuse_zero_weight
from skclust.kmeans.assign import nearest_centers
from skclust.kmeans.count import score_counts
from skclust.kmeans.estimators.base import BaseKMeans, Seed, directed
from skclust.kmeans.lloyd import (
    Clustering,
    Descent,
    HardStep,
    Settings,
    Step,
    conclude,
    lloyd,
    unit_centers,
)
from skclust.kmeans.natural_breaks import optimal_centers
from skclust.kmeans.partition import Partition, error_at
from skclust.kmeans.problem import Problem
from skclust.kmeans.restarts import after_seeding, best_run, subsample
from skclust.kmeans.seeding.starts import Start, random_labels
from skclust.kmeans.stream.follow import follow
from skclust.kmeans.stream.summary import Summary, absorb, summary_of_fit


class UnconstrainedKMeans(BaseKMeans):
    """The search for centres, from all rows at once or from a batch at a time."""

    n_clusters: int | Literal["auto"]
    max_clusters: int
    max_samples: Any
    keep_history: bool
    verbose: int
    random_state: Seed

    history_: list[Bunch]
    cluster_counts_: NDArray[np.intp]
    cluster_count_scores_: NDArray[np.float64]

    _stream: dict[str, Any] | None = None  # The fields of a ``Summary``, after ``partial_fit``.
    _cluster_weights: np.ndarray

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_samples, n_features)
            Dask collections and large memory maps are read a block at a time.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            Weight 2 equals the row twice, except that an empty cluster takes a whole row.

        Returns
        -------
        self
        """
        self._check_options()
        rng = make_generator(self.random_state)
        with self._fitting(), progress(check_verbose(self.verbose), "k-means", "it") as tick:
            blocks = check_blocks(self, X, sample_weight, reset=True)
            weighted = sample_weight is not None
            problem, settings = self._pose(blocks, tick, weighted=weighted)
            settings = settings._replace(keep_path=check_flag(self.keep_history, "keep_history"))
            start, result = self._search(X, problem, settings, rng)
            self._stream = None
            self._keep(X, problem, result)
            self._cluster_weights = problem.weights(_cluster_weights(problem.blocks, result))
            if self.keep_history:
                self.history_ = self._history(problem, start, result)
            self._warn_of_lost_clusters(result)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Update the centres with a batch, in memory that does not grow with the stream.

        Batches may have any size and order, and may follow :meth:`fit`. Clusters keep their
        numbers. ``labels_`` and ``inertia_`` then describe this batch. ``max_samples``, ``refine``
        and ``keep_history`` have no effect.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            In the same unit for every batch.

        Returns
        -------
        self
        """
        refuse_dask(self, X, "That holds for partial_fit; fit takes the whole collection.")
        self._check_options()
        is_first = not self.__sklearn_is_fitted__()
        verbose = check_verbose(self.verbose)
        with self._fitting(afresh=False), progress(verbose, "k-means", "it") as tick:
            rows = check_points(self, X, reset=is_first)
            if not is_first and self.cluster_centers_.dtype == np.float64:
                rows = rows.astype(np.float64, copy=False)
            batch = Blocks(Block(rows, check_weights(sample_weight, rows.shape[0])))
            settings = self._settings(tick)
            problem = Problem(batch, weighted=False, spherical=settings.spherical)
            if is_first:
                summary, centers = self._open_stream(batch, problem, settings)
                before = summary
            else:
                before, centers = self._resume_stream(settings.spherical)
                summary = absorb(before, problem.blocks, centers)
            summary, descent = follow(before, summary, centers, settings, self._step, self._soften)
            self._keep(X, problem, self._conclude(problem.blocks, settings, descent))
            self._stream = summary._asdict()
            self.__dict__.pop("history_", None)
        return self

    def _upgrade_format_1(self) -> None:
        self.max_samples, self.max_clusters = None, MAX_CLUSTERS
        if self.__sklearn_is_fitted__():  # A Dask fit saved no labels.
            labels = getattr(self, "labels_", np.arange(self.n_clusters_))
            self._cluster_weights = np.bincount(labels, minlength=self.n_clusters_).astype(float)

    def _check_options(self) -> None:
        """Validate the subclass's own parameters, and say whether centres have unit length."""
        raise NotImplementedError

    def _is_exact(self, blocks: Blocks, settings: Settings) -> bool:
        """Say whether to start from the global optimum of one feature."""
        return False

    def _run(
        self, blocks: Blocks, settings: Settings, rng: np.random.Generator, centers: np.ndarray
    ) -> Clustering:
        """Run from one start."""
        return lloyd(blocks, centers, settings)

    def _step(self, blocks: Blocks, settings: Settings, centers: np.ndarray) -> Step:
        return HardStep(Partition(blocks, centers), settings.spherical)

    def _soften(self, blocks: Blocks, settings: Settings, hard: Clustering) -> Clustering:
        return hard

    def _conclude(self, blocks: Blocks, settings: Settings, descent: Descent) -> Clustering:
        return conclude(blocks, descent, spherical=settings.spherical)

    def _open_stream(
        self, batch: Blocks, problem: Problem, settings: Settings
    ) -> tuple[Summary, np.ndarray]:
        """Summarise the first batch, and choose centres from the summary."""
        if isinstance(self.n_clusters, str) and self.n_clusters == "auto":
            raise ValueError("partial_fit needs a number as n_clusters, or a call of fit first.")
        n_clusters = check_integer(self.n_clusters, "n_clusters")
        rng = make_generator(self.random_state)
        if batch.total_weight() == 0:
            refuse_zero_weight()
        problem.check_direction()
        self._check_memory(problem, n_clusters)
        unknown = np.zeros((n_clusters, batch.n_features))
        summary = absorb(Summary(unknown[:0], np.empty(0)), problem.blocks, unknown)
        blocks = Blocks(summary.block())
        starts = self._starts(None, blocks, n_clusters, settings, rng)
        best = best_run(starts, partial(lloyd, blocks, settings=settings))
        return summary, best[1].centers

    def _resume_stream(self, spherical: bool) -> tuple[Summary, np.ndarray]:
        """Return the summary so far, and the centres. A fit's clusters count as its summary."""
        centers = self._centers().astype(np.float64)
        if self.n_clusters not in ("auto", len(centers)) or spherical != self._spherical:
            raise ValueError(
                "n_clusters or metric has changed since the last fit: call fit, or clone."
            )
        check_values(centers, type(self).__name__)
        centers = unit_centers(centers) if spherical else centers
        if self._stream:
            return Summary(**self._stream), centers
        return summary_of_fit(centers, self._cluster_weights, self.inertia_, spherical), centers

    def _search(
        self, X: Any, problem: Problem, settings: Settings, rng: np.random.Generator
    ) -> tuple[Start, Clustering]:
        """Run from each start and soften the best, on all rows or on a sample."""
        blocks = problem.blocks
        n_clusters, is_auto = check_cluster_count(self.n_clusters, self.max_clusters, blocks.n_rows)
        self._check_memory(problem, n_clusters)
        is_seeded = isinstance(self.init, str) and self.init == "k-means++"
        if is_auto:
            if not is_seeded:
                raise ValueError("n_clusters='auto' finds its own centres: leave init unset.")
            found = score_counts(blocks, n_clusters, rng, settings.tick)
            n_clusters = keep_cluster_curve(self, list(found), [at[0] for at in found.values()])
        if self.max_samples is not None:
            size = check_size_or_auto(self.max_samples, "max_samples", blocks.n_rows)
            if size is not None and size < n_clusters:
                raise ValueError(
                    f"max_samples={self.max_samples} gives {size} rows, too few for "
                    f"n_clusters={n_clusters}."
                )
            blocks, settings = subsample(blocks, n_clusters, size, settings, rng)
        if is_seeded:
            settings = after_seeding(blocks, n_clusters, settings, self.max_samples == "auto")
        starts = self._starts(X, blocks, n_clusters, settings, rng)  # Drawn only if used.
        if self._is_exact(blocks, settings):
            starts = [Start(optimal_centers(blocks, n_clusters))]
        elif is_auto:
            starts = directed([Start(found[n_clusters][1])], settings)
        run = partial(self._run, blocks, settings, rng)
        start, best = best_run(starts, run)
        best = self._soften(blocks, settings, best)
        if blocks is problem.blocks:
            return start, best
        return Start(start.centers), self._conclude(problem.blocks, settings, best.descent)

    def _history(self, problem: Problem, start: Start, result: Clustering) -> list[Bunch]:
        """Return a record for the start and for each iteration. Streamed data gets no labels."""
        blocks, whole, path = problem.blocks, problem.blocks.whole, result.descent.path
        n_bytes = 4 * len(path) * blocks.n_rows if whole else 0
        check_memory(n_bytes, "The history's labels", "Set keep_history=False.")

        def record(centers: np.ndarray, labels: np.ndarray | None, inertia: float) -> Bunch:
            centers = problem.centers(centers.astype(blocks.dtype, copy=False))
            return Bunch(centers=centers, labels=labels, inertia=problem.objective(inertia))

        records = []
        for centers in path[:-1]:
            if whole and start.partition_seed is not None and centers is start.centers:
                labels: np.ndarray | None = random_labels(whole, len(centers), start.partition_seed)
            else:
                labels = nearest_centers(whole.X, centers) if whole else None
            records.append(record(centers, labels, error_at(blocks, centers, labels).inertia))
        return [*records, record(result.centers, result.labels, result.inertia)]


def _cluster_weights(blocks: Blocks, result: Clustering) -> np.ndarray:
    """Return each cluster's weight, or equal weights if no iteration ran."""
    statistics, count = result.descent.statistics, len(result.centers)
    return statistics.weights if statistics else np.full(count, blocks.total_weight() / count)
