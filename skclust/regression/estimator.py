"""The quadratic regression estimator: what a fit says about its own uncertainty."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from skclust._core.parameters import check_choice, check_number
from skclust._core.threads import single_threaded_blas
from skclust._core.validation import check_weights
from skclust.regression import inference
from skclust.regression.base import QuadraticModel
from skclust.regression.calibration import InversePrediction, invert, read_readings
from skclust.regression.lack_of_fit import LackOfFit, compare_with_pure_error
from skclust.regression.section import find_section, read_fixed
from skclust.regression.summary import RegressionSummary, run_tests
from skclust.regression.surface import StationaryPoint, analyse

# These are computed on request, which with more than MAX_LISTED_TERMS takes a noticeable time.
COMPUTED_ATTRIBUTES = {"singular_", "coef_covariance_", "coef_stderr_", "intercept_stderr_"}
MAX_LISTED_TERMS = 200


class QuadraticRegressor(QuadraticModel):
    """Least squares on all terms up to degree two.

    It gives the model of ``PolynomialFeatures(2)`` followed by ``LinearRegression``, with tests,
    intervals and the optimum, and stays accurate on data far from the origin, such as timestamps.
    A term that depends linearly on earlier ones, such as a 0/1 column's square, is dropped: its
    coefficient is 0. With fewer rows than terms, the standardised coefficients have the least norm.

    Parameters
    ----------
    fit_intercept : bool, default=True
        Whether the model has a constant term. Without one it passes through the origin.
    alpha : float or "auto", default=0
        A ridge penalty on the terms of the standardised features, but not on the intercept.
        "auto" picks it by generalised cross-validation. A penalty rules out tests and intervals.
    weight_kind : {"precision", "count"}, default="precision"
        Whether weights are relative precisions, such as ``1 / variance``, or count repeated rows.

    Attributes
    ----------
    intercept_ : float or ndarray of shape (n_targets,)
        The constant term, in the units of the data.
    coef_ : ndarray of shape (n_terms,) or (n_targets, n_terms)
        The other terms' coefficients, in the order of ``PolynomialFeatures(2)``.
    alpha_ : float
        The penalty used.
    df_resid_ : float
        The residual degrees of freedom: the number of observations minus `rank_` or, with a
        penalty, minus the effective number of parameters.
    rank_ : int
        The rank of the design matrix, which has a column for each term and the constant.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The features' names, where `X` had names that are all strings.

    References
    ----------
    The rows are reduced to one small triangular matrix by tall-skinny QR [1]_. That is solved by
    the SVD [2]_ or, with many terms, by its inverse. ``alpha="auto"`` follows [3]_. Our own parts
    are standardising each block of rows separately, the Gram-matrix shortcut and the rank test.

    .. [1] J. Demmel, L. Grigori, M. Hoemmen and J. Langou, "Communication-optimal parallel and
       sequential QR and LU factorizations", SIAM Journal on Scientific Computing 34, 2012.
    .. [2] G. H. Golub and C. Reinsch, "Singular value decomposition and least squares solutions",
       Numerische Mathematik 14, 1970.
    .. [3] P. S. Boonstra, B. Mukherjee and J. M. G. Taylor, "A small-sample choice of the tuning
       parameter in ridge regression", Statistica Sinica 25, 2015.

    Examples
    --------
    >>> from skclust import QuadraticRegressor
    >>> model = QuadraticRegressor().fit([[0], [1], [2], [3]], [1, 6, 17, 34])
    >>> round(model.intercept_, 6), model.coef_.round(6)
    (1.0, array([2., 3.]))
    >>> model.predict([[10]]).round(6), model.stationary_point().kind
    (array([321.]), 'minimum')
    """

    def predict_interval(
        self,
        X: Any,
        *,
        level: float = 0.95,
        kind: Literal["observation", "mean"] = "observation",
        sample_weight: Any = None,
    ) -> np.ndarray:
        """Return Student's t interval around each prediction.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
            The features. Dask input gives a lazy result.
        level : float, default=0.95
            The probability of coverage.
        kind : {"observation", "mean"}, default="observation"
            Whether to cover a new observation, or the true curve.
        sample_weight : float or array-like of shape (n_samples,), default=None
            The new observations' precisions; by default the mean one of the training rows.

        Returns
        -------
        ndarray of shape (n_samples, 2) or (n_samples, n_targets, 2)
            The lower and upper limits. They are NaN if `df_resid_` is 0 and, with a warning, for a
            row that the design cannot estimate, such as a third value of a two-level feature.
        """
        reach = inference.t_quantile(self._unpenalised()[1], _check_level(level))
        check_choice(kind, "kind", ("observation", "mean"))
        mean, std = self._mean_and_std(X, sample_weight, kind)
        return mean[..., None] + std[..., None] * np.array([-reach, reach])

    def summary(self, level: float = 0.95) -> RegressionSummary:
        """Return the F test of each feature, the t test of each term, and R^2.

        Parameters
        ----------
        level : float, default=0.95
            The confidence level of the coefficients' intervals.

        Returns
        -------
        RegressionSummary
        """
        state, first, level = self._unpenalised(), self._first, _check_level(level)
        with single_threaded_blas():
            df_model, tests = run_tests(*state, first, self._relations(self._epsilons), level)
        return RegressionSummary(
            terms=["intercept", *self.term_names_][first:],
            features=self._feature_names(),
            df_model=df_model,
            df_resid=self.df_resid_,
            level=level,
            **{name: self._like_y(values) for name, values in tests.items()},
        )

    def stationary_point(self, fixed: Mapping[Any, float] | None = None) -> StationaryPoint:
        """Return where the gradient is zero, and whether that is a minimum, maximum or neither.

        If the data cannot estimate a feature's curvature, as when it has only two values, that
        feature is held fixed and the others are optimised. A warning names it, unless it is 0/1
        or constant. If features obey a linear equation, as shares that sum to 1 do, so does the
        result. Under a penalty, only features with fewer than three values are held, and a
        warning says if a curvature comes from the penalty and not from the data.

        Parameters
        ----------
        fixed : dict, default=None
            Features to hold, by name or position, and their values.

        Returns
        -------
        StationaryPoint

        Raises
        ------
        ValueError
            If no feature is free, or the design cannot estimate the surface in the free ones.
        """
        (factor, solution), names = self._state(), self._feature_names()
        values, targets = read_fixed(fixed, names), range(len(factor.rss))
        with single_threaded_blas():
            section = find_section(factor, solution, self._first, self._epsilons, values, names)
            points = [analyse(factor, solution, section, target) for target in targets]
        return StationaryPoint(*(self._like_y(np.array(field)) for field in zip(*points)))

    def lack_of_fit(self, X: Any, y: Any, sample_weight: Any = None) -> LackOfFit:
        """Test whether the data depart from a quadratic by more than their noise.

        The noise is measured between replicates: rows that have the same features.

        Parameters
        ----------
        X, y, sample_weight
            The data that the model was fitted to. They are gathered in memory.

        Returns
        -------
        LackOfFit

        Raises
        ------
        ValueError
            If there are no replicates, or no more distinct rows than fitted terms.
        """
        state, blocks = self._unpenalised(), self._open(X, y, sample_weight, reset=False)
        f_values, p_values, *freedom = compare_with_pure_error(*state, blocks, self._counts)
        return LackOfFit(self._like_y(f_values), self._like_y(p_values), *freedom)

    def inverse_predict(
        self, y: Any, *, level: float = 0.95, sample_weight: Any = None
    ) -> InversePrediction:
        """Read a calibration curve backwards: estimate the feature from new values of the target.

        The model must have one feature and one target. Of a parabola's two branches, this takes
        the one that holds the training range.

        Parameters
        ----------
        y : float or array-like of shape (n_samples,)
            The new readings.
        level : float, default=0.95
            The probability of coverage.
        sample_weight : float or array-like of shape (n_samples,), default=None
            The readings' precisions; by default the mean one of the training rows. After an
            unweighted fit, the mean of m readings has a precision of m.

        Returns
        -------
        InversePrediction

        Raises
        ------
        ValueError
            If the curve is flat, or turns inside the training range.
        """
        state, level, readings = self._unpenalised(), _check_level(level), read_readings(y)
        weights = check_weights(sample_weight, len(readings))
        variances = np.ones(len(readings)) if weights is None else self._relative_variances(weights)
        return invert(*state, self._relations(self._epsilons), readings, variances, level)

    @property
    def singular_(self) -> np.ndarray:
        """The singular values of the design of standardised features, largest first."""
        factor, _ = self._state()
        design = factor.matrix[:, self._first : factor.n_terms]
        with single_threaded_blas():
            singular = np.linalg.svdvals(design) * np.sqrt(factor.weight)
        return np.pad(singular, (0, design.shape[1] - len(singular)))

    @property
    def noise_std_(self) -> float | np.ndarray:
        """The estimated standard deviation of an observation; with precisions, at their mean."""
        return self._like_y(inference.noise_levels(*self._state()))

    @property
    def intercept_stderr_(self) -> float | np.ndarray:
        """The standard error of `intercept_`."""
        return self._like_y(inference.standard_errors(*self._unpenalised())[:, 0])

    @property
    def coef_stderr_(self) -> np.ndarray:
        """The standard errors of `coef_`: NaN for a dropped term, and if `df_resid_` is 0."""
        return self._like_y(inference.standard_errors(*self._unpenalised())[:, 1:])

    @property
    def coef_covariance_(self) -> np.ndarray:
        """Each target's covariance matrix of the intercept, if there is one, and then `coef_`."""
        noise, root = inference.covariance_roots(*self._unpenalised())
        roots = noise[:, None, None] * root[:, self._first :]
        with single_threaded_blas():
            return self._like_y(roots.mT @ roots)

    def __dir__(self) -> list[str]:
        """Leave out a wide model's costly attributes, since a notebook reads all that it lists."""
        is_wide = self.__sklearn_is_fitted__() and self.coef_.shape[-1] > MAX_LISTED_TERMS
        names = set(object.__dir__(self)) - (COMPUTED_ATTRIBUTES if is_wide else set())
        return [name for name in names if hasattr(self, name)]  # As scikit-learn does.


def _check_level(level: Any) -> float:
    if check_number(level, "level", positive=True) >= 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95; got {level}.")
    return float(level)
