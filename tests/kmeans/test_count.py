from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.special import rel_entr
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from benchmarks.count_cases import CLOUDS, TABLES, groups
from skclust import LloydKMeans, SoftKMeans
from skclust._core.observations import Observations
from skclust.kmeans.count.merging import merge_pieces
from skclust.kmeans.count.valley import Rules

BOTH = pytest.mark.parametrize("kind", [LloydKMeans, SoftKMeans])


def blobs(n_blobs, n_features, size=40):
    """Unit Gaussians at shaken corners of a grid of side 12."""
    rng = np.random.default_rng(0)
    corners = np.unique(rng.integers(9, size=(500, n_features)), axis=0)
    centers = 12 * rng.permutation(corners)[:n_blobs] + rng.uniform(-1, 1, (n_blobs, n_features))
    return make_blobs([size] * n_blobs, centers=centers, random_state=0)


def count(X, sample_weight=None, **options):
    model = LloydKMeans("auto", **{"random_state": 0, **options})
    return model.fit(X, sample_weight=sample_weight).n_clusters_


@BOTH
@pytest.mark.parametrize("n_blobs, n_features", [(2, 1), (7, 2), (60, 2), (23, 10), (60, 100)])
def test_it_finds_separate_blobs(kind, n_blobs, n_features):
    X, y = blobs(n_blobs, n_features)
    model = kind("auto", random_state=0).fit(X)
    assert adjusted_rand_score(y, model.labels_) == 1
    assert model.cluster_counts_[model.cluster_count_scores_.argmax()] == model.n_clusters_
    assert model.n_clusters_ == n_blobs and (np.diff(model.cluster_counts_) > 0).all()


@pytest.mark.parametrize("n_features", [1, 2, 5, 200])
def test_noise_is_one_cluster(n_features):
    rng, stretch = np.random.default_rng(0), np.geomspace(1, 0.01, n_features)
    for draw in rng.random, rng.standard_normal, rng.standard_exponential:
        X = draw((400, n_features))
        assert count(X) == count(X * stretch) == count(X, rng.lognormal(size=400)) == 1


def test_sizes_spreads_and_shapes_may_differ():
    X, y = make_blobs([3000, 60, 300], centers=[[0, 0], [30, 0], [0, 30]], random_state=0)
    X[y == 1] *= [1, 4]
    X[y == 2] *= [3, 1]
    assert count(X) == 3


def test_a_sample_of_many_rows_keeps_a_small_remote_group():
    X, y = blobs(3, 4, size=20_000)
    X[np.flatnonzero(y == 0)[:30]] += 500
    assert count(X, max_clusters=10) == 4


def test_handwritten_digits_have_about_ten_clusters():
    assert 8 <= count(load_digits().data) <= 14


def test_every_form_of_the_rows_gives_the_count(streamed):
    X = blobs(5, 3)[0]
    forms = X.astype(np.float32), sparse.csr_array(X), streamed(X), X * 1e-50, X + 1e9
    assert [count(form) for form in forms] == [5] * 5
    assert count(X, np.full(len(X), 1e300)) == count(X, max_samples=50, refine=True) == 5
    assert count((X - X.mean(axis=0)) * np.arange(1, 201)[:, None], metric="cosine") == 5


def test_repeats_count_only_among_a_few_distinct_rows():
    rng = np.random.default_rng(0)
    assert count(np.repeat(np.eye(3), 20, axis=0)) == 3
    assert count(rng.integers(18, 80, (5000, 1))) == 1
    assert count(np.ones((9, 2))) == count([[0.0]]) == count([[0.0], [1], [2]]) == 1


@BOTH
def test_reaching_the_limit_warns(kind):
    with pytest.warns(ConvergenceWarning, match="max_clusters=6"):
        model = kind("auto", max_clusters=6, random_state=0).fit(blobs(20, 5)[0])
    assert model.n_clusters_ == model.cluster_counts_.max() == 6
    assert not hasattr(model.set_params(n_clusters=2).fit([[0], [1]]), "cluster_counts_")


def test_a_given_start_is_refused():
    with pytest.raises(ValueError, match="leave init unset"):
        count(np.eye(5), init=np.eye(5)[:2])


@pytest.mark.parametrize("kind", CLOUDS)
def test_one_cloud_is_one_cluster(kind):
    shapes = [(100, 1), (100, 2), (100, 30), (300, 5), (1000, 1), (1000, 2), (1000, 10)]
    draws = [CLOUDS[kind](np.random.default_rng(seed), shape) for seed, shape in enumerate(shapes)]
    assert [count(X) for X in draws] == [1] * len(draws)


@pytest.mark.filterwarnings("ignore:.*reached max_clusters")
@pytest.mark.parametrize("name", TABLES)
def test_plain_tables_get_their_count(name):
    draw, right = TABLES[name]
    assert {count(draw(np.random.default_rng(s)), random_state=s) for s in range(2)} <= set(right)


