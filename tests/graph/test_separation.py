"""The rule for what is separate, the pieces of the lists, and clumps of near-copies."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score

from skclust._core.neighbors import nearest_neighbors
from skclust._graph.neighborhoods import find_neighborhoods
from skclust._graph.separation import REST, find_pieces, separate_groups

seeds = pytest.mark.parametrize("seed", range(4))


@seeds
@pytest.mark.parametrize("n_features", [1, 2, 10])
def test_pieces_are_the_components_of_the_short_edges(n_features, seed):
    X = np.random.default_rng(seed).standard_cauchy((400, n_features))
    distances, indices = lists = nearest_neighbors(X, 20)
    limits = 3 * distances[:, 4]
    rows, ranks = np.nonzero(distances <= np.minimum(limits[:, None], limits[indices]))
    edges = sparse.coo_array((np.ones(len(rows)), (rows, indices[rows, ranks])), (400, 400))
    expected = connected_components(edges, directed=False)[1]
    assert adjusted_rand_score(expected, find_pieces(lists, np.ones(400))) == 1


@seeds
def test_a_group_is_separate_by_the_spacing_outside_it(seed):
    rng = np.random.default_rng(seed)
    cloud = rng.normal(size=(300, 4))
    inner, far_and_tight, far_and_wide = (
        rng.normal(center, spread, (25, 4)) for center, spread in [(0, 1e-6), (9, 1e-6), (-60, 9)]
    )
    X = np.vstack([cloud, inner, far_and_tight, far_and_wide])
    assert separate_groups(X, np.repeat([REST, 0, 1, 2], [300, 25, 25, 25])).tolist() == [1, 2]


@seeds
def test_a_clump_becomes_one_node_with_its_mass(seed):
    rng = np.random.default_rng(seed)
    cloud = rng.normal(size=(300, 4))
    X = np.vstack([cloud, rng.normal(cloud[7], 1e-3, (40, 4))])
    near = find_neighborhoods(X, np.ones(340), 2)
    assert near.masses.tolist() == [1] * 7 + [41] + [1] * 292
    assert (near.owners[300:] == 7).all()
