"""Each step against its plain NumPy version."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import PolynomialFeatures

from skclust._core.blocks import Block
from skclust.regression import tsqr
from skclust.regression.design import term_positions
from skclust.regression.gram import factor_by_gram
from skclust.regression.householder import add_rows
from skclust.regression.moments import add_moments, copy_moments
from skclust.regression.scaling import SCALING, standardise, unscale
from skclust.regression.small import fit_small


def random_table(n_samples, n_variables):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n_variables, n_samples)) * 3 + np.arange(n_variables)[:, None]
    return np.vstack([values, rng.uniform(0.1, 2, n_samples)])


def measured(table, centered=True):
    return standardise(table.copy(), 1, centered)[1:]


def plain_design(table, scaling, n_features):
    scaled = (table[:-1].T - scaling["center"]) * scaling["gain"]
    terms = PolynomialFeatures(2).fit_transform(scaled[:, :n_features])
    return (
        np.hstack([terms, scaled[:, n_features:]]) * np.sqrt(table[-1] / table[-1].sum())[:, None]
    )


def by_reflections(table, n_features):
    factor, rss = np.zeros((15, 17)), np.zeros(2)
    add_rows(table, factor, rss, n_features)
    return factor, rss


def assert_factors(design, factor, rss):
    n_terms = len(factor)
    assert_allclose(factor[:, :n_terms].T @ factor, design[:, :n_terms].T @ design, atol=1e-12)
    squares = np.square(factor[:, n_terms:]).sum(axis=0) + rss
    assert_allclose(squares, np.square(design[:, n_terms:]).sum(axis=0))
    found, expected = (np.linalg.svd(a[:, :n_terms], compute_uv=False) for a in (factor, design))
    assert_allclose(found[: len(expected)], expected, atol=1e-13 * expected[0], rtol=1e-11)


@pytest.mark.parametrize("n_samples", [1, 2, 15, 16, 17, 100])
@pytest.mark.parametrize("centered", [True, False])
def test_standardise(n_samples, centered):
    table = random_table(n_samples, 3)
    table[1], table[2] = 0.1, table[2] > 2
    scaling, total = measured(table, centered)
    centers = np.average(table[:-1], 1, table[-1]) * centered
    scales = np.average((table[:-1] - centers[:, None]) ** 2, 1, table[-1]) ** 0.5
    assert total == pytest.approx(table[-1].sum())
    assert_allclose([scaling["center"], scaling["scale"]], [centers, scales], atol=1e-14)
    assert scaling["n_distinct"].tolist() == [min(3, len(set(row))) for row in table[:-1]]
    assert (scaling["gain"][1] == 0) == centered


@pytest.mark.every_path
@pytest.mark.parametrize("method", [factor_by_gram, by_reflections])
@pytest.mark.parametrize("n_samples", [9, 64, 4001])
@pytest.mark.parametrize("closeness", [1, 1e-2, 1e-5, 0])
def test_both_factorisations_keep_even_the_smallest_singular_values(method, n_samples, closeness):
    table = random_table(n_samples, 6)
    table[1] = table[0] + closeness * table[1]
    standardised, scaling, _ = standardise(table.copy(), 4, True)
    assert_factors(plain_design(table, scaling, 4), *method(standardised, 4))


@pytest.mark.parametrize("centered", [True, False])
def test_a_merge_is_the_factor_of_all_rows(centered):
    table = random_table(90, 5)
    table[0].sort()
    table[1] = np.arange(90) // 40  # Constant in some parts, with three values in all.
    table[2] = 7.7
    parts = np.split(table, [1, 40, 80], axis=1)
    merged = tsqr.merge(
        None, *(tsqr.factor_block(Block(t[:3].T, t[-1], t[3:-1].T), centered) for t in parts)
    )
    scaling, _ = measured(table, centered)
    for field in SCALING.names:
        assert_allclose(merged.scaling[field], scaling[field])
    assert_factors(plain_design(table, scaling, 3), merged.matrix, merged.rss)


@pytest.mark.parametrize("n_features", [1, 4, 9])
def test_the_moments_make_up_the_gram_matrix(n_features):
    X = np.random.default_rng(0).normal(size=(64, n_features))
    terms, positions = PolynomialFeatures(2).fit_transform(X).T.copy(), term_positions(n_features)
    add_moments(terms, positions, gram := np.zeros((len(terms), len(terms))))
    copy_moments(positions, gram)
    assert_allclose(gram, terms @ terms.T, atol=1e-12)


@pytest.mark.parametrize("n_features", [1, 2, 3])
@pytest.mark.parametrize("seed", range(5))
def test_the_one_kernel_fit_is_the_pseudo_inverse(n_features, seed):
    rng = np.random.default_rng(seed)
    table = np.vstack([rng.lognormal(size=(n_features + 2, 70)), rng.uniform(0.1, 2, 70)])
    block = Block(table[:n_features].T, table[-1], table[n_features:-1].T)
    factor, solution = fit_small(block, False)
    design = plain_design(table, factor.scaling, n_features)
    assert_factors(design, factor.matrix, factor.rss)
    inverse = np.linalg.pinv(design[:, :-2])
    assert_allclose(solution.scaled.T, inverse @ design[:, -2:], atol=1e-13)
    assert_allclose(solution.root.T @ solution.root, inverse @ inverse.T, atol=1e-11)


def test_unscale_keeps_the_polynomial():
    table = random_table(20, 3)
    scaling, _ = measured(table)
    scaled, raw = np.random.default_rng(0).normal(size=(2, 10)), np.zeros((2, 10))
    unscale(scaled, scaling, 3, raw)
    X, terms = table[:-1].T, PolynomialFeatures(2).fit_transform
    assert_allclose(terms(X) @ raw.T, terms((X - scaling["center"]) * scaling["gain"]) @ scaled.T)
