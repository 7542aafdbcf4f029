"""n_clusters="auto" for the graph estimators: its cost, one cloud, plain tables and other levels.

The suite `quality` has the agreement with known classes, and `benchmarks.graph_count_ablation`
shows what each threshold earns.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks import datasets
from benchmarks.case import Case, Quality
from benchmarks.count_cases import CLOUDS, TABLES
from benchmarks.datasets import Labelled
from skclust import NormalizedCut, SpectralMoons

LIMIT = 100
DRAWS = {(100, 1): 20, (100, 2): 20, (100, 100): 20, (1000, 3): 20, (1000, 20): 10, (100_000, 5): 1}


def fit(X: Any, n_clusters: Any = "auto", kind: type = NormalizedCut) -> Any:
    with warnings.catch_warnings(action="ignore"):  # Of the limit, and of graphs in pieces.
        return kind(n_clusters, random_state=0).fit(X)


def counts(tables: list[np.ndarray], kind: type = NormalizedCut) -> list[int]:
    return [fit(X, kind=kind).n_clusters_ for X in tables]


def best_level(data: Labelled) -> dict[str, float]:
    refits = [fit(data.X, int(level)).labels_ for level in fit(data.X).levels_]
    return {"ARI at the best of levels_": max(map(partial(adjusted_rand_score, data.y), refits))}


def clouds(kind: str) -> list[np.ndarray]:
    draws = ((shape, seed) for shape, number in DRAWS.items() for seed in range(number))
    return [CLOUDS[kind](np.random.default_rng([*shape, seed]), shape) for shape, seed in draws]


def plain_tables() -> list[np.ndarray]:
    return [make(np.random.default_rng(1)) for make, _ in TABLES.values()]


def fraction_right(_: Any, found: list[int]) -> float:
    return np.mean([count in right for count, (_, right) in zip(found, TABLES.values())])


def cases() -> Iterator[Case]:
    inputs = {name: partial(datasets.labelled, "real", name) for name in datasets.names_in("real")}
    for shape in (1000, 2), (1000, 30), (100_000, 10):
        inputs["10 blobs, {:,} x {}".format(*shape)] = partial(
            datasets.blobs, *shape, 10, separation=12
        )
    for name, load in inputs.items():
        yield Case(
            f"A fit that finds its count, against one told {LIMIT}",
            name,
            load,
            lambda data: fit(data.X),
            {f"n_clusters={LIMIT}": lambda data: fit(data.X, LIMIT)},
            quality=Quality("clusters", lambda _, model: model.n_clusters_),
            quick=name == "10 blobs, 1,000 x 2",
            figures=best_level,
        )
    is_one = Quality("fraction that count as 1", lambda _, found: np.mean(np.equal(found, 1)))
    for kind in CLOUDS:
        yield Case("One cloud", kind, partial(clouds, kind), counts, quality=is_one)
    yield Case(
        "Plain tables",
        "rounded, repeated, piled, uneven, or many and small",
        plain_tables,
        counts,
        beside={"SpectralMoons": partial(counts, kind=SpectralMoons)},
        quality=Quality("fraction with their count", fraction_right),
    )
