import numpy as np
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linear_sum_assignment, linprog
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris, make_blobs
from sklearn.model_selection import KFold, cross_validate
from sklearn.preprocessing import normalize

from skclust import BalancedKMeans, LloydKMeans
from skclust.kmeans.balanced.assignment import PricedAssignment
from skclust.kmeans.balanced.loads import Load
from skclust.kmeans.balanced.prices import Prices

pytestmark = pytest.mark.filterwarnings("ignore:Number of distinct", "ignore:A row weighs")


def least_cost(costs, low, high):
    """Give each cluster ``high`` seats, and fill with dummies those that may stay empty."""
    n_rows, n_clusters = costs.shape
    dummy = np.where(np.arange(high) < low, np.inf, 0)
    dummies = np.tile(dummy, (n_clusters * high - n_rows, n_clusters))
    seats = np.vstack([costs.repeat(high, axis=1), dummies])
    return seats[linear_sum_assignment(seats)].sum()


def assert_optimal(X, centers, labels, prices, low, high):
    """Check the certificate that duality gives, which needs no solver."""
    sizes = np.bincount(labels, minlength=len(centers))
    assert low <= sizes.min() and sizes.max() <= high
    assert (sizes[prices > 0] == high).all() and (sizes[prices < 0] == low).all()
    costs = cdist(X, centers, "sqeuclidean") + prices
    own = costs[np.arange(len(X)), labels]
    np.testing.assert_allclose(own, costs.min(axis=1), 1e-9, 1e-12 * abs(prices).max())


