"""Line plots: eigenvalues, and scores against the number of clusters or the width."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from skclust._core.parameters import check_integer
from skclust._core.public import public
from skclust.plot._inputs import fitted_model, read_array
from skclust.plot._style import COLORS, GREY, add_legend, labelled_axes, style_of


@public
def eigenvalue_gap(model: Any, *, n_clusters: int | None = None, ax: Axes | None = None) -> Axes:
    """Draw the Laplacian's smallest eigenvalues, and mark the gap after the last cluster's.

    Parameters
    ----------
    model : fitted SpectralMoons or NormalizedCut, or array-like of eigenvalues
        A Pipeline or search around such a model works too.
    n_clusters : int, default=None
        Mark the gap after this many; by default the model's count, or else the widest gap.
    ax : matplotlib Axes, default=None
        Where to draw; by default in a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> eigenvalue_gap([0, 0.01, 0.5, 0.6]).get_legend().get_texts()[1].get_text()
    'gap after 2: 0.49'
    """
    values = model
    if hasattr(model, "fit"):
        model = fitted_model(model, "eigenvalues_")
        values = model.eigenvalues_
    values = read_array(values, "eigenvalues", ensure_2d=False, dtype=np.float64)
    if values.ndim != 1:
        raise ValueError(f"The eigenvalues must be one-dimensional, got shape {values.shape}.")
    values = np.sort(values)
    if n_clusters is None:
        widest = np.diff(values, append=values[-1]).argmax() + 1
        n_clusters = getattr(model, "n_clusters_", int(widest))
    k = check_integer(n_clusters, "n_clusters")

    ax = labelled_axes(ax, "position in the spectrum", "eigenvalue")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    entries: dict[str, Any] = {}
    (entries["eigenvalues"],) = ax.plot(range(1, len(values) + 1), values, **style_of(0))
    if k < len(values):
        low, high = values[k - 1], values[k]
        band = ax.axhspan(low, high, color=COLORS[3], alpha=0.25, linewidth=0)
        entries[f"gap after {k}: {high - low:.3g}"] = band
    add_legend(ax, entries, loc="upper left")
    return ax


@public
def cluster_count(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the score of each number of clusters that was tried, and mark the one chosen.

    The model's ``levels_`` are marked too, if it has them. Scores far below the peak are cut off.

    Parameters
    ----------
    model : clusterer fitted with ``n_clusters="auto"``, or a Pipeline or search around one
        The source of ``cluster_counts_`` and ``cluster_count_scores_``.
    ax : matplotlib Axes, default=None
        Where to draw; by default in a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from skclust import LloydKMeans
    >>> X, _ = make_blobs(90, centers=[[0, 0], [20, 0], [0, 20]], random_state=0)
    >>> ax = cluster_count(LloydKMeans("auto", random_state=0).fit(X))
    >>> ax.get_legend().get_texts()[0].get_text()
    'chosen: 3'
    """
    model = fitted_model(model, "cluster_counts_", " Fit it with n_clusters='auto'.")
    ax = labelled_axes(ax, "number of clusters", "score (higher is better)")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    counts, scores = np.asarray(model.cluster_counts_), np.asarray(model.cluster_count_scores_)
    ax.plot(counts, scores, markersize=4, **style_of(0))
    if counts.max() > 30:
        _use_log_axis(ax)
    entries = {f"chosen: {model.n_clusters_}": ax.axvline(model.n_clusters_, color=GREY, ls="--")}
    levels = [int(level) for level in getattr(model, "levels_", ()) if level != model.n_clusters_]
    for level in levels:
        name = "other levels: " + ", ".join(map(str, levels))
        entries[name] = ax.axvline(level, color=COLORS[1], linestyle=":")
    _crop_tail(ax, counts, scores, max([model.n_clusters_, *levels]))
    add_legend(ax, entries, loc="best")
    return ax


def _crop_tail(ax: Axes, counts: np.ndarray, scores: np.ndarray, last_marked: int) -> None:
    """Let the scores of far too many clusters fall off the figure, or they flatten the peak."""
    counts, scores = counts[np.isfinite(scores)], scores[np.isfinite(scores)]
    near = scores[counts <= 1.5 * last_marked + 2]
    if len(near) and 0 < (height := scores.max() - near.min()) < np.ptp(scores) / 2:
        ax.set_ylim(near.min() - height / 2, scores.max() + height / 8)


class _Trial(NamedTuple):
    sigma: float
    score: float
    spread: float = 0.0


@public
def sigma_search(search: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a search's score against sigma, and mark the best width.

    Parameters
    ----------
    search : fitted GridSearchCV or the like, or a model fitted with ``sigma="auto"``
        A search gets a band of one standard deviation over its folds, and a curve for each
        setting of its other parameters.
    ax : matplotlib Axes, default=None
        Where to draw; by default in a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from skclust import SpectralMoons
    >>> X, _ = make_moons(60, noise=0.05, random_state=0)
    >>> sigma_search(SpectralMoons().fit(X)).get_xscale()
    'log'
    """
    if hasattr(search, "cv_results_"):
        curves, best = _read_search(search)
        score_name = "mean test score"
    else:
        model = fitted_model(search, "sigmas_")
        curves = {"score": list(map(_Trial, model.sigmas_, model.sigma_scores_))}
        best, score_name = model.sigma_, "graph score"

    ax = labelled_axes(ax, "sigma", score_name)
    entries: dict[str, Any] = {}
    for group, (name, trials) in enumerate(curves.items()):
        sigmas, scores, spreads = np.array(sorted(trials)).T
        (entries[name],) = ax.plot(sigmas, scores, **style_of(group))
        color = style_of(group)["color"]
        ax.fill_between(sigmas, scores - spreads, scores + spreads, color=color, alpha=0.2, lw=0)
    if isinstance(best, Real):
        entries[f"best: sigma = {best:.3g}"] = ax.axvline(float(best), color=GREY, linestyle="--")
    _use_log_axis(ax)
    add_legend(ax, entries, loc="best")
    return ax


def _use_log_axis(ax: Axes) -> None:
    """Over a short range matplotlib labels its minor ticks, which then overlap."""
    ax.set_xscale("log")
    low, high = ax.get_xlim()
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())


def _read_search(search: Any) -> tuple[dict[str, list[_Trial]], Any]:
    """Return the numeric widths tried, for each setting of the other parameters, and the best."""
    results = search.cv_results_
    metrics = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
    metric = search.refit if search.refit in metrics else metrics[0]
    curves: dict[str, list[_Trial]] = {}
    for parameters, score, spread in zip(
        results["params"], results[f"mean_test_{metric}"], results[f"std_test_{metric}"]
    ):
        sigma, others = _split_parameters(parameters)
        if isinstance(sigma, Real):
            curves.setdefault(others or metric, []).append(_Trial(float(sigma), score, spread))
    if not curves:
        raise ValueError("The search tried no numbers for a parameter named sigma.")
    return curves, _split_parameters(getattr(search, "best_params_", {}))[0]


def _split_parameters(parameters: dict[str, Any]) -> tuple[Any, str]:
    key = next((key for key in parameters if key.split("__")[-1] == "sigma"), "")
    others = [f"{name}={value}" for name, value in parameters.items() if name != key]
    return parameters.get(key), ", ".join(others)
