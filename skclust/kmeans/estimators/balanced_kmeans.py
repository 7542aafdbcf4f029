"""The BalancedKMeans estimator."""

import math
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from skclust._core.blocks import Block, Blocks
from skclust._core.cluster_count import check_size
from skclust._core.estimator import refuse_dask
from skclust._core.memory import check_memory
from skclust._core.parameters import check_n_clusters, check_verbose, make_generator
from skclust._core.progress import progress
from skclust._core.validation import Points, check_points, check_values
from skclust.kmeans.assign import assigned_distances
from skclust.kmeans.balanced.limited_lloyd import balanced_kmeans
from skclust.kmeans.balanced.prices import PricedAssignment, scaled_limits
from skclust.kmeans.estimators.base import BaseKMeans, Init, Seed
from skclust.kmeans.lloyd import Clustering
from skclust.kmeans.seeding.starts import Start

_BYTES_PER_PAIR = 64


class BalancedKMeans(BaseKMeans):
    """k-means in which every cluster's number of rows lies within limits.

    Each iteration assigns the rows at the least cost that the limits allow. That is the nearest
    centre after a price is added to each squared distance.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    min_cluster_size, max_cluster_size : int, float or None, default=None
        The limits, each a count of rows or a fraction of them. With neither, sizes differ by at
        most 1.
    init : {"k-means++", "random", "random-partition"}, array-like or callable, default="k-means++"
        The start, as in :class:`LloydKMeans`.
    n_init : int or "auto", default="auto"
        The number of starts, as in :class:`LloydKMeans`.
    max_iter : int, default=300
        The most iterations in one run. The limits hold wherever it stops.
    tol : float, default=1e-4
        A run stops when the centres' summed squared shift is at most ``tol`` times the features'
        mean variance.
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
        Each training row's cluster. ``predict`` agrees, except where the limits split tied rows.
    prices_ : ndarray of shape (n_clusters,)
        The dual values of the limits, in squared data units: above zero only for a cluster at the
        maximum, and below it only for one at the minimum.
    inertia_ : float
        The sum of squared distances from the rows to their clusters' centres.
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

    References
    ----------
    Keeping the prices between iterations, and measuring only rows near a border, are our own.

    .. [1] P. Bradley, K. Bennett and A. Demiriz, "Constrained k-means clustering", Microsoft
       Research technical report MSR-TR-2000-65, 2000.
    .. [2] W. Lin, Z. He and M. Xiao, "Balanced clustering: a uniform model and fast algorithm",
       IJCAI, 2019.

    Examples
    --------
    >>> from skclust import BalancedKMeans
    >>> X = [[0], [1], [2], [3], [10], [11]]
    >>> model = BalancedKMeans(2, init=[[0], [11]]).fit(X)
    >>> model.labels_.tolist()
    [0, 0, 0, 1, 1, 1]
    >>> model.predict([[8], [9]]).tolist(), model.assign([[8], [9]]).tolist()
    ([1, 1], [0, 1])
    """

    prices_: NDArray[np.float64]

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        min_cluster_size: int | float | None = None,
        max_cluster_size: int | float | None = None,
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
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the centres and their prices.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        refuse_dask(self, X, "Fit on a sample of it; predict takes the rest.")
        rng, verbose = make_generator(self.random_state), check_verbose(self.verbose)
        with self._fitting(), progress(verbose, "balanced k-means", "it") as tick:
            blocks = Blocks(Block(check_points(self, X, reset=True)))
            n_clusters = check_n_clusters(self.n_clusters, blocks.n_rows)
            self._fractions = self._check_limits(blocks.n_rows, n_clusters)
            problem, settings = self._pose(blocks, tick)
            self._check_memory(problem, n_clusters)
            purpose = f"The borders between {n_clusters:,} clusters"
            check_memory(_BYTES_PER_PAIR * n_clusters**2, purpose, "Lower n_clusters.")

            def run(start: Start) -> tuple[Clustering, PricedAssignment]:
                assignment = self._assignment(next(iter(problem.blocks)).X, np.zeros(n_clusters))
                is_drawn = isinstance(self.init, str)
                return balanced_kmeans(assignment, start.centers, settings, is_drawn), assignment

            starts = self._starts(X, problem.blocks, n_clusters, settings, rng)
            result, assignment = min(map(run, starts), key=lambda pair: pair[0].inertia)
            self.prices_ = assignment.final_prices()
            self._keep(X, problem, result)
            self._warn_of_lost_clusters(result)
        return self

    def assign(self, X: Any) -> NDArray[np.int32]:
        """Divide a batch among the fitted centres at least cost, within the limits.

        The limits are scaled to the batch's size, and widened only where no whole numbers fit.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        return self._assigned(X)[1]

    def score(self, X: Any, y: Any = None) -> float:
        """Return minus the inertia of ``X`` under :meth:`assign`. ``y`` is ignored."""
        rows, labels = self._assigned(X)
        return -float(assigned_distances(rows, self._centers(), labels).sum())

    def _check_limits(self, n_rows: int, n_clusters: int) -> tuple[float, float]:
        """Return the limits as fractions of the rows."""
        least, most = self.min_cluster_size, self.max_cluster_size
        if least is None and most is None:
            return 1 / n_clusters, 1 / n_clusters
        is_unlimited = least is None or (least == 0 and least is not False)
        low = 0 if is_unlimited else check_size(least, "min_cluster_size", n_rows)
        high = n_rows if most is None else check_size(most, "max_cluster_size", n_rows, math.floor)
        if n_clusters * low > n_rows:
            raise ValueError(
                f"min_cluster_size={least} needs {n_clusters} clusters x {low} rows = "
                f"{n_clusters * low} rows, but X has {n_rows}."
            )
        if n_clusters * high < n_rows:
            raise ValueError(
                f"max_cluster_size={most} leaves room for {n_clusters} clusters x {high} rows = "
                f"{n_clusters * high} rows, but X has {n_rows}."
            )
        return (
            least if isinstance(least, float) else low / n_rows,
            most if isinstance(most, float) else min(high, n_rows) / n_rows,
        )

    def _assignment(self, X: Points, prices: np.ndarray) -> PricedAssignment:
        limits = scaled_limits(*self._fractions, X.shape[0], len(prices))
        return PricedAssignment(X, prices, *limits)

    def _priced_centers(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the centres and prices, checked, since users may have set them."""
        centers, prices = self._centers().astype(np.float64), np.array(self.prices_, np.float64)
        check_values(centers, type(self).__name__)
        if prices.shape != (len(centers),) or not np.isfinite(prices).all():
            raise ValueError("prices_ must hold a finite price for each of cluster_centers_.")
        return centers, prices

    def _label(self, X: Points) -> np.ndarray:
        check_values(X, type(self).__name__)
        centers, prices = self._priced_centers()
        return self._assignment(X, prices).relabel(centers)

    def _assigned(self, X: Any) -> tuple[Points, np.ndarray]:
        self._check_fitted()
        rows, (centers, prices) = check_points(self, X, reset=False), self._priced_centers()
        return rows, self._assignment(rows, prices).update(centers)
