"""Thread limits, overlapping fits, forks, interrupts and what an import does."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.datasets import make_blobs
from threadpoolctl import threadpool_info, threadpool_limits

from skclust import LloydKMeans
from skclust._core import threads

FITTED_ARRAYS = ["labels_", "cluster_centers_", "coef_", "distances_"]


def set_limits(pairs):
    for library, n_threads in pairs:
        library.set_num_threads(n_threads)
    with threadpool_limits(1):  # Leaving this lets any thread control OpenBLAS again.
        pass


def fitted_bytes(estimator, X, y):
    model = clone(estimator).fit(X, y)
    return [getattr(model, name).tobytes() for name in FITTED_ARRAYS if hasattr(model, name)]


@pytest.fixture(params=[3, 30])
def job(request):
    return make_blobs(6000, request.param, centers=3, cluster_std=3, random_state=0)


@pytest.fixture
def two_threads():
    """Allow two threads on any machine, and check that the limits survive the test."""
    found = [(library, library.num_threads) for library in threads._libraries().lib_controllers]
    set_limits((library, 2) for library, _ in found)
    yield
    left = {library.num_threads for library, _ in found}
    set_limits(found)
    assert left == {2}


@pytest.fixture
def handed_to_pool(monkeypatch):
    calls, submit = [], threads._pool.executor.submit
    monkeypatch.setattr(threads._pool.executor, "submit", lambda f: calls.append(f) or submit(f))
    return calls


@pytest.mark.parametrize("user_api", ["blas", "openmp"])
def test_a_limit_of_one_keeps_to_one_thread_and_the_same_bits(
    estimator, job, user_api, two_threads, handed_to_pool
):
    expected = fitted_bytes(estimator, *job)
    handed_to_pool.clear()
    with threadpool_limits(1, user_api):
        assert fitted_bytes(estimator, *job) == expected
    assert not handed_to_pool


def test_the_pool_shares_work_and_holds_blas(two_threads):
    meeting = threading.Barrier(2, timeout=60)

    def blas_threads(_):
        meeting.wait()
        return {lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas"}

    assert threads.map_tasks(blas_threads, range(2)) == [{1}, {1}]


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
