"""Labels that follow the centres as they move."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skclust._core.tables import values_per_row
from skclust._core.threads import Result, map_chunks
from skclust._core.validation import Points
from skclust._core.vectors import round_up
from skclust.kmeans.nearest import narrow
from skclust.kmeans.nearest.bounds import drifts_between
from skclust.kmeans.nearest.direct import DirectSearch
from skclust.kmeans.nearest.narrow import NarrowSearch
from skclust.kmeans.nearest.sparse import SparseSearch
from skclust.kmeans.nearest.wide import TILE, WideSearch

Search = DirectSearch | NarrowSearch | SparseSearch | WideSearch

_PREPARATION_NANOSECONDS = 15_000  # The least that any other search spends before its first row.
_PREPARATION_ROWS = 8  # Packing the centres costs about as much as this many dense rows.
_WORK_LEFT_BY_BOUNDS = 0.25
_PIECE_VALUES = 1 << 17  # Rows that are searched once are prepared and searched in the cache.


class Assignment:
    """The nearest centre of each row. ``reused`` keeps bounds from one update to the next."""

    def __init__(self, X: Points, centers: np.ndarray, *, reused: bool = True) -> None:
        self.labels = np.zeros(X.shape[0], np.int32)
        self._centers, self._reused, self._is_current = centers, reused, False
        self._search = choose_search(X, centers, reused)
        self._memories: dict[int, Any] = {}

    def update(self, centers: np.ndarray) -> np.ndarray:
        """Return the labels for these float64 centres. The next update overwrites them."""
        if not (self._is_current and centers is self._centers):
            self.update_then(centers, lambda start, stop: None)
        return self.labels

    def update_then(self, centers: np.ndarray, then: Callable[[int, int], Result]) -> list[Result]:
        """Update the labels, and call ``then(start, stop)`` on rows while they are in the cache."""
        drifts = (
            drifts_between(self._centers, centers) if self._is_current else np.zeros(len(centers))
        )
        search, X = self._search.aim(centers, drifts), self._search.X
        if search is None:
            self._search = DirectSearch(X, centers, self._reused)
            return self.update_then(centers, then)

        def search_again(start: int, stop: int) -> list[Result]:
            self._memories[start] = search(
                start, self.labels[start:stop], self._memories.get(start)
            )
            return [then(start, stop)]

        def search_once(start: int, stop: int) -> list[Result]:
            step, results = round_up(1 + _PIECE_VALUES // int(values_per_row(X)), TILE), []
            for at in range(start, stop, step):
                search(at, self.labels[at : min(at + step, stop)], None)
                results.append(then(at, min(at + step, stop)))
            return results

        cost = self._search.nanoseconds_per_row * (_WORK_LEFT_BY_BOUNDS if self._reused else 1)
        job = search_again if self._reused else search_once
        chunks = map_chunks(job, len(self.labels), cost, calls_blas=False)
        self._centers, self._is_current = centers, True
        return [result for chunk in chunks for result in chunk]


def nearest_centers(X: Points, centers: np.ndarray) -> np.ndarray:
    """Return each row's nearest centre, the lowest among ties, and -1 if none is in reach."""
    # Converting wide centres would cost more than labelling a few rows.
    dtype = centers.dtype if _is_few(X) else np.float64
    centers = np.ascontiguousarray(centers, dtype)
    return Assignment(X, centers, reused=False).update(centers)


def _is_few(X: Points) -> bool:
    return X.shape[0] * values_per_row(X) < _PREPARATION_ROWS * X.shape[1]


def choose_search(X: Points, centers: np.ndarray, reused: bool) -> Search:
    """Pick the quickest search for the shape. All give the same labels."""
    n_rows, n_features = X.shape
    direct = DirectSearch(X, centers, reused)
    if n_rows * direct.nanoseconds_per_row < _PREPARATION_NANOSECONDS or _is_few(X):
        return direct
    if not isinstance(X, np.ndarray):
        return SparseSearch(X, centers, reused)
    # The narrow search pays for each feature of each centre; the wide one has more to set up.
    if n_features <= narrow.MAX_FEATURES and (n_features - 6) * len(centers) <= 600:
        return NarrowSearch(X, centers, reused)
    return WideSearch(X, centers, reused)
