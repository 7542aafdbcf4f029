"""The LloydKMeans estimator."""

from contextlib import nullcontext
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from skclust._core import tuning
from skclust._core.blocks import check_blocks, open_blocks
from skclust._core.cluster_count import MAX_CLUSTERS
from skclust._core.parameters import check_choice, check_flag, check_verbose
from skclust._core.progress import progress
from skclust._core.tables import values_per_row
from skclust._core.threads import without_workers
from skclust._core.validation import refuse_zero_weight
from skclust.kmeans.assign import Assignment
from skclust.kmeans.estimators.base import Init, Metric, Seed
from skclust.kmeans.estimators.unconstrained import FitPlan, UnconstrainedKMeans
from skclust.kmeans.lloyd import Clustering, Descent, conclude, lloyd, unit_centers
from skclust.kmeans.natural_breaks import optimal_centers
from skclust.kmeans.partition import error_at
from skclust.kmeans.problem import Problem
from skclust.kmeans.refine import refine
from skclust.kmeans.restarts import best_run
from skclust.kmeans.seeding.starts import Start
from skclust.kmeans.stream.follow import follow


class LloydKMeans(UnconstrainedKMeans):
    """k-means by Lloyd's algorithm: a faster replacement for ``sklearn.cluster.KMeans``.

    From the same start it gives the textbook result. Ties go to the lowest index, and an empty
    cluster moves to the row that is farthest from its centre.

    Parameters
    ----------
    n_clusters : int or "auto", default=8
        The number of clusters. "auto" counts the groups that have a dip in density between them,
        and may give 1. Gaps that come only from rounding or from whole numbers do not count. It
        finds its own start, so leave ``init`` unset. The count does not depend on ``random_state``.
    max_clusters : int, default=100
        The largest count that "auto" may choose. It warns on reaching this, and refuses data with
        1,000 clusters or more if this is higher.
    init : {"k-means++", "random", "random-partition"}, array-like or callable, default="k-means++"
        "k-means++" picks rows that lie far apart, and "random" draws distinct rows by weight.
        Neither depends on the rows' order. "random-partition" takes the means of random groups.
        An array of shape (n_clusters, n_features) gives the centres, which keep their numbers.
        A callable ``init(X, n_clusters, random_state)`` returns such an array.
    n_init : int or "auto", default="auto"
        The number of starts, of which the lowest inertia is kept. "auto" is 1 for k-means++ and
        10 for the other random starts. Given centres run once, with a warning above 1.
    max_iter : int, default=300
        The most iterations in one run.
    tol : float, default=1e-4
        A run stops when the centres' summed squared shift is at most ``tol`` times the features'
        mean variance. With 0 it runs until no row changes cluster. On Dask input and large memory
        maps, a run from k-means++ also stops once the inertia falls by less than this fraction.
    metric : {"euclidean", "cosine"}, default="euclidean"
        "cosine" is spherical k-means: centres have unit length and distances are ``1 - cos``.
        An all-zero row is at distance 1 from everything and moves no centre.
    refine : bool, default=False
        After each run, move the least useful centres to where the error is largest, while that
        lowers the inertia. It usually beats many restarts, in far less time. On one feature it
        gives the global optimum, whatever the start, with the centres in ascending order.
    max_samples : int, float, "auto" or None, default=None
        Fit the centres on a sample of this many rows, or this fraction of them. A sample that
        misses a remote group is drawn again. ``labels_`` and ``inertia_`` still cover every row.
        "auto" takes ``8,192 + 256 * n_clusters`` rows, and runs fewer iterations if there are
        hundreds of clusters or more.
    keep_history : bool, default=False
        Whether to keep ``history_``.
    verbose : int or bool, default=0
        Whether to show a progress bar.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the starts. The same seed gives a different start in ``KMeans``.
    copy_x : bool, default=True
        As in ``KMeans``, with no effect: ``X`` is never changed.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        As in ``KMeans``, with no effect: the data's shape picks the method.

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
    inertia_ : float
        The weighted sum of squared distances, or of cosine distances, to the nearest centre.
    n_iter_ : int
        The iterations of the best run, with those of the refinements that it kept.
    converged_ : bool
        False if ``max_iter`` came first.
    history_ : list of Bunch
        ``centers``, ``labels`` and ``inertia`` at the start and after each iteration. With
        "random-partition", the first labels are that partition. On Dask input and large memory
        maps, the labels are None.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if ``X`` had them.

    See Also
    --------
    SoftKMeans : Gives each row a probability for each cluster.

    References
    ----------
    The search in low precision, the extra seeds of k-means++, the moves of ``refine`` and the score
    of ``n_clusters="auto"`` are our own.

    .. [1] S. Lloyd, "Least squares quantization in PCM", IEEE Trans. Inf. Theory 28(2), 1982.
    .. [2] D. Arthur and S. Vassilvitskii, "k-means++: the advantages of careful seeding",
       SODA, 2007.
    .. [3] G. Hamerly, "Making k-means even faster", SDM, 2010.
    .. [4] Y. Ding et al., "Yinyang k-means: a drop-in replacement of the classic k-means with
       consistent speedup", ICML, 2015.
    .. [5] I. Dhillon and D. Modha, "Concept decompositions for large sparse text data using
       clustering", Machine Learning 42, 2001.
    .. [6] W. Fisher, "On grouping for maximum homogeneity", JASA 53(284), 1958.
    .. [7] T. Zhang, R. Ramakrishnan and M. Livny, "BIRCH: an efficient data clustering method for
       very large databases", SIGMOD, 1996.

    Examples
    --------
    >>> from skclust import LloydKMeans
    >>> pixels = [[1], [0], [2], [1], [0], [3]]
    >>> model = LloydKMeans(2, init=[[1], [2]]).fit(pixels)
    >>> model.labels_.tolist()
    [0, 0, 1, 0, 0, 1]
    >>> model.cluster_centers_.tolist()
    [[0.5], [2.5]]
    """

    def __init__(
        self,
        n_clusters: int | Literal["auto"] = 8,
        *,
        max_clusters: int = MAX_CLUSTERS,
        init: Init = "k-means++",
        n_init: int | Literal["auto"] = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        metric: Metric = "euclidean",
        refine: bool = False,
        max_samples: int | float | Literal["auto"] | None = None,
        keep_history: bool = False,
        verbose: int = 0,
        random_state: Seed = None,
        copy_x: bool = True,
        algorithm: Literal["lloyd", "elkan"] = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.max_clusters = max_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.metric = metric
        self.refine = refine
        self.max_samples = max_samples
        self.keep_history = keep_history
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres.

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
        self._check_options()
        with self._fitting(), progress(check_verbose(self.verbose), "k-means", "it") as tick:
            _, best = self._fit_centers(X, sample_weight, tick, partial(_run, self.refine))
            self._warn_of_lost_clusters(best)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Update the centres with a batch, in memory that does not grow with the stream.

        Batches may have any size and order, and may follow :meth:`fit`. Clusters keep their
        numbers. ``labels_`` and ``inertia_`` then describe this batch. ``max_samples``, ``refine``
        and ``keep_history`` have no effect, and ``n_clusters`` is at most 10,000.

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
        self._check_options()
        verbose = check_verbose(self.verbose)
        with self._fitting(afresh=False), progress(verbose, "k-means", "it") as tick:
            problem, _, stream = self._take_batch(X, sample_weight, tick)
            batch, centers = next(iter(problem.blocks)), stream.centers(problem.spherical)
            assignment = Assignment(batch.X, centers)  # Its bounds spare most of the second search.
            stream = follow(stream, batch, assignment.update(centers))
            tick()
            descent = Descent(stream.centers(problem.spherical), 1, True, [])
            result = conclude(problem.blocks, descent, assignment.update, problem.spherical)
            self._keep_batch(X, problem, stream, result)
        return self

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of ``X``. The arguments are those of :meth:`fit`.

        It favours more clusters, so give a search over ``n_clusters`` a scorer, such as
        :func:`skclust.metrics.silhouette_scorer`.
        """
        self._check_fitted()
        centers = self._centers().astype(np.float64)
        if self._spherical:
            blocks = check_blocks(self, X, sample_weight, reset=False)
            problem = Problem(blocks, weighted=False, spherical=True)
            return -problem.objective(error_at(problem.blocks, unit_centers(centers)).inertia)
        blocks = open_blocks(self, X, sample_weight, reset=False)
        inertia = error_at(blocks, centers, check_for=type(self).__name__).inertia
        if inertia == 0 and blocks.total_weight() == 0:
            refuse_zero_weight()
        return -inertia

    def _check_options(self) -> None:
        check_flag(self.refine, "refine")
        check_flag(self.copy_x, "copy_x")
        check_choice(self.algorithm, "algorithm", ["lloyd", "elkan"])


def _run(with_refinement: bool, plan: FitPlan) -> tuple[Start, Clustering]:
    blocks, settings = plan.blocks, plan.settings
    descend = partial(lloyd, blocks, settings=settings)
    n_values = values_per_row(blocks.whole.X) if blocks.whole else blocks.n_features
    is_shared = tuning.lloyd_repays_threads(blocks.n_rows, n_values, plan.n_clusters)
    with nullcontext() if is_shared else without_workers():
        if not with_refinement:
            start, best = best_run(plan.starts, descend)
        elif blocks.n_features == 1 and not settings.spherical:
            start, best = best_run([Start(optimal_centers(blocks, plan.n_clusters))], descend)
        else:
            start, best = best_run(
                plan.starts, lambda at: refine(blocks, descend(at), settings, plan.rng)
            )
    if plan.is_sampled:
        best = conclude(plan.problem.blocks, best.descent, spherical=settings.spherical)
    return start, best
