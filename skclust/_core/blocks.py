"""Data as blocks of rows, to summarise and merge: in memory, memory-mapped or on Dask."""

import copy
import mmap
from collections.abc import Callable, Iterator
from functools import reduce
from operator import add
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.utils import check_array

from skclust._core.validation import (
    Points,
    as_points,
    check_features,
    check_magnitude,
    check_weights,
    float_dtype,
    for_kernels,
    is_dask,
    largest_magnitude,
    refuse_zero_weight,
)

Summary = TypeVar("Summary")

MAPPED_BLOCK_BYTES = 1 << 25


class Block(NamedTuple):
    """Some rows, never none, with what belongs to them."""

    X: Points
    weights: np.ndarray | None = None
    y: np.ndarray | None = None
    start: int = 0  # The first row's position in the whole data.

    def total_weight(self) -> float:
        return self.X.shape[0] if self.weights is None else float(self.weights.sum())


class Survey(NamedTuple):
    """What validation learns of the data."""

    largest: float
    weight: float


class Blocks:
    """Data that is one block in memory. Subclasses stream theirs."""

    _convert: Callable[[Block], Block] | None = None

    def __init__(self, whole: Block) -> None:
        self.whole: Block | None = whole  # None where the data is streamed.
        self.dtype: np.dtype = whole.X.dtype
        self._X = whole.X

    @property
    def n_rows(self) -> int:
        return self._X.shape[0]

    @property
    def n_features(self) -> int:
        return self._X.shape[1]

    def __iter__(self) -> Iterator[Block]:
        assert self.whole is not None
        yield self.whole

    def summarise(
        self, summary_of: Callable[[Block], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        """Summarise each block, and merge neighbours in a fixed order."""
        return reduce(merge, map(summary_of, self))

    def total_weight(self) -> float:
        """Return the rows' summed weight."""
        return self.summarise(Block.total_weight, add)

    def peek(self, summary_of: Callable[[Block], Summary]) -> Summary:
        """Summarise the first block alone."""
        return summary_of(next(iter(self)))

    def converted(self, convert: Callable[[Block], Block]) -> "Blocks":
        """Return the same data with a row-wise conversion applied to each block."""
        if self.whole is not None:
            return Blocks(convert(self.whole))
        other = copy.copy(self)
        other._convert = convert
        return other

    def map_rows(
        self, function: Callable[[Points], np.ndarray], dtype: Any, n_columns: int | None = None
    ) -> Any:
        """Stack a row-wise function's results. The dtype and width describe a lazy result."""
        parts = [function(block.X) for block in self]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


class MappedBlocks(Blocks):
    """A memory map, converted one block at a time."""

    def __init__(self, X: np.ndarray, weights: Any, y: Any) -> None:
        self.whole, self.dtype = None, float_dtype(X.dtype)
        self._X, self._weights, self._y = X, weights, y

    def __iter__(self) -> Iterator[Block]:
        X, weights, y = self._X, self._weights, self._y
        step = max(1, MAPPED_BLOCK_BYTES // (self.n_features * self.dtype.itemsize))
        for start in range(0, len(X), step):
            rows = slice(start, start + step)
            some_weights = weights[rows] if np.ndim(weights) else weights
            block = make_block(
                np.asarray(X[rows]), some_weights, y if y is None else y[rows], start
            )
            yield self._convert(block) if self._convert else block


def check_blocks(
    estimator: Any, X: Any, sample_weight: Any = None, y: Any = None, *, reset: bool
) -> Blocks:
    """Validate data of any size in one pass, and record (``reset``) or compare its features."""
    blocks = open_blocks(estimator, X, sample_weight, y, reset=reset)
    name = type(estimator).__name__
    survey = blocks.summarise(
        lambda block: Survey(largest_magnitude(block.X, name), block.total_weight()),
        lambda a, b: Survey(max(a.largest, b.largest), a.weight + b.weight),
    )
    check_magnitude(survey.largest, blocks.dtype, fitting=reset)
    if survey.weight == 0:
        refuse_zero_weight()
    return blocks


def open_blocks(
    estimator: Any, X: Any, sample_weight: Any = None, y: Any = None, *, reset: bool
) -> Blocks:
    """Check shapes and features only. The caller must check the values of ``X`` as it reads."""
    blocks: Blocks
    if is_dask(X):
        from skclust._core.dask_blocks import DaskBlocks

        blocks = DaskBlocks(X, sample_weight, y)
    elif _is_large_map(X):
        weights, y = aligned(sample_weight, "sample_weight", len(X)), aligned(y, "y", len(X))
        blocks = MappedBlocks(X, weights, y)
    else:
        blocks = Blocks(make_block(X, sample_weight, y, 0, type(estimator).__name__))
    check_features(estimator, X, blocks.n_features, reset=reset)
    return blocks


def make_block(X: Any, weights: Any, y: Any, start: int, owner: str | None = None) -> Block:
    """Convert rows and what belongs to them. ``y`` becomes float64, in one or two dimensions."""
    X = as_points(X, owner)
    if y is not None:
        is_plain = type(y) is np.ndarray and y.dtype == np.float64 and y.ndim == 1
        if not (is_plain and np.isfinite(y.sum())):
            y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y", estimator=owner)
        y = for_kernels(aligned(y, "y", X.shape[0]))
    return Block(X, check_weights(weights, X.shape[0]), y, start)


def aligned(values: Any, name: str, n_rows: int) -> Any:
    """Return an array with an entry for each row. None and scalars pass through."""
    if values is None or np.isscalar(values):
        return values
    values = values if is_dask(values) else np.asarray(values)
    if len(values) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} and {name} has {len(values)}."
        )
    return values


def _is_large_map(X: Any) -> bool:
    if not isinstance(X, np.ndarray) or X.ndim != 2 or X.nbytes <= MAPPED_BLOCK_BYTES:
        return False
    while isinstance(X, np.ndarray | memoryview):
        X = X.base if isinstance(X, np.ndarray) else X.obj
    return isinstance(X, mmap.mmap)
