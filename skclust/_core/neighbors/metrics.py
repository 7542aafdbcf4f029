"""Metrics that are a compiled cost between mapped rows, such as cosine between unit rows."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skclust._core.neighbors.costs import LARGEST, MAGNITUDES, MISMATCHES, RELATIVE, SQUARES
from skclust._core.units import unit_rows
from skclust._core.validation import Points


class Metric(NamedTuple):
    """How a distance follows from a cost."""

    kind: int
    takes_root: bool = False
    factor: float = 1.0


_METRICS = {
    "euclidean": Metric(SQUARES, takes_root=True),
    "sqeuclidean": Metric(SQUARES),
    "cosine": Metric(SQUARES, factor=0.5),
    "manhattan": Metric(MAGNITUDES),
    "cityblock": Metric(MAGNITUDES),
    "chebyshev": Metric(LARGEST),
    "canberra": Metric(RELATIVE),
}


def compiled_metric(name: object, n_features: int) -> Metric | None:
    """Return how to search under a metric, or None if only SciPy can measure it."""
    if name == "hamming":
        return Metric(MISMATCHES, factor=1 / n_features)
    return _METRICS.get(name) if isinstance(name, str) else None


def to_distances(costs: np.ndarray, metric: Metric) -> np.ndarray:
    """Turn costs into distances, in place."""
    if metric.takes_root:
        np.sqrt(costs, out=costs)
    if metric.factor != 1:
        costs *= metric.factor
    return costs


def directions(X: Points) -> Points:
    """Return float64 unit rows, half of whose squared distance is the cosine distance.

    A zero row points along one extra feature, which puts it at distance 1 from all the others.
    """
    units, is_zero = unit_rows(X.astype(np.float64, copy=False))
    if sparse.issparse(X):
        return sparse.hstack([units, sparse.csr_array(is_zero[:, None])], "csr", np.float64)
    return np.column_stack([units, is_zero])
