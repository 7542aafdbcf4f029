"""Edges between rows, and the one order that every method here gives them."""

from typing import NamedTuple

import numpy as np

from skclust._core import tuning
from skclust._core.compilation import subkernel
from skclust._core.sorting import map_sorted
from skclust._core.tables import concatenate
from skclust._core.threads import map_chunks

_SHIFT = 32
_LOW_BITS = (1 << _SHIFT) - 1
_MAGNITUDE = (1 << 63) - 1


class Edges(NamedTuple):
    """Edges, ordered by length and then by pair. That leaves only one minimum spanning tree."""

    lengths: np.ndarray
    pairs: np.ndarray  # An int64 with the lower row in its high bits, and the other in its low.


def make_edges(lengths: np.ndarray, rows: np.ndarray, others: np.ndarray) -> Edges:
    """Return the edges from ``rows`` to ``others``."""
    lower = np.minimum(rows, others, dtype=np.int64)
    return Edges(lengths, (lower << _SHIFT) | np.maximum(rows, others))


def join_edges(parts: list[Edges]) -> Edges:
    """Return the edges of all the parts."""
    return Edges(*map(concatenate, zip(*parts)))


def rows_of(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and the higher row of each edge."""
    return pairs >> _SHIFT, pairs & _LOW_BITS


@subkernel
def pack(row: int, other: int) -> np.int64:
    """Return the pair for one edge."""
    return (np.int64(min(row, other)) << _SHIFT) | max(row, other)


@subkernel
def unpack(pair: int) -> tuple[int, int]:
    """Return one edge's lower and higher row."""
    return pair >> _SHIFT, pair & _LOW_BITS


def sorting_order(edges: Edges) -> np.ndarray:
    """Return the order from least to greatest, several times faster than ``np.lexsort``."""
    if tuning.edge_sort(len(edges.lengths)) == "lexsort":
        return np.lexsort((edges.pairs, edges.lengths))
    # Floats that are not negative order as their bits do. Lengths with equal leading bits are
    # then sorted again, in full.
    order, is_close = _sort_leading_bits(edges.lengths.view(np.int64))
    if len(close := order[is_close]):
        close = close[np.argsort(edges.pairs[close])]
        _, ranks = np.unique(edges.lengths[close], return_inverse=True)
        order[is_close] = close[_sort_leading_bits(ranks << _SHIFT)[0]]
    return order


def _sort_leading_bits(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort stably, with positions written over the last bits. Return the order and its ties."""
    spare = (1 << len(keys).bit_length()) - 1
    order, is_tied = np.empty_like(keys), np.zeros(len(keys), bool)

    def encode(start: int, stop: int) -> None:
        # The sign goes too, since a length may be -0.
        codes = np.bitwise_and(keys[start:stop], _MAGNITUDE & ~spare, out=order[start:stop])
        codes |= np.arange(start, stop, dtype=np.int32)

    def decode(start: int, run: np.ndarray) -> None:
        ties = is_tied[start : start + len(run)]
        ties[1:] = (run[1:] ^ run[:-1]) <= spare
        ties[:-1] |= ties[1:]
        run &= spare

    map_chunks(encode, len(keys), 1, calls_blas=False)
    map_sorted(decode, order, spare)
    return order, is_tied
