"""Find the distinct rows of a dense or sparse matrix."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse


class DistinctRows(NamedTuple):
    """The groups of equal rows, numbered in order of first occurrence."""

    first: np.ndarray  # the first row of each group, ascending
    inverse: np.ndarray  # each row's group, so that X[first][inverse] equals X
    counts: np.ndarray  # the rows in each group


def distinct_rows(X: Any) -> DistinctRows:
    """Group the equal rows of a dense array or CSR matrix; -0.0 equals 0.0."""
    groups: dict[bytes, int] = {}
    if sparse.issparse(X):
        X = X.copy()
        X.sum_duplicates()
        X.eliminate_zeros()
        spans = zip(X.indptr[:-1], X.indptr[1:])
        keys = (X.indices[a:b].tobytes() + X.data[a:b].tobytes() for a, b in spans)
    else:
        keys = (row.tobytes() for row in X + 0.0)
    inverse = np.array([groups.setdefault(key, len(groups)) for key in keys], dtype=np.intp)
    _, first, counts = np.unique(inverse, return_index=True, return_counts=True)
    return DistinctRows(first, inverse, counts)
