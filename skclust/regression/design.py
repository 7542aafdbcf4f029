"""The design matrix of a quadratic: the order of its terms, their values, and changes of variable.

With ``u = (1, x_1, ..., x_d)``, the terms are ``u_i u_j`` for ``i <= j``, row by row. That is the
order of ``PolynomialFeatures(2)``. Kernels take a *table*: some samples, transposed, with a row for
each feature, then for each target, and a last row of weights.
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy import sparse

from skclust._core import vectors as simd
from skclust._core.blocks import Block
from skclust._core.compilation import kernel

STEP = 4 * simd.DOUBLE_LANES  # Samples at a time: enough to hide the loops over the terms.


def count_terms(n_features: int) -> int:
    """Return the number of terms, the constant included."""
    return (n_features + 1) * (n_features + 2) // 2


def name_terms(features: Sequence[str]) -> list[str]:
    """Name the terms after the constant, as ``PolynomialFeatures`` does."""
    pairs = combinations_with_replacement(features, 2)
    return [*features, *(f"{a}^2" if a == b else f"{a} {b}" for a, b in pairs)]


def transposed(X: Any, start: int, stop: int) -> np.ndarray:
    """Return some rows as dense columns, without a copy where possible."""
    rows = X[start:stop]
    return rows.T if isinstance(rows, np.ndarray) else sparse.csr_array(rows).toarray().T


def read_table(block: Block, start: int, stop: int) -> np.ndarray:
    """Return a new float64 table of some of a block's rows."""
    X, weights, y, _ = block
    n_features, n_targets = X.shape[1], 0 if y is None else y.size // len(y)
    table = np.empty((n_features + n_targets + 1, stop - start))
    table[:n_features] = transposed(X, start, stop)
    table[n_features:-1] = 0 if y is None else y[start:stop].T
    table[-1] = 1.0 if weights is None else weights[start:stop]
    return table


@kernel
def write_design(table: np.ndarray, n_features: int, start: int, design: np.ndarray) -> None:
    """Fill ``design`` with the terms and then the targets, from sample ``start`` on.

    Each sample is multiplied by the root of its weight. Past the last sample come zeros. The
    width of ``design`` is a multiple of ``STEP``.
    """
    n_variables = len(table) - 1
    for to in range(0, design.shape[1], STEP):
        at, n_left = start + to, table.shape[1] - start - to
        roots = simd.square_root(simd.load_first(table, (n_variables, at), STEP, n_left))
        simd.store(design, (0, to), roots)
        row = 1
        for i in range(n_features + 1):
            u_i = simd.load(design, (i, to), STEP)
            for feature in range(max(i - 1, 0), n_features):
                u_j = simd.load_first(table, (feature, at), STEP, n_left)
                simd.store(design, (row, to), u_i * u_j)
                row += 1
        for target in range(n_features, n_variables):
            y = simd.load_first(table, (target, at), STEP, n_left)
            simd.store(design, (row, to), roots * y)
            row += 1


def build_design(table: np.ndarray, n_features: int) -> np.ndarray:
    """Return the whole design of a short table, with a row for each term and target."""
    n_samples, n_targets = table.shape[1], len(table) - 1 - n_features
    design = np.empty((count_terms(n_features) + n_targets, simd.round_up(n_samples, STEP)))
    write_design(table, n_features, 0, design)
    return design[:, :n_samples]


def terms_of(variables: np.ndarray) -> np.ndarray:
    """Return the terms of one ``u``, whose first entry is the constant's."""
    return np.outer(variables, variables)[np.triu_indices(len(variables))]


@cache
def term_positions(n_features: int) -> np.ndarray:
    """Return the symmetric table whose entry ``[i, j]`` is the position of the term ``u_i u_j``."""
    upper = np.tri(n_features + 1, dtype=np.intp).T
    positions = np.triu(upper.cumsum().reshape(upper.shape) - 1)
    return np.ascontiguousarray(np.maximum(positions, positions.T))
