"""Checks of the arguments that give a value for each row."""

from typing import Any

import numpy as np

from skclust._core.validation import check_weights, refuse_zero_weight


def positive_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """Return checked weights of which some are positive, or None."""
    weights = check_weights(sample_weight, n_rows)
    if weights is not None and not weights.any():
        refuse_zero_weight()
    return weights


def check_same_index(arguments: dict[str, Any], *, only_order: bool = False) -> None:
    """Refuse pandas objects whose indexes differ, since rows are matched by position.

    With ``only_order``, refuse only the same index in another order.
    """
    indexes = [(name, value.index) for name, value in arguments.items() if hasattr(value, "iloc")]
    for name, index in indexes[1:]:
        first_name, first = indexes[0]
        if not index.equals(first) and (not only_order or index.isin(first).all()):
            raise ValueError(
                f"{first_name} and {name} have different indexes. To match rows by index, pass "
                f"{name}.loc[{first_name}.index]; to match by position, pass {name}.to_numpy()."
            )
