"""Which combinations of terms are zero, as far as the input's precision can tell.

The test is our own. A combination is a quadratic q of the features. It counts as zero if rounding
the features could change it, to first order, by as much as its own size over the rows.
"""

import math
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from skclust._core.public import warn
from skclust.regression.design import term_positions
from skclust.regression.householder import triangularise
from skclust.regression.tsqr import Factor

# For the factorisation's own rounding. It does not grow with the rows, so that weights equal
# repeated rows.
RANK_TOLERANCE = 1e-12
MAX_ROUNDING = 5e-3  # Of a feature's spread. Coarser values, such as float16 years, count as exact.
ARITHMETIC_ERRORS = 16  # In epsilons: allows for some arithmetic before the data came here.
EPSILON = float(np.finfo(np.float64).eps)
_COARSE_TYPES = {  # As NumPy's codes, and as the names in frames and Arrow tables.
    **dict.fromkeys(["f", "float32", "float"], 2.0**-23),
    **dict.fromkeys(["e", "float16", "halffloat"], 2.0**-10),
}


def machine_epsilons(X: Any) -> np.ndarray:
    """Return the relative precision of each column, or one for all, from the dtypes."""
    if isinstance(X, np.ndarray):
        return np.array([_COARSE_TYPES.get(X.dtype.char, EPSILON)])
    if hasattr(X, "column_names"):  # pyarrow
        dtypes = X.schema.types
    else:
        dtypes = X.dtypes if hasattr(X, "dtypes") else [getattr(X, "dtype", None)]
    names = (str(dtype).lower().removesuffix("[pyarrow]") for dtype in dtypes)
    return np.array([_COARSE_TYPES.get(name, EPSILON) for name in names])


def lost_in_rounding(factor: Factor, epsilons: np.ndarray, first: int, q: np.ndarray) -> list[int]:
    """Return which rows count as zero. Each is a q of size 1, in the terms from ``first`` on."""
    doubtful = np.flatnonzero(~(np.linalg.norm(q, axis=1) < 0.5 / MAX_ROUNDING))
    sizes = np.linalg.norm(rounding_errors(factor, epsilons, first, q[doubtful]), axis=1)
    return doubtful[~(sizes < 1)].tolist()


def independent_terms(factor: Factor, epsilons: np.ndarray, first: int) -> np.ndarray:
    """Return the terms from ``first`` on that are no combination of earlier ones."""
    if factor.n_features == 1:  # The distinct values give the rank in exact arithmetic.
        *_, low, high, n_distinct = factor.scaling.item(0)
        is_zero_lost = first and n_distinct < 3 and 0 in (low, high)  # With no constant term.
        return np.arange(first, 3)[: int(n_distinct) - is_zero_lost]
    return independent_among(factor, epsilons, np.arange(first, factor.n_terms))


def independent_among(factor: Factor, epsilons: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Return those of some terms, in any order, that are no combination of earlier ones.

    Each term is stacked on its rounding errors, and those columns are made orthonormal in order.
    What is left of a dependent term then lies in the errors, and does not disturb later terms.
    """
    columns = factor.matrix[:, terms].T
    errors = rounding_errors(factor, epsilons, 0, np.eye(factor.n_terms)[terms])
    R, _ = triangularise(np.hstack([columns, errors]), len(terms))
    return terms[np.square(solve_triangular(R, columns, "T")).sum(axis=1) > 0.5]


def warn_of_low_rank(factor: Factor, dropped: list[int], rank: int, names: np.ndarray) -> None:
    """Name the cause. Terms that constant or two-valued columns always lose get no warning."""
    features, start = factor.scaling[: factor.n_features], f"The design has rank {rank}"
    natural = term_positions(len(features))[1:][features["n_distinct"] < 3]
    if not dropped:
        warn(
            f"{start}: there are fewer rows than terms, or nearly dependent terms. The "
            "coefficients are one of many least-squares solutions: add rows, or set alpha='auto'."
        )
    elif len(features) == 1 and (features["low"][0], features["high"][0]) != (0, 1):
        warn(f"{start}: a quadratic needs three distinct values, and {names[0]!r} has fewer.")
    elif others := names[np.setdiff1d(dropped, natural) - 1].tolist():
        listed = ", ".join(map(repr, others[:10])) + ", ..." * (len(others) > 10)
        warn(f"{start}: terms linearly dependent on earlier ones get coefficient 0: {listed}.")


def rounding_errors(factor: Factor, epsilons: np.ndarray, first: int, q: np.ndarray) -> np.ndarray:
    """Map each row q, linearly, to a vector as long as the change that rounding could make in q."""
    d, features = factor.n_features, factor.scaling[: factor.n_features]
    norms = np.linalg.norm(factor.matrix[:, first : factor.n_terms], axis=0).clip(1)
    # One huge weight shrinks a feature's scale, but not the spread that its values resolve.
    least = (features["high"] - features["low"]) / math.sqrt(2 * factor.n_rows)
    spreads = np.maximum(features["scale"], least)
    offsets = np.abs(features["center"]) / np.where(spreads > 0, spreads, np.inf)
    errors = epsilons * (ARITHMETIC_ERRORS + 2 * offsets)
    coarse = 1 + np.flatnonzero(errors > RANK_TOLERANCE / 10)
    # The derivative of q by a feature is a linear function, whose size the linear terms give.
    derivatives = q[:, term_positions(d)[coarse] - first] * (1 + np.eye(d + 1)[coarse])
    linear: Any = np.linalg.qr(factor.matrix[:, : d + 1], mode="r")
    changes = derivatives * errors[coarse - 1, None].clip(max=MAX_ROUNDING) @ linear.T
    return np.hstack([RANK_TOLERANCE * norms * q, *changes.swapaxes(0, 1)])
