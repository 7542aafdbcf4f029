"""Scatter plots of clustered points."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from skclust._core.labels import encode_labels
from skclust._core.public import public
from skclust._core.tables import largest_first
from skclust._core.validation import as_points, check_values, refuse_non_numbers
from skclust.plot._inputs import as_table, fitted_model, position_of, read_array, read_column
from skclust.plot._projection import project
from skclust.plot._style import (
    LITERAL,
    MAX_LEGEND_ENTRIES,
    add_legend,
    labelled_axes,
    legend_marker,
    style_of,
)

MANY_POINTS = 10_000  # Beyond this, vector files grow huge and placing a legend is slow.
MAX_INSIDE_ENTRIES = 5  # A longer legend would hide points, so it goes beside the axes.
CENTER_STYLE: dict[str, Any] = {"marker": "X", "color": "black", "mec": "white", "ms": 11, "ls": ""}
CONSTANT_SPREAD = 1e-6  # An eigenvector whose range is this fraction of its size shows nothing.
MAX_PLAIN_FEATURES = 3  # Of more, the first two would say little.
MAX_WRITTEN_NAMES = 200  # Those of the largest clusters. More would cover the points.
PREFIX = "cluster "


class _Groups(NamedTuple):
    names: list[str]
    of_rows: np.ndarray
    blends: np.ndarray | None = None  # For memberships, each row's colour.


@public
def clusters(
    X: Any,
    labels: Any,
    *,
    centers: Any = None,
    features: Sequence[int | str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw points in their clusters' colours. Soft memberships blend the colours.

    Data of more than three features is projected on the plane that best separates the clusters
    (Fisher's linear discriminants). That plane is chosen with the labels, so it overstates their
    separation, above all if rows are few. Clusters too many for a legend are numbered in place.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        The points. A frame's column names label the axes.
    labels : array-like of shape (n_samples,) or (n_samples, n_clusters)
        Each point's cluster or class, or its memberships from ``predict_proba``.
    centers : array-like of shape (n_clusters, n_features), default=None
        Centres to mark, with the columns and units of `X`.
    features : one or two column positions or names, default=None
        Columns to draw, in place of the first two or the projection. One is drawn against the
        row number.
    ax : matplotlib Axes, default=None
        Where to draw; by default in a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> clusters([[0, 0], [1, 0], [5, 5]], [0, 0, 1]).get_xlabel()
    'feature 0'
    """
    table = as_table(X)
    groups, n_features = _read_labels(labels, table.shape[0]), table.shape[1]
    centers = np.empty((0, n_features)) if centers is None else read_array(centers, "centers")
    if centers.shape[1] != n_features:
        raise ValueError(f"centers has {centers.shape[1]} columns, and X {n_features}.")
    if features is None and n_features > MAX_PLAIN_FEATURES:
        refuse_non_numbers(table)
        rows = as_points(read_array(table, "X", accept_sparse="csr", dtype=np.float64))
        check_values(rows, None, fitting=True)
        points, centers = project(rows, groups.of_rows, centers)
        names = (f"discriminant {axis} (projection of {n_features:,} features)" for axis in (1, 2))
        return _scatter(list(zip(names, points.T)), groups, centers, ax)
    chosen = range(min(2, n_features)) if features is None else features
    positions = [position_of(table, feature) for feature in chosen]
    columns = [read_column(table, position) for position in positions]
    return _scatter(columns, groups, centers[:, positions], ax)


