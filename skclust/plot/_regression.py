"""A fitted quadratic with its data."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy import linalg
from scipy.special import stdtrit

from skclust._core.distinct import distinct_rows
from skclust._core.parameters import check_number
from skclust._core.public import public
from skclust._core.validation import column_names
from skclust.plot._inputs import as_table, fitted_model, position_of, read_column, unwrap
from skclust.plot._style import COLORS, LITERAL, add_legend, labelled_axes

CURVE_POINTS, SURFACE_POINTS = 200, 80
TIED = 0.03  # A combination of standardised columns that varies less is constant, but for rounding.


@public
def quadratic_fit(
    model: Any,
    X: Any,
    y: Any,
    *,
    feature: int | str = 0,
    target: int | str = 0,
    n_std: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the data, the fitted quadratic, and the band where new observations should fall.

    With several features, the curve holds the others at their means or, for those with only two
    values, at their commonest combination. Points are then drawn as curve plus residual.
    A curve that the design cannot estimate is dotted, and has no band.

    Parameters
    ----------
    model : fitted QuadraticRegressor, or a Pipeline or search around one
        The fit.
    X : array-like or data frame of shape (n_samples, n_features)
        The features.
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
        The targets.
    feature, target : int or str, default=0
        The columns to draw, by position or name.
    n_std : float, default=None
        The band's half-width in standard deviations; by default that of the 95% t interval.
        A penalised fit has no band.
    ax : matplotlib Axes, default=None
        Where to draw; by default in a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from skclust import QuadraticRegressor
    >>> X, y = [[0], [1], [2], [3], [4]], [0.1, 0.8, 4.2, 8.9, 16.0]
    >>> quadratic_fit(QuadraticRegressor().fit(X, y), X, y).get_ylabel()
    'y'
    """
    n_std = None if n_std is None else check_number(n_std, "n_std", positive=True)
    regressor, table = fitted_model(model, "df_resid_"), as_table(X)
    position, (names, rows) = position_of(table, feature), _read_features(table)
    x = rows[:, position]
    y_name, y, target = _read_target(y, target, len(x))
    grid, held = np.linspace(x.min(), x.max(), CURVE_POINTS), _typical_row(rows, [position])
    curve = _transform(model, _like(table, _section(rows, held, {position: grid})))
    mean = _column(regressor.predict(curve), target)
    if len(names) > 1:
        moved = _like(table, _section(rows, held, {position: x}))
        y = y + _column(model.predict(moved) - model.predict(table), target)
        y_name += ", other features held"

    ax = labelled_axes(ax, names[position], y_name)
    entries: dict[str, Any] = {}
    entries["data"] = ax.scatter(x, y, s=14, color=COLORS[0], linewidths=0, zorder=2)
    (entries["fit"],) = ax.plot(grid, mean, color=COLORS[1], linewidth=2, zorder=3)
    if (std := _new_observation_std(regressor, curve, target)) is not None:
        if np.isnan(std).any():
            entries["fit, which the design cannot estimate"] = entries.pop("fit")
            ax.lines[-1].set_linestyle(":")
        else:
            reach = std * (n_std or stdtrit(regressor.df_resid_, 0.975))
            name = f"±{n_std:g} standard deviations" if n_std else "95% prediction interval"
            edges = mean - reach, mean + reach
            entries[name] = ax.fill_between(grid, *edges, color=COLORS[1], alpha=0.2, linewidth=0)
    add_legend(ax, entries, loc="best")
    return ax


