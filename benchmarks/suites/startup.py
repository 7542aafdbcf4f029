"""Whole processes that fit Iris: with the kernels cached, and on the very first run."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory

import skclust
from benchmarks.case import Case

SCRIPT = """
from sklearn.datasets import load_iris
from {module} import {name}
model = {name}()
if hasattr(model, "n_clusters"):
    model.n_clusters = 3
model.fit(*load_iris(return_X_y=True))
"""


def run(module: str, name: str, _: None, **variables: str) -> None:
    script = SCRIPT.format(module=module, name=name)
    # An installed package has its bytecode, so let the checkout have it too.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **variables}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def run_uncached(name: str, _: None) -> None:
    with TemporaryDirectory() as cache:
        run("skclust", name, None, NUMBA_CACHE_DIR=cache)


def cases() -> Iterator[Case]:
    peers = {"KMeans": partial(run, "sklearn.cluster", "KMeans")}
    for name in filter(lambda name: name[0].isupper(), skclust.__all__):
        ours = partial(run, "skclust", name)
        yield Case("Start-up, cached", name, lambda: None, ours, peers, quick=name == "LloydKMeans")
        yield Case("Start-up, first run", name, lambda: None, partial(run_uncached, name), peers)