@given(st.data())
def test_each_assignment_costs_what_the_hungarian_method_finds(data):
    n_rows = data.draw(st.integers(1, 60))
    k = data.draw(st.integers(1, min(n_rows, 12)))
    low = max(0, n_rows // k - data.draw(st.sampled_from([0, 1, 99])))
    high = -(-n_rows // k) + data.draw(st.sampled_from([0, 1, 9]))
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    X = rng.normal(size=(n_rows, data.draw(st.sampled_from([1, 2, 30]))))
    X = X.round(data.draw(st.sampled_from([0, 9])))
    load, centers = Load(X, None, (low / n_rows, high / n_rows), k), rng.choice(X, k)
    assignment = PricedAssignment(load, Prices.plain(np.zeros(k)))
    for shift in 0, 1, 0.1, 0.001:
        centers = centers + shift * rng.normal(size=centers.shape)
        labels, costs = assignment.update(centers), cdist(X, centers, "sqeuclidean")
        assert costs[np.arange(n_rows), labels].sum() == pytest.approx(least_cost(costs, low, high))
        assert_optimal(X, centers, labels, assignment.final_prices().duals(), low, high)


HARD = {
    "noise": lambda X: X,
    "a chain": lambda X: X[:, :1] ** 3,
    "far groups": lambda X: X + 1e3 * (np.arange(len(X)) % 7 < 2)[:, None],
    "an outlier": lambda X: np.r_[X[1:], [[1e7] * 3]],
    "copies": np.round,
    "mostly zeros": lambda X: X * (X[:, :1] > 1),
    "all equal": np.zeros_like,
    "sorted": lambda X: np.sort(X, axis=0) * 1e-100,
}


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize("low, high", [(2000, 2000), (1800, None), (None, 2100), (1500, 2300)])
def test_many_rows_get_the_optimal_assignment(name, low, high):
    X = HARD[name](np.random.default_rng(0).normal(size=(18_000, 3)))
    limits = {"min_cluster_size": low, "max_cluster_size": high}
    model = BalancedKMeans(9, **limits, max_iter=6, random_state=0).fit(X)
    assert_optimal(
        X, model.cluster_centers_, model.labels_, model.prices_, low or 0, high or len(X)
    )


@pytest.mark.every_path
@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
def test_predict_and_assign_repeat_the_labels(form):
    X = form(make_blobs(5003, 4, cluster_std=3, random_state=0)[0])
    model = BalancedKMeans(2, random_state=0).fit(X)
    assert sorted(np.bincount(model.labels_)) == [2501, 2502]
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    np.testing.assert_array_equal(model.assign(X), model.labels_)
    assert model.score(X) == pytest.approx(-model.inertia_)


def test_iris_in_three_equal_clusters():
    model = BalancedKMeans(3, random_state=0).fit(load_iris().data)
    assert np.bincount(model.labels_).tolist() == [50, 50, 50]
    assert model.inertia_ == pytest.approx(81.2778, abs=1e-4)


def test_idle_limits_give_lloyd_s_result():
    X = load_iris().data
    model = BalancedKMeans(3, min_cluster_size=0, init=X[:3]).fit(X)
    np.testing.assert_array_equal(model.labels_, LloydKMeans(3, init=X[:3]).fit(X).labels_)
    assert not model.prices_.any()


@pytest.mark.parametrize("n_rows, low, high", [(1, 0, 1), (7, 2, 3), (50, 15, 20), (100, 30, 40)])
def test_assign_scales_the_limits_to_the_batch(n_rows, low, high):
    X = load_iris().data
    model = BalancedKMeans(3, min_cluster_size=0.3, max_cluster_size=60, random_state=0).fit(X)
    costs = cdist(X[:n_rows], model.cluster_centers_, "sqeuclidean")
    cost = costs[np.arange(n_rows), model.assign(X[:n_rows])].sum()
    assert cost == pytest.approx(least_cost(costs, low, high))


@pytest.mark.parametrize(
    "limits, message",
    [
        ({"min_cluster_size": 51}, "3 clusters x 51 rows = 153 rows, but X has 150"),
        ({"max_cluster_size": 0.33}, "3 clusters x 49 rows = 147 rows, but X has 150"),
        ({"max_cluster_size": 1.5}, "fraction"),
    ],
)
def test_limits_that_cannot_hold_are_refused(limits, message):
    with pytest.raises(ValueError, match=message):
        BalancedKMeans(3, **limits).fit(load_iris().data)


def least_split_cost(costs, weights, low, high):
    n_rows, n_clusters = costs.shape
    sizes = sparse.kron(np.ones((1, n_rows)), sparse.eye(n_clusters))
    rows = sparse.kron(sparse.eye(n_rows), np.ones((1, n_clusters)))
    limits = np.repeat([high, -low], n_clusters)
    return linprog(costs.ravel(), sparse.vstack([sizes, -sizes]), limits, rows, weights).fun


@given(st.data())
def test_weighted_divisions_cost_what_linear_programming_finds(data):
    n_rows, k = data.draw(st.integers(8, 50)), data.draw(st.integers(1, 8))
    rng = np.random.default_rng(data.draw(st.integers(0, 999)))
    X = rng.normal(size=(n_rows, data.draw(st.sampled_from([1, 2, 30]))))
    X = X.round(data.draw(st.sampled_from([0, 9])))
    weights = rng.lognormal(0, data.draw(st.sampled_from([0.1, 1, 3])), n_rows)
    weights[1:] *= rng.random(n_rows - 1) < 0.9
    low = data.draw(st.sampled_from([1, 0.8, 0.001])) / k
    high = min(1.0, data.draw(st.sampled_from([1, 1.2, 9])) / k)
    model = BalancedKMeans(k, min_cluster_size=low, max_cluster_size=high, random_state=0)
    model.set_params(max_iter=4).fit(X, sample_weight=weights)
    costs, total = cdist(X, model.cluster_centers_, "sqeuclidean"), weights.sum()
    best = pytest.approx(least_split_cost(costs, weights, low * total, high * total), 1e-6, 1e-6)
    assert model.inertia_ == best
    assert -model.score(X, sample_weight=weights) == best
    priced = costs + model.prices_
    np.testing.assert_allclose(priced[np.arange(n_rows), model.labels_], priced.min(1), atol=1e-9)
    for labels in model.labels_, model.assign(X, weights):
        sizes = np.bincount(labels, weights, k)
        assert low * total - weights.max() <= sizes.min()
        assert sizes.max() <= high * total + weights.max()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("k", [9, 150])
def test_territories_miss_their_share_by_at_most_one_split_row(seed, k):
    rng = np.random.default_rng(seed)
    X, demand = rng.random((3000, 2)), rng.lognormal(size=3000)
    model = BalancedKMeans(k, max_iter=10, random_state=seed).fit(X, sample_weight=demand)
    priced = cdist(X, model.cluster_centers_, "sqeuclidean") + model.prices_
    is_tied = priced <= priced.min(axis=1, keepdims=True) + 1e-11
    is_split = is_tied.sum(axis=1) > 1
    assert is_split.sum() < k
    assert (model.predict(X) == model.labels_)[~is_split].all()
    misses = abs(np.bincount(model.labels_, demand) - demand.sum() / k)
    assert (misses <= (is_tied * (is_split * demand)[:, None]).max(axis=0)).all()


@pytest.mark.parametrize("n_rows", [200, 9000])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("limits", [{}, {"min_cluster_size": 0.31}, {"max_cluster_size": 0.35}])
def test_whole_weights_equal_repeated_rows(n_rows, metric, limits):
    rng = np.random.default_rng(0)
    X, weights = rng.exponential(size=(n_rows, 3)), rng.integers(0, 5, n_rows)
    model = BalancedKMeans(3, metric=metric, random_state=0, **limits)
    repeated = sklearn.clone(model).fit(X.repeat(weights, axis=0))
    model.fit(X, sample_weight=weights)
    np.testing.assert_allclose(model.cluster_centers_, repeated.cluster_centers_)
    np.testing.assert_allclose(model.prices_, repeated.prices_, atol=1e-12)
    assert model.inertia_ == pytest.approx(repeated.inertia_)
    assert (model.labels_ == model.predict(X))[weights == 0].all()


@pytest.mark.parametrize("scale", [1e-300, 1e-3, 1e200])
def test_the_unit_of_the_weights_does_not_matter(scale):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(300, 2)), rng.lognormal(size=300)
    model = BalancedKMeans(4, init=X[:4])
    expected = model.fit(X, sample_weight=weights).cluster_centers_
    np.testing.assert_allclose(model.fit(X, None, weights * scale).cluster_centers_, expected)


@pytest.mark.parametrize(
    "limits, weights, message",
    [
        ({}, [1, -1, 1, 1], "Negative"),
        ({}, [0, 0, 0, 0], "zero for every row"),
        ({"min_cluster_size": 2}, [0.5, 1, 1, 1], "2 in weight = 4 in weight, but X has 3.5"),
        ({"max_cluster_size": 4}, [3, 3, 3, 3], "4 in weight = 8 in weight, but X has 12"),
        ({"max_cluster_size": 0.4}, [0.1, 0.2, 0.3, 0.4], "0.8 in weight, but X has 1"),
    ],
)
def test_impossible_weights_are_refused(limits, weights, message):
    with pytest.raises(ValueError, match=message):
        BalancedKMeans(2, **limits).fit(np.eye(4), sample_weight=weights)


def test_a_row_too_heavy_for_any_cluster_warns():
    with pytest.warns(UserWarning, match="weighs more than a cluster may hold"):
        BalancedKMeans(2, max_cluster_size=6).fit(np.eye(4), sample_weight=[7, 1, 1, 1])


def test_routing_reaches_fit_and_score():
    rng = np.random.default_rng(0)
    X, weights, model = rng.normal(size=(90, 2)), rng.lognormal(size=90), BalancedKMeans(3)
    model.set_params(random_state=0)
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        scores = cross_validate(model, X, cv=KFold(2), params={"sample_weight": weights})
    expected = model.fit(X[45:], None, weights[45:]).score(X[:45], None, weights[:45])
    assert scores["test_score"][0] == expected


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
def test_cosine_divides_directions_and_counts_zero_rows(form):
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(60, 5)) * rng.lognormal(size=(60, 1))
    X[:4] = 0
    model = BalancedKMeans(3, metric="cosine", tol=0, random_state=0).fit(form(X))
    costs = 1 - normalize(X) @ model.cluster_centers_.T
    assert_close = np.testing.assert_allclose
    sums = np.eye(3)[model.labels_].T @ normalize(X)
    assert_close(model.cluster_centers_, normalize(sums), atol=1e-6)
    assert np.bincount(model.labels_).tolist() == [20, 20, 20]
    assert_close([model.inertia_, -model.score(form(X))], least_cost(costs, 20, 20), 1e-5)
    assert_close(model.score_samples(form(X)), -costs.min(axis=1), atol=1e-6)
    assert ((costs + model.prices_).argmin(axis=1) == model.labels_)[4:].all()
    assert (model.predict(form(7 * X)) == model.labels_)[4:].all()


