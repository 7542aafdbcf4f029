import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.datasets import make_blobs

from skclust import LloydKMeans, SoftKMeans
from skclust.kmeans.seeding import starts as seeding

BOTH = pytest.mark.parametrize("kind", [LloydKMeans, SoftKMeans])


@pytest.fixture
def X():
    """Four blobs, and a remote group of one row in a thousand."""
    rows = make_blobs(20_000, 3, centers=4, random_state=0)[0]
    rows[:20] += 300
    return rows


@BOTH
@pytest.mark.parametrize("size", [1000, 0.05, "auto"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_sampled_fit_covers_every_row_and_keeps_a_remote_group(kind, size, form, X):
    model = kind(5, max_samples=size, random_state=0).fit(form(X))
    squares = cdist(X, model.cluster_centers_, "sqeuclidean")
    np.testing.assert_array_equal(model.labels_, squares.argmin(axis=1))
    assert model.inertia_ == pytest.approx(squares.min(axis=1).sum())
    assert model.inertia_ < 1.03 * kind(5, random_state=0).fit(X).inertia_
    assert np.count_nonzero(model.labels_ == model.labels_[0]) == 20


def test_the_free_energy_covers_every_row(X):
    model = SoftKMeans(5, temperature=2, max_samples=500, random_state=0).fit(X)
    squares = cdist(X, model.cluster_centers_, "sqeuclidean")
    assert model.free_energy_ == pytest.approx(-2 * logsumexp(-squares / 2, axis=1).sum())


@BOTH
def test_a_sample_of_all_rows_is_the_plain_fit(kind, X):
    fits = [kind(5, max_samples=size, random_state=0).fit(X) for size in (None, 1.0, 10**6)]
    np.testing.assert_array_equal(fits[0].cluster_centers_, fits[1].cluster_centers_)
    np.testing.assert_array_equal(fits[0].cluster_centers_, fits[2].cluster_centers_)


@pytest.mark.parametrize("size, message", [(3, "too few for"), (2.5, "fraction"), ("all", "auto")])
def test_a_bad_size_is_refused(size, message, X):
    with pytest.raises(ValueError, match=message):
        LloydKMeans(5, max_samples=size).fit(X)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_two_level_start_is_nearly_as_good(form, metric, X):
    options = {"metric": metric, "max_iter": 3, "random_state": 0}
    model = LloydKMeans(520, max_samples="auto", **options).fit(form(X))
    assert model.inertia_ < 1.1 * LloydKMeans(520, **options).fit(X).inertia_


def test_a_far_row_takes_one_centre_of_a_two_level_start(X):
    model = LloydKMeans(520, max_samples="auto", max_iter=1, random_state=0)
    assert model.fit(np.r_[X, [[1e9] * 3]]).inertia_ < 1.1 * model.fit(X).inertia_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_two_levels_find_every_one_of_a_few_distinct_rows():
    rows = np.random.default_rng(0).integers(3, size=(9000, 3))
    assert (
        LloydKMeans(600, max_samples="auto", max_iter=1, random_state=0).fit(rows).inertia_ < 1e-9
    )


def test_a_small_stream_starts_as_in_memory(X, streamed):
    model = LloydKMeans(7, max_iter=1, random_state=0)
    expected = model.fit(X[:500]).cluster_centers_
    np.testing.assert_allclose(model.fit(streamed(X[:500])).cluster_centers_, expected)


def test_thousands_of_centres_come_from_the_two_levels_alone():
    distinct = np.random.default_rng(0).standard_cauchy((4000, 2))
    model = LloydKMeans(3200, max_samples="auto", random_state=0).fit(distinct.repeat(5, axis=0))
    assert model.n_iter_ == 0 and len(set(model.labels_)) == 3200


def test_a_sample_of_a_stream_keeps_a_remote_group(X, streamed):
    model = LloydKMeans(5, max_samples=500, random_state=0).fit(streamed(X[:6000]))
    assert np.count_nonzero(model.labels_ == model.labels_[0]) == 20


def test_a_default_fit_reads_dask_data_a_few_times(monkeypatch):
    da = pytest.importorskip("dask.array")
    monkeypatch.setattr(seeding, "_STREAM_SAMPLE_VALUES", 0)
    X, reads = make_blobs(80_000, 6, centers=12, cluster_std=4, random_state=0)[0], []
    lazy = da.from_array(X, chunks=10_000).map_blocks(lambda x: reads.append(1) or x, meta=X[:0])
    model = LloydKMeans(12, random_state=0).fit(lazy)
    assert len(reads) <= 10 * lazy.npartitions
    assert model.inertia_ < 1.003 * LloydKMeans(12, random_state=0).fit(X).inertia_


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("seed", range(4))
def test_a_sample_of_very_uneven_groups_is_nearly_as_good(noise, seed):
    rng = np.random.default_rng(4)
    X = rng.normal(size=(100, 3))[np.minimum(rng.zipf(2, 100_000), 100) - 1]
    X += noise * rng.normal(size=X.shape)
    sampled, full = (LloydKMeans(60, max_samples=m, random_state=seed).fit(X) for m in (1000, None))
    assert sampled.inertia_ < 1.15 * full.inertia_
