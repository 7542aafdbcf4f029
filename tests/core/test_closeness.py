from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from skclust._core.neighbors import NeighborIndex, closeness


@pytest.mark.parametrize("n_points", [1, 2, 5, 40])
def test_it_is_the_mean_distance_to_five_other_rows(n_points):
    rng = np.random.default_rng(n_points)
    points, copies = rng.normal(size=(n_points, 3)), rng.integers(2, 5, n_points)
    rows, queries = points.repeat(copies, axis=0), np.r_[points, rng.normal(size=(9, 3))]
    table = np.sort(cdist(queries, rows))
    expected = [-(row[1:6] if row[0] == 0 else row[:5]).mean() for row in table]
    for searched, counts in (rows, None), (points, copies):
        query = partial(NeighborIndex(searched).query, queries=queries)
        assert_allclose(closeness(query, len(searched), counts), expected)


def test_the_only_training_row_scores_zero():
    row = np.ones((1, 2))
    assert closeness(partial(NeighborIndex(row).query, queries=row), 1) == [0]
