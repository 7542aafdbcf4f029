"""Gaps in the data that are clearly wider than any step inside its shapes."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

_CLEAR_GAP = 1.4  # Chance seldom leaves such a step among a spanning tree's longest edges.
_STRIDE = 1.05  # Lengths this close are joined in one round, which keeps the rounds few.


def parts_between_gaps(distances: np.ndarray, indices: np.ndarray, min_rows: int) -> np.ndarray:
    """Number the parts that clear gaps divide the neighbour lists into.

    Rows are joined by ever longer edges, until the next is clearly longer and every part has
    ``min_rows``. If that never happens, no edge runs between the parts that are returned.
    """
    parts, count = np.arange(len(indices)), len(indices)
    sources, targets, lengths = parts.repeat(indices.shape[1]), indices.ravel(), distances.ravel()
    reach = distances[:, 0].max()  # Any less leaves a row alone.
    while True:
        short = lengths <= reach
        joins = (np.ones(short.sum()), (sources[short], targets[short]))
        count, merged = connected_components(
            sparse.coo_array(joins, (count, count)), directed=False
        )
        parts, sources, targets = merged[parts], merged[sources], merged[targets]
        between = np.flatnonzero(sources != targets)
        if not between.size:
            return parts
        sources, targets, lengths = sources[between], targets[between], lengths[between]
        if lengths.min() > _CLEAR_GAP * reach and np.bincount(parts).min() >= min_rows:
            return parts
        reach = lengths[lengths <= _STRIDE * lengths.min()].max()
