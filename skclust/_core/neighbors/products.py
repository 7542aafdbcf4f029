"""Estimate costs in float32, as ``norm(x) + norm(y) - 2 product(x, y)``, with an error bound."""

from typing import Any

import numpy as np
from scipy import sparse

from skclust._core.compilation import kernel
from skclust._core.neighbors.costs import MAGNITUDES, SQUARES, add_term
from skclust._core.quantized import frame_of, unit_scale
from skclust._core.rows import Rows, kernel_rows
from skclust._core.validation import Points
from skclust._core.vectors import splat, sum_lanes

_COMMON = 1 / 8  # A feature that more than this share of sparse rows have is quicker dense.
_LARGEST_NORM = 1e36  # Sums of a few of these stay finite in float32.


class DenseProducts:
    """Takes rows near the origin, to unit scale and to float32, and multiplies them."""

    def __init__(self, X: np.ndarray, tile_points: int) -> None:
        origin, self._scale = frame_of(X, X)
        self.cost_scale = self._scale**2
        self._origin, self.error = origin.astype(np.float64), _error_of_sum(X.shape[1])
        rounded, self.norms = self.round(X)
        self._tiles = [rounded[at : at + tile_points].T for at in range(0, len(X), tile_points)]

    def round(self, X: np.ndarray) -> tuple[Any, np.ndarray]:
        """Return the rounded rows and their squared norms."""
        rounded = np.empty(X.shape, np.float32)
        _shift_and_scale(X, self._origin, self._scale, rounded)
        return rounded, _trusted(np.einsum("ij,ij->i", rounded, rounded))

    @np.errstate(all="ignore")  # Rows that overflow have NaN norms.
    def multiply(self, rounded: Any, tile: int, out: np.ndarray) -> None:
        """Write the products of some rounded rows with a tile of the points."""
        np.matmul(rounded, self._tiles[tile], out=out)


class SparseProducts:
    """The same for sparse rows: common features go through BLAS, and the rest through an index."""

    def __init__(self, X: Points, tile_points: int) -> None:
        self._scale = _scale_of(X)
        self.cost_scale = self._scale**2
        self.error = _error_of_sum(int(np.diff(X.indptr).max()))
        self._is_common = np.bincount(X.indices, minlength=X.shape[1]) > _COMMON * X.shape[0]
        (common, rare), self.norms = self.round(X)
        spans = [slice(at, at + tile_points) for at in range(0, X.shape[0], tile_points)]
        self._tiles = [(common[span].T, kernel_rows(rare[span].T.tocsr())) for span in spans]

    @np.errstate(over="ignore")
    def round(self, X: Points) -> tuple[Any, np.ndarray]:
        """Return the rounded rows, as their common and rare features, and their squared norms."""
        values = X.data.astype(np.float64) * self._scale
        rare = sparse.csr_array((values, X.indices, X.indptr), X.shape, np.float32, copy=True)
        common = rare[:, self._is_common].toarray()
        rare.data[self._is_common[X.indices]] = 0
        rare.eliminate_zeros()
        return (common, rare), _sparse_norms(X, values**2)

    @np.errstate(all="ignore")
    def multiply(self, rounded: Any, tile: int, out: np.ndarray) -> None:
        """Write the products of some rounded rows with a tile of the points."""
        (common, rare), (common_columns, rare_columns) = rounded, self._tiles[tile]
        np.matmul(common, common_columns, out=out)
        _add_sparse_products(kernel_rows(rare), rare_columns, out)


class SparseOverlaps:
    """For sparse rows under a sum of other terms, such as ``|a - b|``.

    A norm is the cost to the origin. A product is half of what the shared features take off the
    two norms, so it too is found through an index.
    """

    def __init__(self, X: Points, tile_points: int, kind: int) -> None:
        self._kind, self.error = kind, _error_of_sum(int(np.diff(X.indptr).max()))
        self.cost_scale = _scale_of(X) if kind == MAGNITUDES else 1.0
        X, self.norms = self.round(X.astype(np.float64, copy=False))
        starts = range(0, X.shape[0], tile_points)
        self._tiles = [kernel_rows(X[at : at + tile_points].T.tocsr()) for at in starts]

    @np.errstate(over="ignore")
    def round(self, X: Points) -> tuple[Any, np.ndarray]:
        """Return the rows unrounded, since rounding would hide mismatches, and their norms."""
        terms = np.abs(X.data) if self._kind == MAGNITUDES else X.data != 0
        return X, _sparse_norms(X, terms * self.cost_scale)

    def multiply(self, rounded: Any, tile: int, out: np.ndarray) -> None:
        """Write the products of some rows with a tile of the points."""
        out.fill(0)
        _add_overlaps(kernel_rows(rounded), self._tiles[tile], self._kind, self.cost_scale, out)


Products = DenseProducts | SparseProducts | SparseOverlaps


def make_products(X: Points, tile_points: int, kind: int) -> Products:
    """Prepare the points. Dense ones must be under the Euclidean cost."""
    if kind != SQUARES:
        return SparseOverlaps(X, tile_points, kind)
    return (SparseProducts if sparse.issparse(X) else DenseProducts)(X, tile_points)


def _scale_of(X: Points) -> float:
    return unit_scale(np.abs(X.data).max(initial=0), X.dtype)


def _sparse_norms(X: Points, terms: np.ndarray) -> np.ndarray:
    rows = np.arange(X.shape[0]).repeat(np.diff(X.indptr))
    return _trusted(np.bincount(rows, terms, X.shape[0]).astype(np.float32))


def _error_of_sum(n_terms: int) -> float:
    """Bound the rounding of the rows, their norms and a product of this many terms."""
    return (n_terms + 16) * float(np.finfo(np.float32).eps)


def _trusted(norms: np.ndarray) -> np.ndarray:
    return np.where(norms < _LARGEST_NORM, norms, np.float32(np.nan))


@kernel
def _shift_and_scale(X: np.ndarray, origin: np.ndarray, scale: float, out: np.ndarray) -> None:
    for row in range(len(X)):
        for feature in range(len(origin)):
            out[row, feature] = (X[row, feature] - origin[feature]) * scale


@kernel
def _add_sparse_products(queries: Rows, columns: Rows, out: np.ndarray) -> None:
    for query in range(len(out)):
        for entry in range(queries.indptr[query], queries.indptr[query + 1]):
            feature, value = queries.indices[entry], queries.data[entry]
            start, stop = columns.indptr[feature], columns.indptr[feature + 1]
            for at in range(np.uint64(start), np.uint64(stop)):
                out[query, np.uint32(columns.indices[at])] += value * columns.data[at]


@kernel
def _add_overlaps(queries: Rows, columns: Rows, kind: int, scale: float, out: np.ndarray) -> None:
    zero = splat(0.0, 1)
    for query in range(len(out)):
        for entry in range(queries.indptr[query], queries.indptr[query + 1]):
            feature, a = queries.indices[entry], splat(queries.data[entry], 1)
            alone = add_term(kind, zero, a, zero)
            start, stop = columns.indptr[feature], columns.indptr[feature + 1]
            for at in range(np.uint64(start), np.uint64(stop)):
                b = splat(columns.data[at], 1)
                saved = add_term(kind, alone, b, zero) - add_term(kind, zero, a, b)
                out[query, np.uint32(columns.indices[at])] += sum_lanes(saved) * (scale / 2)
