"""The first call in a new process, after ``pip install`` of this checkout and with no cache.

The suite makes that install in a temporary virtual environment.
"""

import json
import os
import subprocess
import venv
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import skclust
from benchmarks.case import Case

SCRIPT = """
import json, time
import numpy as np
from scipy import sparse
from sklearn.datasets import make_blobs
from {module} import {name}

X, y = make_blobs({job.n_rows}, {job.n_features}, centers=10, cluster_std=6, random_state=0)
X = {form}
model, seconds = {name}(), []
wanted = dict(n_clusters={job.n_clusters!r}, random_state=0)
model.set_params(**{{key: wanted[key] for key in wanted if key in model.get_params()}})
for _ in range(2):
    start = time.perf_counter()
    model.fit(X, y)
    if {job.predicts}:
        model.predict(X)
    seconds.append(time.perf_counter() - start)
print(json.dumps(seconds))
"""
FORMS = {
    "float64": "X",
    "float32": "X.astype(np.float32)",
    "sparse": "sparse.csr_array(X * (X > 14))",
}
REPEATS = 3


class Job(NamedTuple):
    n_rows: int
    n_features: int
    form: str
    n_clusters: int | str = 10
    predicts: bool = False

    def __str__(self) -> str:
        return f"{self.n_rows:,} x {self.n_features} {self.form}, k={self.n_clusters}"


RACES = [
    Job(150, 4, "float64", 3),
    Job(5000, 16, "float64"),
    Job(2000, 600, "float32", 26),
    Job(2000, 3000, "sparse", 5),
    Job(100_000, 3, "float64", 16),
    Job(30_000, 50, "float32", 20),
    Job(5000, 384, "float32", 150),
]
NARROW = [Job(2000, 2, "float64", predicts=True), Job(2000, 20, "float32", predicts=True)]
WIDE = [Job(2000, 300, form, predicts=True) for form in ("float64", "sparse")]


class Install:
    """A virtual environment with skclust, which is deleted when Python exits."""

    def __init__(self) -> None:
        self._folder = TemporaryDirectory()
        builder = venv.EnvBuilder(with_pip=True)
        builder.create(self._folder.name)
        self._python = builder.ensure_directories(self._folder.name).env_exe
        start = perf_counter()
        self.run("-m", "pip", "install", str(Path(__file__).resolve().parents[2]))
        self.seconds = perf_counter() - start

    def run(self, *arguments: str) -> str:
        """Run its Python on an empty kernel cache, and return what that printed."""
        with TemporaryDirectory() as empty:
            variables = {"PYTHONPATH": "", "NUMBA_CACHE_DIR": empty, "XDG_CACHE_HOME": empty}
            command = [self._python, *arguments]
            return subprocess.check_output(
                command, env=os.environ | variables, cwd=empty, text=True
            )


install = cache(Install)


def first_and_warm(name: str, job: Job) -> list[float]:
    """Return the seconds of a new process's first call, and of its second."""
    module = "sklearn.cluster" if name == "KMeans" else "skclust"
    script = SCRIPT.format(module=module, name=name, job=job, form=FORMS[job.form])
    return json.loads(install().run("-c", script))


def race(job: Job) -> dict[str, float]:
    first, warm = min(first_and_warm("LloydKMeans", job) for _ in range(REPEATS))
    theirs, _ = min(first_and_warm("KMeans", job) for _ in range(REPEATS))
    return {
        "first fit, ms": 1000 * first,
        "more than a warm fit, ms": 1000 * (first - warm),
        "KMeans' first fit, ms": 1000 * theirs,
    }


def slowest_first_call(name: str, jobs: list[Job]) -> dict[str, float]:
    return {"slowest first fit and predict, s": max(first_and_warm(name, job)[0] for job in jobs)}


def cases() -> Iterator[Case]:
    """Each case's own time is that of a whole process, imports included."""
    yield Case(
        "Install",
        "pip install, then import",
        install,
        lambda made: made.run("-c", "from skclust import *"),
        figures=lambda made: {"install with dependencies, s": made.seconds},
    )
    for job in RACES:
        ours, theirs = (partial(first_and_warm, name) for name in ("LloydKMeans", "KMeans"))
        data = partial(Job, *job)
        yield Case("First k-means fit", str(job), data, ours, {"KMeans": theirs}, figures=race)
    for name in filter(lambda name: name[0].isupper(), skclust.__all__):
        jobs = NARROW if name == "QuadraticRegressor" else NARROW + WIDE
        if "max_clusters" in getattr(skclust, name)().get_params():
            jobs = [*jobs, NARROW[1]._replace(n_clusters="auto")]
        yield Case(
            "First call on 2,000 rows",
            name,
            jobs.copy,
            partial(lambda name, jobs: first_and_warm(name, jobs[0]), name),
            figures=partial(slowest_first_call, name),
        )
