"""Thread limits, overlapping fits, forks, interrupts and what an import does."""

import multiprocessing
import operator
import os
import runpy
import signal
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from joblib import Parallel, delayed
from sklearn.base import clone, is_clusterer
from sklearn.datasets import make_blobs
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from skclust import LloydKMeans
from skclust._core import blas, public, threads, tuning
from skclust._core.distances import squared_distances

FITTED_ARRAYS = ["labels_", "cluster_centers_", "coef_", "distances_"]


def fitted_bytes(estimator, X, y):
    model = clone(estimator).fit(X, y)
    return [getattr(model, name).tobytes() for name in FITTED_ARRAYS if hasattr(model, name)]


@pytest.fixture(params=[3, 30])
def job(request):
    return make_blobs(6000, request.param, centers=3, cluster_std=3, random_state=0)


def limits_of(user_api):
    """Apple's Accelerate is not reported, so the set may be empty."""
    return {lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == user_api}


def blas_is_limited():
    return limits_of("blas") <= {1}


@pytest.fixture
def two_threads(monkeypatch):
    """Allow two threads on any machine, and check that the limits survive the test."""
    monkeypatch.setattr(threads, "_usable_cpus", lambda: 2)
    with threadpool_limits(2):
        yield
        assert set(blas.thread_limits()) <= {2}


@pytest.fixture
def given_to_workers(monkeypatch):
    """List the pool calls that asked for help, and let a worker run all of their tasks."""
    calls, offer = [], threads._pool.offer

    def offer_and_wait(work, claims):
        if claims:
            done = threading.Event()
            offer(lambda: (work(), calls.append(threading.current_thread()), done.set()), claims)
            assert done.wait(200)

    monkeypatch.setattr(threads._pool, "offer", offer_and_wait)
    return calls


@pytest.mark.parametrize("user_api", ["blas", "openmp"])
def test_a_limit_of_one_keeps_to_one_thread_and_the_same_bits(
    estimator, job, user_api, two_threads, given_to_workers
):
    with threadpool_limits(1, user_api):
        if limits_of(user_api) != {1}:  # Accelerate, or OpenMP under Wine.
            pytest.skip(f"threadpoolctl can limit no {user_api} library")
    if not is_clusterer(estimator):  # Its pieces are larger.
        job = np.tile(job[0][:, :5], (30, 1)), np.tile(job[1], 30)
    with tuning.force("chunks", 3):
        expected = fitted_bytes(estimator, *job)
        assert given_to_workers and threading.current_thread() not in given_to_workers
        given_to_workers.clear()
        with threadpool_limits(1, user_api):
            assert fitted_bytes(estimator, *job) == expected
    assert not given_to_workers


def test_each_iteration_of_k_means_uses_the_pool(job, two_threads, given_to_workers):
    X, counts = job[0], []
    for max_iter in (2, 5):
        with tuning.force("chunks", 3), tuning.force("fuse_lloyd", False):
            assert LloydKMeans(9, init=X[:9], max_iter=max_iter, tol=0).fit(X).n_iter_ == max_iter
        counts.append(len(given_to_workers))
        given_to_workers.clear()
    assert counts[1] >= counts[0] + 3


def test_the_pool_shares_work_limits_blas_and_keeps_the_error_state(two_threads):
    meeting = threading.Barrier(2, timeout=60)

    def settings(_):
        meeting.wait()
        return blas_is_limited(), np.geterr()["divide"]

    with np.errstate(divide="ignore"):
        assert threads.map_tasks(settings, range(2)) == [(True, "ignore")] * 2


def test_a_product_too_short_for_the_pool_wakes_no_blas_thread(two_threads, monkeypatch):
    X, limited, matmul = np.random.default_rng(0).normal(size=(100, 400)), [], np.matmul

    def record(*arguments, **options):
        limited.append(blas_is_limited())
        return matmul(*arguments, **options)

    monkeypatch.setattr(np, "matmul", record)
    with tuning.force("chunks", 1):
        squared_distances(X, X)
    assert limited == [True]


