import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import joblib
import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from sklearn.base import is_clusterer
from sklearn.datasets import make_blobs

import skclust
from skclust._core import blocks, public, tuning

# No deadline: the first example pays for compilation.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

if sys.platform != "darwin":  # Accelerate raises false floating-point flags.
    public.ERROR_STATE = {"under": "ignore"}

ESTIMATORS = [name for name in skclust.__all__ if isinstance(getattr(skclust, name), type)]
CLUSTERERS = [name for name in ESTIMATORS if is_clusterer(getattr(skclust, name)())]


def pytest_configure(config):
    """Share the cores among pytest-xdist's workers. Surplus BLAS threads would spin."""
    if n_workers := getattr(config.option, "numprocesses", None):
        share = str(max(1, joblib.cpu_count() // n_workers))
        for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
            os.environ.setdefault(variable, share)


def build(name):
    model = getattr(skclust, name)()
    wanted = {"n_clusters": 3, "random_state": 0}
    return model.set_params(**{key: wanted[key] for key in wanted if key in model.get_params()})


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    test = pyfuncitem.obj
    if pyfuncitem.get_closest_marker("every_path"):
        pyfuncitem.obj = lambda **fixtures: tuning.on_every_path(lambda: test(**fixtures))
    try:
        return (yield)
    finally:
        pyfuncitem.obj = test


@pytest.fixture(autouse=True)
def _restore_print_options():
    with np.printoptions():  # The example scripts set their own.
        yield


@pytest.fixture(autouse=True, scope="session")
def _hear_ctrl_c():
    """A shell starts a background job with Ctrl-C ignored, and the tests of it would never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=CLUSTERERS)
def clusterer(request):
    return build(request.param)


@pytest.fixture(params=ESTIMATORS)
def estimator(request):
    return build(request.param)


@pytest.fixture
def three_blobs():
    """Whole numbers from 0 to 255, which every dtype holds exactly, and their blobs."""
    centers = [[40, 40, 200], [200, 40, 40], [120, 200, 120]]
    X, y = make_blobs(150, centers=centers, cluster_std=6, random_state=0)
    return np.round(X), y


@pytest.fixture
def streamed(tmp_path, monkeypatch):
    """Return a function that makes an array a memory map which is read 400 bytes at a time."""
    monkeypatch.setattr(blocks, "memory_limit", lambda: 0)
    monkeypatch.setattr(blocks.base, "MAPPED_BLOCK_BYTES", 400)

    def mapped(X):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.npy"
        np.save(path, X)
        return np.load(path, mmap_mode="r")

    return mapped


@pytest.fixture
def run_python():
    """Run a script in a new process, and return what it printed."""

    def run(script, **variables):
        root = str(Path(skclust.__file__).parents[1])
        path = os.pathsep.join(filter(None, [root, os.environ.get("PYTHONPATH")]))
        environment = {**os.environ, "PYTHONPATH": path, **variables}
        command = [sys.executable, "-P", "-c", textwrap.dedent(script)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=280)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
