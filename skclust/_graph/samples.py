"""Collecting some rows, dense or sparse, in memory or streamed."""

from collections.abc import Sequence
from functools import partial
from operator import add

import numpy as np
from scipy import sparse

from skclust._core.blocks import Block, Blocks
from skclust._core.validation import Points


def gather(blocks: Blocks, positions: np.ndarray) -> Points:
    """Return the rows at some ascending positions, in one pass."""
    return stack_rows(blocks.summarise(partial(_rows_at, positions), add))


def stack_rows(parts: Sequence[Points]) -> Points:
    """Stack tables of rows. The result is sparse if any of them is."""
    if any(map(sparse.issparse, parts)):
        return sparse.vstack([sparse.csr_array(part) for part in parts], "csr")
    return np.concatenate(parts)


def _rows_at(positions: np.ndarray, block: Block) -> list[Points]:
    low, high = np.searchsorted(positions, [block.start, block.start + block.X.shape[0]])
    return [block.X[positions[low:high] - block.start]]
