"""The SoftKMeans estimator."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Bunch

from skclust._core.blocks import Blocks, check_blocks
from skclust._core.cluster_count import MAX_CLUSTERS
from skclust._core.parameters import check_number_or_auto
from skclust._core.public import warn
from skclust._core.validation import Points
from skclust.kmeans.estimators.base import Init, Seed
from skclust.kmeans.estimators.unconstrained import UnconstrainedKMeans
from skclust.kmeans.lloyd import Clustering, Descent, Settings, Step, lloyd
from skclust.kmeans.problem import Problem
from skclust.kmeans.seeding.starts import Start
from skclust.kmeans.soft import em


class SoftKMeans(UnconstrainedKMeans):
    """k-means in which each row belongs to every centre in part.

    It minimises the free energy ``sum_p w_p (sum_k S_pk |x_p - mu_k|^2 - T H(S_p))``, where ``H``
    is the entropy. The best responsibilities are ``S_p = softmax(-|x_p - mu_k|^2 / T)``. A fit
    never holds them all at once.

    Parameters
    ----------
    n_clusters : int or "auto", default=8
        The number of clusters. "auto" finds the most that valleys in the density keep apart,
        which may be 1, and makes one start of its own.
    max_clusters : int, default=100
        The most clusters that "auto" may find. Reaching it warns.
    temperature : float or "auto", default="auto"
        ``T``, in squared data units. 0 runs Lloyd's algorithm, and a high one merges centres.
        "auto" runs Lloyd's algorithm first, then softens its result as far as keeps the centres
        apart; ``n_iter_`` and ``history_`` then describe the soft run.
    init : {"k-means++", "random", "random-partition"}, array-like or callable, default="k-means++"
        The start, as in :class:`LloydKMeans`.
    n_init : int or "auto", default="auto"
        The number of starts, as in :class:`LloydKMeans`.
    max_iter : int, default=300
        The most iterations in one run.
    tol : float, default=1e-4
        A run stops when the centres' summed squared shift is at most ``tol`` times the features'
        mean variance.
    max_samples : int, float, "auto" or None, default=None
        Fit the centres on a weighted sample of this many rows, or this fraction of them, that
        keeps small, remote clusters. ``labels_`` and ``inertia_`` still cover every row.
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
        The counts that "auto" tried, and their scores. A cluster adds up to 1 if a valley parts
        it from its nearest neighbour, and otherwise takes up to 1 away.
    labels_ : ndarray of shape (n_samples,)
        Each training row's nearest centre. After a Dask fit it is lazy, and is not pickled.
    temperature_ : float
        The temperature used.
    free_energy_ : float
        The objective.
    inertia_ : float
        The weighted sum of squared distances to the nearest centre.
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
        self.max_samples = max_samples
        self.keep_history = keep_history
        self.verbose = verbose
        self.random_state = random_state

    def predict_proba(self, X: Any) -> NDArray[np.floating]:
        """Return the centres' responsibilities for each row, which are one-hot at zero temperature.

        Parameters
        ----------
        X : {array-like, Dask collection} of shape (n_samples, n_features)
            For sparse rows, use ``soft_assign(-model.transform(X) ** 2, model.temperature_)``.

        Returns
        -------
        responsibilities : ndarray of shape (n_samples, n_clusters)
            A lazy Dask array for Dask input.
        """
        # scikit-learn's estimator checks allow a sparse predict_proba to classifiers alone.
        if sparse.issparse(X):
            raise TypeError(
                "predict_proba does not take sparse input. The same result comes from "
                "skclust.soft_assign(-model.transform(X) ** 2, model.temperature_)."
            )
        return self._map_rows(X, type(self)._responsibilities, None, lambda: self._n_features_out)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the mean log-likelihood under the equal-weight Gaussian mixture of variance T/2.

        A grid search can compare temperatures by it. It is minus infinity at zero temperature.
        The arguments are those of :meth:`fit`.
        """
        self._check_fitted()
        blocks = check_blocks(self, X, sample_weight, reset=False)
        return em.mean_log_likelihood(blocks, self._centers(), self.temperature_)

    def _check_options(self) -> None:
        check_number_or_auto(self.temperature, "temperature")

    def _run(
        self, blocks: Blocks, settings: Settings, rng: np.random.Generator, centers: np.ndarray
    ) -> Clustering:
        if self.temperature in ("auto", 0):
            return lloyd(blocks, centers, settings)
        # Seeding takes no soft steps, so a run on a sample keeps all its iterations.
        settings = settings._replace(max_iter=self.max_iter)
        return em.soft_kmeans(blocks, centers, float(self.temperature), settings)

    def _step(self, blocks: Blocks, settings: Settings, centers: np.ndarray) -> Step:
        if self.temperature != "auto":
            self.temperature_ = float(self.temperature)
        if self.temperature_ == 0:
            return super()._step(blocks, settings, centers)
        return em.SoftStep(blocks, self.temperature_)

    def _soften(self, blocks: Blocks, settings: Settings, hard: Clustering) -> Clustering:
        if self.temperature != "auto":
            self.temperature_ = float(self.temperature)
            return hard
        settings = settings._replace(max_iter=self.max_iter)
        self.temperature_, result = em.soften_lloyd(blocks, self.n_features_in_, hard, settings)
        return result

    def _conclude(self, blocks: Blocks, settings: Settings, descent: Descent) -> Clustering:
        result = super()._conclude(blocks, settings, descent)
        return result._replace(objective=em.free_energy(blocks, result.centers, self.temperature_))

    def _keep(self, X: Any, problem: Problem, result: Clustering) -> None:
        super()._keep(X, problem, result)
        self.free_energy_ = problem.objective(result.objective)

    def _history(self, problem: Problem, start: Start, result: Clustering) -> list[Bunch]:
        blocks, records = problem.blocks, super()._history(problem, start, result)
        for record, centers in zip(records, result.descent.path):
            energy = em.free_energy(blocks, centers.astype(blocks.dtype), self.temperature_)
            record.free_energy = problem.objective(energy)
        return records

    def _warn_of_lost_clusters(self, result: Clustering) -> None:
        is_given, count = self.temperature not in ("auto", 0), len(result.centers)
        if is_given and (n_merged := em.count_merged(result.centers, self.temperature_)):
            warn(
                f"The centres merged into {count - n_merged} of {count} at "
                f"temperature={self.temperature_:g}. Lower temperature or n_clusters.",
                ConvergenceWarning,
            )
        else:
            super()._warn_of_lost_clusters(result)

    def _responsibilities(self, X: Points) -> np.ndarray:
        return em.responsibilities(X, self._centers(), self.temperature_)
