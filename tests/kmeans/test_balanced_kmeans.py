import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris, make_blobs

from skclust import BalancedKMeans, LloydKMeans
from skclust.kmeans.balanced.prices import PricedAssignment

pytestmark = pytest.mark.filterwarnings("ignore:Number of distinct")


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
    assignment, centers = PricedAssignment(X, np.zeros(k), low, high), rng.choice(X, k)
    for shift in 0, 1, 0.1, 0.001:
        centers = centers + shift * rng.normal(size=centers.shape)
        labels, costs = assignment.update(centers), cdist(X, centers, "sqeuclidean")
        assert costs[np.arange(n_rows), labels].sum() == pytest.approx(least_cost(costs, low, high))
        assert_optimal(X, centers, labels, assignment.final_prices(), low, high)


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
def test_many_awkward_rows_get_the_optimal_assignment(name, low, high):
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
