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
from skclust._core.tables import take_rows
from skclust._core.threads import map_chunks
from skclust._core.vectors import DOUBLE_LANES
from skclust.kmeans.assign import center_drifts
from skclust.kmeans.balanced.loads import Load, Shares, no_shares
from skclust.kmeans.balanced.prices import TIE, Prices, cheapest, unpriced_costs
from skclust.kmeans.balanced.transport import (
    Offers,
    Quotas,
    central_rises,
    move_weight,
    quotas_for,
)

THINNING = 8  # From the rows to a sample that estimates their prices or their centres.
_SAFETY = 3  # Prices are expected to change by at most this many times their last change.
_DECAY = 0.6  # That forecast shrinks by this factor in each iteration.
_CHEAP_OFFERS = 64  # This many offers for each cluster cost less than a failed search.
_PROBES = 128  # The sample size for estimating the number of offers.
_LARGEST_RISE = 1e8  # In squared distances between near rows. A larger one costs too many digits.
_MOST_SOLUTIONS = 4  # For one set of centres. Each gains about 14 digits on the last.
_DOUBT = 1e-9  # Distances from a matrix product keep ten digits.


class PricedAssignment:
    """The cheapest division of the rows that keeps every cluster's weight within the limits."""

    def __init__(self, load: Load, prices: Prices) -> None:
        self.load, self.prices, n_rows = load, prices, load.X.shape[0]
        self.labels, self.shares = np.zeros(n_rows, np.int32), no_shares()
        # For each row, an upper bound on its cost with price, and a lower bound on any other.
        self._bounds, self._bounded_prices = np.full((2, n_rows), np.nan), prices.fine
        self.centers = np.empty(0)
        # For each pair of clusters, how far apart their prices are expected to move at most.
        self._forecast = np.zeros((len(prices.fine),) * 2)

    def update(self, centers: np.ndarray) -> np.ndarray:
        """Return the labels for these float64 centres. The next update overwrites them."""
        if centers is self.centers:
            return self.labels
        for solutions_left in reversed(range(_MOST_SOLUTIONS)):
            rise = self._solve(centers)
            if not solutions_left or rise <= self._largest_rise:
                break
            self.prices = self.prices.regrouped(rise, self._largest_rise)
            self._forecast[:], self._bounds[:] = 0, np.nan
        return self.labels

    def relabel(self, centers: np.ndarray) -> np.ndarray:
        """Give each row its cheapest cluster, whatever the limits and the other rows."""
        self._measure(centers, self._forecast, relabel=True)
        own, rival = self._bounds
        doubtful = np.flatnonzero(rival - own <= _DOUBT * (abs(own) + abs(self.prices.fine).max()))
        self.labels[doubtful] = cheapest(self.load.X, doubtful, centers, self.prices)
        return self.labels

    def final_prices(self) -> Prices:
        """Return prices at which each row chooses its label, unless it is split."""
        if not self.prices.duals().any():
            return self.prices
        least = _quantile(self._probe(self.centers, _PROBES)[1], 1 / 64)
        offers = self._measure(self.centers, np.full_like(self._forecast, least), relabel=False)[1]
        ties, quotas = (self.labels[self.shares.rows], self.shares.clusters), self._quotas()
        prices = self.prices.raised(central_rises(offers, quotas, ties), quotas)
        return prices.for_new_rows(self.load.near_distance, self._largest_rise)

    def thinned(self) -> "PricedAssignment":
        """Return the same problem on a fixed sample of the rows."""
        return PricedAssignment(self.load.sample(len(self.labels) // THINNING), self.prices)

    @property
    def _largest_rise(self) -> float:
        return _LARGEST_RISE * self.load.near_distance

    def _solve(self, centers: np.ndarray) -> float:
        """Find the best division. Return the largest number that a fine price had to hold."""
        # A row that was split will be split again, which moves much weight but few rows.
        split_weight, self.shares = int(self.shares.weights.sum()), no_shares()
        rows, offers = self._measure(centers, self._reach(centers), relabel=True)
        quotas = self._quotas()
        # A sample's prices leave an excess of about its sampling error.
        error = math.isqrt(THINNING * len(self.labels) * len(centers))
        if quotas.misplaced() - split_weight > 2 * error * self.load.mean_weight:
            sample = self.thinned()
            sample.update(centers)
            if (sample.prices.coarse != self.prices.coarse).any():
                self._bounds[:] = np.nan
            self.prices, self._forecast[:] = sample.prices, 0
            rows, offers = self._measure(centers, self._reach(centers, error // 2), relabel=True)
            quotas = self._quotas()
        before, largest, n_failures = self.prices.fine, 0.0, 0
        self._forecast *= _DECAY
        while quotas.misplaced():
            rises = move_weight(offers, quotas)
            self._accept(rows, offers)
            self.prices = self.prices.raised(rises, quotas)
            largest = max(largest, rises.max())
            change = _SAFETY * (self.prices.fine - before)
            np.maximum(self._forecast, abs(change[:, None] - change), out=self._forecast)
            if excess := quotas.misplaced() / self.load.mean_weight:
                n_failures += 1
                reach = self._reach(centers, excess, n_failures)
                rows, offers = self._measure(centers, reach, relabel=False)
                self._restore_shares(rows, offers)
                quotas = self._quotas()
        return max(largest, abs(self.prices.fine).max())

    def _quotas(self) -> Quotas:
        sizes = self.load.sizes(self.labels, self.shares)
        return quotas_for(sizes, self.prices.duals(), *self.load.limits)

    def _accept(self, rows: np.ndarray, offers: Offers) -> None:
        """Take over the labels and shares of the offers."""
        held = np.flatnonzero(offers.shares)
        split_rows = rows[offers.starts.searchsorted(held, "right") - 1]
        self.shares = Shares(split_rows, offers.clusters[held], offers.shares[held])
        self._bounds[:, rows[offers.labels != self.labels[rows]]] = np.nan
        self._bounds[:, split_rows] = np.nan
        self.labels[rows] = offers.labels

    def _restore_shares(self, rows: np.ndarray, offers: Offers) -> None:
        """Write the shares into new offers. A row whose tie is lost in rounding becomes whole."""
        if len(self.shares.rows):
            n_clusters = len(offers.reach)
            offered = (rows * n_clusters).repeat(np.diff(offers.starts)) + offers.clusters
            held = self.shares.rows * n_clusters + self.shares.clusters
            places = offered.searchsorted(held)
            is_lost = np.append(offered, -1)[places] != held
            is_kept = ~np.isin(self.shares.rows, self.shares.rows[is_lost])
            self.shares = Shares(*(values[is_kept] for values in self.shares))
            offers.shares[places[is_kept]] = self.shares.weights

    def _reach(self, centers: np.ndarray, excess: float = 0, n_failures: int = 0) -> np.ndarray:
        """Return for each pair of clusters the extra cost up to which a move is offered.

        It is the forecast of the prices' change. If that fails twice or gives too many offers,
        each pair gets an equal number of offers instead. ``excess`` is in rows.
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
        rows = take_rows(self.load.X, self.load.spread_rows(count))
        if self.prices.coarse.any():
            costs = unpriced_costs(rows, centers, self.prices) + self.prices.fine
        else:
            costs = squared_distances(rows, centers) + self.prices.fine
        extras = costs - costs.min(axis=1, keepdims=True)
        return costs.argmin(axis=1), np.where(extras > TIE * abs(costs), extras, np.nan)

    def _measure(
        self, centers: np.ndarray, reach: np.ndarray, *, relabel: bool
    ) -> tuple[np.ndarray, Offers]:
        """Measure the rows that may have a rival within reach, and return those that have."""
        X, fine, has_coarse = self.load.X, self.prices.fine, self.prices.coarse.any()
        if has_coarse:  # The bounds hold only for plain squared distances.
            self._bounds[:] = np.nan
        drifts = center_drifts(self.centers if len(self.centers) else centers, centers)
        change = drifts, self._bounded_prices, fine - self._bounded_prices, reach.max(axis=1)
        targets, padding = Targets(centers, X), -len(centers) % DOUBLE_LANES
        prices = np.concatenate([fine, [np.inf] * padding])
        self.centers, self._bounded_prices = centers, fine

        def measure_chunk(start: int, stop: int) -> list[Any]:
            rows, parts = np.empty(stop - start, np.intp), []
            rows = rows[: _update_bounds(self.labels, self._bounds, *change, start, rows)]
            tile = np.empty((min(targets.tile_rows, len(rows)), len(centers)))
            counts, clusters = np.empty(len(tile), np.intp), np.empty(tile.size, np.int32)
            for at in range(0, len(rows) or 1, targets.tile_rows):
                some = rows[at : at + targets.tile_rows]
                if has_coarse:
                    tile[: len(some)] = unpriced_costs(take_rows(X, some), centers, self.prices)
                elif len(rows) == stop - start:
                    targets.fill(X, start + at, tile[: len(some)])
                else:
                    targets.fill(take_rows(X, some), 0, tile[: len(some)])
                state = prices, reach, relabel, self.labels, self._bounds
                kept, found = _rank(tile, some, *state, counts, clusters)
                offered = counts[:kept], clusters[:found], tile.ravel()[:found]
                parts.append([some[:kept], *(np.copy(values) for values in offered)])
            return parts

        chunks = map_chunks(measure_chunk, len(self.labels), targets.nanoseconds_per_row / 4)
        rows, counts, clusters, costs = map(np.concatenate, zip(*chain.from_iterable(chunks)))
        starts, shares = np.concatenate([[0], counts.cumsum()]), np.zeros(len(costs), np.int64)
        labels, weights = self.labels[rows], self.load.weights_of(rows)
        return rows, Offers(labels, weights, starts, clusters, costs, shares, reach)


def _quantile(extras: np.ndarray, offers_per_row: float) -> float:
    """Return the extra cost that gives about this many offers for each row, ignoring ties."""
    known, rank = extras[extras > 0], int(offers_per_row * len(extras))
    if rank < len(known):
        return float(np.partition(known, rank)[rank])
    return (1 + offers_per_row) * known.max(initial=0) or 1.0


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
        tied = best + TIE * abs(costs[line, label])
        if relabel and costs[line, label] + prices[label] > tied:  # A tied row stays.
            for at in range(len(prices) - DOUBLE_LANES, -1, -DOUBLE_LANES):
                cheap = simd.mask_bits(_priced(costs, line, prices, at) <= best)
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
