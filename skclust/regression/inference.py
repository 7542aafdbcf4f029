"""The uncertainty of a fit, for independent normal errors: the noise and the standard errors."""

import numpy as np
from scipy import special

from skclust.regression.rank import RANK_TOLERANCE
from skclust.regression.scaling import unscale
from skclust.regression.solve import Solution
from skclust.regression.tsqr import Factor


class PenalisedFitError(ValueError, AttributeError):
    """Also an AttributeError, so that ``hasattr`` says no to a standard error."""


def residual_freedom(solution: Solution) -> float:
    """Return the residual degrees of freedom, or 0 if they are only rounding error."""
    freedom = float(solution.n_observations - solution.n_parameters)
    return freedom if freedom > RANK_TOLERANCE * solution.n_observations else 0.0


def scaled_noise(solution: Solution) -> np.ndarray:
    """Estimate each standardised target's noise. NaN with no degrees of freedom."""
    inflation = solution.n_observations / (residual_freedom(solution) or np.nan)
    return np.sqrt(solution.mean_squares * inflation)


def noise_levels(factor: Factor, solution: Solution) -> np.ndarray:
    """Return the same standard deviations in the targets' units."""
    return factor.scaling["scale"][factor.n_features :] * scaled_noise(solution)


def covariance_roots(factor: Factor, solution: Solution) -> tuple[np.ndarray, np.ndarray]:
    """Return s and B: a target's coefficients have the covariance ``(s B)^T (s B)``."""
    root = np.zeros(solution.root.shape)
    unscale(solution.root, factor.scaling, factor.n_features, root)
    root[:, solution.dropped] = np.nan
    return noise_levels(factor, solution) / solution.n_observations**0.5, root


def standard_errors(factor: Factor, solution: Solution) -> np.ndarray:
    """Return the standard error of each coefficient, with a row for each target."""
    noise, root = covariance_roots(factor, solution)
    sizes = np.hypot.reduce(root, initial=0)  # A sum of squares could overflow.
    sizes[solution.dropped] = np.nan  # Even where the rank is 0.
    return np.outer(noise, sizes)


def scaled_errors(solution: Solution, combinations: np.ndarray) -> np.ndarray:
    """Return each target's standard errors of combinations of its standardised coefficients."""
    if solution.alpha:
        return np.full((len(solution.scaled), len(combinations)), np.nan)
    sizes = np.hypot.reduce(solution.root @ combinations.T, initial=0)
    return np.outer(scaled_noise(solution) / solution.n_observations**0.5, sizes)


def t_quantile(solution: Solution, level: float) -> float:
    """Return how many standard errors a two-sided interval reaches each way."""
    return -special.stdtrit(residual_freedom(solution) or np.nan, (1 - level) / 2)
