"""Each special path of k-means against the same call without it, on an input that suits it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.case import Case
from benchmarks.suites._forcing import forced
from benchmarks.suites._kmeans_data import INPUTS, Job, blob_job, job
from skclust import LloydKMeans, SoftKMeans
from skclust._core.distances import squared_distances
from skclust.kmeans.assign import nearest_centers


def hard_fit(job: Job) -> Any:
    return LloydKMeans(job.k, init=job.start, max_iter=30, tol=0).fit(job.X)


def soft_fit(job: Job) -> Any:
    temperature = float(job.start.var(axis=0).sum()) / 20
    return SoftKMeans(job.k, temperature=temperature, init=job.start, max_iter=15, tol=0).fit(job.X)


def distances(job: Job) -> Any:
    return squared_distances(job.X, job.start)


def label_one_row(job: Job) -> Any:
    return nearest_centers(job.X[:1], job.start)


SMALL_TABLE = "blobs 1,000 x 10"
# The path, its input, the call, and the switch and setting that turn it off.
PATHS: list[tuple[str, str, Callable[[Job], Any], str, Any]] = [
    ("exact assignment", "MNIST, more centres", label_one_row, "screen_centers", True),
    ("Hamerly", "pixels", hard_fit, "narrow_assignment", "yinyang"),
    ("Yinyang", "MNIST, more centres", hard_fit, "screen_centers", False),
    ("sparse assignment", "TF-IDF", hard_fit, "screen_centers", False),
    ("the whole loop in one kernel", SMALL_TABLE, hard_fit, "fuse_lloyd", False),
    ("bounds", "birch2", hard_fit, "keep_center_bounds", False),
    ("sums of moved rows", "MNIST", hard_fit, "sum_moved_rows_only", False),
    ("narrow soft step", "pixels", soft_fit, "narrow_soft_step", False),
    ("fused distances", "pixels", distances, "fuse_distances", False),
]


def load(name: str) -> Job:
    if name == SMALL_TABLE:
        return blob_job(1000, 10, 10, np.float32)
    rows, k = INPUTS[name]
    return job(rows(np.float32), k)


def cases() -> Iterator[Case]:
    for title, name, call, switch, path in PATHS:
        peers = {"without": partial(forced, switch, path, call)}
        yield Case("paths: k-means", f"{title}, on {name}", partial(load, name), call, peers)
