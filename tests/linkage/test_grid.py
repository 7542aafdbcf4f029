"""Rows on a grid get the very tree that a search gives."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skclust import SingleLinkage
from skclust._core import tuning
from skclust._core.metric import SQUARES
from skclust.linkage.grid import join_adjacent_cells

CELLS = np.argwhere(np.ones((14, 12, 10))).astype(float)
BLOBS = CELLS[(CELLS[:, 0] % 5 != 3) & (CELLS.sum(axis=1) % 17 != 0) & (CELLS[:, 1] != 6)]
GRIDS = {
    "full": CELLS,
    "rounded steps": CELLS * 0.1 + 7,
    "unequal steps": CELLS * [1, 3.7, 0.5],
    "a constant column": np.c_[np.full(len(CELLS), 2), CELLS],
    "holes": BLOBS,
    "holes and unequal steps": BLOBS * [1, 1.2, 2.5],
    "a little off the grid": CELLS + 0.002 * np.random.default_rng(0).random(CELLS.shape),
}


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("name", GRIDS)
def test_it_gives_the_same_merges_as_the_search(name, metric, monkeypatch):
    X = np.random.default_rng(0).permutation(GRIDS[name])
    found = SingleLinkage(metric=metric).fit(X)
    monkeypatch.setattr(tuning, "spanning_by_grid", lambda: False)
    assert_array_equal(found.linkage_matrix_, SingleLinkage(metric=metric).fit(X).linkage_matrix_)


def test_only_rows_that_fill_a_grid_are_joined():
    assert len(join_adjacent_cells(CELLS, SQUARES).edges.pairs) == len(CELLS) - 1
    assert join_adjacent_cells(BLOBS, SQUARES).labels.max() >= 5
    for stray in [0.5, 0, 0], [1e-4, 0, 0], [1e12, 0, 0]:
        assert join_adjacent_cells(np.r_[CELLS, [stray]], SQUARES) is None
    assert join_adjacent_cells(CELLS[CELLS.sum(axis=1) % 2 == 0], SQUARES) is None
