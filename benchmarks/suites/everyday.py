"""Default fits on real tables of 500 to 10,000 rows, which is the race that most users run."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.cluster import KMeans

from benchmarks import datasets
from benchmarks.case import Case, Quality
from skclust import LloydKMeans

SETS = {
    "real": "banking77 basehock coil20 m10 optdigits satimage segment wisconsin",
    "small": "australian led7 vowel",
}
N_SEEDS = 20
INERTIA = Quality(
    "mean inertia over that of one cluster", lambda data, fits: np.mean(fits) / data[2]
)


def load(folder: str, name: str, k: int | None) -> tuple[Any, int, float]:
    data = datasets.labelled(folder, name)
    return data.X, k or data.n_classes, LloydKMeans(1).fit(data.X).inertia_


def fit_seeds(kind: type, data: tuple[Any, int, float]) -> list[float]:
    X, k, _ = data
    return [kind(k, random_state=seed).fit(X).inertia_ for seed in range(N_SEEDS)]


def cases() -> Iterator[Case]:
    ours, peers = partial(fit_seeds, LloydKMeans), {"KMeans": partial(fit_seeds, KMeans)}
    for k in None, 2, 5:
        group = f"Everyday tables, {N_SEEDS} seeds, k={k or 'the number of classes'}"
        for folder, names in SETS.items():
            for name in names.split():
                data = partial(load, folder, name, k)
                yield Case(group, name, data, ours, peers, quality=INERTIA, quick=k is None)
