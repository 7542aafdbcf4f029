"""What k-means without size limits adds: weights, samples, an automatic count and streams."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal, NamedTuple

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
from skclust._core.parameters import check_flag, check_integer, make_generator
from skclust._core.progress import Tick
from skclust._core.validation import check_points, check_values, check_weights, refuse_zero_weight
from skclust.kmeans.assign import nearest_centers
from skclust.kmeans.count import choose_count
from skclust.kmeans.estimators.base import BaseKMeans, Seed, directed
from skclust.kmeans.lloyd import Clustering, Settings, lloyd, unit_centers
from skclust.kmeans.partition import error_at
from skclust.kmeans.problem import Problem
from skclust.kmeans.restarts import after_seeding, best_run, fit_on_sample
from skclust.kmeans.seeding.starts import Start, for_sample, random_labels
from skclust.kmeans.stream.follow import MAX_STREAM_CLUSTERS, Stream, opening_sample, stream_of
from skclust.kmeans.stream.summary import summary_of


class FitPlan(NamedTuple):
    """What a fit runs on, and from where."""

    problem: Problem
    blocks: Blocks  # The problem's rows, or a sample of them.
    settings: Settings
    n_clusters: int
    starts: Iterable[Start]
    rng: np.random.Generator

    @property
    def is_sampled(self) -> bool:
        return self.blocks is not self.problem.blocks


class UnconstrainedKMeans(BaseKMeans):
    """The parameters and fitted state that ``LloydKMeans`` and ``SoftKMeans`` share."""

    n_clusters: int | Literal["auto"]
    max_clusters: int
    max_samples: Any
    keep_history: bool
    verbose: int
    random_state: Seed

    history_: list[Bunch]
    cluster_counts_: NDArray[np.intp]
    cluster_count_scores_: NDArray[np.float64]

    _cluster_weights: np.ndarray
    # After ``partial_fit``: a packed ``Stream``, and the centres that the user was shown.
    _stream: tuple[Any, ...] | None = None
    _streamed_centers: np.ndarray

    def _upgrade_format_1(self) -> None:
        self.max_samples, self.max_clusters = None, MAX_CLUSTERS
        if self.__sklearn_is_fitted__():  # A Dask fit saved no labels.
            labels = getattr(self, "labels_", np.arange(self.n_clusters_))
            self._cluster_weights = np.bincount(labels, minlength=self.n_clusters_).astype(float)

    def _upgrade_format_2(self) -> None:
        super()._upgrade_format_2()
        if old := vars(self).get("_stream"):
            centers = self._centers().astype(np.float64)
            summary = summary_of(
                old["means"], old["weights"], old["scatter"], old["total"], centers
            )
            self._stream, self._streamed_centers = stream_of(summary, centers).pack(), centers

    def _fit_centers(
        self,
        X: Any,
        sample_weight: Any,
        tick: Tick,
        run: Callable[[FitPlan], tuple[Start, Clustering]],
    ) -> tuple[Problem, Clustering]:
        """Validate a fit, make it with ``run``, and set the shared attributes.

        ``run`` returns its best start, and a result that covers all the problem's rows.
        """
        rng = make_generator(self.random_state)
        blocks = check_blocks(self, X, sample_weight, reset=True)
        problem, settings = self._pose(blocks, tick, weighted=sample_weight is not None)
        if check_flag(self.keep_history, "keep_history"):
            settings = settings._replace(keep_path=True)
        n_clusters, found = self._count(problem, tick)

        def fit(blocks: Blocks, settings: Settings) -> tuple[Start, Clustering]:
            if self._is_seeded:
                settings = after_seeding(blocks, n_clusters, settings, self.max_samples == "auto")
            starts = self._starts(X, blocks, n_clusters, settings, rng)
            if found is not None:
                starts = directed([Start(found)], settings)
            plan = FitPlan(problem, blocks, settings, n_clusters, starts, rng)
            start, result = run(plan)
            return Start(start.centers) if plan.is_sampled else start, result

        if self.max_samples is None:
            start, result = fit(problem.blocks, settings)
        else:
            size = self._check_sample_size(problem.blocks.n_rows, n_clusters)
            start, result = fit_on_sample(problem.blocks, n_clusters, size, settings, rng, fit)
        self._keep(X, problem, result)
        self._cluster_weights = problem.weights(cluster_weights(problem.blocks, result))
        self._stream = None
        if self.keep_history:
            self.history_ = self._history(problem, start, result)
        return problem, result

    @property
    def _is_seeded(self) -> bool:
        return isinstance(self.init, str) and self.init == "k-means++"

    def _count(self, problem: Problem, tick: Tick) -> tuple[int, np.ndarray | None]:
        """Return the number of clusters, and the centres that "auto" found for it."""
        blocks = problem.blocks
        n_clusters, is_auto = check_cluster_count(self.n_clusters, self.max_clusters, blocks.n_rows)
        if not is_auto:
            self._check_memory(problem, n_clusters)
            return n_clusters, None
        if not self._is_seeded:
            raise ValueError("n_clusters='auto' finds its own centres: leave init unset.")
        self._check_memory(problem, min(n_clusters, MAX_CLUSTERS))  # Most searches stop by then.
        # A fixed seed, so that the count does not vary with ``random_state``.
        found = choose_count(blocks, n_clusters, np.random.default_rng(0), tick)
        n_clusters = keep_cluster_curve(self, found.counts, found.scores)
        self._check_memory(problem, n_clusters)
        return n_clusters, found.centers

    def _check_sample_size(self, n_rows: int, n_clusters: int) -> int | None:
        size = check_size_or_auto(self.max_samples, "max_samples", n_rows)
        if size is not None and size < n_clusters:
            raise ValueError(
                f"max_samples={self.max_samples} gives {size} rows, too few for "
                f"n_clusters={n_clusters}."
            )
        return size

    def _take_batch(
        self, X: Any, sample_weight: Any, tick: Tick
    ) -> tuple[Problem, Settings, Stream]:
        """Validate a batch, and return it with the stream that it is to join."""
        refuse_dask(self, X, "That holds for partial_fit; fit takes the whole collection.")
        settings, is_first = self._settings(tick), not self.__sklearn_is_fitted__()
        rows = check_points(self, X, reset=is_first)
        if not is_first and self._centers().dtype == np.float64:
            rows = rows.astype(np.float64, copy=False)
        batch = Blocks(Block(rows, check_weights(sample_weight, rows.shape[0])))
        problem = Problem(batch, weighted=False, spherical=settings.spherical)
        if not is_first:
            return problem, settings, self._resume_stream(settings.spherical)
        if batch.total_weight() == 0:
            refuse_zero_weight()
        problem.check_direction()
        return problem, settings, self._open_stream(problem, settings)

    def _open_stream(self, problem: Problem, settings: Settings) -> Stream:
        """Return an empty stream, with the given centres or with a fit of the first batch."""
        if isinstance(self.n_clusters, str) and self.n_clusters == "auto":
            raise ValueError("partial_fit needs a number as n_clusters, or a call of fit first.")
        n_clusters = _check_stream_count(check_integer(self.n_clusters, "n_clusters"))
        self._check_memory(problem, n_clusters)
        rng, is_named = make_generator(self.random_state), isinstance(self.init, str)
        blocks = opening_sample(next(iter(problem.blocks)), n_clusters)
        count = min(n_clusters, blocks.n_rows) if is_named else n_clusters
        settings = for_sample(settings, count, blocks.n_rows)
        starts = self._starts(None, blocks, count, settings, rng)
        if is_named or callable(self.init):
            best = best_run(starts, partial(lloyd, blocks, settings=settings))[1]
            centers = np.resize(best.centers.astype(np.float64), (n_clusters, blocks.n_features))
            given = None
        else:
            centers = given = next(iter(starts)).centers
        return stream_of(summary_of(centers[:0], np.empty(0), 0.0, 0.0, centers), centers, given)

    def _resume_stream(self, spherical: bool) -> Stream:
        """Return the stream so far. After ``fit``, each cluster is one micro-cluster."""
        centers = self._centers()
        if self.n_clusters not in ("auto", len(centers)) or spherical != self._spherical:
            raise ValueError(
                "n_clusters or metric has changed since the last fit: call fit, or clone."
            )
        if self._stream and np.array_equal(centers, self._streamed_centers):
            return Stream.unpack(self._stream)
        _check_stream_count(len(centers))
        check_values(centers, type(self).__name__)
        centers = unit_centers(centers) if spherical else centers.astype(np.float64)
        if self._stream:  # The user has set other centres.
            means, weights, _, total, scatter, _ = Stream.unpack(self._stream).summary
        else:
            total = float(self._cluster_weights.sum())
            means, weights, scatter = centers, self._cluster_weights / total, self.inertia_ / total
            if spherical:  # The length of a mean of unit rows is their mean cosine to it.
                length = max(1 - scatter, 0)
                means, scatter = centers * length, 1 - length**2
        return stream_of(summary_of(means, weights, scatter, total, centers), centers)

    def _keep_batch(self, X: Any, problem: Problem, stream: Stream, result: Clustering) -> None:
        """Set the fitted attributes, from a result that covers the last batch."""
        self._keep(X, problem, result)
        self._stream, self._streamed_centers = stream.pack(), result.centers
        self.__dict__.pop("history_", None)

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


def _check_stream_count(n_clusters: int) -> int:
    if n_clusters > MAX_STREAM_CLUSTERS:
        raise ValueError(
            f"partial_fit takes at most {MAX_STREAM_CLUSTERS:,} clusters, got n_clusters="
            f"{n_clusters:,}. For more, use fit with max_samples, which also takes a memory map."
        )
    return n_clusters


def cluster_weights(blocks: Blocks, result: Clustering) -> np.ndarray:
    """Return each cluster's weight, or equal weights if no iteration ran."""
    statistics, count = result.descent.statistics, len(result.centers)
    return statistics.weights if statistics else np.full(count, blocks.total_weight() / count)
