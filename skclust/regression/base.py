"""The fitted quadratic: fitting, prediction and the saved state."""

from functools import partial
from operator import add
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from skclust._core.blocks import Blocks, open_blocks
from skclust._core.estimator import Estimator
from skclust._core.parameters import check_choice, check_flag, check_number_or_auto
from skclust._core.validation import check_features, is_real_table, refuse_zero_weight
from skclust.regression import inference
from skclust.regression.design import name_terms
from skclust.regression.estimability import Relations, relations_of_fit
from skclust.regression.predict import means_and_leverages, predict_means, r_squared
from skclust.regression.rank import EPSILON, machine_epsilons, warn_of_low_rank
from skclust.regression.refine import refine
from skclust.regression.small import fit_small
from skclust.regression.solve import Solution, solve
from skclust.regression.tsqr import Factor, factor_block, merge


class QuadraticModel(MultiOutputMixin, RegressorMixin, Estimator):
    """The part of `QuadraticRegressor` that every scikit-learn regressor has."""

    intercept_: float | np.ndarray
    coef_: np.ndarray
    alpha_: float
    df_resid_: float
    rank_: int
    _epsilons: np.ndarray
    _factor: dict[str, Any]
    _solution: dict[str, Any]

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        alpha: float | Literal["auto"] = 0.0,
        weight_kind: Literal["precision", "count"] = "precision",
    ) -> None:
        self.fit_intercept = fit_intercept
        self.alpha = alpha
        self.weight_kind = weight_kind

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the quadratic.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
            The features.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight: see `weight_kind`. A row of weight 0 is left out.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, afresh=True)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows to the fit. The result is that of `fit` on all rows so far, to rounding.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, afresh=not self.__sklearn_is_fitted__())

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Evaluate the quadratic.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
            The features. Dask input gives lazy results.
        return_std : bool, default=False
            Whether to return the standard deviations too.

        Returns
        -------
        mean : ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions, in float64.
        std : ndarray of the same shape
            The standard deviation of a new observation around each prediction, noise included.
            NaN, with a warning, for a row that the design cannot estimate. Only with `return_std`.
        """
        if return_std:
            return self._mean_and_std(X, None, "observation")
        self._check_fitted()
        scaling, scaled = self._factor["scaling"], self._solution["scaled"]
        if is_real_table(X):  # Opening blocks would take longer than predicting a few rows.
            check_features(self, X, X.shape[1], reset=False)
            means = predict_means(scaling, scaled, X)
        else:
            predict = partial(predict_means, scaling, scaled)
            blocks = open_blocks(self, X, reset=False, keep_layout=True)
            means = blocks.map_rows(predict, np.float64, len(scaled))
        return means[:, 0] if self.coef_.ndim == 1 else means

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R^2, averaged over the targets. Dask collections are not gathered.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        score : float
            As from `sklearn.metrics.r2_score`.
        """
        factor, solution = self._state()
        blocks = self._open(X, y, sample_weight, reset=False)
        return r_squared(blocks, partial(predict_means, factor.scaling, solution.scaled))

    @property
    def term_names_(self) -> np.ndarray:
        """The name of each term in `coef_`."""
        return np.array(name_terms(self._feature_names()), dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit(self, X: Any, y: Any, sample_weight: Any, *, afresh: bool) -> Self:
        fit_intercept = check_flag(self.fit_intercept, "fit_intercept")
        alpha = check_number_or_auto(self.alpha, "alpha")
        counts = check_choice(self.weight_kind, "weight_kind", ("precision", "count")) == "count"
        with self._fitting(afresh=afresh):
            blocks = self._open(X, y, sample_weight, reset=afresh)
            first, epsilons = 1 - fit_intercept, machine_epsilons(X)
            y_ndim = len(y.shape) if hasattr(y, "shape") else np.asarray(y).ndim
            if not afresh:
                epsilons, y_ndim = np.maximum(epsilons, self._epsilons), self.coef_.ndim
            whole = blocks.whole if afresh and alpha == 0 else None
            if whole and fit_intercept and (found := fit_small(whole, counts)):
                factor, solution = found
            else:
                factor = self._factor_rows(blocks, fit_intercept, afresh)
                n_observations = factor.weight if counts else factor.n_rows
                solution = solve(factor, first, epsilons, n_observations, alpha)
                if whole:
                    refine(whole, factor, solution)
            self._first, self._counts, self._epsilons = first, counts, epsilons
            self._keep(factor, solution, y_ndim)
            if alpha == 0 and self.rank_ < factor.n_terms - first:
                warn_of_low_rank(factor, solution.dropped, self.rank_, self.term_names_)
        return self

    def _factor_rows(self, blocks: Blocks, centered: bool, afresh: bool) -> Factor:
        factor = blocks.summarise(partial(factor_block, centered=centered), merge)
        if not afresh:
            factor = self._add_to_earlier_rows(factor)
        return factor or refuse_zero_weight()

    def _keep(self, factor: Factor, solution: Solution, y_ndim: int) -> None:
        c = solution.coefficients
        self.intercept_, self.coef_ = (c.item(0), c[0, 1:]) if y_ndim == 1 else (c[:, 0], c[:, 1:])
        self._factor, self._solution = factor._asdict(), solution._asdict()
        self.rank_, self.alpha_ = len(solution.root), solution.alpha
        self.df_resid_ = inference.residual_freedom(solution)

    def _mean_and_std(self, X: Any, sample_weight: Any, kind: str) -> tuple[Any, Any]:
        factor, solution = self._unpenalised()
        blocks = open_blocks(self, X, sample_weight, reset=False, keep_layout=True)
        noise: Any = float(kind == "observation")
        if noise and sample_weight is not None:
            weights = np.concatenate(blocks.summarise(lambda block: [block.weights], add))
            noise = self._relative_variances(weights)[:, None]
        relations = self._relations(np.maximum(self._epsilons, machine_epsilons(X)))
        predict = partial(means_and_leverages, factor.scaling, solution.scaled, relations)
        found = blocks.map_rows(predict, np.float64, len(factor.rss) + 1)
        variances = noise + found[:, -1:] / solution.n_observations
        stds = np.sqrt(variances) * inference.noise_levels(factor, solution)
        return (found[:, 0], stds[:, 0]) if self.coef_.ndim == 1 else (found[:, :-1], stds)

    def _relative_variances(self, precisions: np.ndarray) -> np.ndarray:
        """Return new observations' variances, in units of that at the mean training precision."""
        if self._counts:
            raise ValueError("A new row's sample_weight is a precision, but weight_kind='count'.")
        with np.errstate(divide="ignore"):
            return self._factor["weight"] / self._factor["n_rows"] / precisions

    def _relations(self, epsilons: np.ndarray) -> Relations:
        return relations_of_fit(*self._unpenalised(), self._first, epsilons)

    def _open(self, X: Any, y: Any, sample_weight: Any, *, reset: bool) -> Blocks:
        if y is None:
            raise ValueError(
                "QuadraticRegressor requires y to be passed, but the target y is None."
            )
        return open_blocks(self, X, sample_weight, y, reset=reset, keep_layout=True)

    def _upgrade_format_1(self) -> None:
        self.alpha, self.weight_kind = 0.0, "count"
        if self.__sklearn_is_fitted__():
            old, rank = self.__dict__.pop("_summary"), self.rank_
            old["matrix"], old["rss"], n = old.pop("factor"), old.pop("leftover"), old["weight"]
            solution = Solution(
                **self._solution, dropped=[], n_observations=n, n_parameters=rank, alpha=0.0
            )
            self._keep(Factor(**old, n_rows=max(round(n), rank, 1)), solution, self.coef_.ndim)
            self._first, self._counts = 1 - self.__dict__.pop("_has_intercept"), True
            self._epsilons = np.array([EPSILON])

    def _state(self) -> tuple[Factor, Solution]:
        self._check_fitted()
        return Factor(**self._factor), Solution(**self._solution)

    def _unpenalised(self) -> tuple[Factor, Solution]:
        self._check_fitted()
        if self.alpha_:
            raise inference.PenalisedFitError(
                f"The penalty alpha={self.alpha_:.3g} biases the coefficients, so they have no "
                "standard errors, tests or intervals. Fit with alpha=0 for those."
            )
        return self._state()

    def _feature_names(self) -> list[str]:
        self._check_fitted()
        numbered = [f"x{feature}" for feature in range(self.n_features_in_)]
        return list(getattr(self, "feature_names_in_", numbered))

    def _like_y(self, values: np.ndarray) -> Any:
        """Drop the targets' axis if y had none."""
        return values if self.coef_.ndim == 2 else values[0] if values.ndim > 1 else values.item()

    def _add_to_earlier_rows(self, factor: Factor | None) -> Factor | None:
        earlier = Factor(**self._factor)
        if self.fit_intercept == self._first:
            raise ValueError("fit_intercept has changed since the last fit: call fit to restart.")
        if factor is not None and len(factor.rss) != len(earlier.rss):
            raise ValueError(
                f"y has {len(factor.rss)} targets, but the earlier rows had {len(earlier.rss)}."
            )
        return merge(earlier, factor)
