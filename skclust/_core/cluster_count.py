"""The parameters that count clusters and rows: ``n_clusters="auto"``, and sizes as fractions."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skclust._core.parameters import check_integer, check_n_clusters
from skclust._core.public import warn

MAX_CLUSTERS = 100
MOST_COUNTED = 1000  # Whatever max_clusters allows: a search costs the square of its limit.


def check_cluster_count(n_clusters: Any, max_clusters: Any, n_samples: int) -> tuple[int, bool]:
    """Return the count and False, or for ``"auto"`` the largest count to try and True."""
    most = check_integer(max_clusters, "max_clusters")
    if not isinstance(n_clusters, str):
        return check_n_clusters(n_clusters, n_samples), False
    if n_clusters != "auto":
        raise ValueError(f"n_clusters must be 'auto' or an integer, got {n_clusters!r}.")
    return min(most, n_samples), True


def curve_up_to(limit: int, counts: np.ndarray, scores: Any) -> tuple[np.ndarray, np.ndarray]:
    """Cut a curve at a limit. If a higher count is best, the limit takes its score."""
    scores = np.asarray(scores, np.float64)
    if counts[scores.argmax()] <= limit:
        return counts[counts <= limit], scores[counts <= limit]
    return np.append(counts[counts < limit], limit), np.append(scores[counts < limit], scores.max())


def check_counted(count: int, max_clusters: int) -> None:
    """Refuse a count that was held down by ``MOST_COUNTED``, and not by the user's limit."""
    if count >= MOST_COUNTED and max_clusters > MOST_COUNTED:
        raise ValueError(
            f"n_clusters='auto' counts fewer than {MOST_COUNTED:,} clusters, and X seems to have "
            "more. Give n_clusters as a number."
        )


def keep_cluster_curve(estimator: Any, counts: Any, scores: Any) -> int:
    """Store a score for each of some ascending counts, and return the first count that is best."""
    estimator.cluster_counts_ = np.array(counts, np.intp)
    estimator.cluster_count_scores_ = np.array(scores, np.float64)
    best = int(estimator.cluster_counts_[estimator.cluster_count_scores_.argmax()])
    if best >= estimator.max_clusters:
        warn(
            f"n_clusters='auto' reached max_clusters={estimator.max_clusters}. X may have more "
            "clusters: raise max_clusters.",
            ConvergenceWarning,
        )
    return best


def check_size(
    value: Any, name: str, total: float, rounding: Callable[[float], Any] = math.ceil
) -> Any:
    """Return a size from an integer, which is one already, or from a fraction of the total.

    The total is the number of rows, or their weight. Where weights are not whole numbers, a size
    need not be either: pass ``rounding=float``.
    """
    if isinstance(value, Integral):
        return check_integer(value, name)
    if not (isinstance(value, Real) and 0 < float(value) <= 1):
        error = ValueError if isinstance(value, Real | str) else TypeError
        raise error(f"{name} must be a count of rows or a fraction in (0, 1], got {value!r}.")
    size = float(str(value) if isinstance(value, np.floating) else value) * total
    return round(size) if math.isclose(size, round(size), rel_tol=1e-14) else rounding(size)


def check_size_or_auto(
    value: Any, name: str, total: float, rounding: Callable[[float], Any] = math.ceil
) -> Any:
    """Return None for ``"auto"``, and otherwise the checked size."""
    if isinstance(value, str) and value != "auto":
        raise ValueError(f"{name} must be 'auto', a count of rows or a fraction, got {value!r}.")
    return None if isinstance(value, str) else check_size(value, name, total, rounding)
