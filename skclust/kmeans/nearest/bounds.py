"""What the searches with bounds share: how far the centres drifted, and what that costs a row.

A row's margin is how much nearer its centre is than the next, at least. It shrinks by its own
centre's drift and the largest of the others' (Hamerly's bound). While it lasts, the label stands.
"""

import math
from typing import Any

import numpy as np

from skclust._core.compilation import kernel, subkernel
from skclust._core.memory import aligned_zeros
from skclust._core.rows import squared_distance
from skclust._core.vectors import LANES, load, load_first, permute, round_up, select, store

SHRINK = 1 - 2**-22  # Keeps a float32 lower bound below the truth as it is updated.


def drifts_between(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return the distance that each float64 centre has moved."""
    drifts = np.empty(len(after))
    _measure_drifts(before, after, drifts)
    return drifts


@kernel
def _measure_drifts(before: np.ndarray, after: np.ndarray, drifts: np.ndarray) -> None:
    for center in range(len(drifts)):
        drifts[center] = math.sqrt(squared_distance(before, center, after, center))


@subkernel
def fill_losses(drifts: np.ndarray, scale: float, losses: np.ndarray) -> None:
    """Write the margin that each cluster's rows lose."""
    largest = second = 0.0
    for drift in drifts:
        largest, second = max(largest, drift), max(second, min(largest, drift))
    for center in range(len(drifts)):
        rival = second if drifts[center] == largest else largest
        losses[center] = (drifts[center] + rival) * scale / SHRINK


@subkernel
def spend_margins(margins: np.ndarray, labels: np.ndarray, losses: np.ndarray, at: int) -> Any:
    """Charge a vector of rows for the drift, and say which have no margin left."""
    loss = look_up(losses, load_first(labels, at, LANES, len(labels) - at))
    margin = load(margins, at, LANES) * SHRINK - loss
    store(margins, at, margin)
    return margin <= 0


def no_margins(n_rows: int) -> np.ndarray:
    """Return the margins of rows that were never searched, padded with rows that never will be."""
    margins = aligned_zeros((round_up(n_rows, LANES),), np.float32)
    margins[n_rows:] = np.inf
    return margins


@subkernel
def look_up(table: np.ndarray, indices: Any) -> Any:
    """Return ``table[indices]`` from registers. The table is a whole number of vectors."""
    values = permute(load(table, 0, LANES), indices)
    for at in range(LANES, len(table), LANES):
        values = select(indices >= at, permute(load(table, at, LANES), indices), values)
    return values
