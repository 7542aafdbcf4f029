"""Sorting integers in the pool, by sample sort (Frazer and McKellar, JACM 1970).

A sample gives splitters, each thread deals some keys into the buckets between them, and each
bucket is then sorted alone.
"""

from collections.abc import Callable

import numpy as np

from skclust._core import tuning
from skclust._core import vectors as simd
from skclust._core.compilation import kernel
from skclust._core.threads import Result, map_chunks, map_tasks

_MAX_BUCKETS = 16
_SAMPLED_PER_BUCKET = 256
_LEAST_BUCKET = 1 << 14
_NANOSECONDS_PER_KEY = 6


def map_sorted(
    function: Callable[[int, np.ndarray], Result], keys: np.ndarray, spare_bits: int = 0
) -> list[Result]:
    """Call ``function(start, run)`` on consecutive runs of some int64 keys, sorted.

    Keys that differ only in `spare_bits`, a mask of the last bits, are in one run. The keys are
    sorted in place, and the function may write to its run.
    """
    n_buckets = min(tuning.chunks(len(keys), _NANOSECONDS_PER_KEY, _LEAST_BUCKET), _MAX_BUCKETS)
    if n_buckets == 1 or len(keys) == 0:
        keys.sort()
        return [function(0, keys)]
    sample = np.sort(keys[:: 1 + len(keys) // (n_buckets * _SAMPLED_PER_BUCKET)])
    buckets = np.arange(_MAX_BUCKETS).clip(max=n_buckets - 1)  # Equal splitters leave some empty.
    splitters = sample[buckets * len(sample) // n_buckets] & ~spare_bits
    dealt = np.empty_like(keys)

    def deal(start: int, stop: int) -> list[int]:
        bounds, buckets = np.zeros(_MAX_BUCKETS + 2, np.int64), np.empty(stop - start, np.uint8)
        _deal(keys[start:stop], splitters, buckets, bounds, dealt[start:stop])
        return (start + bounds).tolist()

    hands = map_chunks(deal, len(keys), _NANOSECONDS_PER_KEY, _LEAST_BUCKET, calls_blas=False)
    starts = (np.sum(hands, axis=0) - sum(hand[0] for hand in hands)).tolist()

    def sort_bucket(bucket: int) -> Result:
        run = keys[starts[bucket] : starts[bucket + 1]]
        np.concatenate([dealt[hand[bucket] : hand[bucket + 1]] for hand in hands], out=run)
        run.sort()
        return function(starts[bucket], run)

    return map_tasks(sort_bucket, np.flatnonzero(np.diff(starts)).tolist(), calls_blas=False)


@kernel
def _deal(
    keys: np.ndarray,
    splitters: np.ndarray,
    buckets: np.ndarray,
    bounds: np.ndarray,
    out: np.ndarray,
) -> None:
    """Group the keys by the last splitter that they reach, or else the first, between `bounds`."""
    lows = simd.load(splitters, 0, _MAX_BUCKETS)
    for at, key in enumerate(keys):
        buckets[at] = max(simd.count_true(lows <= key) - 1, 0)
        bounds[buckets[at] + 2] += 1
    for bucket in range(2, len(bounds)):
        bounds[bucket] += bounds[bucket - 1]
    for at, key in enumerate(keys):  # A bucket's start moves up to the next one's.
        place = np.uint64(bounds[buckets[at] + 1])
        out[place], bounds[buckets[at] + 1] = key, place + np.uint64(1)
