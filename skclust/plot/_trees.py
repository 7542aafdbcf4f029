"""A linkage tree, reduced to the merges that matter."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from skclust._core.parameters import check_integer
from skclust._core.public import public
from skclust.plot._inputs import fitted_model
from skclust.plot._style import GREY, LITERAL, add_legend, labelled_axes, style_of


@public
def dendrogram(
    model: Any, *, names: Any = None, max_leaves: int = 30, ax: Axes | None = None
) -> Axes:
    """Draw the tree of merges in the clusters' colours, and mark the cut.

    A tree of more than `max_leaves` rows shows only its highest merges and those that join the
    most rows. A branch ends in the name of its one row or, in brackets, its number of rows. That
    number includes the rows that join the branch in merges that are not drawn.

    Parameters
    ----------
    model : fitted SingleLinkage, or a Pipeline or search around one
        The source of ``linkage_matrix_`` and ``labels_``.
    names : sequence of length n_samples, default=None
        Each training row's name, such as a frame's index; by default its position.
    max_leaves : int, default=30
        The most branches to draw.
    ax : matplotlib Axes, default=None
        Where to draw; by default in a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from skclust import SingleLinkage
    >>> ax = dendrogram(SingleLinkage(2).fit([[0], [1], [3], [7]]), max_leaves=2)
    >>> [text.get_text() for text in ax.get_xticklabels()]
    ['(3)', '3']
    """
    n_drawn = check_integer(max_leaves, "max_leaves", 2) - 1
    model = fitted_model(model, "linkage_matrix_")
    tree, labels = model.linkage_matrix_, model.labels_
    n_rows, sizes = len(labels), np.r_[np.ones(len(labels), int), tree[:, 3].astype(int)]
    names = range(n_rows) if names is None else list(names)
    if len(names) != n_rows:
        raise ValueError(f"The model has {n_rows} rows, but names has {len(names)} entries.")
    children = tree[:, :2].astype(np.intp)
    children = np.where(np.diff(sizes[children]) > 0, children[:, ::-1], children)  # Larger first.
    priority = sizes[children[:, 1]]
    priority[-max(n_drawn // 3, min(model.n_clusters_ - 1, n_drawn), 1) :] = n_rows
    drawn = n_rows + np.sort(priority.argsort(kind="stable")[-n_drawn:])
    larger = np.r_[np.arange(n_rows), children[:, 0]]
    core_row = _descend(larger).copy()
    larger[drawn] = drawn
    shown = _descend(larger)  # The next merge below each node that is drawn, or else a row.

    leaves, waiting = {}, [(2 * n_rows - 2, n_rows)]
    while waiting:
        node, count = waiting.pop()
        if shown[node] < n_rows:
            leaves[shown[node]] = f"({count})" if count > 1 else str(names[node])
        else:
            first, second = children[shown[node] - n_rows]
            waiting += [(second, sizes[second]), (first, count - sizes[second])]
    top = 1.15 * tree[np.isfinite(tree[:, 2]), 2].max(initial=0) or 1
    heights = np.r_[np.zeros(n_rows), np.minimum(tree[:, 2], top)]

    ax = labelled_axes(ax, "row, or (number of rows)", "distance")
    entries: dict[str, Any] = {}
    x = {leaf: float(place) for place, leaf in enumerate(leaves)}
    colors = {leaf: style_of(labels[leaf])["color"] for leaf in leaves}
    for merge in drawn:
        (a, b), height = shown[children[merge - n_rows]], heights[merge]
        x[merge], colors[merge] = (x[a] + x[b]) / 2, colors[a] if colors[a] == colors[b] else GREY
        for child in (a, b):
            line = [x[child], x[child], x[merge]], [heights[child], height, height]
            (artist,) = ax.plot(*line, color=colors[child], ls=":" if height == top else "-")
        entries |= {"not connected": artist} if height == top else {}
    if len(cuts := n_rows + np.flatnonzero(np.diff(labels[core_row[children]]))):
        level = model.distance_threshold or heights[cuts[0] - 1 : cuts[0] + 1].mean()
        cut = ax.axhline(min(level, top), color="black", linestyle="--", linewidth=1)
        entries[f"cut into {model.n_clusters_} clusters"] = cut
    ax.set_xticks(range(len(leaves)), leaves.values(), rotation=90, fontsize="small", **LITERAL)
    ax.set_ylim(bottom=0)
    add_legend(ax, entries, loc="best")
    return ax


def _descend(child: np.ndarray) -> np.ndarray:
    """Follow every node's chain to the node that is its own child, by pointer jumping."""
    while not np.array_equal(child, farther := child[child]):
        child = farther
    return child
