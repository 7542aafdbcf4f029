"""The canonical analysis of a response surface (Box and Wilson, 1951)."""

from typing import Any, NamedTuple

import numpy as np

from skclust.regression.design import term_positions, terms_of
from skclust.regression.inference import scaled_errors
from skclust.regression.section import Section
from skclust.regression.solve import Solution
from skclust.regression.tsqr import Factor

FLAT = 1e-7  # A standardised curvature below this fraction of the largest coefficient is zero.


class StationaryPoint(NamedTuple):
    """What `QuadraticRegressor.stationary_point` returns.

    `kind`, `inside`, `curvatures` and `axes` describe the free features: those that are not held.
    There is one principal axis for each, less one for each equation that ties them. With a
    two-dimensional y, each field gains a first axis for the targets.

    Attributes
    ----------
    x : ndarray of shape (n_features,)
        Where the gradient is zero. On a ridge, the point of the crest nearest the data's centre.
    value : float
        The prediction there.
    kind : {"minimum", "maximum", "saddle", "ridge"}
        A ridge has a direction with no curvature, along which it is level or rises for ever.
    curvatures : ndarray of shape (n_axes,)
        The second derivatives along the principal axes, ascending, in the units of the data.
    axes : ndarray of shape (n_axes, n_free)
        Row ``i`` is the unit vector of ``curvatures[i]``.
    inside : bool
        Whether each free coordinate of `x` lies within that feature's training range.
    x_stderr : ndarray of shape (n_features,)
        The standard errors of `x`, by the delta method, and 0 for a held feature. They are only
        accurate if every curvature is several standard errors from zero. NaN under a penalty, and
        on a ridge.
    curvature_stderr : ndarray of shape (n_axes,)
        The standard errors of `curvatures`. NaN under a penalty.
    free : ndarray of bool of shape (n_features,)
        Which features are free.

    Examples
    --------
    >>> from skclust import QuadraticRegressor
    >>> point = QuadraticRegressor().fit([[0], [1], [3]], [1, 4, 4]).stationary_point()
    >>> point.kind, point.x.round(6), round(point.value, 6)
    ('maximum', array([2.]), 5.0)
    """

    x: np.ndarray
    value: Any
    kind: Any
    curvatures: np.ndarray
    axes: np.ndarray
    inside: Any
    x_stderr: np.ndarray
    curvature_stderr: np.ndarray
    free: np.ndarray


def analyse(factor: Factor, solution: Solution, section: Section, target: int) -> StationaryPoint:
    """Solve ``H u = -g`` on the section, in the standardised features, where nothing cancels."""
    d, c = factor.n_features, solution.scaled[target]
    features, y = factor.scaling[:d], factor.scaling[d + target]
    free: Any = section.directions.any(axis=1)
    hessian = c[term_positions(d)[1:, 1:]] * (1 + np.eye(d))
    basis = _orthonormal(section.directions)
    start = section.origin - basis @ (section.origin @ basis)  # The nearest point to the centre.
    gradient = c[1 : d + 1] + hessian @ start
    values, vectors = np.linalg.eigh(basis.T @ hessian @ basis)
    # Coefficients that act across the section, as those of nearly tied features do, can be huge.
    size = np.abs([*values, *gradient @ basis, min(np.abs(c[1:]).max(), 1)]).max()
    curved = np.abs(values) > FLAT * size
    signs = tuple(np.unique(np.sign(values) * curved))
    kind = {(1,): "minimum", (-1,): "maximum", (-1, 1): "saddle"}.get(signs, "ridge")

    along = basis @ vectors[:, curved]
    inverse = along / values[curved] @ along.T
    u = start - inverse @ gradient
    x = features["center"] + features["scale"] * u
    x[list(section.held)] = list(section.held.values())
    value = y["center"] + y["scale"] * (c @ terms_of(np.append(1, u)))
    inside = np.all(((features["low"] <= x) & (x <= features["high"]))[free])

    curvatures, axes = _principal_axes(hessian * y["scale"], features, section.directions)
    x_errors = features["scale"] * scaled_errors(solution, inverse @ _term_gradients(u))[target]
    x_errors[free] *= 1 if curved.all() else np.nan
    squares = np.array([2 * terms_of(np.append(0, axis * features["gain"])) for axis in axes])
    curvature_errors = y["scale"] * scaled_errors(solution, squares)[target]
    return StationaryPoint(
        x, value, kind, curvatures, axes[:, free], inside, x_errors, curvature_errors, free
    )


def _principal_axes(
    hessian: np.ndarray, features: np.ndarray, directions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the curvatures and, in rows, their axes, in the features' own units."""
    basis = _orthonormal(features["scale"][:, None] * directions)
    steps = features["gain"][:, None] * basis
    hessian = steps.T @ hessian @ steps
    # With its largest entries first, LAPACK keeps the small eigenvalues of unlike units.
    order = np.argsort(-np.abs(hessian).max(axis=0))
    curvatures, axes = np.linalg.eigh(hessian[order][:, order])
    return curvatures, (basis[:, order] @ axes).T


def _orthonormal(directions: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis in which the rows of zeros stay exactly zero."""
    basis, moving = np.zeros(directions.shape), directions.any(axis=1)
    basis[moving] = np.linalg.qr(directions[moving]).Q
    return basis


def _term_gradients(u: np.ndarray) -> np.ndarray:
    """Return the derivative of each term, with a row for each feature."""
    d, positions = len(u), term_positions(len(u))
    gradients = np.zeros((d, positions[-1, -1] + 1))
    np.put_along_axis(gradients, positions[1:], np.append(1, u) * (1 + np.eye(d, d + 1, 1)), 1)
    return gradients
