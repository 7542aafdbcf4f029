"""Extreme scales and widths, copies, and tiny or unconnected point sets, on both estimators."""

import warnings
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import make_blobs, make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from skclust import NormalizedCut, SpectralMoons
from skclust.spectral.labels.components import join_components

moons = partial(SpectralMoons, random_state=0)
cut = partial(NormalizedCut, affinity="nearest_neighbors", random_state=0)
rbf_cut = partial(cut, affinity="rbf")
each_graph = pytest.mark.parametrize("make", [moons, cut, rbf_cut], ids=["moons", "cut", "rbf"])
each_gaussian = pytest.mark.parametrize("make", [moons, rbf_cut], ids=["moons", "rbf"])

RINGS, RING_OF = make_circles(300, noise=0.04, factor=0.5, random_state=0)
BLOBS, BLOB_OF = make_blobs(100, centers=[[0, 0], [7, 0]], random_state=0)


@each_graph
@pytest.mark.parametrize("unit", [1, 1000, 1e-100, 1e100])
def test_rings_at_any_scale(make, unit):
    assert adjusted_rand_score(RING_OF, make().fit_predict(RINGS * unit)) == 1


@each_graph
def test_sparse_and_float32_rows_give_the_same_labels(make):
    labels = make().fit_predict(RINGS)
    for rows in (sparse.csc_array(RINGS), RINGS.astype(np.float32)):
        model = make().fit(rows)
        assert_array_equal(model.labels_, labels)
        assert_array_equal(model.predict(RINGS), labels)
        assert model.embedding_.dtype == rows.dtype


@each_graph
def test_a_remote_row_does_not_take_a_cluster(make):
    model = make(sigma=1).fit(np.vstack([BLOBS, [1000, 0]]))
    assert adjusted_rand_score([*BLOB_OF, 1], model.labels_) == 1
    assert np.isfinite(model.embedding_).all()


@each_gaussian
@pytest.mark.parametrize("sigma", [1e-5, 1e-300])
@pytest.mark.parametrize("n_rows", [50, 1200])
def test_all_pairs_far_apart(make, sigma, n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 2)) * 100
    with pytest.warns(UserWarning, match="sigma"):
        model = make(sigma=sigma).fit(X)
    assert model.n_connected_components_ == n_rows
    assert set(model.labels_) == {0, 1}
    assert np.isfinite(model.embedding_).all()
    assert np.isfinite(model.score(X))


@each_graph
def test_unconnected_groups(make):
    X, y = make_blobs(120, centers=[[0, 0], [50, 0], [500, 0]], random_state=0)
    assert adjusted_rand_score(y, make(3, sigma=1).fit_predict(X)) == 1
    with pytest.warns(UserWarning, match="3 connected components"):
        model = make(2, sigma=1).fit(X)
    assert model.n_connected_components_ == 3
    assert adjusted_rand_score(y == 2, model.labels_) == 1


def test_many_components_join_their_side():
    points = np.concatenate([np.arange(40.0), 1000 + np.arange(40.0)])[:, None]
    masses = np.random.default_rng(0).integers(1, 9, 80).astype(float)
    labels = join_components(points, masses, np.arange(80), 2)
    assert adjusted_rand_score(points[:, 0] > 500, labels) == 1


@each_graph
def test_identical_rows(make):
    with pytest.warns(ConvergenceWarning, match="1 distinct rows"):
        model = make().fit(np.ones((10, 3)))
    assert not model.labels_.any()
    assert np.isfinite(model.score(np.ones((2, 3))))


@each_graph
@pytest.mark.parametrize("n_clusters", [1, 11, 12])
def test_fewest_and_most_clusters(make, n_clusters):
    assert set(make(n_clusters).fit_predict(BLOBS[:12])) == set(range(n_clusters))


@each_gaussian
@pytest.mark.parametrize("sigma", [1e6, 1e300])
def test_one_blob_with_a_huge_width(make, sigma):
    first, second = (make(5, sigma=sigma).fit_predict(BLOBS[BLOB_OF == 0]) for _ in range(2))
    assert set(first) == set(range(5))
    assert_array_equal(first, second)


@each_graph
def test_more_copies_than_neighbors(make):
    labels = make().fit_predict(RINGS.repeat(30, axis=0))
    assert adjusted_rand_score(RING_OF.repeat(30), labels) == 1


@each_graph
def test_a_far_row_is_predicted_into_the_nearest_cluster(make):
    model = make().fit(BLOBS)
    assert_array_equal(model.predict([[-1e6, 0], [1e6, 0]]), model.predict([[0, 0], [7, 0]]))


@each_graph
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(
    arrays(
        float,
        st.tuples(st.integers(3, 25), st.integers(1, 4)),
        elements=st.sampled_from([0, 1e-200, 1e-9, 1, 2, 3, -1e9]),
    ),
    st.integers(1, 3),
)
def test_any_small_table_gets_valid_labels(make, X, n_clusters):
    X[0, 0] = 1  # A table of only vanishing values is refused.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        model = make(n_clusters).fit(X)
    assert set(model.labels_) == set(range(model.labels_.max() + 1))
    assert model.labels_.max() < n_clusters
    assert np.isfinite(model.embedding_).all()
    assert np.isfinite(model.score(X))