@pytest.mark.parametrize("seed", range(3))
def test_only_the_ratios_of_weights_matter(seed):
    rng = np.random.default_rng(seed)
    X, weights = blobs(5, 3)[0], rng.lognormal(size=200)
    fits = [LloydKMeans("auto", random_state=0).fit(X, None, weights * s) for s in (2**-20, 2**20)]
    assert_array_equal(fits[0].cluster_count_scores_, fits[1].cluster_count_scores_)
    assert fits[0].n_clusters_ == 5
    assert count(rng.normal(size=(25, 2)), np.full(25, 200)) == 1  # Unlike 200 copies of each.


@pytest.mark.parametrize("seed", range(3))
def test_wild_rows_spoil_no_cluster(seed):
    X, y = blobs(3, 2, size=100)
    wild = np.random.default_rng(seed).normal(0, 1e7, (3, 2))
    labels = LloydKMeans("auto", random_state=seed).fit_predict(np.r_[X, wild])
    assert adjusted_rand_score(y, labels[:-3]) == 1
    assert count(np.r_[X[y == 0], wild]) == 1


@pytest.mark.parametrize("spread", [0, 1])
def test_far_more_groups_than_the_limit_warn(spread):
    rng = np.random.default_rng(0)
    X = groups(rng, 30 * np.argwhere(np.ones((5, 5))) + rng.random((25, 2)), 40, spread)
    with pytest.warns(ConvergenceWarning, match="max_clusters=5"):
        assert count(X, max_clusters=5) == 5


def test_a_huge_limit_costs_nothing_and_a_huge_count_is_refused(monkeypatch):
    assert count(blobs(7, 2)[0], max_clusters=10**9) == 7
    monkeypatch.setattr("skclust._core.cluster_count.MOST_COUNTED", 5)
    with pytest.raises(ValueError, match="fewer than 5 clusters"):
        count(blobs(7, 2)[0], max_clusters=10**9)


def slow_valley(X, labels, a, b, rules):
    """The standard errors of the deepest valley between two clusters, from the definition."""
    centers = {label: X[labels == label].mean(axis=0) for label in set(labels)}
    own = ((X - [centers[label] for label in labels]) ** 2).sum(axis=1)
    near, far = (((X - centers[end]) ** 2).sum(axis=1) for end in (a, b))
    gap = ((centers[a] - centers[b]) ** 2).sum()
    tube = max(own[labels == a].mean(), own[labels == b].mean()) + rules.tube * gap
    inside = near - ((X - centers[a]) @ (centers[b] - centers[a])) ** 2 / gap <= tube
    inside &= np.minimum(near, far) - own <= rules.reach * gap
    for end, squares in (a, near), (b, far):
        squares[labels == end] /= (1 - 1 / np.sum(labels == end)) ** 2
    bins = np.histogram((near - far)[inside] / (2 * gap), 64, (-1, 1))[0]

    def errors(side, width, valley):
        observed = np.array([np.convolve(side, np.ones(width), "valid").max(), valley.sum()])
        widths = np.array([width, len(valley)])
        deviance = 2 * rel_entr(observed, observed.sum() * widths / widths.sum()).sum()
        depth = 1 - valley.mean() * width / max(observed[0], 1e-9)
        return min(np.sqrt(abs(deviance)), rules.most_errors * depth)

    found = [0]
    for (start, stop), narrowing in product(combinations(range(20, 45, 4), 2), range(3)):
        steps = narrowing + abs(start + stop - 64) / 8 + (stop - start == 8)
        sides = [
            errors(side, 16 >> narrowing, bins[start:stop]) for side in (bins[:start], bins[stop:])
        ]
        found += [min(sides) - rules.step_cost * steps] * (stop - start >= 8)
    return max(found)


@pytest.mark.parametrize("seed", range(5))
def test_merging_scores_the_clusters_as_if_measured_afresh(seed):
    rng, rules = (
        np.random.default_rng(seed),
        Rules(doubtful=0.0, certain=9.0, bonus=0.0, minor=0.0, price=0.0),
    )
    X = groups(rng, [[0, 0], [5, 0], [0, 6]], [150, 100, 70])
    start = LloydKMeans(12, tol=0, random_state=seed).fit(X)
    seen = Observations(X, np.ones(len(X)), np.ones(len(X), int), np.arange(len(X)), False)
    merges = merge_pieces(seen, start.cluster_centers_, start.labels_, rules)
    for k in 2, 3, 4:
        labels = merges.labels(k)
        others = [[b for b in range(k) if b != a] for a in range(k)]
        weakest = [min(slow_valley(X, labels, a, b, rules) for b in others[a]) for a in range(k)]
        assert merges.scores[k - 1] == pytest.approx(sum(weakest) / 9, abs=1e-6)
