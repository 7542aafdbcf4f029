"""The BalancedKMeans estimator."""

import math
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from skclust._core.blocks import Block, Blocks
from skclust._core.cluster_count import check_size
from skclust._core.estimator import refuse_dask
from skclust._core.memory import check_memory
from skclust._core.metric import cosine_from_squares
from skclust._core.parameters import check_n_clusters, check_verbose, make_generator
from skclust._core.progress import progress
from skclust._core.public import warn
from skclust._core.validation import (
    Points,
    check_points,
    check_values,
    check_weights,
    for_kernels,
    refuse_zero_weight,
)
from skclust.kmeans.balanced.assignment import PricedAssignment
from skclust.kmeans.balanced.limited_lloyd import balanced_kmeans, cost_of_splitting
from skclust.kmeans.balanced.loads import Load, Merged, are_whole, merge_copies
from skclust.kmeans.balanced.prices import Prices
from skclust.kmeans.balanced.rounding import member_labels
from skclust.kmeans.estimators.base import BaseKMeans, Init, Metric, Seed
from skclust.kmeans.lloyd import Clustering, unit_centers
from skclust.kmeans.partition import error_at
from skclust.kmeans.problem import Problem
from skclust.kmeans.seeding.starts import Start

_BYTES_PER_PAIR = 64


