"""Choosing a method, and running it on the pool: once, or again as the centres move."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from threading import Lock
from typing import Any

import numpy as np

from skclust._core import tuning
from skclust._core.memory import aligned_empty, scratch
from skclust._core.tables import values_per_row
from skclust._core.threads import Result, map_chunks
from skclust._core.validation import Points, check_values
from skclust._core.vectors import round_up
from skclust.kmeans.assign import exact, hamerly, sparse, yinyang

# Given the rows, the first centres and an allocator, each of these returns an ``exact.Prepare``.
_METHODS: dict[str, Callable[..., exact.Prepare]] = {
    "exact": lambda X, *_: lambda centers, _: exact.search(X, centers),
    "hamerly": hamerly.method,
    "yinyang": yinyang.method,
    "sparse": sparse.method,
}
_USUAL_UPDATES = 4  # Or more, which share the cost of setting a method up.
_PIECE_VALUES = 1 << 19  # A piece of rows that stays in the cache.


class Assignment:
    """Labels that follow the centres, with bounds that are kept from one update to the next."""

    def __init__(self, X: Points, centers: np.ndarray) -> None:
        method = _choose_method(X, len(centers), _USUAL_UPDATES)
        self._X, self._labels = X, np.zeros(X.shape[0], np.int32)
        self._is_exact = method == "exact"
        self._prepare = _METHODS[method](X, centers, _Arena(X))
        self._cost = tuning.assignment_nanoseconds(method, values_per_row(X), len(centers), True)
        self._centers: np.ndarray | None = None
        self._states: dict[int, Any] = {}  # By each chunk's first row.

    def update(self, centers: np.ndarray) -> np.ndarray:
        """Return the labels for these float64 centres. The next update overwrites them."""
        if centers is self._centers:
            return self._labels
        if self._centers is None or self._is_exact:
            drifts = np.zeros(len(centers))
        else:
            drifts = exact.center_drifts(self._centers, centers)
        search = self._prepare(centers, drifts) if tuning.keep_center_bounds() else None
        if search is None:
            self._states.clear()
            self._labels = nearest_centers(self._X, centers)
        else:

            def search_chunk(start: int, stop: int) -> None:
                labels = self._labels[start:stop]
                self._states[start] = search(start, labels, self._states.get(start))

            map_chunks(search_chunk, len(self._labels), self._cost, calls_blas=False)
        self._centers = centers
        return self._labels


class _Arena:
    """Cuts the chunks' arrays from one large array, whose huge pages are quick to fill and free."""

    def __init__(self, X: Points) -> None:
        n_bytes = 4 * X.size + 64 * len(X) if isinstance(X, np.ndarray) else 0
        self._free, self._lock = aligned_empty((n_bytes,), np.uint8), Lock()

    def __call__(self, purpose: str, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        size = round_up(math.prod(shape) * np.dtype(dtype).itemsize, 64)
        with self._lock:
            piece, self._free = self._free[:size], self._free[size:]
        is_full = len(piece) < size
        return aligned_empty(shape, dtype) if is_full else np.ndarray(shape, dtype, piece)


def nearest_centers(X: Points, centers: np.ndarray, check_for: str | None = None) -> np.ndarray:
    """Return each row's nearest centre, the lowest among ties. See ``assign_once``."""
    return assign_once(X, centers, lambda labels, start, stop: None, check_for)[0]


def assign_once(
    X: Points,
    centers: np.ndarray,
    then: Callable[[np.ndarray, int, int], Result],
    check_for: str | None = None,
) -> tuple[np.ndarray, list[Result]]:
    """Return the labels, and ``then(labels, start, stop)`` for each piece of rows.

    ``check_for`` names an estimator whose input may still hold bad values. Each piece is then
    checked while it is in the cache, which spares a pass over the data.
    """
    method, labels = _choose_method(X, len(centers)), np.zeros(X.shape[0], np.int32)
    if check_for and method in ("exact", "sparse"):
        check_values(X, check_for)
        check_for = None
    # Converting wide centres would cost more than labelling a few rows.
    centers = np.ascontiguousarray(centers, centers.dtype if method == "exact" else np.float64)
    with np.errstate(all="ignore") if check_for else nullcontext():
        prepare = _METHODS[method](X, centers, scratch)
        search = prepare(centers, np.zeros(len(centers))) or exact.search(X, centers)

    def search_piece(start: int, stop: int) -> Result:
        search(start, labels[start:stop], None)
        if check_for:
            check_values(X[start:stop], check_for)
        return then(labels, start, stop)

    if len(labels) == 1:  # A server's usual call, which the pool's overhead would dominate.
        return labels, [search_piece(0, 1)]
    step = round_up(1 + _PIECE_VALUES // int(values_per_row(X)), yinyang.TILE)

    def search_chunk(start: int, stop: int) -> list[Result]:
        return [search_piece(at, min(at + step, stop)) for at in range(start, stop, step)]

    cost = tuning.assignment_nanoseconds(method, values_per_row(X), len(centers), False)
    chunks = map_chunks(search_chunk, len(labels), cost, calls_blas=False)
    return labels, [result for chunk in chunks for result in chunk]


def _choose_method(X: Points, n_centers: int, n_searches: int = 1) -> str:
    n_rows, n_features = X.shape
    if not tuning.screen_centers(n_rows * n_searches, values_per_row(X), n_features, n_centers):
        return "exact"
    if not isinstance(X, np.ndarray):
        return "sparse"
    is_narrow = n_features <= hamerly.MAX_FEATURES
    return tuning.narrow_assignment(n_features, n_centers) if is_narrow else "yinyang"