@public
def embedding(
    model: Any,
    labels: Any = None,
    *,
    components: Sequence[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the training rows at their values in the Laplacian's eigenvectors.

    Parameters
    ----------
    model : fitted SpectralMoons or NormalizedCut, or a Pipeline or search around one
        The source of ``embedding_``.
    labels : array-like of shape (n_samples,), default=None
        What to colour by; by default ``labels_``.
    components : one or two columns of ``embedding_``, default=None
        By default the first two that are not constant. One is drawn against the row number.
    ax : matplotlib Axes, default=None
        Where to draw; by default in a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from skclust import SpectralMoons
    >>> model = SpectralMoons(sigma=2, n_components=2, drop_first=True)
    >>> embedding(model.fit([[0], [1], [2], [6], [7], [8]])).get_xlabel()
    'eigenvector 2'
    """
    model = fitted_model(model, "embedding_")
    vectors = np.asarray(model.embedding_)
    if components is None:
        varies = np.ptp(vectors, axis=0) > CONSTANT_SPREAD * np.abs(vectors).max(axis=0)
        components = np.flatnonzero(varies)[:2].tolist() or [0]
    first = 2 if getattr(model, "drop_first", False) else 1
    positions = [position_of(vectors, component) for component in components]
    columns = [(f"eigenvector {first + position}", vectors[:, position]) for position in positions]
    groups = _read_labels(model.labels_ if labels is None else labels, len(vectors))
    return _scatter(columns, groups, np.empty((0, 2)), ax)


def _scatter(
    columns: list[tuple[str, np.ndarray]], groups: _Groups, centers: np.ndarray, ax: Axes | None
) -> Axes:
    if len(columns) not in (1, 2):
        raise ValueError(f"A figure shows one or two columns, got {len(columns)}.")
    n_rows = len(columns[0][1])
    (x_name, x), (y_name, y) = [*columns, ("row", np.arange(n_rows))][:2]

    ax = labelled_axes(ax, x_name, y_name)
    many = n_rows > MANY_POINTS
    dots: dict[str, Any] = {"s": np.clip(10_000 / n_rows, 2, 30), "lw": 0, "rasterized": many}
    dots["snap"] = False  # Snapped to pixels, a small cross vanishes.
    entries = {}
    for group, name in enumerate(groups.names):
        members, style = groups.of_rows == group, style_of(group)
        entries[name] = legend_marker(group)
        color = style["color"] if groups.blends is None else groups.blends[members]
        ax.scatter(x[members], y[members], color=color, marker=style["marker"], **dots)
    center_style = CENTER_STYLE
    if len(entries) + (len(centers) > 0) > MAX_LEGEND_ENTRIES:
        entries, center_style = {}, CENTER_STYLE | {"ms": 6, "mew": 0.5}
        _write_names(ax, x, y, groups)
    if len(centers):
        heights = centers[:, 1] if len(columns) == 2 else np.full(len(centers), y.mean())
        entries["centres"] = ax.plot(centers[:, 0], heights, **center_style)[0]
    if many or len(entries) > MAX_INSIDE_ENTRIES:
        add_legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    else:
        add_legend(ax, entries, loc="best")
    return ax


def name_groups(labels: Any) -> tuple[list[str], np.ndarray]:
    """Return a legend's name for each distinct label, and each row's position among them."""
    distinct, groups = encode_labels(labels, "labels")
    prefix = PREFIX if distinct.dtype.kind in "iu" else ""
    return [f"{prefix}{label}" for label in distinct], groups


def _write_names(ax: Axes, x: np.ndarray, y: np.ndarray, groups: _Groups) -> None:
    """Write each name above the member nearest the group's middle, which may itself be empty."""
    sizes, points = np.bincount(groups.of_rows), np.column_stack([x, y])
    extent = np.ptp(points, axis=0)
    outline = [patheffects.withStroke(linewidth=2.5, foreground="white")]
    for group in np.sort(largest_first(sizes, MAX_WRITTEN_NAMES)):
        members = points[groups.of_rows == group]
        gaps = (members - np.median(members, axis=0)) / np.where(extent > 0, extent, 1)
        at_x, at_y = members[np.square(gaps).sum(axis=1).argmin()]
        text = ax.text(at_x, at_y, groups.names[group].removeprefix(PREFIX), **LITERAL)
        text.set(ha="center", va="bottom", size="small", weight="bold", path_effects=outline)


def _read_labels(labels: Any, n_rows: int) -> _Groups:
    labels = np.asanyarray(labels)
    is_hard = labels.ndim != 2 or labels.shape[1] == 1
    groups = _Groups(*name_groups(labels)) if is_hard else _read_memberships(labels)
    if len(labels) != n_rows:
        raise ValueError(f"There are {n_rows} points, but labels has {len(labels)} entries.")
    return groups


def _read_memberships(labels: np.ndarray) -> _Groups:
    weights = read_array(labels, "labels", dtype=np.float64)
    if weights.min() < 0 or not np.allclose(weights.sum(axis=1), 1, atol=1e-3):
        raise ValueError("Memberships must be non-negative and sum to 1 in each row.")
    groups = range(weights.shape[1])
    palette = to_rgba_array([style_of(group)["color"] for group in groups])[:, :3]
    blends = np.clip(weights @ palette, 0, 1)
    return _Groups([f"{PREFIX}{group}" for group in groups], weights.argmax(axis=1), blends)
