"""How thin a cluster must be for NormalizedCut to try fewer neighbours, which doubles its time.

The figures are mean ARIs on drawn shapes. The limit was chosen on the first draws, and confirmed
on the others.
"""

from collections.abc import Iterator
from functools import cache, partial
from unittest.mock import patch

import numpy as np
from sklearn.datasets import make_blobs, make_circles, make_moons

from benchmarks.case import Case
from benchmarks.datasets import Labelled
from benchmarks.suites.quality import ARI
from skclust import NormalizedCut
from skclust._graph import dimension

LIMITS = (0, 1.7, 1.8, 1.9, 2, np.inf)
DRAWS = {"first": range(2400), "others": range(10_000, 13_600)}
KINDS = ("moons", "circles", "spirals", "bands", "blobs", "stretched", "chain", "uneven")
BLOBS = ("blobs", "stretched", "uneven")


def cases() -> Iterator[Case]:
    for limit in LIMITS:
        yield Case("Thin clusters", f"under {limit}", _sets, len, figures=partial(_means, limit))


@cache
def _sets() -> dict[str, list[Labelled]]:
    return {name: [_draw(seed) for seed in seeds] for name, seeds in DRAWS.items()}


def _means(limit: float, sets: dict[str, list[Labelled]]) -> dict[str, float]:
    def agreement(data: Labelled) -> float:
        return ARI.measure(data, NormalizedCut(data.n_classes, random_state=0).fit_predict(data.X))

    with patch.object(dimension, "THIN_DIMENSION", limit):
        return {name: float(np.mean([agreement(data) for data in sets[name]])) for name in sets}


def _draw(seed: int) -> Labelled:
    """Draw one kind of shape. A third of the curves have a blob beside them, with most rows."""
    rng, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    n_rows = int(np.exp(rng.uniform(np.log(80), np.log(1200))))
    if kind in BLOBS:
        return Labelled(*_blobs(kind, n_rows, rng, seed))
    X, y = _curves(kind, n_rows, rng, seed)
    if seed // len(KINDS) % 3 < 2:
        return Labelled(X, y)
    shape = int(n_rows * rng.uniform(1, 3)), X.shape[1]
    blob = rng.normal(X.max(axis=0) + 2.5 * X.std(), X.std() / 2, shape)
    return Labelled(np.vstack([X, blob]), np.append(y, np.full(len(blob), y.max() + 1)))


def _curves(kind: str, n_rows: int, rng: np.random.Generator, seed: int) -> tuple[np.ndarray, ...]:
    if kind == "moons":
        return make_moons(n_rows, noise=rng.uniform(0.04, 0.14), random_state=seed)
    if kind == "circles":
        noise, factor = rng.uniform(0.02, 0.1), rng.uniform(0.4, 0.8)
        return make_circles(n_rows, noise=noise, factor=factor, random_state=seed)
    if kind == "chain":
        y, angles = rng.integers(2, size=n_rows), rng.uniform(0, 2 * np.pi, n_rows)
        links = np.column_stack([np.cos(angles) + y, np.sin(angles) * y, np.sin(angles) * (1 - y)])
        return rng.normal(links, rng.uniform(0.05, 0.25)), y
    n_classes = rng.integers(2, 5)
    y = rng.integers(n_classes, size=n_rows)
    if kind == "spirals":
        turns = np.sqrt(rng.uniform(1, rng.uniform(30, 100), n_rows))
        arms = (turns + 1) * np.exp(1j * (turns + 2 * np.pi * y / n_classes))
        return rng.normal(np.column_stack([arms.real, arms.imag]), rng.uniform(0.02, 0.3)), y
    along = rng.uniform(0, rng.uniform(4, 25), n_rows)
    return np.column_stack([along, y + rng.uniform(0, rng.uniform(0.05, 0.7), n_rows)]), y


def _blobs(kind: str, n_rows: int, rng: np.random.Generator, seed: int) -> tuple[np.ndarray, ...]:
    if kind == "uneven":
        sizes = [n_rows, *rng.integers(8, 30, rng.integers(1, 4))]
        return make_blobs(sizes, cluster_std=rng.uniform(0.6, 1.5), random_state=seed)
    n_features, k, spread = rng.integers(2, 4), rng.integers(2, 9), rng.uniform(0.8, 2)
    X, y = make_blobs(n_rows, n_features, centers=k, cluster_std=spread, random_state=seed)
    return (X @ rng.normal(size=(n_features, n_features)) if kind == "stretched" else X), y