@public
def response_surface(
    model: Any,
    X: Any,
    y: Any,
    *,
    features: Sequence[int | str] | None = None,
    target: int | str = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw the fit's contours in two features, with the others held at its stationary point.

    If the design can estimate no such point, they are held as in `quadratic_fit`. The legend says
    so, and also if the contours cross values that the design cannot estimate.

    Parameters
    ----------
    model : fitted QuadraticRegressor, or a Pipeline or search around one
        The fit. A Pipeline's other steps need ``inverse_transform``.
    X : array-like or data frame of shape (n_samples, n_features)
        The features. A stationary point far beyond them is named in the legend, but not drawn.
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
        The targets, which colour the points on the contours' scale.
    features : two column positions or names, default=None
        What to draw; by default the first two columns that have more than two values.
    target : int or str, default=0
        The column of `y` to draw.
    ax : matplotlib Axes, default=None
        Where to draw; by default in a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from skclust import QuadraticRegressor
    >>> X = np.indices((3, 3)).reshape(2, -1).T
    >>> y = 9 - ((X - [1, 1.5]) ** 2).sum(axis=1)
    >>> ax = response_surface(QuadraticRegressor().fit(X, y), X, y)
    >>> ax.get_legend().get_texts()[0].get_text()
    'maximum: 9 at (1, 1.5)'
    """
    regressor, table = fitted_model(model, "stationary_point"), as_table(X)
    names, rows = _read_features(table)
    model.predict(_like(table, rows[:1]))  # Refuses other columns than those of the fit.
    if features is None:
        features = np.argsort(_is_discrete(rows), kind="stable")[:2].tolist()
    positions = [position_of(table, feature) for feature in features]
    if len(positions) != 2 or positions[0] == positions[1]:
        raise ValueError(f"A surface needs two different features, got {features!r}.")
    a, b = rows[:, positions].T
    y_name, y, target = _read_target(y, target, len(a))
    try:
        point = regressor.stationary_point()
    except ValueError:
        point = None
    held = _typical_row(rows, positions) if point is None else _untransform(model, point.x, target)
    mark, low, high = held[positions], np.min([a, b], axis=1), np.max([a, b], axis=1)
    if is_near := np.all((2 * low - high <= mark) & (mark <= 2 * high - low)):
        low, high = np.minimum(low, mark), np.maximum(high, mark)
    margin = np.where(high > low, high - low, 1) / 20
    grid = np.meshgrid(*np.linspace(low - margin, high + margin, SURFACE_POINTS).T)
    surface = _section(rows, held, dict(zip(positions, map(np.ravel, grid))))
    heights = _column(model.predict(_like(table, surface)), target).reshape(grid[0].shape)

    ax = labelled_axes(ax, names[positions[0]], names[positions[1]])
    contours: Any = ax.contourf(*grid, heights, levels=14)
    ax.figure.colorbar(contours, ax=ax).set_label(y_name, **LITERAL)
    edge = min(0.8, 200 / len(y))
    ax.scatter(a, b, min(30, 2 + 5000 / len(y)), y, norm=contours.norm, ec="white", lw=edge)
    entries, blank = {}, Line2D([], [], linestyle="")
    if point is None:
        entries["no stationary point that the design can estimate"] = blank
    else:
        (star,) = ax.plot(*(mark if is_near else ([], [])), "*", c=COLORS[1], mec="white", ms=16)
        entries[_describe(point, target, mark)] = star
    diagonal = _transform(model, _like(table, surface[:: SURFACE_POINTS + 1]))
    std = _new_observation_std(regressor, diagonal, target)
    if std is not None and np.isnan(std).any():
        entries["the design cannot estimate these contours"] = blank
    below = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 4}
    add_legend(ax, entries, frameon=False, **below)
    return ax


def _describe(point: Any, target: int, mark: np.ndarray) -> str:
    kind, value = np.ravel(point.kind)[target], np.ravel(point.value)[target]
    text = f"{kind}: {value:.4g} at ({mark[0]:.6g}, {mark[1]:.6g})"
    text += "" if np.ravel(point.inside)[target] else ", outside the data"
    return text if point.free.all() else text + ", some features held"


def _new_observation_std(regressor: Any, points: Any, target: int) -> np.ndarray | None:
    """Return None for a fit without intervals, and NaN where the design cannot estimate one."""
    if regressor.alpha_ or not regressor.df_resid_:
        return None
    with warnings.catch_warnings():  # The rows are not the user's, and the legend says as much.
        warnings.filterwarnings("ignore", "The design cannot estimate")
        return _column(regressor.predict(points, return_std=True)[1], target)


def _column(values: np.ndarray, target: int) -> np.ndarray:
    return values.reshape(len(values), -1)[:, target]


def _read_target(y: Any, target: int | str, n_rows: int) -> tuple[str, np.ndarray, int]:
    """Return the chosen target's name, values and position."""
    is_single = np.ndim(y) == 1
    table = as_table(np.asanyarray(y).reshape(-1, 1) if is_single else y, "y")
    position = position_of(table, target)
    name, values = read_column(table, position, "target")
    if len(values) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {len(values)}.")
    return str(getattr(y, "name", None) or "y") if is_single else name, values, position


def _read_features(table: Any) -> tuple[tuple[str, ...], np.ndarray]:
    names, columns = zip(*(read_column(table, at) for at in range(table.shape[1])))
    return names, np.column_stack(columns)


def _is_discrete(rows: np.ndarray) -> Any:
    """Say which columns have at most two values, as flags, one-hot columns and constants do."""
    return ((rows == rows.min(axis=0)) | (rows == rows.max(axis=0))).all(axis=0)


def _typical_row(rows: np.ndarray, varied: list[int]) -> np.ndarray:
    """Return the means, but with the commonest combination of values in the discrete columns."""
    typical, is_discrete = rows.mean(axis=0), _is_discrete(rows)
    is_discrete[varied] = False
    if is_discrete.any():
        first, _, counts = distinct_rows(rows[:, is_discrete])
        typical[is_discrete] = rows[first[counts.argmax()], is_discrete]
    return typical


def _section(rows: np.ndarray, held: np.ndarray, varied: dict[int, np.ndarray]) -> np.ndarray:
    """Return points in which some columns vary and the others are held.

    Where a linear equation ties the columns, as in a mixture, the others move just enough to obey.
    """
    columns = np.broadcast_arrays(*(varied.get(at, value) for at, value in enumerate(held)))
    points, can_move = np.column_stack(columns), ~_is_discrete(rows)
    can_move[list(varied)] = False
    if can_move.any() and len(rows) > rows.shape[1]:
        means, spreads = rows.mean(axis=0), np.where(np.ptp(rows, axis=0), rows.std(axis=0), 1)
        scaled = (rows - means) / spreads
        variances, directions = np.linalg.eigh(scaled.T @ scaled / len(rows))
        ties = directions[:, variances < TIED**2]
        misses = (points - means) / spreads @ ties
        steps = misses @ linalg.pinv(ties[can_move], atol=TIED)
        points[:, can_move] -= steps * spreads[can_move]
    return points


def _like(table: Any, points: np.ndarray) -> Any:
    """Return points in the same kind of table, with the same column names."""
    if names := column_names(table):
        return getattr(type(table), "from_pydict", type(table))(dict(zip(names, points.T)))
    return points


def _transform(model: Any, X: Any) -> Any:
    """Return the final estimator's input. Searches and routed Pipelines pass it no options."""
    for steps in unwrap(model)[0]:
        X = steps.transform(X)
    return X


def _untransform(model: Any, points: np.ndarray, target: int) -> np.ndarray:
    """Return a target's point, given as the final estimator's input, in the units of X."""
    point = np.atleast_2d(points)[[target]]
    for steps in reversed(unwrap(model)[0]):
        point = np.asarray(steps.inverse_transform(point))
    return point[0]
