import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import AgglomerativeClustering
from sklearn.neighbors import kneighbors_graph

from skclust import SingleLinkage

X, NEW = np.random.default_rng(0).normal(size=(2, 300, 2))
TABLE = cdist(X, X)


def fit(D, n_clusters=7):
    return SingleLinkage(n_clusters, metric="precomputed").fit(D)


def test_table_equals_scikit_learn_and_predicts():
    model = fit(TABLE)
    peer = AgglomerativeClustering(7, metric="precomputed", linkage="single").fit(TABLE)
    assert_array_equal(model.labels_, peer.labels_)
    table = cdist(NEW, X)
    expected = model.labels_[table.argmin(axis=1)]
    assert_array_equal(model.predict(table), expected)
    assert_array_equal(model.predict(sparse.csr_array(table)), expected)
    assert not hasattr(model, "score")


def test_one_sided_neighbor_graph_gives_the_same_tree():
    assert_array_equal(
        fit(kneighbors_graph(X, 30, mode="distance")).children_, fit(TABLE).children_
    )


def test_unconnected_parts_join_at_infinity():
    graph = sparse.coo_array(([0.0, 2.0], ([0, 2], [1, 3])), shape=(5, 5))
    model = fit(graph, 3)
    assert_array_equal(model.distances_, [0, 2, np.inf, np.inf])
    assert model.n_connected_components_ == 3
    with pytest.raises(ValueError, match="Row 1 of the sparse X stores no distance"):
        model.predict(graph)


@pytest.mark.parametrize(
    ("D", "message"),
    [
        (TABLE[:200], "square"),
        (-TABLE, "Negative"),
        (sparse.csr_array(-TABLE), "Negative"),
        (TABLE + np.eye(300, k=-290), "symmetric"),
    ],
)
def test_bad_tables_are_refused(D, message):
    with pytest.raises(ValueError, match=message):
        fit(D)