def assert_no_cycle_of_moves_gains(X, centers, labels, clusters):
    """Among some clusters, check optimality by Floyd and Warshall's search for a negative cycle."""
    costs = [cdist(X[labels == c], centers[clusters], "sqeuclidean") for c in clusters]
    paths = np.array([(own - own[:, [at]]).min(axis=0) for at, own in enumerate(costs)])
    for via in range(len(paths)):
        paths = np.minimum(paths, paths[:, [via]] + paths[via])
    assert paths.diagonal().min() > -1e-6


@pytest.mark.parametrize("far", [1e5, 99999999, 1e9, 1e12, 1e30])
@pytest.mark.parametrize("n_features", [2, 40])
@pytest.mark.parametrize("low, high", [(None, 100), (None, 105), (90, None), (None, None)])
def test_far_outliers_spoil_no_other_cluster(far, n_features, low, high):
    X = np.random.default_rng(0).normal(size=(1000, n_features))
    X[0], X[1, 0] = far, -far / 50
    model = BalancedKMeans(10, min_cluster_size=low, max_cluster_size=high, random_state=0).fit(X)
    centers, labels = model.cluster_centers_, model.labels_
    ordinary = np.setdiff1d(range(10), labels[:2])
    assert_no_cycle_of_moves_gains(X, centers, labels, ordinary)
    means = [X[labels == cluster].mean(axis=0) for cluster in ordinary]
    np.testing.assert_allclose(centers[ordinary], means, atol=0.05)
    if far < 1e15:  # Beyond that, all ordinary rows are equally far from the outlier.
        np.testing.assert_array_equal(model.predict(X), labels)
        np.testing.assert_array_equal(model.assign(X), labels)
    if far < 1e10:
        by_hand = (cdist(X, centers, "sqeuclidean") + model.prices_).argmin(axis=1)
        assert (by_hand != labels).sum() <= 2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("fill", [99999999, 1e20, 9.97e36])
