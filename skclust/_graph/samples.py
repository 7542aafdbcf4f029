"""Collecting some rows, dense or sparse, in memory or streamed."""

from functools import partial
from operator import add

import numpy as np

from skclust._core.blocks import Block, Blocks
from skclust._core.tables import stack_rows
from skclust._core.validation import Points
from skclust._graph import approximation


def gather(blocks: Blocks, positions: np.ndarray) -> tuple[Points, np.ndarray]:
    """Return the rows at some ascending positions, and their weights, in one pass."""
    rows, weights = zip(*blocks.summarise(partial(_rows_at, positions), add))
    return stack_rows(rows), np.concatenate(weights)


def probes(n_rows: int, count: int = approximation.PROBED_NODES) -> np.ndarray:
    """Return the evenly spaced positions of up to `count` rows."""
    return np.arange(0, n_rows, -(-n_rows // count))


def scored_sample(n_rows: int) -> np.ndarray:
    """Return the positions of the rows that are scored."""
    if n_rows <= approximation.MAX_SCORED_ROWS:
        return np.arange(n_rows)
    rng = np.random.default_rng(0)  # Every candidate of a search must meet the same graph.
    return np.sort(rng.choice(n_rows, approximation.MAX_SCORED_ROWS, replace=False))


def scored_rows(blocks: Blocks) -> Points:
    """Return the rows that are scored, without gathering the others."""
    return gather(blocks, scored_sample(blocks.n_rows))[0]


def _rows_at(positions: np.ndarray, block: Block) -> list[tuple[Points, np.ndarray]]:
    low, high = np.searchsorted(positions, [block.start, block.start + block.X.shape[0]])
    rows = positions[low:high] - block.start
    return [(block.X[rows], np.ones(len(rows)) if block.weights is None else block.weights[rows])]
