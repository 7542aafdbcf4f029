import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import AgglomerativeClustering
from threadpoolctl import threadpool_limits

from skclust import SingleLinkage
from skclust._core import tuning
from skclust.linkage.edges import Edges, sorting_order

REAL_METRICS = [
    "braycurtis", "canberra", "chebyshev", "cityblock", "correlation", "cosine", "euclidean",
    "hamming", "jensenshannon", "mahalanobis", "minkowski", "seuclidean", "sqeuclidean",
]  # fmt: skip
BOOLEAN_METRICS = ["dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule"]

quick = settings(derandomize=True, deadline=None, database=None, max_examples=4)
seeds = st.integers(0, 2**32 - 1)


def clumps(seed, n_rows, n_features):
    """Return positive rows in groups of very different spread."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(6, size=n_rows)
    noise = rng.random((n_rows, n_features)) * 10 ** rng.uniform(-2, 0, 6)[groups, None]
    return rng.random((6, n_features))[groups] + noise


def heights(X, metric="euclidean"):
    return SingleLinkage(1, metric=metric).fit(X).distances_


def assert_scipy_heights(X, metric, layout=np.asarray):
    expected = hierarchy.single(pdist(X != 0 if metric in BOOLEAN_METRICS else X, metric))[:, 2]
    assert_allclose(heights(layout(X), metric), expected, rtol=1e-7, atol=1e-14)


@pytest.mark.parametrize("metric", REAL_METRICS)
@pytest.mark.every_path
@quick
@given(seed=seeds, n_rows=st.integers(80, 300), n_features=st.sampled_from([3, 4, 11, 60]))
def test_heights_equal_scipy(metric, seed, n_rows, n_features):
    assert_scipy_heights(clumps(seed, n_rows, n_features), metric)


@pytest.mark.parametrize("metric", BOOLEAN_METRICS)
@pytest.mark.every_path
@quick
@given(seed=seeds, n_rows=st.integers(2, 300), n_features=st.sampled_from([4, 30, 150]))
def test_heights_of_boolean_rows_equal_scipy(metric, seed, n_rows, n_features):
    X = np.random.default_rng(seed).random((n_rows, n_features)) < 0.4
    X[:, 0] = True
    assert_scipy_heights(X, metric)


@pytest.mark.parametrize(
    "metric", ["euclidean", "manhattan", "cosine", "sqeuclidean", "braycurtis"]
)
@pytest.mark.every_path
@quick
@given(seed=seeds, n_rows=st.integers(80, 300), n_features=st.integers(2, 60), k=st.integers(1, 80))
def test_labels_and_children_equal_scikit_learn(metric, seed, n_rows, n_features, k):
    X = clumps(seed, n_rows, n_features)
    ours = SingleLinkage(k, metric=metric).fit(X)
    theirs = AgglomerativeClustering(k, metric=metric, linkage="single").fit(X)
    assert_array_equal(ours.children_, theirs.children_)
    assert_array_equal(ours.labels_, theirs.labels_)


@pytest.mark.every_path
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev", "hamming"])
@pytest.mark.parametrize(("n_features", "n_values"), [(1, 500), (2, 30), (6, 3), (60, 2)])
def test_all_methods_break_ties_alike(metric, n_features, n_values):
    rng = np.random.default_rng(0)
    X = rng.integers(n_values, size=(300, n_features)).astype(float)
    table = cdist(X, X, metric)
    graph = sparse.coo_array((table.ravel(), np.indices(table.shape).reshape(2, -1)))
    padded = sparse.hstack([sparse.csr_array(X), sparse.csr_array((300, 1000))])
    fits = [(X.astype(np.float32), metric), (table, "precomputed"), (graph, "precomputed")]
    expected = SingleLinkage(1, metric=metric).fit(X).linkage_matrix_
    for data, name in fits + [(padded, metric)] * (metric != "hamming"):
        assert_allclose(SingleLinkage(1, metric=name).fit(data).linkage_matrix_, expected)


@pytest.mark.every_path
@pytest.mark.parametrize("metric", REAL_METRICS + BOOLEAN_METRICS)
def test_sparse_rows_and_predictions(metric):
    rng = np.random.default_rng(0)
    X = rng.random((300, 40)) * (rng.random((300, 40)) < 0.15) + np.eye(40)[np.arange(300) % 40]
    X = np.ceil(X / 2) if metric in BOOLEAN_METRICS else X
    X, new = X[:280], X[280:]
    assert_scipy_heights(X, metric, sparse.csr_array)
    fixed = {
        "seuclidean": {"V": X.var(axis=0, ddof=1)},
        "mahalanobis": {"VI": np.linalg.inv(np.cov(X.T))},
    }
    nearest = cdist(new, X, metric, **fixed.get(metric, {})).argmin(axis=1)
    for fitted, asked in (np.asarray, sparse.csr_array), (sparse.csr_array, np.asarray):
        model = SingleLinkage(100, metric=metric).fit(fitted(X))
        assert_array_equal(model.predict(asked(new)), model.labels_[nearest])
        assert_array_equal(model.predict(asked(X)), model.labels_)


@pytest.mark.parametrize("n_features", [2, 5, 50])
def test_many_chunks_on_any_number_of_threads(n_features):
    X = clumps(1, 4500, n_features) + 1e6
    model = SingleLinkage().fit(X)
    assert_allclose(model.linkage_matrix_, hierarchy.single(X), rtol=1e-12)
    with threadpool_limits(1):
        assert_array_equal(SingleLinkage().fit(X).linkage_matrix_, model.linkage_matrix_)


def test_rows_that_a_tree_cannot_prune():
    X = np.random.default_rng(0).normal(size=(2100, 24))
    for rows, method in (X, "screen"), (X[:, :1] * X[0], "tree"):
        with tuning.record() as taken:
            assert_scipy_heights(rows, "euclidean")
        assert ("euclidean_search", method) in taken


def test_large_grid_with_half_its_rows_copies():
    grid = np.indices((200, 200)).reshape(2, -1).T
    X = np.vstack([grid, np.zeros_like(grid)])
    assert_array_equal(heights(X), np.repeat([0, 1], [40_000, 39_999]))


@pytest.mark.every_path
@pytest.mark.parametrize("metric", ["braycurtis", "jensenshannon", *BOOLEAN_METRICS])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_counts_that_stay_sparse(metric, layout):
    X = np.random.default_rng(0).poisson(0.4, (60, 25)) + np.eye(25)[np.arange(60) % 25]
    assert_scipy_heights(X, metric, layout)


def test_a_few_very_wide_sparse_rows():
    X = sparse.csr_array(([1.0, 2.0, 2.0], [0, 5, 5], [0, 1, 2, 3]), (3, 1_000_000))
    assert_allclose(heights(X, "manhattan"), [0, 3])
    assert_allclose(heights(X[1:]), [0])


def test_callable_metric():
    X = clumps(0, 30, 2)
    with pytest.raises(ValueError, match="negative distances"):
        heights(X, lambda a, b: -a @ b)
    assert_allclose(heights(X, lambda a, b: np.abs(a - b).sum()), heights(X, "l1"))


def test_seuclidean_ignores_a_constant_feature():
    X = clumps(0, 30, 2)
    wider = np.column_stack([X, np.full(30, 0.1)])
    for layout in np.asarray, sparse.csr_array:
        assert_allclose(heights(layout(wider), "seuclidean"), heights(X, "seuclidean"))


def test_undefined_distances_are_refused():
    with pytest.raises(ValueError, match="'braycurtis' gives NaN"):
        heights(np.zeros((3, 2)), "braycurtis")
    with pytest.raises(ValueError, match="'dice' gives NaN"):
        heights(np.zeros((3, 2)), "dice")
    with pytest.raises(ValueError, match="invertible covariance"):
        heights(clumps(0, 30, 1) * [1, 2], "mahalanobis")


def test_sorting_order_equals_lexsort():
    rng = np.random.default_rng(0)
    lengths = rng.choice([0.0, -0.0, 1, 1 + 2e-16, 1 + 4e-16, np.inf, *rng.random(900)], 3000)
    pairs = rng.permutation(3000)
    assert_array_equal(sorting_order(Edges(lengths, pairs)), np.lexsort((pairs, lengths)))
