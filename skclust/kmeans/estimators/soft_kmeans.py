"""The SoftKMeans estimator."""

import math
from functools import partial
from operator import add
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from skclust._core.blocks import Block, Blocks, check_blocks
from skclust._core.cluster_count import MAX_CLUSTERS
from skclust._core.metric import cosine_from_squares
from skclust._core.parameters import check_number_or_auto, check_verbose
from skclust._core.progress import progress
from skclust._core.public import warn
from skclust._core.validation import Points
from skclust.kmeans.assign import nearest_centers
from skclust.kmeans.estimators.base import Init, Metric, Seed
from skclust.kmeans.estimators.unconstrained import FitPlan, UnconstrainedKMeans, cluster_weights
from skclust.kmeans.lloyd import Clustering, Descent, Settings, lloyd
from skclust.kmeans.partition import error_at
from skclust.kmeans.problem import Problem
from skclust.kmeans.restarts import best_run
from skclust.kmeans.seeding.starts import Start
from skclust.kmeans.soft import em
from skclust.kmeans.soft.temperature import tempered_descent
from skclust.kmeans.stream.follow import Stream, follow
from skclust.kmeans.stream.sample import (
    Reservoir,
    affordable_steps,
    calibrated,
    offer,
    open_reservoir,
)


class SoftKMeans(UnconstrainedKMeans):
    """k-means in which each row has a probability for each cluster.

    It fits a mixture of round Gaussians of equal weight and variance ``T / 2``, by EM. A row's
    responsibilities, the probabilities of its clusters, are ``softmax(-|x - centres|^2 / T)``.
    Where clusters differ in size or shape, ``sklearn.mixture.GaussianMixture`` fits better.

    Parameters
    ----------
    n_clusters : int or "auto", default=8
        The number of clusters. "auto" counts the groups that have a dip in density between them,
        and may give 1. Gaps that come only from rounding or from whole numbers do not count. It
        finds its own start, so leave ``init`` unset. The count does not depend on ``random_state``.
    max_clusters : int, default=100
        The largest count that "auto" may choose. It warns on reaching this, and refuses data with
        1,000 clusters or more if this is higher.
    temperature : float or "auto", default="auto"
        ``T``, in squared data units. 0 runs Lloyd's algorithm, and a high one merges centres.
        "auto" starts from the result of Lloyd's algorithm, and sets ``T`` to twice the variance
        along the lines between neighbouring centres. It assumes that they are at least two
        standard deviations apart, which keeps them from merging. ``n_iter_`` and ``history_``
        leave out Lloyd's iterations.
    init : {"k-means++", "random", "random-partition"}, array-like or callable, default="k-means++"
        The start, as in :class:`LloydKMeans`.
    n_init : int or "auto", default="auto"
        The number of starts, as in :class:`LloydKMeans`.
    max_iter : int, default=300
        The most iterations in one run.
    tol : float, default=1e-4
        A run stops when the centres' summed squared shift is at most ``tol`` times the features'
        mean variance. With the automatic temperature, it stops when the mean log-likelihood has
        about ``tol`` left to gain.
    metric : {"euclidean", "cosine"}, default="euclidean"
        With "cosine", centres have unit length, ``1 - cos`` replaces the squared distance, and the
        mixture is of von Mises-Fisher distributions. An all-zero row has equal probabilities.
    max_samples : int, float, "auto" or None, default=None
        The size of a sample to fit the centres on, as in :class:`LloydKMeans`.
    keep_history : bool, default=False
        Whether to keep ``history_``.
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
    cluster_counts_, cluster_count_scores_ : ndarray of shape (n_counts,)
        With ``n_clusters="auto"``, the counts tried and their scores. Higher is better.
    labels_ : ndarray of shape (n_samples,)
        Each training row's nearest centre. After a Dask fit it is lazy, and is not pickled.
    temperature_ : float
        The temperature used.
    free_energy_ : float
        What EM minimises: the weighted sum over the rows of their expected squared distance, less
        ``T`` times the entropy of their responsibilities.
    inertia_ : float
        The weighted sum of squared distances, or of cosine distances, to the nearest centre.
    n_iter_ : int
        The iterations of the best run.
    converged_ : bool
        False if ``max_iter`` came first.
    history_ : list of Bunch
        ``centers``, ``labels``, ``inertia`` and ``free_energy`` at the start and after each
        iteration.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if ``X`` had them.

    See Also
    --------
    LloydKMeans : The limit at zero temperature.
    soft_assign : The soft-max of any potentials.

    References
    ----------
    The automatic temperature and the score of ``n_clusters="auto"`` are our own.

    .. [1] K. Rose, E. Gurewitz and G. Fox, "Statistical mechanics and phase transitions in
       clustering", Physical Review Letters 65(8), 1990.
    .. [2] A. Banerjee, I. Dhillon, J. Ghosh and S. Sra, "Clustering on the unit hypersphere using
       von Mises-Fisher distributions", JMLR 6, 2005.

    Examples
    --------
    >>> from skclust import SoftKMeans
    >>> X = [[-1.1], [-0.9], [0.9], [1.1]]
    >>> model = SoftKMeans(2, temperature=0.5, init=[[-1], [1]]).fit(X)
    >>> model.predict_proba([[0.0], [0.25]]).round(2).tolist()
    [[0.5, 0.5], [0.12, 0.88]]
    """

    temperature_: float
    free_energy_: float

    _reservoir: tuple[Any, ...] | None = None  # The fields of a ``Reservoir``, after a batch.
    _is_estimated = False  # Whether ``fit`` measured the temperature. Formats 1 and 2 did not.

    def __init__(
        self,
        n_clusters: int | Literal["auto"] = 8,
        *,
        max_clusters: int = MAX_CLUSTERS,
        temperature: float | Literal["auto"] = "auto",
        init: Init = "k-means++",
        n_init: int | Literal["auto"] = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        metric: Metric = "euclidean",
        max_samples: int | float | Literal["auto"] | None = None,
        keep_history: bool = False,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.max_clusters = max_clusters
        self.temperature = temperature
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.metric = metric
        self.max_samples = max_samples
        self.keep_history = keep_history
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres, and by default the temperature.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_samples, n_features)
            Dask collections and large memory maps are read a block at a time.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            Counts or survey weights. A weight of 2 acts as two copies of the row, except that an
            empty cluster takes over the row's whole weight.

        Returns
        -------
        self
        """
        given = self._check_temperature()
        with self._fitting(), progress(check_verbose(self.verbose), "k-means", "it") as tick:
            problem, best = self._fit_centers(X, sample_weight, tick, partial(self._run, given))
            self.free_energy_, self._reservoir = self._free_energy(problem, best.objective), None
            self._is_estimated = given is None
            temperature, count = self._squared_temperature, self.n_clusters_
            if self.keep_history:
                self._add_free_energies(problem, best.descent.path)
            if given and (n_merged := em.count_merged(best.centers, temperature)):
                warn(
                    f"The centres merged into {count - n_merged} of {count} at "
                    f"temperature={self.temperature_:g}. Lower temperature or n_clusters.",
                    ConvergenceWarning,
                )
            else:
                self._warn_of_lost_clusters(best)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Update the centres and the temperature with a batch, as :class:`LloydKMeans` does.

        The model also keeps a random sample of the rows, of bounded size, to measure their spread.
        ``labels_``, ``inertia_`` and ``free_energy_`` describe this batch.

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
        given, verbose = self._check_temperature(), check_verbose(self.verbose)
        with self._fitting(afresh=False), progress(verbose, "k-means", "it") as tick:
            problem, settings, before = self._take_batch(X, sample_weight, tick)
            batch, spherical = next(iter(problem.blocks)), problem.spherical
            if self._reservoir:
                reservoir = Reservoir(*self._reservoir)
            else:
                reservoir, before = open_reservoir(before, self._past_temperature(before, given))
            reservoir = offer(reservoir, batch, len(before.means))
            stream = follow(before, batch, nearest_centers(batch.X, before.centers(spherical)))
            sample = calibrated(reservoir, stream, spherical)
            descent, temperature = self._soften_stream(sample, stream, given, settings)
            result = em.conclude_softly(problem.blocks, descent, temperature, spherical)
            self._keep_batch(X, problem, stream, result)
            self.temperature_ = float(temperature / _squares_per_cost(spherical))
            self.free_energy_ = self._free_energy(problem, result.objective)
            self._reservoir = tuple(reservoir)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.floating]:
        """Return the centres' responsibilities for each row, which are one-hot at zero temperature.

        Parameters
        ----------
        X : {array-like, Dask collection} of shape (n_samples, n_features)
            For sparse rows, use ``soft_assign(-model.transform(X) ** 2, model.temperature_)``,
            without the square under the cosine.

        Returns
        -------
        responsibilities : ndarray of shape (n_samples, n_clusters)
            A lazy Dask array for Dask input.
        """
        # scikit-learn's estimator checks allow a sparse predict_proba to classifiers alone.
        if sparse.issparse(X):
            power = "" if self._spherical else " ** 2"
            raise TypeError(
                "predict_proba does not take sparse input. The same result comes from "
                f"skclust.soft_assign(-model.transform(X){power}, model.temperature_)."
            )
        return self._map_rows(X, type(self)._responsibilities, None, lambda: self._n_features_out)

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """Return each row's log-likelihood under the fitted mixture.

        Rows with the lowest scores fit no cluster. At zero temperature all are minus infinity.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_samples, n_features)

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            A lazy Dask array for Dask input.
        """
        return self._map_rows(X, type(self)._log_likelihoods, np.float64)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the weighted mean of :meth:`score_samples`, by which a search can compare models.

        The arguments are those of :meth:`fit`.
        """
        self._check_fitted()
        blocks, model = check_blocks(self, X, sample_weight, reset=False), self._snapshot()
        total = blocks.total_weight()

        def share_of(block: Block) -> float:
            scores = model._log_likelihoods(block.X)
            if block.weights is None:
                return float((scores / total).sum())
            shares = block.weights / total
            return float(shares @ np.where(shares > 0, scores, 0))

        return blocks.summarise(share_of, add)

    def _check_temperature(self) -> float | None:
        """Return ``temperature`` in squared distance, or None to estimate it."""
        given = check_number_or_auto(self.temperature, "temperature")
        return given and min(given * _squares_per_cost(self.metric == "cosine"), _LARGEST)

    @property
    def _squared_temperature(self) -> float:
        """``temperature_`` in squared distance, which is what the algorithms take."""
        return min(self.temperature_ * _squares_per_cost(self._spherical), _LARGEST)

    def _run(self, given: float | None, plan: FitPlan) -> tuple[Start, Clustering]:
        """Return the best start and its result on all the rows, and set ``temperature_``."""
        blocks, problem = plan.blocks, plan.problem
        # Seeding takes no soft steps, so a run on a sample keeps all its iterations.
        settings = plan.settings._replace(max_iter=self.max_iter)
        if given:
            start, best = best_run(plan.starts, partial(em.soft_kmeans, blocks, given, settings))
        else:
            start, best = best_run(plan.starts, partial(lloyd, blocks, settings=plan.settings))
        descent, temperature = best.descent, given
        if temperature is None:
            mean_cost = best.inertia / cluster_weights(blocks, best).sum()
            hard = best.centers.astype(np.float64), mean_cost
            descent, temperature = tempered_descent(blocks, *hard, problem.n_features, settings)
        if plan.is_sampled or not given:
            best = em.conclude_softly(problem.blocks, descent, temperature, problem.spherical)
        self.temperature_ = float(temperature / _squares_per_cost(problem.spherical))
        return start, best

    def _free_energy(self, problem: Problem, value: float) -> float:
        """Convert a free energy. A row with no direction is shared equally by the centres."""
        entropy = problem.zero_weight * math.log(self.n_clusters_)
        return problem.objective(value) - self.temperature_ * entropy

    def _add_free_energies(self, problem: Problem, path: list[np.ndarray]) -> None:
        blocks, temperature = problem.blocks, self._squared_temperature
        for record, centers in zip(self.history_[:-1], path):
            stored = centers.astype(blocks.dtype).astype(np.float64)
            energy = error_at(blocks, stored).inertia - em.softening(blocks, stored, temperature)
            record.free_energy = self._free_energy(problem, energy)
        self.history_[-1].free_energy = self.free_energy_

    def _past_temperature(self, stream: Stream, given: float | None) -> float:
        """Return the temperature that stands for the spread of rows that were not kept."""
        if stream.summary.total and (self._is_estimated or given is not None):
            return self._squared_temperature
        return 2 * stream.mean_cost / stream.means.shape[1]  # That of round clusters.

    def _soften_stream(
        self, sample: Blocks, stream: Stream, given: float | None, settings: Settings
    ) -> tuple[Descent, float]:
        """Fit a stream's sample, from the last batch's result unless the clusters are new."""
        start = stream.centers(settings.spherical)
        if given == 0:
            return Descent(start, 1, True, []), given
        if self._stream and not stream.has_just_searched:
            start = self._centers().astype(np.float64)
        guess = getattr(self, "temperature_", None) and self._squared_temperature
        max_iter = min(settings.max_iter, affordable_steps(sample, len(start)))
        settings = settings._replace(max_iter=max_iter)
        if given:
            return em.soft_descent(sample, start, given, settings), given
        return tempered_descent(sample, start, stream.mean_cost, sample.n_features, settings, guess)

    def _responsibilities(self, X: Points) -> np.ndarray:
        rows, centers, is_zero = self._euclidean_form(X)
        temperature = self._squared_temperature
        table = em.responsibilities(rows, centers.astype(self._centers().dtype), temperature)
        if is_zero is not None and temperature > 0:  # Rounding would part their ties.
            table[is_zero] = 1 / len(centers)
        return table

    def _log_likelihoods(self, X: Points) -> np.ndarray:
        if (temperature := self._squared_temperature) == 0:
            return np.full(X.shape[0], -np.inf)
        rows, centers, is_zero = self._euclidean_form(X)
        scores = em.log_mean_factors(rows, centers.astype(self._centers().dtype), temperature)
        if is_zero is not None:
            scores[is_zero] = -1 / self.temperature_
        return scores - em.log_volume(X.shape[1], temperature, self._spherical)


_LARGEST = float(np.finfo(float).max)


def _squares_per_cost(spherical: bool) -> float:
    """Return the squared distance that one unit of ``temperature`` stands for."""
    return 1 / cosine_from_squares(1) if spherical else 1
