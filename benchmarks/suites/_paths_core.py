"""The shared core's special paths against the same call without them."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks import datasets
from benchmarks.case import Case, Prepared
from benchmarks.suites._forcing import forced
from skclust import LloydKMeans


def fit_a_few(X: np.ndarray) -> LloydKMeans:
    return LloydKMeans(10, random_state=0).fit(X[:1000])


def cases() -> Iterator[Case]:
    predict = LloydKMeans.predict
    yield Case(
        "paths: core",
        "column-major data copied by a kernel, in predict, on 4,096 x 256",
        lambda: np.asfortranarray(datasets.blobs(4096, 256, 10, np.float32).X),
        Prepared(fit_a_few, predict),
        {"without": Prepared(fit_a_few, partial(forced, "transpose_squares", False, predict))},
    )
    for title, switch, path, method in [
        ("finite check in a kernel, in transform", "finite_check", "numpy", LloydKMeans.transform),
        ("chunks in the pool, in predict", "chunks", 1, LloydKMeans.predict),
    ]:
        yield Case(
            "paths: core",
            f"{title}, on 100k x 128",
            lambda: datasets.blobs(100_000, 128, 10, np.float32).X,
            Prepared(fit_a_few, method),
            {"without": Prepared(fit_a_few, partial(forced, switch, path, method))},
        )
