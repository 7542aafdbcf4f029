"""Colours, markers and text that all figures share."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

# Okabe and Ito's palette, which colour-blind readers can tell apart, with blue and red first.
# Four duller colours follow, for figures with more than seven clusters.
COLORS = (
    *("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#F0E442"),
    *("#332288", "#999999", "#882255", "#553300"),
)
YELLOW = COLORS[6]
# Shape tells clusters apart too. The two counts are coprime, so 88 clusters get distinct pairs.
MARKERS = "osD^vP<>"
GREY = "#666666"
MAX_LEGEND_ENTRIES = 12
# Users' text is never read as mathematics or LaTeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def style_of(group: int) -> dict[str, Any]:
    """Return a group's colour and marker."""
    return {"color": COLORS[group % len(COLORS)], "marker": MARKERS[group % len(MARKERS)]}


def legend_marker(group: int) -> Line2D:
    """Return a group's marker at a readable size, however small its points are drawn."""
    return Line2D([], [], linestyle="", **style_of(group))


def labelled_axes(ax: Axes | None, x_label: str, y_label: str) -> Axes:
    """Label the given axes, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot  # Not before it is needed: it picks a backend.

        ax = pyplot.subplots(layout="constrained")[1]
    ax.set_xlabel(x_label, **LITERAL)
    ax.set_ylabel(y_label, **LITERAL)
    return ax


def add_legend(ax: Axes, entries: Mapping[str, Any], **options: Any) -> None:
    """Add a legend of names and artists, unless it would be too long to read."""
    if not 0 < len(entries) <= MAX_LEGEND_ENTRIES:
        return
    # The names go in afterwards, since matplotlib drops any that start with an underscore.
    legend = ax.legend(entries.values(), ["-"] * len(entries), fontsize="small", **options)
    for text, name in zip(legend.get_texts(), entries):
        text.set(text=name, **LITERAL)
