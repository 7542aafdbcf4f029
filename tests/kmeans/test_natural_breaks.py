from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from skclust import LloydKMeans

pytestmark = pytest.mark.filterwarnings("ignore:Number of distinct")


def least_inertia(values, weights, n_clusters):
    """The textbook dynamic programme, in the arithmetic of the arguments."""
    order = np.argsort(values)
    x, w = values[order], weights[order]
    costs = np.full((len(x) + 1,) * 2, np.inf, x.dtype)
    for start in range(len(x)):
        offsets, some = x[start:] - x[start], w[start:]
        explained = (some * offsets).cumsum() ** 2 / some.cumsum()
        costs[start, start + 1 :] = (some * offsets**2).cumsum() - explained
    least = costs[0]
    for _ in range(n_clusters - 1):
        least = np.minimum(least, (least[:, None] + costs).min(axis=0))
    return float(least[-1])


def fit(X, n_clusters, sample_weight=None, **options):
    return LloydKMeans(n_clusters, refine=True, **options).fit(X, sample_weight=sample_weight)


@given(st.data())
def test_it_is_the_optimum_with_weights_ties_and_far_groups(data):
    row = st.tuples(st.sampled_from([0, 10**9]), st.integers(0, 12), st.sampled_from([1, 2, 1000]))
    groups, offsets, weights = np.array(data.draw(st.lists(row, min_size=1, max_size=24))).T
    values, n_clusters = groups + offsets, data.draw(st.integers(1, len(groups)))
    exact = (np.array([Fraction(int(v)) for v in column]) for column in (values, weights))
    expected = least_inertia(*exact, n_clusters)
    assert fit(values[:, None], n_clusters, weights).inertia_ == pytest.approx(expected, 1e-9, 1e-9)


@pytest.mark.parametrize("n_clusters", [2, 3, 40])
@pytest.mark.parametrize("draw", ["random", "standard_cauchy", "lognormal"])
def test_it_is_the_optimum_of_many_values(draw, n_clusters):
    values = getattr(np.random.default_rng(0), draw)(size=900)
    model = fit(values[:, None], n_clusters)
    assert model.inertia_ == pytest.approx(least_inertia(values, np.ones(900), n_clusters), 1e-9)
    assert (np.diff(model.cluster_centers_[:, 0]) > 0).all()


@pytest.mark.parametrize("n_clusters", range(1, 31))
def test_evenly_spaced_values_whose_counts_tie(n_clusters):
    sizes = np.array([len(run) for run in np.array_split(range(30), n_clusters)])
    expected = ((sizes**3 - sizes) / 12).sum()
    assert fit(np.arange(30)[:, None], n_clusters).inertia_ == pytest.approx(expected)


def test_every_form_and_start_gives_the_optimum(streamed):
    X = np.random.default_rng(0).integers(0, 500, (300, 1)) ** 2.0
    expected = pytest.approx(least_inertia(X[:, 0], np.ones(300), 9))
    for form in X.astype(np.float32), sparse.csr_array(X), streamed(X):
        assert fit(form, 9).inertia_ == expected
    assert fit(X, 9, init=X[:9]).inertia_ == expected
    assert fit(np.r_[X, [[1e9]]], 9, np.r_[np.ones(300), 0]).inertia_ == expected


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_centres_ascend_where_values_are_too_few():
    model = LloydKMeans(4, refine=True).fit([[0], [0], [1], [4]])
    assert model.cluster_centers_.ravel().tolist() == [0, 0, 1, 4]
