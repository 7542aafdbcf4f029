"""Labelled sets on which to try the graph estimators' count: made ones, and parts of real ones."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from benchmarks.datasets import Labelled

Rng = np.random.Generator


def _log_uniform(rng: Rng, low: float, high: float) -> int:
    return int(low * (high / low) ** rng.random())


def some_classes(data: Labelled, rng: Rng) -> Labelled:
    """Return 150 to 2,000 rows, of a random number of the classes."""
    classes = rng.permutation(data.n_classes)[: max(2, int(data.n_classes ** rng.uniform(0.4, 1)))]
    rows = rng.permutation(np.flatnonzero(np.isin(data.y, classes)))[: _log_uniform(rng, 150, 2000)]
    return Labelled(data.X[rows], np.unique(data.y[rows], return_inverse=True)[1])


def gaussians(rng: Rng) -> Labelled:
    """Return 2 to 30 Gaussians of unlike size and spread, of which the closest may touch."""
    count, n_features = _log_uniform(rng, 2, 30), rng.choice([3, 5, 10, 30, 100])
    sizes = _log_uniform(rng, 12, 250) * np.geomspace(1, rng.choice([1, 3, 8]), count)
    y = np.repeat(range(count), np.maximum(sizes * min(1, 2500 / sizes.sum()), 10).astype(int))
    centers = rng.normal(size=(count, n_features))
    centers *= rng.uniform(4, 9) * (n_features / 5) ** 0.15 / pdist(centers).min()
    noise = rng.normal(size=(len(y), n_features)) * rng.uniform(0.7, 1.2, count)[y, None]
    return Labelled(centers[y] + noise, y)


def _shape(rng: Rng, n_rows: int) -> np.ndarray:
    """Return a blob, a streak, a box, an arc or a ring as complex numbers, turned at random."""
    noise, along = rng.normal(size=(n_rows, 2)), rng.random(n_rows)
    kinds = [
        noise @ [0.35, 0.35j],
        noise @ [0.6, 0.2j],
        (rng.random((n_rows, 2)) * rng.uniform(0.6, 2, 2)) @ [1, 1j],
        np.exp(3.5j * along) + noise @ [0.07, 0.07j],
        np.exp(2j * np.pi * along) + noise @ [0.05, 0.05j],
    ]
    return kinds[rng.integers(len(kinds))] * np.exp(2j * np.pi * rng.random())


def plane_shapes(rng: Rng) -> Labelled:
    """Return up to 8 shapes that barely touch, and a third of the time some uniform noise."""
    count, gap, size = rng.integers(2, 9), rng.choice([0.15, 0.3, 0.6]), _log_uniform(rng, 45, 250)
    parts: list[np.ndarray] = []
    for _ in range(400):
        shape = _shape(rng, int(size * rng.uniform(0.6, 2)))
        part = np.c_[shape.real, shape.imag] + 2 * count**0.5 * rng.random(2)
        if not parts or np.quantile(KDTree(np.vstack(parts)).query(part)[0], 0.02) > gap:
            parts.append(part)
        if len(parts) == count:
            break
    X, y = np.vstack(parts), np.repeat(range(len(parts)), list(map(len, parts)))
    noise = rng.uniform(X.min(axis=0), X.max(axis=0), (int(len(y) * rng.choice([0, 0, 0.05])), 2))
    return Labelled(np.r_[X, noise], np.r_[y, np.full(len(noise), -1)])


def communities(rng: Rng) -> Labelled:
    """Return a degree-corrected block model, with 10% to 45% of its edges drawn at random."""
    count = _log_uniform(rng, 2, 27)
    n_nodes = max(_log_uniform(rng, 90, 1800), 20 * count)
    shares = np.geomspace(1, rng.choice([1, 4, 10]), count)
    y = np.unique(rng.choice(count, n_nodes, p=shares / shares.sum()), return_inverse=True)[1]
    pulls = rng.pareto(2.5, n_nodes) + 1
    ends = rng.choice(n_nodes, (2, int(n_nodes * rng.uniform(2.5, 10))), p=pulls / pulls.sum())
    is_inner = rng.random(ends.shape[1]) > rng.uniform(0.1, 0.45)
    for block in range(y.max() + 1):
        edges, chances = is_inner & (y[ends[0]] == block), pulls * (y == block)
        ends[1, edges] = rng.choice(n_nodes, edges.sum(), p=chances / chances.sum())
    W = sparse.csr_array((1.0 * (ends[0] != ends[1]), tuple(ends)), (n_nodes, n_nodes))
    return Labelled(1.0 * (W + W.T > 0), y)
