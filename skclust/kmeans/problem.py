"""The data as the algorithms take it, and the way from their results back to the user's terms."""

import math
from functools import partial

import numpy as np

from skclust._core.blocks import Block, Blocks
from skclust._core.metric import cosine_from_squares
from skclust._core.tables import drop_unused_columns
from skclust._core.units import unit_rows
from skclust._core.validation import largest_magnitude

_MANY_FEATURES = 1 << 16
# As powers of two. Between these, weights times squared coordinates neither vanish nor overflow.
_LIGHTEST, _HEAVIEST = -200, 100
_LARGEST_SUM = 1000


class Problem:
    """Euclidean k-means on ``blocks``, which stands for the problem that the user posed.

    - Extreme weights are scaled by a power of two, which rounds nothing.
    - For the cosine, rows have unit length, since ``|x - c|^2 = 2 (1 - cos)`` on the sphere.
    - With ``compact``, very wide sparse data loses the columns that no row uses. Every mean is
      zero there, and dense centres would spend nearly all their time and memory on them.
    """

    def __init__(
        self, blocks: Blocks, *, weighted: bool, spherical: bool = False, compact: bool = False
    ) -> None:
        self.n_features, self.spherical = blocks.n_features, spherical
        self._columns: np.ndarray | None = None
        whole = blocks.whole
        is_sparse = whole is not None and not isinstance(whole.X, np.ndarray)
        if compact and whole and is_sparse and self.n_features > _MANY_FEATURES:
            X, self._columns = drop_unused_columns(whole.X)
            blocks = Blocks(whole._replace(X=X))
        self._scale = _weight_scale(blocks) if weighted else 1.0
        self.blocks, self.zero_weight = blocks, 0.0  # The weight of rows that have no direction.
        if spherical or self._scale != 1:
            self.blocks = blocks.converted(partial(_convert, self._scale, spherical))
        if spherical:
            unit_weight = self.blocks.total_weight()
            self._has_direction = unit_weight > 0
            self.zero_weight = max(0.0, blocks.total_weight() - unit_weight / self._scale)

    def check_direction(self) -> None:
        """Refuse data that gives the cosine nothing to fit."""
        if self.spherical and not self._has_direction:
            raise ValueError("metric='cosine' needs a row that is not all zero and has weight.")

    def objective(self, value: float) -> float:
        """Convert an inertia or a free energy. A zero row has cosine distance 1."""
        value = float(value) / self._scale
        return cosine_from_squares(value) + self.zero_weight if self.spherical else value

    def weights(self, weights: np.ndarray) -> np.ndarray:
        """Convert summed weights."""
        return weights / self._scale

    def centers(self, centers: np.ndarray) -> np.ndarray:
        """Return a copy of some centres, with all the user's columns."""
        if self._columns is None:
            return centers.copy()
        full = np.zeros((len(centers), self.n_features), centers.dtype)
        full[:, self._columns] = centers
        return full


def _weight_scale(blocks: Blocks) -> float:
    """Return a power of two that lifts the lightest weight, as far as sums cannot overflow."""
    lightest, total = blocks.summarise(_lightest_weight, min), blocks.total_weight()
    low, high = math.frexp(lightest)[1], math.frexp(total)[1]
    if low >= _LIGHTEST and high <= _HEAVIEST:
        return 1.0
    largest = max(1.0, blocks.summarise(lambda block: largest_magnitude(block.X), max))
    room = _LARGEST_SUM - high - math.frexp(4 * blocks.n_features * largest**2)[1]
    return 2.0 ** min(max(_LIGHTEST - low, 0), room)


def _lightest_weight(block: Block) -> float:
    """Return the least weight above zero, and infinity if there is none."""
    weights = block.weights
    return 1.0 if weights is None else float(weights.min(where=weights > 0, initial=np.inf))


def _convert(scale: float, spherical: bool, block: Block) -> Block:
    if block.weights is not None:
        block = block._replace(weights=block.weights * scale)
    if not spherical:
        return block
    X, is_zero = unit_rows(block.X)
    if not is_zero.any():
        return block._replace(X=X)
    # A zero row has no direction, so it must move no centre.
    return block._replace(X=X, weights=~is_zero * (1.0 if block.weights is None else block.weights))
