"""Each special path of the neighbour search and single linkage, against the call without it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks import datasets
from benchmarks.case import Case
from benchmarks.suites._forcing import forced
from skclust import SingleLinkage
from skclust._core.neighbors import nearest_neighbors


def gaussian(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=shape)


INPUTS: dict[str, Callable[[], Any]] = {
    "150 x 4": partial(gaussian, 150, 4),
    "200,000 x 1": partial(gaussian, 200_000, 1),
    "20,000 x 3": partial(gaussian, 20_000, 3),
    "a 40 x 40 x 40 grid": lambda: np.argwhere(np.ones((40, 40, 40))).astype(float),
    "5,000 x 40": partial(gaussian, 5000, 40),
    "a sheet in 64 features": lambda: np.sin(gaussian(30_000, 2) @ gaussian(2, 64)),
    "tight clumps": lambda: gaussian(5, 128).repeat(1000, axis=0) + 1e-6 * gaussian(5000, 128),
    "5,000 MNIST rows": lambda: datasets.mnist(np.float32).X[:5000],
    "2,000 x 16": lambda: np.abs(gaussian(2000, 16)),
    "a dense matrix stored as sparse": lambda: sparse.csr_array(np.abs(gaussian(2000, 16))),
}


def fit(X: Any, metric: str = "euclidean") -> Any:
    return SingleLinkage(10, metric=metric).fit(X)


def own(X: Any) -> Any:
    return nearest_neighbors(X, 20)


def new(X: Any) -> Any:
    return nearest_neighbors(X, 1, X + 0.01)


ratios = partial(fit, metric="braycurtis")
# The path, its input, the call, and the switch and setting that turn it off.
PATHS: list[tuple[str, str, Callable[[Any], Any], str, Any]] = [
    ("k-d tree", "20,000 x 3", own, "euclidean_search", "screen"),
    ("int16 screen", "5,000 MNIST rows", own, "euclidean_search", "tree"),
    ("trial that keeps a tree", "a sheet in 64 features", own, "tree_trial", False),
    ("trial that drops a tree", "5,000 x 40", own, "tree_trial", False),
    ("shortlists", "5,000 MNIST rows", own, "int16_shortlists", False),
    ("clumps", "tight clumps", own, "clump_splitting", False),
    ("sorted queries", "20,000 x 3", new, "query_sorting", False),
    ("change of layout", "a dense matrix stored as sparse", own, "neighbor_layout", "sparse"),
    ("adjacent cells", "a 40 x 40 x 40 grid", fit, "spanning_by_grid", False),
    ("Prim", "150 x 4", fit, "spanning_method", "boruvka"),
    ("one feature by a sort", "200,000 x 1", fit, "spanning_by_sort", False),
    ("edges by leading bits", "200,000 x 1", fit, "edge_sort", "lexsort"),
    ("compiled ratios", "2,000 x 16", ratios, "compiled_ratios", False),
    ("dense pairs", "a dense matrix stored as sparse", ratios, "pairwise_layout", "sparse"),
]


def cases() -> Iterator[Case]:
    for title, name, call, switch, path in PATHS:
        peers = {"without": partial(forced, switch, path, call)}
        yield Case("paths: linkage", f"{title}, on {name}", INPUTS[name], call, peers)
