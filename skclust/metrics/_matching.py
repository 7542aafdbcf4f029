"""Measures against known classes, under the best one-to-one mapping from clusters to classes."""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from skclust._core.labels import encode_labels
from skclust._core.memory import check_memory
from skclust._core.public import public
from skclust.metrics._rows import check_same_index, positive_weights


@public
def clustering_accuracy(y_true: Any, labels: Any, *, sample_weight: Any = None) -> float:
    """Return the fraction of rows in the right class, under the best one-to-one mapping.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The classes: numbers or strings.
    labels : array-like of shape (n_samples,)
        The clusters. Where they outnumber the classes, the rows of the extra ones count as wrong.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row counts for.

    Returns
    -------
    float
        Between 0 and 1.

    Examples
    --------
    >>> clustering_accuracy(["cat", "cat", "dog", "dog"], [1, 1, 0, 1])
    0.75
    """
    match = _match(y_true, labels, sample_weight)
    return min(1.0, float(match.counts[match.rows, match.columns].sum() / match.counts.sum()))


@public
def matched_confusion_matrix(y_true: Any, labels: Any) -> np.ndarray:
    """Count the rows of each class in each cluster, with the best mapping on the diagonal.

    Parameters
    ----------
    y_true, labels : array-like of shape (n_samples,)
        The classes and the clusters.

    Returns
    -------
    ndarray of shape (n_classes, max(n_classes, n_clusters))
        Row ``i`` is the ``i``-th of the sorted classes, and column ``i`` is its cluster, or zeros
        if it has none. Clusters without a class come last, in sorted order.

    Examples
    --------
    >>> matched_confusion_matrix(["cat", "cat", "dog", "dog"], [1, 1, 0, 1])
    array([[2, 0],
           [1, 1]])
    """
    _, _, counts, rows, columns = _match(y_true, labels)
    matched = np.zeros((len(counts), len(counts)), counts.dtype)
    matched[:, rows] = counts[:, columns]
    return np.hstack([matched, np.delete(counts, columns, axis=1)])


@public
def cluster_to_class(y_true: Any, labels: Any) -> dict[Any, Any]:
    """Return the one-to-one mapping from clusters to classes that gets the most rows right.

    Parameters
    ----------
    y_true, labels : array-like of shape (n_samples,)
        The classes and the clusters.

    Returns
    -------
    dict
        Each cluster's class. Where the clusters outnumber the classes, the extra ones are absent.

    Examples
    --------
    >>> cluster_to_class(["cat", "cat", "dog", "dog"], [1, 1, 0, 1])
    {0: 'dog', 1: 'cat'}
    """
    classes, clusters, _, rows, columns = _match(y_true, labels)
    order = columns.argsort()
    return dict(zip(clusters[columns[order]].tolist(), classes[rows[order]].tolist()))


@public
def match_labels(reference: Any, labels: Any) -> np.ndarray:
    """Renumber clusters to agree, on as many rows as possible, with an earlier run's.

    Parameters
    ----------
    reference, labels : array-like of shape (n_samples,)
        The earlier and the new clusters of the same rows.

    Returns
    -------
    ndarray of shape (n_samples,)
        The partition of `labels`, in the values of `reference`. Extra clusters get the next
        numbers or, if `reference` is text, the names ``"unmatched 0"`` and so on.

    Examples
    --------
    >>> match_labels([0, 0, 1, 1, 1], [2, 2, 0, 0, 1])
    array([0, 0, 1, 1, 2])
    """
    old, new, _, rows, columns = _match(reference, labels, name="reference")
    old, extra = np.array(old.tolist()), np.arange(max(len(new) - len(old), 0))
    if old.dtype.kind in "biuf":
        names = np.append(old[rows], old[-1] + 1 + extra)
    else:
        names = np.array([*old[rows].tolist(), *(f"unmatched {i}" for i in extra)], object)
    order = np.append(columns, np.delete(np.arange(len(new)), columns))
    return names[order.argsort()][encode_labels(labels, "labels")[1]]


class _Match(NamedTuple):
    classes: np.ndarray
    clusters: np.ndarray
    counts: np.ndarray  # Classes by clusters.
    rows: np.ndarray  # With `columns`, the matched cells of `counts`.
    columns: np.ndarray


def _match(y_true: Any, labels: Any, sample_weight: Any = None, name: str = "y_true") -> _Match:
    classes, class_codes = encode_labels(y_true, name)
    clusters, cluster_codes = encode_labels(labels, "labels")
    if len(class_codes) != len(cluster_codes):
        raise ValueError(
            f"Found inconsistent numbers of samples: {len(class_codes)} and {len(cluster_codes)}."
        )
    arguments = {name: y_true, "labels": labels, "sample_weight": sample_weight}
    check_same_index(arguments, only_order=True)
    weights = positive_weights(sample_weight, len(class_codes))
    n_classes, n_clusters = len(classes), len(clusters)
    check_memory(
        3 * 8 * n_classes * max(n_classes, n_clusters),
        f"Matching {n_classes:,} classes to {n_clusters:,} clusters",
        f"Check that {name} and labels hold categories, not measurements.",
    )
    cells = class_codes * n_clusters + cluster_codes
    counts = np.bincount(cells, weights, n_classes * n_clusters).reshape(n_classes, n_clusters)
    return _Match(classes, clusters, counts, *linear_sum_assignment(counts, maximize=True))
