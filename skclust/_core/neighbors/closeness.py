"""How near new rows lie to the training rows."""

from collections.abc import Callable

import numpy as np

from skclust._core.neighbors.index import Neighbors

_NEAREST_ROWS = 5

# Returns the given number of nearest training rows for each of some queries.
Query = Callable[[int], Neighbors]


def closeness(query: Query, n_points: int, copies: np.ndarray | None = None) -> np.ndarray:
    """Return minus each query's mean distance to its few nearest training rows.

    The search is over ``n_points`` points, each of which may stand for several ``copies``. A query
    that equals a training row leaves out one copy, so that old and new rows are scored alike.
    """
    distances, indices = query(min(_NEAREST_ROWS + 1, n_points))
    counts = np.ones(indices.shape) if copies is None else copies[indices].astype(np.float64)
    counts[:, 0] -= np.minimum(counts[:, 0], distances[:, 0] == 0)
    shares = np.diff(counts.cumsum(axis=1).clip(max=_NEAREST_ROWS), prepend=0)
    totals = shares.sum(axis=1)
    return 0.0 - (shares * distances).sum(axis=1) / np.where(totals > 0, totals, 1)
