"""What each constant of the default k-means start is worth.

``python -m benchmarks.seeding DATA`` changes one at a time. It prints the mean inertia over that of
``KMeans``, on real tables and on made-up ones, and how often a small, remote group is lost.
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.cluster import KMeans

from benchmarks import datasets
from benchmarks.suites.everyday import SETS
from skclust import LloydKMeans
from skclust.kmeans.seeding import greedy, sensitivity, starts

N_SEEDS = 10
VARIANTS: list[tuple[Any, str, Any]] = [
    (greedy, "_SPARE_SEEDS", greedy._SPARE_SEEDS),
    (greedy, "_SPARE_SEEDS", 1 / 8),
    (greedy, "_SPARE_SEEDS", 1),
    (greedy, "_SCOUTS", 0),
    (greedy, "_SCOUTS", 10**6),
    (starts, "_LEAST_SAMPLE", (64, 4)),
    (starts, "_LEAST_SAMPLE", (2048, 24)),
    (starts, "_CHEAP_PAIRS", 0),
    (starts, "_SAMPLED_FRACTION", 0),
    (sensitivity, "_MAX_PASSES", 1),
]
# The large groups, the small ones, the features, and each group's distance from the origin.
REMOTE = [
    ([500] * 2, [5], 3, 70),
    ([1000] * 5, [30], 100, 20),
    ([1000] * 5, [5], 400, 40),
    ([1500] * 2, [10] * 3, 400, 40),
    ([50_000], [50, 3], 3, [0, 1e6, 1e3]),
]


def tables() -> dict[str, list[tuple[Any, int]]]:
    real = [datasets.labelled(folder, name) for folder in SETS for name in SETS[folder].split()]
    shapes = [(3000, 2, 30), (4000, 10, 8), (5000, 48, 120), (8000, 128, 20), (60_000, 5, 12)]
    return {
        "real": [(data.X, data.n_classes) for data in real],
        "made-up": [(datasets.blobs(*shape, np.float32, 8).X, shape[2]) for shape in shapes],
    }


def remote_groups() -> Iterator[tuple[np.ndarray, list[int]]]:
    for large, small, n_features, distance in REMOTE:
        sizes = large + small
        centers = (np.eye(len(sizes), n_features) * np.reshape(distance, (-1, 1))).repeat(sizes, 0)
        yield np.random.default_rng(0).normal(centers).astype(np.float32), sorted(sizes)


def fits(kind: type, X: Any, k: int) -> Iterator[Any]:
    return (kind(k, random_state=seed).fit(X) for seed in range(N_SEEDS))


def inertias(kind: type, inputs: list[tuple[Any, int]]) -> np.ndarray:
    return np.array([np.mean([fit.inertia_ for fit in fits(kind, *pair)]) for pair in inputs])


def n_lost(kind: type) -> list[int]:
    return [
        sum(sorted(np.bincount(fit.labels_)) != sizes for fit in fits(kind, X, len(sizes)))
        for X, sizes in remote_groups()
    ]


if __name__ == "__main__":
    datasets.use_folder(Path(sys.argv[1]))
    inputs = tables()
    peer = {name: inertias(KMeans, pairs) for name, pairs in inputs.items()}
    print(f"KMeans: lost in {n_lost(KMeans)} of {N_SEEDS}")
    for module, constant, value in VARIANTS:
        with patch.object(module, constant, value):
            lost, start = n_lost(LloydKMeans), time.process_time()
            ratios = {name: inertias(LloydKMeans, inputs[name]) / peer[name] for name in inputs}
        figures = ", ".join(f"{name} {ratio.mean():.4f}" for name, ratio in ratios.items())
        print(
            f"{constant} = {value}: {figures}, {time.process_time() - start:.2f} s, lost in {lost}"
        )
