"""The assignment step under size limits: each row takes the least squared distance plus price.

Prices and distance bounds last from one iteration to the next, so that only the rows near a border
are measured. ``transport`` gets their *offers*: the moves to other clusters whose extra cost is
under a threshold, the *reach*. If those cannot meet the limits, the reach grows.
"""

import math
from itertools import chain
from typing import Any

import numpy as np

from skclust._core import vectors as simd
from skclust._core.compilation import kernel, subkernel
from skclust._core.distances import Targets, squared_distances
from skclust._core.threads import map_chunks
from skclust._core.validation import Points
from skclust._core.vectors import DOUBLE_LANES
from skclust.kmeans.assign import center_drifts
from skclust.kmeans.balanced.transport import Offers, central_prices, move_rows, quotas_and_excess
from skclust.kmeans.seeding.coreset import take_rows

_TIE = 1e-12
THINNING = 8  # From the rows to a sample that estimates their prices or their centres.
_SAFETY = 3  # Prices are expected to change by at most this many times their last change.
_DECAY = 0.6  # That forecast shrinks by this factor in each iteration.
_CHEAP_OFFERS = 64  # This many offers for each cluster cost less than a failed search.
_PROBES = 128  # The sample size for estimating the number of offers.


def scaled_limits(low: float, high: float, n_rows: int, n_clusters: int) -> tuple[int, int]:
    """Return counts for limits that are fractions, widened as far as these rows need."""
    low, high = math.ceil(low * n_rows * (1 - 1e-14)), math.floor(high * n_rows * (1 + 1e-14))
    return min(low, n_rows // n_clusters), max(high, -(-n_rows // n_clusters))


class PricedAssignment:
    """The cheapest labels that give every cluster from ``low`` to ``high`` rows."""

    def __init__(self, X: Points, prices: np.ndarray, low: int, high: int) -> None:
        self.X, self.prices, self._limits = X, prices, (low, high)
        self.labels = np.zeros(X.shape[0], np.int32)
        # For each row, an upper bound on its cost with price, and a lower bound on any other.
        self._bounds, self._bounded_prices = np.full((2, X.shape[0]), np.nan), prices
        self._centers = np.empty(0)
        # For each pair of clusters, how far apart their prices are expected to move at most.
        self._forecast = np.zeros((len(prices),) * 2)

    def update(self, centers: np.ndarray) -> np.ndarray:
        """Return the labels for these float64 centres. The next update overwrites them."""
        if centers is self._centers:
            return self.labels
        rows, offers = self._measure(centers, self._reach(centers), relabel=True)
        sizes, excess = self._count()
        # A sample's prices leave an excess of about its sampling error.
        if excess > 2 * (error := math.isqrt(THINNING * len(self.labels) * len(centers))):
            sample = self.thinned()
            sample.update(centers)
            self.prices, self._forecast = sample.prices, 0 * self._forecast
            rows, offers = self._measure(centers, self._reach(centers, error // 2), relabel=True)
            sizes, excess = self._count()
        before, n_failures, self._forecast = self.prices, 0, _DECAY * self._forecast
        while excess:
            self.prices, excess = move_rows(offers, sizes, self.prices, *self._limits)
            self._bounds[:, rows[offers.labels != self.labels[rows]]] = np.nan
            self.labels[rows], rises = offers.labels, self.prices - before
            self._forecast = np.maximum(self._forecast, _SAFETY * abs(rises[:, None] - rises))
            if excess:
                n_failures += 1
                reach = self._reach(centers, excess, n_failures)
                rows, offers = self._measure(centers, reach, relabel=False)
        return self.labels

    def relabel(self, centers: np.ndarray) -> np.ndarray:
        """Give each row its cheapest cluster at the present prices, whatever the limits."""
        self._measure(centers, self._forecast, relabel=True)
        return self.labels

    def final_prices(self) -> np.ndarray:
        """Return prices at which each row chooses its label, unless equal rows are split."""
        if not self.prices.any():
            return self.prices
        least = _quantile(self._probe(self._centers, _PROBES)[1], 1 / 64)
        reach = np.full_like(self._forecast, least)
        offers = self._measure(self._centers, reach, relabel=False)[1]
        return central_prices(offers, self._count()[0], self.prices, *self._limits)

    def thinned(self) -> "PricedAssignment":
        """Return the same problem on a fixed sample of the rows."""
        (low, high), n_rows = self._limits, len(self.labels)
        rows = _spread_rows(n_rows, n_rows // THINNING)
        limits = scaled_limits(low / n_rows, high / n_rows, len(rows), len(self.prices))
        return PricedAssignment(take_rows(self.X, rows), self.prices, *limits)

    def _count(self) -> tuple[np.ndarray, int]:
        sizes = np.bincount(self.labels, minlength=len(self.prices))
        return sizes, int(abs(quotas_and_excess(sizes, self.prices, *self._limits)[1]).sum()) // 2

    def _reach(self, centers: np.ndarray, excess: int = 0, n_failures: int = 0) -> np.ndarray:
        """Return for each pair of clusters the extra cost up to which a move is offered.

        It is the forecast of the prices' change. If that fails twice or gives too many offers,
        each pair gets an equal number of offers instead.
        """
        n_rows, n_clusters = len(self.labels), len(centers)
        budget = max(1, _CHEAP_OFFERS * n_clusters / n_rows) * 1.3**n_failures  # For each row.
        labels, extras = self._probe(centers, _PROBES)
        reach = self._forecast + _quantile(extras, min(1 / 64 + 8 * excess / n_rows, 1 / 2))
        fits = np.count_nonzero(extras < reach[labels]) <= budget * len(labels)
        if fits and n_failures < 2:
            return reach
        if n_clusters**3 > 2 * n_rows:  # Too many pairs to probe each.
            reach = reach + reach.max(axis=1, keepdims=True) * (n_failures > 0)
            return reach * _quantile(extras / reach[labels], budget)
        even = np.full_like(reach, _quantile(extras, budget * n_clusters))
        labels, extras = self._probe(centers, n_rows // n_clusters)
        rank = int(budget * max(len(labels) / 2, 4 * excess) / n_clusters**2)
        for cluster, line in enumerate(even):
            if len(own := extras[labels == cluster]) > rank:
                np.fmin(line, np.partition(own, rank, axis=0)[rank], out=line)
        return np.maximum(reach, even) if fits else even

    def _probe(self, centers: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return some rows' cheapest clusters, and the extra cost of each other, NaN for a tie."""
        rows = _spread_rows(len(self.labels), min(count, len(self.labels)))
        costs = squared_distances(take_rows(self.X, rows), centers) + self.prices
        extras = costs - costs.min(axis=1, keepdims=True)
        return costs.argmin(axis=1), np.where(extras > _TIE * abs(costs), extras, np.nan)

    def _measure(
        self, centers: np.ndarray, reach: np.ndarray, *, relabel: bool
    ) -> tuple[np.ndarray, Offers]:
        """Measure the rows that may have a rival within reach, and return those that have."""
        drifts = center_drifts(self._centers if len(self._centers) else centers, centers)
        change = drifts, self._bounded_prices, self.prices - self._bounded_prices, reach.max(axis=1)
        targets, padding = Targets(centers, self.X), -len(centers) % DOUBLE_LANES
        prices = np.concatenate([self.prices, [np.inf] * padding])
        self._centers, self._bounded_prices = centers, self.prices

        def measure_chunk(start: int, stop: int) -> list[Any]:
            rows, parts = np.empty(stop - start, np.intp), []
            rows = rows[: _update_bounds(self.labels, self._bounds, *change, start, rows)]
            tile = np.empty((min(targets.tile_rows, len(rows)), len(centers)))
            counts, clusters = np.empty(len(tile), np.intp), np.empty(tile.size, np.int32)
            for at in range(0, len(rows) or 1, targets.tile_rows):
                some = rows[at : at + targets.tile_rows]
                if len(rows) == stop - start:
                    targets.fill(self.X, start + at, tile[: len(some)])
                else:
                    targets.fill(take_rows(self.X, some), 0, tile[: len(some)])
                state = prices, reach, relabel, self.labels, self._bounds
                kept, found = _rank(tile, some, *state, counts, clusters)
                offered = counts[:kept], clusters[:found], tile.ravel()[:found]
                parts.append([some[:kept], *(np.copy(values) for values in offered)])
            return parts

        chunks = map_chunks(measure_chunk, len(self.labels), targets.nanoseconds_per_row / 4)
        rows, counts, clusters, costs = map(np.concatenate, zip(*chain.from_iterable(chunks)))
        starts = np.concatenate([[0], counts.cumsum()])
        return rows, Offers(self.labels[rows], starts, clusters, costs, reach)


def _quantile(extras: np.ndarray, offers_per_row: float) -> float:
    """Return the extra cost that gives about this many offers for each row, ignoring ties."""
    known, rank = extras[extras > 0], int(offers_per_row * len(extras))
    if rank < len(known):
        return float(np.partition(known, rank)[rank])
    return (1 + offers_per_row) * known.max(initial=0) or 1.0


def _spread_rows(n_rows: int, count: int) -> np.ndarray:
    """Return a row from each of ``count`` equal runs, at offsets that follow no period."""
    starts = np.arange(count + 1) * n_rows // count
    return starts[:-1] + (np.arange(count) * (5**0.5 / 2) % 1 * np.diff(starts)).astype(np.intp)


@kernel
def _update_bounds(
    labels: np.ndarray,
    bounds: np.ndarray,
    drifts: np.ndarray,
    prices: np.ndarray,
    rises: np.ndarray,
    reach: np.ndarray,
    start: int,
    rows: np.ndarray,
) -> int:
    """Allow for the centres' drifts and the prices' rises. List the rows that may have offers."""
    farthest, cheapest, least_rise, count = max(drifts), min(prices), min(rises), 0
    for row in range(start, start + len(rows)):
        label, own, rival = np.uint32(labels[row]), bounds[0, row], bounds[1, row]
        own += drifts[label] * (2 * math.sqrt(abs(own - prices[label])) + drifts[label])
        rival -= farthest * 2 * math.sqrt(abs(rival - cheapest))
        bounds[0, row], bounds[1, row], rows[count] = own + rises[label], rival + least_rise, row
        count += not bounds[1, row] - bounds[0, row] > reach[label]  # NaN stands for unknown.
    return count


@kernel
def _rank(
    costs: np.ndarray,
    rows: np.ndarray,
    prices: np.ndarray,
    reach: np.ndarray,
    relabel: bool,
    labels: np.ndarray,
    bounds: np.ndarray,
    counts: np.ndarray,
    clusters: np.ndarray,
) -> tuple[int, int]:
    """Label and bound some rows. Overwrite ``rows`` and ``costs`` with the offers found."""
    kept, found, n_clusters = 0, 0, len(reach)
    for line, row in enumerate(rows):
        least = second = simd.splat(np.inf, DOUBLE_LANES)
        for at in range(0, n_clusters, DOUBLE_LANES):
            cost = _priced(costs, line, prices, at)
            second = simd.minimum(simd.maximum(least, cost), second)
            least = simd.minimum(cost, least)
        best, label = simd.min_lanes(least), np.intp(labels[row])
        tied = best + _TIE * abs(best)
        if relabel and costs[line, label] + prices[label] > tied:  # A tied row stays.
            for at in range(len(prices) - DOUBLE_LANES, -1, -DOUBLE_LANES):
                cheap = simd.mask_bits(_priced(costs, line, prices, at) <= tied)
                label = at + simd.lowest_bit(cheap) if cheap else label
        own, first = costs[line, label] + prices[label], found
        is_own_lane = simd.lane_numbers(DOUBLE_LANES) == label % DOUBLE_LANES
        labels[row], bounds[0, row] = label, own
        bounds[1, row] = simd.min_lanes(simd.select(is_own_lane, second, least)) - (own - best)
        for at in range(0, n_clusters, DOUBLE_LANES):
            limits = simd.load_first(reach, (label, at), DOUBLE_LANES, n_clusters - at)
            near = simd.mask_bits(_priced(costs, line, prices, at) - own < limits)
            while near:
                cluster = at + simd.lowest_bit(near)
                costs.flat[found] = max(costs[line, cluster] + prices[cluster] - own, 0.0)
                clusters[found], found, near = cluster, found + 1, near & (near - 1)
        rows[kept], counts[kept] = row, found - first
        kept, found = (kept + 1, found) if found > first + 1 else (kept, first)
    return kept, found


@subkernel
def _priced(costs: np.ndarray, line: int, prices: np.ndarray, at: int) -> Any:
    cost = simd.load_first(costs, (line, at), DOUBLE_LANES, costs.shape[1] - at)
    return cost + simd.load(prices, at, DOUBLE_LANES)
