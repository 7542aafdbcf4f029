"""Copying a table so that each row's values lie together."""

from functools import partial
from typing import Any

import numpy as np

from skclust._core import tuning
from skclust._core import vectors as simd
from skclust._core.compilation import kernel
from skclust._core.memory import aligned_empty
from skclust._core.threads import map_chunks
from skclust._core.vectors import LANES

_SQUARE_VALUES = LANES * LANES
_BAND = 2 * LANES  # Rows that are written together.


def copy_by_rows(X: np.ndarray, dtype: Any) -> np.ndarray:
    """Return a C-contiguous copy in a floating-point dtype."""
    rows = aligned_empty(X.shape, dtype)
    # Data frames keep each column together, and NumPy then misses the cache on every value.
    is_by_columns = X.flags.f_contiguous and X.flags.aligned and X.dtype == dtype
    if is_by_columns and min(X.shape) >= LANES and tuning.transpose_squares(X.size):
        columns = X.T.view()
        columns.flags.writeable = False  # One compilation serves read-only input too.
        transpose = partial(_transpose, columns, rows.reshape(-1))
        map_chunks(transpose, len(X) // LANES, LANES * X.shape[1] / 4, calls_blas=False)
        rest = len(X) - len(X) % LANES
        rows[rest:] = X[rest:]
    else:
        map_chunks(lambda a, b: np.copyto(rows[a:b], X[a:b]), len(X), X.shape[1], calls_blas=False)
    return rows


@kernel
def _transpose(columns: np.ndarray, rows: np.ndarray, start: int, stop: int) -> None:
    """Copy the rows from ``start * LANES`` to ``stop * LANES``, a square at a time."""
    n_features, square = len(columns), simd.local_array(_SQUARE_VALUES, rows.dtype)
    for band in range(start * LANES, stop * LANES, _BAND):
        for at in range(0, n_features, LANES):
            feature = min(at, n_features - LANES)  # The last square overlaps the one before.
            for row in range(band, min(band + _BAND, stop * LANES), LANES):
                for line in range(LANES):
                    simd.store(
                        square, line * LANES, simd.load(columns, (feature + line, row), LANES)
                    )
                simd.transpose_square(square, rows, row * n_features + feature, n_features)