@pytest.mark.parametrize("limits", [{}, {"max_cluster_size": 0.11}, {"min_cluster_size": 0.08}])
def test_fill_values_do_not_draw_the_ordinary_rows(seed, fill, limits):
    X = np.random.default_rng(seed).normal(size=(2000, 3))
    X[np.random.default_rng(seed + 5).random(X.shape) < 0.05 / 3] = fill
    model = BalancedKMeans(10, max_iter=20, random_state=seed, **limits).fit(X)
    is_ordinary = (abs(model.cluster_centers_).max(axis=1) < 10)[model.labels_]
    assert (model.predict(X) == model.labels_)[is_ordinary].all()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("high", [None, 110])
def test_both_of_two_far_groups_are_divided_optimally(seed, high):
    X = np.random.default_rng(seed).normal(size=(1000, 3))
    X[:370, 0] += 1e9
    model = BalancedKMeans(10, max_cluster_size=high, random_state=seed).fit(X)
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    for side in 0, 1e9:
        clusters = np.flatnonzero(abs(model.cluster_centers_[:, 0] - side) < 10)
        assert_no_cycle_of_moves_gains(X, model.cluster_centers_, model.labels_, clusters)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_tied_row_s_label_does_not_depend_on_its_batch(seed, form, metric):
    X = np.random.default_rng(seed).normal(size=(40, 70))
    X[:36] = seed % 2
    model = BalancedKMeans(3, min_cluster_size=10, metric=metric, random_state=0).fit(X := form(X))
    alone = [model.predict(X[[row]])[0] for row in range(40)]
    assert model.predict(X).tolist() == alone
    assert np.bincount(model.labels_).min() >= 10


def test_predict_obeys_prices_that_the_user_sets():
    model = BalancedKMeans(2, init=[[0], [10]]).fit([[0], [1], [9], [10]])
    model.prices_ = np.array([0, 1000.0])
    assert model.predict([[10]]) == 0