class BalancedKMeans(BaseKMeans):
    """k-means in which every cluster's size lies within limits.

    Each iteration assigns the rows at the least inertia that the limits allow. In effect each
    cluster has a price, and each row goes where its squared distance plus that price is least.
    A cluster's size is its number of rows or, with ``sample_weight``, their total weight.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    min_cluster_size, max_cluster_size : int, float or None, default=None
        The limits, each an integer size or a fraction of the total. With neither, the sizes are
        equal, or differ by 1 where the rows, or integer weights, do not divide evenly.
    metric : {"euclidean", "cosine"}, default="euclidean"
        With the cosine, rows are grouped by direction, and centres have length 1. All-zero rows
        count towards the sizes, but move no centre.
    init : {"k-means++", "random", "random-partition"}, array-like or callable, default="k-means++"
        The start, as in :class:`LloydKMeans`.
    n_init : int or "auto", default="auto"
        The number of starts, as in :class:`LloydKMeans`.
    max_iter : int, default=300
        The most iterations in one run. The limits hold wherever it stops.
    tol : float, default=1e-4
        A run stops when the centres' summed squared shift is at most ``tol`` times the features'
        mean variance. Far outliers are left out of that variance.
    verbose : int or bool, default=0
        Whether to show a progress bar.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the starts.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres.
    n_clusters_ : int
        Their number.
    labels_ : ndarray of shape (n_samples,)
        Each training row's cluster. ``predict`` agrees, except on rows that lie exactly on a
        border, such as split rows (see Notes) and copies that the limits separate.
    prices_ : ndarray of shape (n_clusters,)
        What each cluster adds to a row's squared distance, or cosine distance: the dual values of
        the limits. A price is positive only at the maximum size, and negative only at the minimum.
        If a far outlier makes most prices huge, all are shifted equally, so their signs may change.
    inertia_ : float
        The weighted sum of squared distances, or cosine distances, from the rows to their centres.
    n_iter_ : int
        The iterations of the best run.
    converged_ : bool
        False if ``max_iter`` came first.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if ``X`` had them.

    See Also
    --------
    LloydKMeans : k-means without limits.

    Notes
    -----
    To meet the limits exactly, a few weighted rows are split between clusters. The centres, prices
    and inertia describe that division, so integer weights act as repeated rows. ``labels_`` gives
    each split row to one of its clusters [3]_. A cluster's weight under ``labels_`` can therefore
    miss the limits by up to the weight of its heaviest split row.

    Memory grows with the square of ``n_clusters``, and so, roughly, does the time of an iteration.

    References
    ----------
    Keeping the prices between iterations, and measuring only rows near a border, are our own.

    .. [1] P. Bradley, K. Bennett and A. Demiriz, "Constrained k-means clustering", Microsoft
       Research technical report MSR-TR-2000-65, 2000.
    .. [2] W. Lin, Z. He and M. Xiao, "Balanced clustering: a uniform model and fast algorithm",
       IJCAI, 2019.
    .. [3] D. Shmoys and E. Tardos, "An approximation algorithm for the generalized assignment
       problem", Mathematical Programming 62, 1993.

    Examples
    --------
    >>> from skclust import BalancedKMeans
    >>> X = [[0], [1], [2], [3], [10], [11]]
    >>> model = BalancedKMeans(2, init=[[0], [11]]).fit(X)
    >>> model.labels_.tolist()
    [0, 0, 0, 1, 1, 1]
    >>> model.predict([[8], [9]]).tolist(), model.assign([[8], [9]]).tolist()
    ([1, 1], [0, 1])
    >>> model.fit_predict(X, sample_weight=[1, 1, 1, 1, 2, 2]).tolist()
    [0, 0, 0, 0, 1, 1]
    """

    prices_: NDArray[np.float64]

    _price_parts: tuple[Any, ...] = ()  # The fields of `Prices`, which hold more digits.

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        min_cluster_size: int | float | None = None,
        max_cluster_size: int | float | None = None,
        metric: Metric = "euclidean",
        init: Init = "k-means++",
        n_init: int | Literal["auto"] = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.min_cluster_size = min_cluster_size
        self.max_cluster_size = max_cluster_size
        self.metric = metric
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres and their prices.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            What each row adds to its cluster's size, and its weight in the centre. A row of
            weight 0 is labelled by :meth:`predict`.

        Returns
        -------
        self
        """
        refuse_dask(self, X, "Fit on a sample of it; predict takes the rest.")
        rng, verbose = make_generator(self.random_state), check_verbose(self.verbose)
        with self._fitting(), progress(verbose, "balanced k-means", "it") as tick:
            given = self._check_block(X, sample_weight, reset=True)
            n_clusters = check_n_clusters(self.n_clusters, given.X.shape[0])
            self._fractions = self._check_limits(given, n_clusters)
            problem, settings = self._pose(Blocks(given), tick, weighted=sample_weight is not None)
            self._check_memory(problem, n_clusters)
            purpose = f"The borders between {n_clusters:,} clusters"
            check_memory(_BYTES_PER_PAIR * n_clusters**2, purpose, "Lower n_clusters.")
            merged, load = self._load(problem, given, n_clusters)

            def run(start: Start) -> tuple[Clustering, PricedAssignment]:
                assignment = PricedAssignment(load, Prices.plain(np.zeros(n_clusters)))
                is_drawn = isinstance(self.init, str)
                result = balanced_kmeans(
                    merged.block, assignment, start.centers, settings, is_drawn
                )
                return result, assignment

            starts = self._starts(X, problem.blocks, n_clusters, settings, rng)
            result, assignment = min(map(run, starts), key=lambda pair: pair[0].inertia)
            self._keep(X, problem, result)
            prices = assignment.final_prices()
            self.prices_, self._price_parts = self._in_metric(prices.duals()), tuple(prices)
            self.labels_ = self._all_labels(given.X, merged, assignment)
            n_occupied = np.count_nonzero(np.bincount(self.labels_[merged.members]))
            self._warn_of_lost_clusters(result._replace(n_occupied=int(n_occupied)))
            if merged.member_units is not None and merged.member_units.max() > load.limits[1]:
                warn(
                    "A row weighs more than a cluster may hold. The centres share its weight, but "
                    "labels_ gives it to one cluster, which exceeds the limit.",
                    UserWarning,
                )
        return self

    def assign(self, X: Any, sample_weight: Any = None) -> NDArray[np.int32]:
        """Divide a batch among the fitted centres at the least inertia within the limits.

        Each limit keeps its fraction of the total, so it scales with the batch. It is rounded
        outwards only if whole numbers of rows, or integer weights, cannot meet it.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        sample_weight : array-like of shape (n_samples,), default=None
            As in :meth:`fit`.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        rows, _, merged, assignment = self._divide(X, sample_weight)
        return self._all_labels(rows, merged, assignment)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of the division that :meth:`assign` finds. ``y`` is ignored."""
        _, problem, merged, assignment = self._divide(X, sample_weight)
        whole = error_at(Blocks(merged.block), assignment.centers, assignment.labels).inertia
        return -problem.objective(whole + cost_of_splitting(merged.block, assignment))

    def _check_block(self, X: Any, sample_weight: Any, *, reset: bool) -> Block:
        rows = check_points(self, X, reset=reset)
        block = Block(rows, check_weights(sample_weight, rows.shape[0]))
        if block.total_weight() == 0:
            refuse_zero_weight()
        return block

    def _check_limits(self, block: Block, n_clusters: int) -> tuple[float, float]:
        """Return the limits as fractions of the total weight."""
        least, most, total = self.min_cluster_size, self.max_cluster_size, block.total_weight()
        if least is None and most is None:
            return 1 / n_clusters, 1 / n_clusters
        is_whole = block.weights is None or are_whole(block.weights)

        def size(limit: Any, name: str, rounding: Any) -> float:
            return check_size(limit, name, total, rounding if is_whole else float)

        is_unlimited = least is None or (least == 0 and least is not False)
        low = 0 if is_unlimited else size(least, "min_cluster_size", math.ceil)
        high = total if most is None else size(most, "max_cluster_size", math.floor)
        unit, slack = "rows" if block.weights is None else "in weight", 0 if is_whole else 1e-12

        def sum_of(each: float) -> str:
            return (
                f"{n_clusters} clusters x {each:.13g} {unit} = {n_clusters * each:.13g} {unit}, "
                f"but X has {total:.13g}."
            )

        if n_clusters * low > total * (1 + slack):
            raise ValueError(f"min_cluster_size={least} needs {sum_of(low)}")
        if n_clusters * high < total * (1 - slack):
            raise ValueError(f"max_cluster_size={most} leaves room for {sum_of(high)}")
        return (
            least if isinstance(least, float) else low / total,
            most if isinstance(most, float) else min(high, total) / total,
        )

    def _load(self, problem: Problem, given: Block, n_clusters: int) -> tuple[Merged, Load]:
        merged = merge_copies(next(iter(problem.blocks)), given.weights, n_clusters)
        return merged, Load(merged.block.X, merged.units, self._fractions, n_clusters)

    def _in_metric(self, squares: np.ndarray) -> np.ndarray:
        return cosine_from_squares(squares) if self._spherical else squares

    def _prices(self, centers: np.ndarray) -> Prices:
        """Return the prices in squared distance. Users may have set them and the centres."""
        check_values(centers, type(self).__name__)
        prices, parts = np.array(self.prices_, np.float64), self._price_parts
        if prices.shape != (len(centers),) or not np.isfinite(prices).all():
            raise ValueError("prices_ must hold a finite price for each of cluster_centers_.")
        if parts and np.array_equal(self._in_metric(Prices(*parts).duals()), prices):
            return Prices(for_kernels(parts[0]), for_kernels(parts[1]), *parts[2:])
        return Prices.plain(prices / self._in_metric(np.ones(1)))

    def _label(self, X: Points) -> np.ndarray:
        check_values(X, type(self).__name__)
        rows, centers, _ = self._euclidean_form(X)
        centers, unlimited = centers.astype(np.float64), Load(rows, None, (0, 1), len(centers))
        return PricedAssignment(unlimited, self._prices(centers)).relabel(centers)

    def _divide(
        self, X: Any, sample_weight: Any
    ) -> tuple[Points, Problem, Merged, PricedAssignment]:
        self._check_fitted()
        given = self._check_block(X, sample_weight, reset=False)
        centers = self._centers().astype(np.float64)
        prices, weighted = self._prices(centers), sample_weight is not None
        problem = Problem(Blocks(given), weighted=weighted, spherical=self._spherical)
        merged, load = self._load(problem, given, len(centers))
        assignment = PricedAssignment(load, prices)
        assignment.update(unit_centers(centers) if self._spherical else centers)
        return given.X, problem, merged, assignment

    def _all_labels(self, X: Points, merged: Merged, assignment: PricedAssignment) -> np.ndarray:
        """Round the division to labels, and predict those of the rows without weight."""
        rounded = member_labels(merged, assignment.labels, assignment.shares)
        if len(rounded) == X.shape[0]:
            return rounded
        labels = self._label(X)
        labels[merged.members] = rounded
        return labels