@pytest.mark.parametrize("count", [1, 2, 3, 5, 8, 13, 100])
def test_results_merge_in_a_fixed_tree(count, two_threads):
    expected = list(range(count))
    while len(expected) > 1:
        pairs = list(zip(expected[::2], expected[1::2]))
        expected = pairs + expected[2 * len(pairs) :]
    assert [threads.reduce_tasks(int, lambda a, b: (a, b), range(count))] == expected
    with tuning.force("chunks", 7):
        merged = threads.reduce_chunks(lambda *span: list(range(*span)), operator.iadd, count, 1)
    assert merged == list(range(count))


def test_few_results_wait_to_be_merged(two_threads):
    alive, most = weakref.WeakValueDictionary(), []

    def make(task):
        result = alive[task] = np.ones(1)
        most.append(len(alive))
        return result

    assert threads.reduce_tasks(make, operator.iadd, range(1024)) == 1024
    assert max(most) <= 2 * 11


def test_a_call_does_not_wait_for_another_thread_s(two_threads):
    inside, finish = threading.Barrier(3, timeout=60), threading.Event()

    def occupy(_):
        inside.wait()
        return finish.wait(60)

    def occupy_the_pool():
        # A new thread takes its OpenMP limit from the environment.
        with ThreadpoolController().select(user_api="openmp").limit(limits=2):
            return threads.map_tasks(occupy, range(2))

    with ThreadPoolExecutor(1) as other:
        long_call = other.submit(occupy_the_pool)
        inside.wait()
        assert threads.map_tasks(str, range(3)) == ["0", "1", "2"]
        with threads.single_threaded_blas() as allowed:
            finish.set()
            assert long_call.result() == [True, True]
            assert allowed == 2 and blas_is_limited()  # The last to leave restores BLAS.


@pytest.mark.parametrize(
    ("name", "layer", "limit", "variable", "expected"),
    [
        ("openblas", "disabled", 1, None, 64),
        ("openblas", "pthreads", 24, None, 64),
        ("openblas", "pthreads", 24, "OPENBLAS_NUM_THREADS", 24),
        ("openblas", "pthreads", 8, None, 8),
        ("blis", "pthreads", 1, None, 64),
        ("blis", "pthreads", 1, "BLIS_NUM_THREADS", 1),
        ("blis", "pthreads", 8, None, 8),
    ],
)
def test_a_build_s_own_limit_does_not_count(name, layer, limit, variable, expected, monkeypatch):
    class Library:
        user_api, internal_api, threading_layer, num_threads = "blas", name, layer, limit
        dynlib = SimpleNamespace(scipy_openblas_get_config64_=lambda: b"Zen MAX_THREADS=24")

    for unwanted in ("OPENBLAS_NUM_THREADS", "BLIS_NUM_THREADS"):
        monkeypatch.delenv(unwanted, raising=False)
    if variable:
        monkeypatch.setenv(variable, str(limit))
    controller = SimpleNamespace(lib_controllers=[Library()])
    monkeypatch.setattr(blas, "ThreadpoolController", lambda: controller)
    monkeypatch.setattr(blas, "_libraries", blas._libraries.__wrapped__)
    monkeypatch.setattr(threads, "_usable_cpus", lambda: 64)
    assert threads._allowed_threads() == expected


def test_false_floating_point_flags_do_not_reach_the_user(two_threads, monkeypatch):
    """Accelerate raises these in correct matrix products."""

    def raise_every_flag(_):
        return np.array([1, 0, 1e300]) / np.array([0, 0, 1e-300])

    monkeypatch.setattr(public, "ERROR_STATE", runpy.run_path(public.__file__)["ERROR_STATE"])
    with np.errstate(all="raise"):
        assert len(public.public(threads.map_tasks)(raise_every_flag, range(9))) == 9


