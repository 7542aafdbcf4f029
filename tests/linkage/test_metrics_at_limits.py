"""Heights at a threshold, coordinates on a sphere, and very wide sparse rows."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.linalg import block_diag
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics.pairwise import cosine_similarity, haversine_distances

from skclust import SingleLinkage

LAYOUTS = [np.asarray, sparse.csr_array]


@pytest.mark.every_path
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_with_no_shared_term_are_at_exactly_one(layout, dtype):
    weights = np.random.default_rng(0).random((30, 3))
    documents = block_diag(*weights)
    for X in [[1, 1, 0, 0], [0, 0, 1, 1]], np.vstack([documents, np.zeros(90)]):
        model = SingleLinkage(None, distance_threshold=1, metric="cosine")
        model.fit(layout(np.array(X, dtype)))
        assert_array_equal(model.distances_, 1)
        assert model.n_clusters_ == len(X)


@pytest.mark.every_path
def test_haversine_equals_scikit_learn():
    X, new = np.random.default_rng(0).uniform([-1.5, -3.14], [1.5, 3.14], (2, 300, 2))
    model = SingleLinkage(12, metric="haversine").fit(X)
    peer = AgglomerativeClustering(12, metric="haversine", linkage="single", compute_distances=True)
    assert_array_equal(model.labels_, peer.fit_predict(X))
    assert_allclose(model.distances_, peer.distances_, rtol=1e-12)
    nearest = haversine_distances(new, X).argmin(axis=1)
    assert_array_equal(model.predict(new), model.labels_[nearest])


def test_haversine_names_its_mistakes():
    with pytest.raises(ValueError, match="two features"):
        SingleLinkage(metric="haversine").fit(np.eye(3))
    with pytest.warns(UserWarning, match="np.radians"):
        SingleLinkage(metric="haversine").fit([[48.9, 2.4], [51.5, -0.1], [40.4, -3.7]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_in_a_precomputed_table_is_accepted(dtype):
    X = np.random.default_rng(0).random((100, 7)).astype(dtype).repeat(2, axis=0)
    table = 1 - cosine_similarity(X)
    assert table.min() < 0
    model = SingleLinkage(5, metric="precomputed").fit(table)
    assert model.distances_.min() == 0
    assert_allclose(model.distances_, SingleLinkage(metric="cosine").fit(X).distances_, atol=1e-6)
    assert_array_equal(model.predict(table), model.labels_)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "seuclidean", "jaccard"])
def test_memory_follows_the_entries(metric):
    rng = np.random.default_rng(0)
    columns = rng.integers(2**27, size=900)[rng.integers(900, size=3000)]
    X = sparse.csr_array((rng.random(3000), (np.arange(3000) % 1200, columns)), (1200, 2**27))
    model = SingleLinkage(metric=metric).fit(X)
    model.predict(X)  # The compiler's memory does not count.
    tracemalloc.start()
    labels = model.fit(X).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6
    assert_array_equal(labels, model.labels_)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "seuclidean", "braycurtis"])
def test_a_model_keeps_its_own_rows(layout, metric):
    X, new = np.random.default_rng(0).random((2, 150, 1000))
    model = SingleLinkage(10, metric=metric).fit(X := layout(X))
    expected = model.predict(new)
    for values in (X.data, X.indices) if sparse.issparse(X) else (X,):
        values[:] = 0
    assert_array_equal(model.predict(new), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(new), expected)
