"""Blocks of a Dask array or frame. Only this module imports Dask."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any
from uuid import uuid4

import dask
import dask.array as da
import numpy as np

from skclust._core.blocks import Block, Blocks, Summary, aligned, make_block
from skclust._core.threads import one_core
from skclust._core.validation import Points, as_points, float_dtype, refuse_non_numbers

_MERGE_FAN_IN = 16


class DaskBlocks(Blocks):
    """One block for each chunk of rows. Tasks keep no state, so a lost one is simply rerun."""

    def __init__(self, X: Any, weights: Any, y: Any) -> None:
        self._X = _whole_rows(X)
        self._companions = {"sample_weight": weights, "y": y}
        self._parts: list[tuple[Any, ...]] = []
        self.whole, self.dtype = None, float_dtype(self._X.dtype)

    @property
    def n_rows(self) -> int:
        # Unknown chunk sizes cost a pass, which a lazy prediction must not make.
        self._X = _with_known_sizes(self._X)
        return self._X.shape[0]

    def summarise(
        self, summary_of: Callable[[Block], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        level = list(self._summaries(summary_of))
        while len(level) > _MERGE_FAN_IN:
            starts = range(0, len(level), _MERGE_FAN_IN)
            level = [dask.delayed(reduce)(merge, level[at : at + _MERGE_FAN_IN]) for at in starts]
        return reduce(merge, dask.compute(*level, optimize_graph=False))

    def peek(self, summary_of: Callable[[Block], Summary]) -> Summary:
        return next(self._summaries(summary_of)).compute()

    def map_rows(
        self, function: Callable[[Points], np.ndarray], dtype: Any, n_columns: int | None = None
    ) -> Any:
        width = () if n_columns is None else (n_columns,)
        empty = np.empty((0, *width), dtype)

        def map_part(rows: Any) -> np.ndarray:
            with one_core():
                return function(as_points(rows)) if rows.shape[0] else empty

        return self._X.map_blocks(
            map_part,
            chunks=(self._X.chunks[0], *((size,) for size in width)),
            drop_axis=None if width else 1,
            meta=empty,
            name=f"skclust-rows-{uuid4().hex}",
        )

    def _summaries(self, summary_of: Callable[[Block], Any]) -> Iterator[Any]:
        self._parts = self._parts or self._split()
        # The summary travels inside each task. As a dependency it would cost a round trip, and
        # lure tasks away from their rows.
        task = dask.delayed(partial(_summarise_part, summary_of, self._convert), name="skclust")
        return (task(*part) for part in self._parts)

    def _split(self) -> list[tuple[Any, ...]]:
        """Return the arguments of ``make_block`` for each chunk that has rows."""
        if self.n_rows == 0:
            raise ValueError("Found array with 0 sample(s) while a minimum of 1 is required.")
        sizes = self._X.chunks[0]
        companions = [_cut(values, name, sizes) for name, values in self._companions.items()]
        starts = np.cumsum([0, *sizes]).tolist()
        parts = zip(self._X.to_delayed().ravel(), *companions, starts)
        return [part for part, size in zip(parts, sizes) if size]


def _summarise_part(summary_of: Callable[[Block], Summary], convert: Any, *part: Any) -> Summary:
    with one_core():
        block = make_block(*part)
        return summary_of(convert(block) if convert else block)


def _whole_rows(X: Any) -> da.Array:
    if X.ndim != 2:
        raise ValueError(f"Expected 2D array, got {X.ndim}D array instead.")
    refuse_non_numbers(X)
    X = _as_array(X)
    if np.isnan(X.shape[1]):
        X = _with_known_sizes(X)
    return X if X.numblocks[1] == 1 else X.rechunk({1: -1})


def _as_array(collection: Any) -> da.Array:
    if isinstance(collection, da.Array):
        return collection
    # Through float, so that nullable columns do not become objects.
    return collection.astype(float_dtype(collection.values.dtype)).to_dask_array()


def _with_known_sizes(array: da.Array) -> da.Array:
    # compute_chunk_sizes works in place, and the input is not ours to change.
    return array.copy().compute_chunk_sizes() if np.isnan(array.size) else array


def _cut(values: Any, name: str, sizes: tuple[int, ...]) -> Any:
    """Cut weights or targets where the rows are cut."""
    if values is None or np.isscalar(values):
        return [values] * len(sizes)
    if dask.is_dask_collection(values):
        values = _with_known_sizes(_as_array(values))
    values = da.asarray(aligned(values, name, sum(sizes)))
    return values.rechunk((sizes, *values.shape[1:])).to_delayed().ravel()
