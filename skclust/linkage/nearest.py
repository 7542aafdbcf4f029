"""Find the training row whose label a new row takes."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch

from skclust._core.distinct import distinct_rows
from skclust._core.neighbors.metrics import compiled_metric
from skclust._core.neighbors.search import nearest_in_tree, nearest_neighbors
from skclust._core.neighbors.tree import Tree
from skclust._core.tables import stack_rows
from skclust._core.validation import Points


def nearest_rows(rows: Points, lookup: Bunch | None, queries: Points, metric: Any) -> np.ndarray:
    """Return the first row that equals each query, or else the first that is nearest."""
    compiled = compiled_metric(metric, rows.shape[1])
    if compiled and lookup:
        nearest = nearest_in_tree(Tree(*lookup.tree), compiled.kind, queries)
        return nearest if lookup.rows is None else lookup.rows[nearest]
    nearest = nearest_neighbors(rows, 1, queries, metric).indices[:, 0]
    if compiled:
        return nearest
    # Under some other metrics, such as "yule", a different row can be as near as an equal one.
    first, inverse, _ = distinct_rows(stack_rows([rows, queries]))
    equal = first[inverse[rows.shape[0] :]]
    return np.where(equal < rows.shape[0], equal, nearest)
