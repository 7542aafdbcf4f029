"""Each special path of the regression against the same fit without it."""

from collections.abc import Iterator
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.case import Case
from benchmarks.suites._forcing import forced
from benchmarks.suites.regression import Problem, fit_ours, problem
from skclust.regression import gram

# The path, its input, and the switch and setting that turn it off.
PATHS: list[tuple[str, Any, str, object]] = [
    ("Gram factor", (50_000, 20), "design_factorisation", "householder"),
    ("principal axes", (50_000, 20, "correlated"), "rotate_features", False),
    ("solve by QR", (10_000, 40), "least_squares", "svd"),
    ("one kernel", (100, 1), "one_kernel_regression", False),
    ("one kernel", (100, 3), "one_kernel_regression", False),
]


def add_all_products(terms: np.ndarray, _: np.ndarray, products: np.ndarray) -> None:
    products[: len(terms)] += terms @ terms.T


def fit_with_gram_by_blas(data: Problem) -> object:
    """No switch leads here, since it is never the faster way."""
    with patch.multiple(gram, add_moments=add_all_products, copy_moments=lambda *_: None):
        return fit_ours(data)


def cases() -> Iterator[Case]:
    for title, shape, switch, path in PATHS:
        name, peers = f"{title}, on {shape}", {"without": partial(forced, switch, path, fit_ours)}
        yield Case("paths: regression", name, partial(problem, *shape), fit_ours, peers)
    data, by_blas = partial(problem, 50_000, 20), {"without": fit_with_gram_by_blas}
    yield Case("paths: regression", "fourth moments, on (50000, 20)", data, fit_ours, by_blas)