def test_a_fit_where_no_library_is_reported(estimator, job, two_threads, monkeypatch):
    expected = clone(estimator).fit(*job).predict(job[0])
    monkeypatch.setattr(blas, "_libraries", list)
    monkeypatch.setattr(blas, "_blas", lambda per_thread: [])
    with threads.single_threaded_blas() as allowed:
        assert allowed == 2
    np.testing.assert_allclose(estimator.fit(*job).predict(job[0]), expected, atol=1e-9)


def test_a_job_of_a_few_milliseconds_can_fill_sixteen_cores():
    spans = threads.map_chunks(range, 1_000_000, 3)
    assert len(spans) >= 16 and sum(map(len, spans)) == 1_000_000
    assert threads.map_chunks(range, 1000, 3) == [range(1000)]


def test_a_cpu_quota_counts(two_threads, monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr(threads, "_usable_cpus", threads._usable_cpus.__wrapped__)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib takes the lower of this and the quota.
    with threads.single_threaded_blas() as allowed:
        assert allowed == 1


def test_a_long_task_stops_when_another_fails(two_threads):
    meeting = threading.Barrier(2, timeout=60)

    def fail_or_spin(task):
        meeting.wait()
        while 1 / task:
            threads.stop_if_cancelled()

    with pytest.raises(ZeroDivisionError):
        threads.map_tasks(fail_or_spin, [1, 0])
    threads.stop_if_cancelled()


@pytest.mark.parametrize(
    "start", ["threading.Thread(target=late).start()", "atexit.register(late)"]
)
def test_a_fit_after_the_main_thread_has_ended(start, run_python):
    script = f"""
        import atexit, threading, numpy
        from skclust import LloydKMeans

        def late():
            if threading.current_thread() is not threading.main_thread():
                threading.main_thread().join()
            print(len(LloydKMeans().fit(numpy.random.rand(100_000, 3)).labels_))

        {start}
    """
    assert run_python(script) == "100000"


def test_four_fits_at_once(estimator, job, two_threads):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: fitted_bytes(estimator, *job), range(4)))
    assert results == [fitted_bytes(estimator, *job)] * 4


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*use of fork.*:DeprecationWarning")
def test_fit_fork_fit(estimator, job, two_threads):
    expected = fitted_bytes(estimator, *job)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fitted_bytes, (estimator, *job)).get(120) == expected


def test_joblib_workers(estimator, three_blobs, two_threads):
    def labels(estimator, X, y):
        return estimator.fit(X, y).predict(X).tolist()

    results = Parallel(2)(delayed(labels)(estimator, *three_blobs) for _ in range(2))
    assert results == [labels(estimator, *three_blobs)] * 2


def test_an_error_in_a_task_reaches_the_caller(two_threads):
    with pytest.raises(ZeroDivisionError):
        threads.map_tasks(lambda task: 1 / (task - 5), range(100))
    assert threads.map_tasks(str, range(3)) == ["0", "1", "2"]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_stops_a_fit_and_the_next_one_works(two_threads):
    X = np.random.default_rng(0).random((50_000, 3))
    model = LloydKMeans(50, init="random", n_init=1, random_state=0)
    expected = model.fit(X).inertia_
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        model.set_params(init="random-partition", n_init=100_000).fit(X)
    assert model.inertia_ == expected == model.set_params(init="random", n_init=1).fit(X).inertia_


def test_omp_num_threads_starts_no_thread(run_python):
    script = """
        import threading, numpy, skclust
        skclust.LloydKMeans().fit(numpy.random.rand(100_000, 3))
        print(threading.active_count())
    """
    assert run_python(script, OMP_NUM_THREADS="1") == "1"


def test_import_compiles_nothing_and_loads_no_extra(run_python):
    script = """
        import sys
        from numba.core import event
        with event.install_recorder("numba:compile") as compilations:
            from skclust import *
        assert not compilations.buffer
        LloydKMeans(2).fit([[0], [1]]).predict([[2]])
        print([name for name in ("matplotlib", "dask") if name in sys.modules])
    """
    assert run_python(script) == "[]"
