"""Groups of nearby centres, which share a bound."""

import numpy as np

_MAX_SPLIT_FEATURES = 256
_SPLIT_STEPS = 3


def order_by_proximity(centers: np.ndarray, group_size: int) -> np.ndarray:
    """Order the centres so that each run of ``group_size`` lies close together."""

    def arrange(members: np.ndarray) -> list[np.ndarray]:
        n_groups = -(-len(members) // group_size)
        if n_groups == 1:
            return [members]
        cut = n_groups // 2 * group_size
        members = members[_order_across(sketch[members], cut)]
        return arrange(members[:cut]) + arrange(members[cut:])

    sketch = centers[:, :: -(-centers.shape[1] // _MAX_SPLIT_FEATURES)]
    return np.concatenate(arrange(np.arange(len(centers), dtype=np.int32)))


def _order_across(points: np.ndarray, cut: int) -> np.ndarray:
    """Sort points along the line between two halves, found by a balanced 2-means."""
    points = points - points.mean(axis=0)
    direction = points[np.vecdot(points, points).argmax()]
    for _ in range(_SPLIT_STEPS):
        order = (points @ direction).argsort()
        direction = points[order[cut:]].sum(axis=0)
    return order
