"""An order of the distinct rows that depends on neither their given order nor their units.

Rows are ranked by their projection on a fixed direction, and copies become one row with their
summed weight. The sort is parallel sorting by regular sampling (Shi and Schaeffer, JPDC 1992).
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from skclust._core.blocks import Block
from skclust._core.compilation import kernel
from skclust._core.rows import Rows, kernel_rows, rows_equal
from skclust._core.tables import values_per_row
from skclust._core.threads import map_chunks, map_tasks
from skclust._core.validation import Points


class Ranking(NamedTuple):
    """Row numbers, with a weight for each."""

    rows: np.ndarray
    weights: np.ndarray


def rank_rows(block: Block) -> Ranking:
    """Order the distinct rows that have weight."""
    X, n_rows = block.X, block.X.shape[0]
    # A code is a key whose last bits hold its row's number, which sorts far faster than a pair.
    row_bits = (1 << n_rows.bit_length()) - 1
    codes, rows, weights = np.empty(n_rows, np.int64), np.empty(n_rows, np.int64), np.empty(n_rows)

    def sort_run(start: int, stop: int) -> np.ndarray:
        keys = _project(X if stop - start == n_rows else X[start:stop]).view(np.int64)
        keys ^= (keys >> 63) & (2**63 - 1)  # Negative floats now sort as their integers do.
        run = np.bitwise_or(keys & ~row_bits, np.arange(start, stop), out=codes[start:stop])
        run.sort()
        return run

    def rank_bucket(task: tuple[int, Sequence[np.ndarray]]) -> slice:
        start, bucket = task[0], np.concatenate(task[1])
        if block.weights is not None:
            bucket = bucket[block.weights[bucket & row_bits] > 0]
        bucket.sort()
        own = slice(start, start + len(bucket))
        rows[own] = bucket & row_bits
        weights[own] = 1 if block.weights is None else block.weights[rows[own]]
        return slice(start, start + _settle_ties(X, bucket & ~row_bits, rows[own], weights[own]))

    runs = map_chunks(sort_run, n_rows, 10 + values_per_row(X) / 3, 1 << 14, calls_blas=False)
    if len(runs) == 1:
        kept = rank_bucket((0, runs))
        return Ranking(rows[kept], weights[kept])
    sample = np.sort(np.concatenate([run[:: 1 + len(run) // 256] for run in runs]))
    splitters = sample[:: 1 + len(sample) // len(runs)][1:] & ~row_bits
    cuts = [run.searchsorted(splitters) for run in runs]
    tasks = zip([0, *np.sum(cuts, axis=0)], zip(*map(np.split, runs, cuts)))
    count = 0
    for kept in map_tasks(rank_bucket, tasks, calls_blas=False):
        if kept.start > count:  # Close the gap that copies left.
            for column in rows, weights:
                column[count : count + kept.stop - kept.start] = column[kept]
        count += kept.stop - kept.start
    return Ranking(rows[:count], weights[:count])


def _settle_ties(X: Points, keys: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> int:
    """Merge copies, and order other rows with equal keys by their offsets from each other."""
    if not (keys[1:] == keys[:-1]).any():
        return len(rows)
    keys = keys[: _merge_copies(kernel_rows(X), keys, rows, weights)]
    before_ties = np.flatnonzero(keys[1:] == keys[:-1])
    if len(before_ties) == 0:
        return len(keys)
    tied = np.union1d(before_ties, before_ties + 1)
    firsts = keys.searchsorted(keys[tied])
    order = tied[np.lexsort((_project(X[rows[tied]].astype(float) - X[rows[firsts]]), firsts))]
    rows[tied], weights[tied] = rows[order], weights[order]
    return _merge_copies(kernel_rows(X), keys, rows, weights)


def _project(X: Points) -> np.ndarray:
    """Return the rows' keys. Unlike in BLAS, equal rows give equal bits."""
    direction = _fixed_direction(X.shape[1])
    return np.einsum("ij,j->i", X, direction) if isinstance(X, np.ndarray) else X @ direction


@lru_cache(maxsize=4)
def _fixed_direction(n_features: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=n_features)


@kernel
def _merge_copies(X: Rows, keys: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> int:
    """Merge each row into an equal one just before it, in place; return how many are left."""
    last = 0
    for at in range(1, len(keys)):
        if keys[at] == keys[last] and rows_equal(X, rows[at], rows[last]):
            weights[last] += weights[at]
        else:
            last += 1
            keys[last], rows[last], weights[last] = keys[at], rows[at], weights[at]
    return last + 1
