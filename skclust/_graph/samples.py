"""Collecting some rows, dense or sparse, in memory or streamed."""

from functools import partial
from operator import add

import numpy as np

from skclust._core.blocks import Block, Blocks
from skclust._core.tables import stack_rows
from skclust._core.validation import Points


def gather(blocks: Blocks, positions: np.ndarray) -> Points:
    """Return the rows at some ascending positions, in one pass."""
    return stack_rows(blocks.summarise(partial(_rows_at, positions), add))


def _rows_at(positions: np.ndarray, block: Block) -> list[Points]:
    low, high = np.searchsorted(positions, [block.start, block.start + block.X.shape[0]])
    return [block.X[positions[low:high] - block.start]]
