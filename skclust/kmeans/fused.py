"""Lloyd's iterations in one kernel, for tables so small that Python would take half the time.

The steps are the very kernels of the general loop, and give the same bits. Whatever is out of the
ordinary, such as an empty cluster, is left to that loop.
"""

import numpy as np

from skclust._core import tuning
from skclust._core.blocks import Block, Blocks
from skclust._core.compilation import Compiled, kernel, subkernel
from skclust._core.memory import aligned_zeros, lasting
from skclust._core.quantized import frame_of
from skclust.kmeans import statistics
from skclust.kmeans.assign import center_drifts, exact, hamerly
from skclust.kmeans.statistics import Statistics, kernel_weights


def _inlined(step: Compiled) -> Compiled:
    return subkernel(getattr(step, "py_func", step))  # Under NUMBA_DISABLE_JIT it is plain Python.


_pack, _search = _inlined(hamerly.pack), _inlined(hamerly.search_rows)
_move_rows, _total_squares = _inlined(statistics.move_rows), _inlined(statistics.total_squares)
_divide, _measure_drifts = _inlined(statistics.divide), _inlined(exact.measure_drifts)


class OutOfTheOrdinary(Exception):
    """The run needs the general loop."""


def suits(blocks: Blocks, n_clusters: int) -> bool:
    """Say whether the rows are dense, narrow and too few to share among threads."""
    if blocks.whole is None or not isinstance(blocks.whole.X, np.ndarray):
        return False
    n_rows, n_features = blocks.whole.X.shape
    return n_features <= hamerly.MAX_FEATURES and tuning.fuse_lloyd(n_rows, n_features, n_clusters)


class FusedRun:
    """One run's centres, bounds and sums."""

    def __init__(self, block: Block, start: np.ndarray) -> None:
        X, frame = block.X, frame_of(block.X, start)
        self.centers, self.n_iter = start.copy(), 0
        self._searched, self._drifts = start.copy(), np.zeros(len(start))
        self._labels, old_labels = np.zeros(len(X), np.int32), np.zeros(len(X), np.int32)
        self._origin = statistics.origin_of(Blocks(block))
        self._sums, self._moments = aligned_zeros(start.shape, float), np.zeros((len(start), 4))
        packed = hamerly.empty_centers(len(start), X.shape[1], frame.scale)
        self._arrays = (
            *(X, kernel_weights(block), frame.origin, packed),
            *hamerly.initial_state(X, frame, packed, lasting),
            *(self._labels, old_labels, self._origin, self._sums, self._moments),
            *(self._searched, self._drifts),
        )

    def iterate(self, stop: int, tolerance: float = 0.0, least_gain: float = 0.0) -> bool:
        """Go on to iteration ``stop``, and say if the centres settled by then."""
        progress = self.n_iter, stop, float(tolerance), float(least_gain)
        self.n_iter, has_settled = _iterate(*self._arrays, self.centers, *progress)
        if self.n_iter < 0:
            raise OutOfTheOrdinary
        return has_settled

    def statistics(self) -> Statistics:
        """Return the sums of the last iteration."""
        # Unlike ``sum``, ``cumsum`` adds in plain order, as the general loop does.
        weights, squares = self._moments[:, 0].copy(), self._moments[:, 1].cumsum()[-1]
        return Statistics(self._origin, self._sums, weights, float(squares))

    def labels(self, centers: np.ndarray) -> np.ndarray:
        """Return each row's nearest among the final centres."""
        self._drifts[:] = center_drifts(self._searched, centers)
        if _iterate(*self._arrays, centers, 0, -1, 0.0, 0.0)[0] < 0:
            raise OutOfTheOrdinary
        return self._labels


@kernel
def _iterate(
    X: np.ndarray,
    weights: np.ndarray,
    frame_origin: np.ndarray,
    packed: hamerly.Centers,
    rows: np.ndarray,
    gaps: np.ndarray,
    distances: np.ndarray,
    labels: np.ndarray,
    old_labels: np.ndarray,
    origin: np.ndarray,
    sums: np.ndarray,
    moments: np.ndarray,
    searched: np.ndarray,
    drifts: np.ndarray,
    centers: np.ndarray,
    n_iter: int,
    stop: int,
    tolerance: float,
    least_gain: float,
) -> tuple[int, bool]:
    """Return the iterations done, or -1, and if they settled. A negative ``stop`` only labels."""
    while True:
        shift = gain = 0.0
        for center, drift in enumerate(drifts):
            shift, gain = shift + drift**2, gain + moments[center, 0] * drift**2
        has_settled = n_iter > 0 and (np.sqrt(shift) <= tolerance or gain < least_gain)
        if has_settled or n_iter == stop:
            return n_iter, has_settled
        if not _pack(centers, drifts, frame_origin, packed):
            return -1, False
        _search(X, rows, gaps, distances, packed, labels)
        if stop < 0:
            return n_iter, False
        _move_rows(X, weights, origin, labels, np.intp(0), len(X), old_labels, sums, moments)
        for center in range(len(centers)):
            if not moments[center, 0] > 0:
                return -1, False
            for feature in range(X.shape[1]):
                searched[center, feature] = centers[center, feature]
        if _total_squares(moments) is None:
            return -1, False
        _divide(origin, sums, moments[:, 0], searched, centers)
        _measure_drifts(searched, centers, drifts)
        n_iter += 1
