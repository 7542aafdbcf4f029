"""The distance engine: from many rows to a set of dense targets, right to rounding.

Narrow rows take direct differences in a fused kernel. Wide and sparse rows take the expansion
``|x|^2 - 2 x.y + |y|^2``, through BLAS where they are dense. The expansion loses the digits of a
distance that is small beside the norms, so those are taken again by direct differences.
"""

from collections.abc import Iterator
from contextlib import nullcontext

import numpy as np
from scipy import sparse

from skclust._core import memory, tuning
from skclust._core import vectors as simd
from skclust._core.compilation import kernel
from skclust._core.rows import Rows, kernel_rows, squared_distance
from skclust._core.tables import typical_row, values_per_row
from skclust._core.threads import map_chunks, one_core
from skclust._core.validation import Points
from skclust._core.vectors import LANES, round_up

TILE_VALUES = 1 << 16  # A tile's rows, and its distances, each stay in the level 2 cache.
# Down to this fraction of the norms, the expansion keeps five digits in float32 and ten in float64.
_TRUSTED_FRACTION = {4: 1e-2, 8: 1e-5}
_SERIAL_PRODUCTS = 1 << 18  # OpenBLAS wakes no thread for so few multiplications.


def squared_distances(X: Points, Y: Points, *, root: bool = False) -> np.ndarray:
    """Return all squared Euclidean distances, or with ``root`` the distances, in the pool."""
    dtype = np.promote_types(X.dtype, Y.dtype)
    (n_rows, n_features), n_targets = X.shape, Y.shape[0]
    check_table_memory(n_rows, n_targets, dtype)
    out = np.empty((n_rows, n_targets), dtype)
    if sparse.issparse(Y):
        step = max(LANES, 64 * TILE_VALUES // n_features)
        for at in range(0, n_targets, step):
            out[:, at : at + step] = squared_distances(X, Y[at : at + step].toarray(), root=root)
        return out
    targets = Targets(Y, X)

    def fill_chunk(start: int, stop: int) -> None:
        for at in range(start, stop, targets.tile_rows):
            tile = out[at : min(at + targets.tile_rows, stop)]
            targets.fill(X, at, tile)
            if root:
                np.sqrt(tile, out=tile)

    map_chunks(fill_chunk, n_rows, targets.nanoseconds_per_row)
    return out


def check_table_memory(n_rows: int, n_targets: int, dtype: np.dtype) -> None:
    """Refuse a table of a value for each pair that the machine cannot hold."""
    purpose = f"A table of {n_rows:,} by {n_targets:,} values"
    memory.check_memory(n_rows * n_targets * dtype.itemsize, purpose, "Pass fewer rows at a time.")


class Targets:
    """Dense points, laid out for measuring from rows with the layout and width of ``X``."""

    def __init__(self, Y: np.ndarray, X: Points) -> None:
        self.dtype = np.promote_types(X.dtype, Y.dtype)
        self.points = np.ascontiguousarray(Y, self.dtype)
        n_targets, n_features = Y.shape
        width = values_per_row(X)
        self.nanoseconds_per_row = (n_targets + LANES) * (width + 60) * self.dtype.itemsize / 500
        self._is_dense = isinstance(X, np.ndarray)
        self._is_fused = self._is_dense and tuning.fuse_distances(n_features)
        # BLAS packs the targets at each call, so a call should have many rows.
        self.tile_rows = round_up(1 + TILE_VALUES // int(n_targets + width), 128)
        if self._is_dense and not self._is_fused:
            self._origin = typical_row(self.points)
            centered, self._norms = _center(self.points, self._origin, memory.lasting)
            self._columns = centered.T if n_targets < LANES else np.ascontiguousarray(centered.T)
        else:
            padded = n_features, round_up(n_targets, LANES)
            self._columns = memory.aligned_zeros(padded, self.dtype)
            self._columns[:, :n_targets] = Y.T
            if not self._is_dense:
                self._norms = np.einsum("ij,ij->i", self.points, self.points)

    def tiles(self, X: Points, start: int, stop: int) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield ranges of rows with their distances, on this thread. Each overwrites the last."""
        n_rows = min(self.tile_rows, stop - start)
        buffer = memory.aligned_empty((n_rows, len(self.points)), self.dtype)
        for first in range(start, stop, self.tile_rows):
            tile = buffer[: stop - first]
            self.fill(X, first, tile)
            yield slice(first, first + len(tile)), tile

    def fill(self, X: Points, start: int, out: np.ndarray) -> None:
        """Write the squared distances from ``len(out)`` rows of ``X``, on this thread."""
        if self._is_fused:
            _fused_distances(X, start, self._columns, out)
            return
        if self._is_dense:
            centered, norms = _center(X[start : start + len(out)], self._origin, memory.scratch)
            # BLAS' own threads would go on spinning, and take cores from the pool's next job.
            with one_core() if out.size * X.shape[1] > _SERIAL_PRODUCTS else nullcontext():
                np.matmul(centered, self._columns, out=out)
        else:
            norms = np.empty(len(out), self.dtype)
            _sparse_products(kernel_rows(X), start, self._columns, out, norms)
        trusted = _TRUSTED_FRACTION[self.dtype.itemsize]
        _expand(kernel_rows(X), start, norms, self.points, self._norms, trusted, out)


def _center(
    X: np.ndarray, origin: np.ndarray, allocate: memory.Allocator
) -> tuple[np.ndarray, np.ndarray]:
    centered = allocate("centered", X.shape, origin.dtype)
    norms = np.empty(len(X), origin.dtype)
    _subtract_and_square(X, origin, centered, norms)
    return centered, norms


@kernel
def _subtract_and_square(
    X: np.ndarray, origin: np.ndarray, centered: np.ndarray, norms: np.ndarray
) -> None:
    for row in range(len(X)):
        total = simd.splat(origin.dtype.type(0), LANES)
        for at in range(0, len(origin), LANES):
            left = len(origin) - at
            values = simd.convert(simd.load_first(X, (row, at), LANES, left), origin.dtype)
            values -= simd.load_first(origin, at, LANES, left)
            simd.store_first(centered, (row, at), values, left)
            total = simd.add_square(values, total)
        norms[row] = simd.sum_lanes(total)


@kernel
def _fused_distances(X: np.ndarray, start: int, columns: np.ndarray, out: np.ndarray) -> None:
    lanes, (n_rows, n_targets) = simd.lanes_of(out), out.shape
    for row in range(0, n_rows, 4):
        # Four rows share each load of the targets. A last few rows are simply measured again.
        r0, r1 = row, min(row + 1, n_rows - 1)
        r2, r3 = min(row + 2, n_rows - 1), min(row + 3, n_rows - 1)
        for at in range(0, n_targets, lanes):
            t0 = t1 = t2 = t3 = simd.splat(out.dtype.type(0), lanes)
            for feature in range(len(columns)):
                column = simd.load(columns, (feature, at), lanes)
                t0 = simd.add_square(column - simd.element(X, (start + r0, feature)), t0)
                t1 = simd.add_square(column - simd.element(X, (start + r1, feature)), t1)
                t2 = simd.add_square(column - simd.element(X, (start + r2, feature)), t2)
                t3 = simd.add_square(column - simd.element(X, (start + r3, feature)), t3)
            for line, total in ((r0, t0), (r1, t1), (r2, t2), (r3, t3)):
                simd.store_first(out, (line, at), total, n_targets - at)


@kernel
def _sparse_products(
    X: Rows, start: int, columns: np.ndarray, out: np.ndarray, norms: np.ndarray
) -> None:
    lanes, (n_rows, n_targets) = simd.lanes_of(out), out.shape
    for row in range(n_rows):
        norm, entries = 0.0, range(X.indptr[start + row], X.indptr[start + row + 1])
        for entry in entries:
            norm += np.float64(simd.element(X.data, entry)) * simd.element(X.data, entry)
            for at in range(0, min(n_targets, 4 * lanes), lanes):
                simd.prefetch(columns, (simd.element(X.indices, entry), at))
        norms[row] = norm
        for at in range(0, n_targets, lanes):
            total = simd.splat(out.dtype.type(0), lanes)
            for entry in entries:
                column = simd.load(columns, (simd.element(X.indices, entry), at), lanes)
                total = simd.multiply_add(column, simd.element(X.data, entry), total)
            simd.store_first(out, (row, at), total, n_targets - at)


@kernel
def _expand(
    X: Rows,
    start: int,
    row_norms: np.ndarray,
    targets: np.ndarray,
    target_norms: np.ndarray,
    trusted_fraction: float,
    out: np.ndarray,
) -> None:
    """Turn the products in ``out`` into squared distances."""
    lanes = simd.lanes_of(out)
    n_rows, n_targets = out.shape
    for row in range(n_rows):
        for at in range(0, n_targets, lanes):
            left = n_targets - at
            norms = simd.load_first(target_norms, at, lanes, left) + row_norms[row]
            distances = simd.multiply_add(simd.load_first(out, (row, at), lanes, left), -2, norms)
            simd.store_first(out, (row, at), distances, left)
            doubtful = simd.mask_bits(distances < norms * trusted_fraction)
            while doubtful:
                target = at + simd.lowest_bit(doubtful)
                out[row, target] = squared_distance(X, start + row, targets, target)
                doubtful &= doubtful - 1
