"""Prices that keep their digits beside a far outlier.

A cluster that holds a far outlier has a far centre, and draws ordinary rows only at a huge
discount. Beside it, float64 would lose the small differences between the other prices. So a price
is a sum: a *coarse* part, which clusters of about the same price share exactly, and a *fine* part.
On ordinary data every coarse part is zero.
"""

from typing import NamedTuple

import numpy as np

from skclust._core import tuning
from skclust._core.distances import TILE_VALUES, squared_distances
from skclust._core.tables import take_rows
from skclust._core.validation import Points
from skclust.kmeans.assign import assigned_distances
from skclust.kmeans.balanced.transport import Quotas

TIE = 1e-12  # Costs are tied if they differ by this fraction of the squared distances.
_ILLEGIBLE = 1e11  # In squared distances between near rows. A larger price has too few digits.


class Prices(NamedTuple):
    """What each cluster adds to a row's squared distance. The middle price is about zero."""

    coarse: np.ndarray
    fine: np.ndarray
    # The price of a cluster that no limit binds.
    free_coarse: float = 0.0
    free_fine: float = 0.0

    @staticmethod
    def plain(values: np.ndarray) -> "Prices":
        return Prices(np.zeros(len(values)), values)

    def duals(self) -> np.ndarray:
        """Return each price less the free one. Only a cluster at a limit has any but zero."""
        return (self.coarse - self.free_coarse) + (self.fine - self.free_fine)

    def raised(self, rises: np.ndarray, quotas: Quotas) -> "Prices":
        """Add the clusters' rises and the hub's, which is that of the free price."""
        fine = self.fine + rises[:-1]
        middle = np.sort(fine)[len(fine) // 2]
        if quotas.low == quotas.high:  # The hub is idle.
            return Prices(self.coarse, fine - middle)
        free_fine = self.free_fine + rises[-1] - middle
        prices = self._replace(fine=fine - middle, free_fine=free_fine)
        # Rounding must leave no cluster a dual that its size does not bear out.
        is_free = np.where(prices.duals() > 0, quotas.high, quotas.low) != quotas.sizes
        prices.fine[is_free] = free_fine + (self.free_coarse - self.coarse[is_free])
        return prices

    def regrouped(self, last_rise: float, largest_rise: float) -> "Prices":
        """Return only coarse parts, which are equal where the prices are close.

        Prices are close if the last rise's rounding hides their gap, or a rise can easily span it.
        """
        values = np.append(self.coarse + self.fine, self.free_coarse + self.free_fine)
        ordered = np.sort(values)
        gaps = np.diff(ordered, prepend=-np.inf)
        levels = ordered[gaps > 1e-14 * (last_rise + abs(ordered)) + 1e-3 * largest_rise]
        groups = levels.searchsorted(values, "right") - 1
        coarse = levels[groups] - levels[np.bincount(groups[:-1]).argmax()]
        return Prices(coarse[:-1], np.zeros_like(self.fine), coarse[-1])

    def for_new_rows(self, near_distance: float, largest_rise: float) -> "Prices":
        """Return the prices that a model keeps."""
        prices = self
        if abs(self.free_coarse) > _ILLEGIBLE * near_distance:  # It would cost `duals` its digits.
            prices = Prices(self.coarse, self.fine)
        if abs(self.fine).max() > largest_rise:
            # Rounding hides the far clusters' prices, and one too low would draw every row.
            prices = prices._replace(coarse=prices.coarse + TIE * abs(prices.coarse))
        return prices


def unpriced_costs(X: Points, centers: np.ndarray, prices: Prices) -> np.ndarray:
    """Return each row's costs before the fine prices, with no bit that depends on other rows.

    With coarse prices, costs count from that of the nearest centre, so that rivals' are small.
    """
    if isinstance(X, np.ndarray) and not tuning.fuse_distances(X.shape[1]):
        # A matrix product rounds a row differently in another batch.
        first = np.zeros(len(X), np.int32)
        costs = np.column_stack([assigned_distances(X, center[None], first) for center in centers])
    else:
        costs = squared_distances(X, centers)
    if prices.coarse.any():
        nearest = costs.argmin(axis=1)
        costs += prices.coarse - prices.coarse[nearest, None]  # The huge terms cancel first.
        costs -= costs[np.arange(len(costs)), nearest, None]
    return costs


def cheapest(X: Points, rows: np.ndarray, centers: np.ndarray, prices: Prices) -> np.ndarray:
    """Return some rows' cheapest clusters, the lowest among ties."""
    labels, step = np.empty(len(rows), np.int32), 1 + 16 * TILE_VALUES // sum(centers.shape)
    for at in range(0, len(rows), step):
        costs = unpriced_costs(take_rows(X, rows[at : at + step]), centers, prices)
        errors = TIE * abs(costs)
        costs += prices.fine
        is_tied = costs - errors <= (costs + errors).min(axis=1, keepdims=True)
        labels[at : at + step] = is_tied.argmax(axis=1)
    return labels
