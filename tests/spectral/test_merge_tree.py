"""The tree of merges and the reference cloud, on which the graph estimators count clusters."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, stats

from skclust._core.progress import no_tick
from skclust._graph.adjacency import as_graph
from skclust.spectral.count.reference import reference_cloud
from skclust.spectral.count.tree import merge_tree

R = np.random.default_rng


def reference(X, seed=0):
    return reference_cloud(X, X, np.ones(len(X), int), R(seed))


@pytest.mark.parametrize("seed", range(3))
def test_the_tree_is_that_of_the_definition(seed):
    """No node can leave its heavy clique, so the levels are those of merging alone."""
    rng, n_cliques = R(seed), 14
    y = np.repeat(np.arange(n_cliques), rng.integers(4, 9, n_cliques))
    # Links grow with the levels of a random order, so that no move of a clique beats a merge.
    heights = 30.0 ** -rng.permutation(n_cliques) / 1e3
    links = [[heights[min(a, b) : max(a, b)].min(initial=1) for a in y] for b in y]
    W = np.array(links) * (1 - np.eye(len(y)))
    tree = merge_tree(as_graph(W), np.ones(len(y)), n_cliques, no_tick)

    ncuts = [0.0]
    for k in range(2, n_cliques + 1):
        borders = np.sort(np.argsort(heights[:-1])[: k - 1])
        members = np.eye(k)[borders.searchsorted(y)]
        between = members.T @ W @ members / W.sum()
        assert_array_equal(np.sort(tree.masses[k - 1, :k]), np.sort(members.sum(axis=0)))
        assert_allclose(np.sort(tree.volumes[k - 1, :k]), np.sort(between.sum(axis=0)))
        assert_allclose(tree.coverage[k - 1], between.trace())
        ncuts.append(k - np.sum(between.diagonal() / between.sum(axis=0)))
    assert_allclose(tree.costs[1:], np.diff(ncuts), atol=1e-12)


def test_components_are_merged_last_and_lightest_first():
    W = linalg.block_diag(*(1 - np.eye(size) for size in (20, 6, 4)))
    tree = merge_tree(as_graph(W), np.ones(30), 10, no_tick)
    assert_allclose(tree.coverage[:3], 1)
    assert sorted(tree.masses[1, :2]) == [10, 20]
    assert_array_equal(tree.counts(5)[:3], [1, 2, 2])


@pytest.mark.parametrize("seed", range(3))
def test_the_reference_keeps_skew_and_correlation(seed):
    X = np.exp(R(seed).normal(size=(3000, 3)) @ [[1, 0.8, 0], [0, 0.6, 0], [0, 0, 0.3]])
    cloud, fractions = reference(X, seed), [0.1, 0.5, 0.9]
    assert_allclose(np.quantile(cloud, fractions, axis=0), np.quantile(X, fractions, 0), rtol=0.15)
    assert_allclose(stats.spearmanr(cloud)[0], stats.spearmanr(X)[0], atol=0.05)


def test_the_reference_fills_a_gap():
    X = R(0).normal(size=(2000, 1)) + np.repeat([[-10], [10]], 1000, axis=0)
    assert np.histogram(reference(X), np.arange(-6, 7, 2))[0].min() > 50


def test_the_reference_keeps_categories_whole_and_unrelated():
    y = np.arange(900) % 3
    cloud = reference(np.c_[np.eye(3)[y], y + R(0).normal(size=900)])
    assert_array_equal(cloud[:, :3].sum(axis=0), 300)
    assert_array_equal(cloud[:, :3].sum(axis=1), 1)
    assert abs(np.corrcoef(cloud[:, 2], cloud[:, 3])[0, 1]) < 0.1
