"""Starting centres: k-means++, random rows, or the means of a random partition.

On many rows, k-means++ seeds a small sample, and Lloyd's algorithm converges on ever larger ones
(Newling and Fleuret, "Nested mini-batch k-means", NeurIPS 2016, nest their batches too). Few
iterations are then left for all the rows.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skclust._core.blocks import Block, Blocks
from skclust._core.tables import largest_first, take_rows
from skclust._core.threads import map_tasks
from skclust.kmeans.assign import assigned_distances, nearest_centers
from skclust.kmeans.lloyd import HardStep, Settings, descend, lloyd, unit_centers
from skclust.kmeans.partition import Partition
from skclust.kmeans.refine import refine
from skclust.kmeans.seeding.coreset import Sampler, centers_at
from skclust.kmeans.seeding.greedy import careful_seeds, greedy_seeds
from skclust.kmeans.seeding.sensitivity import select_by_sensitivity
from skclust.kmeans.statistics import Statistics, origin_of, sum_clusters

METHODS = ("k-means++", "random", "random-partition")

# The rows that seeds are chosen from: a base, and so many for each cluster. Fewer serve small data.
_FULL_SAMPLE, _LEAST_SAMPLE = (2048, 24), (256, 12)
_SAMPLED_FRACTION = 1 / 32  # Between the two. A pilot that misses fewer groups saves passes.
_CHEAP_PAIRS = 1 << 14  # Seeding this many rows times clusters is quicker than sampling them.
_GROWTH = 8  # From one nested sample to the next.
# Centres fitted on m rows have about k / m more inertia on all. An iteration that gains less than
# this fraction of that is mostly fitting the sample.
_NOISE_FRACTION = 0.02
_STREAM_SAMPLE_VALUES = 1 << 22
_TWO_LEVEL_CLUSTERS = 512
_CELL_ITERATIONS = 5


class Start(NamedTuple):
    """Where a run begins."""

    centers: np.ndarray
    partition_seed: int | None = None  # Gives ``random_labels`` the partition behind the centres.


def draw_starts(
    blocks: Blocks,
    method: str,
    n_clusters: int,
    n_starts: int,
    rng: np.random.Generator,
    settings: Settings,
) -> Iterator[Start]:
    """Yield independent starts. They share one sample of a stream."""
    if method == "random-partition":
        for seed in rng.integers(2**63, size=n_starts).tolist():
            yield Start(_partition_means(blocks, n_clusters, seed), seed)
        return
    held = blocks
    if blocks.whole is None:
        size = max(4 * _sample_size(n_clusters), _STREAM_SAMPLE_VALUES // blocks.n_features)
        held = draw_coreset(blocks, n_clusters, size, rng)

    def choose(sampler: Sampler) -> np.ndarray:
        if method == "random":
            return _random_rows(sampler, n_clusters, rng)
        if held is blocks and settings.is_sample and n_clusters >= _TWO_LEVEL_CLUSTERS:
            return _two_level(sampler, n_clusters, rng, settings)
        centers = _nested(sampler, n_clusters, rng, settings)
        if held.n_rows == blocks.n_rows:
            return centers
        brief = for_sample(settings, n_clusters, held.n_rows)  # Refining costs less than a pass.
        centers = unit_centers(centers) if settings.spherical else centers
        return refine(held, lloyd(held, centers, brief), brief, rng).centers.astype(np.float64)

    # Choose all the starts now, so that the sampler's memory is free before the first run.
    yield from [Start(choose(sampler)) for sampler in [Sampler(held)] * n_starts]


def draw_coreset(blocks: Blocks, n_rough: int, size: int, rng: np.random.Generator) -> Blocks:
    """Return about ``size`` weighted rows in memory, which miss no small, remote group."""
    sampler = Sampler(blocks, ranked=False)
    if size >= blocks.n_rows:  # With ``rng`` untouched, a stream starts as it would in memory.
        return Blocks(sampler.draw(size, np.random.default_rng(0)))
    pilot = sampler.select(_sample_size(n_rough), rng)
    return Blocks(select_by_sensitivity(sampler, pilot, n_rough, [size], rng)[0].block())


def for_sample(settings: Settings, n_clusters: int, n_rows: int) -> Settings:
    """Return settings that stop where further iterations would only fit a sample's noise."""
    return settings._replace(least_gain=_NOISE_FRACTION * n_clusters / n_rows, is_sample=True)


def random_labels(block: Block, n_clusters: int, seed: int) -> np.ndarray:
    """Give each row a random cluster."""
    rng = np.random.default_rng([seed, block.start])
    return rng.integers(n_clusters, size=block.X.shape[0], dtype=np.int32)


def _partition_means(blocks: Blocks, n_clusters: int, seed: int) -> np.ndarray:
    origin = origin_of(blocks)

    def sum_block(block: Block) -> Statistics:
        return sum_clusters(block, random_labels(block, n_clusters, seed), origin, n_clusters)

    statistics = blocks.summarise(sum_block, Statistics.merge)
    mean = origin + statistics.sums.sum(axis=0) / statistics.weights.sum()
    return statistics.means(np.tile(mean, (n_clusters, 1)))


def _random_rows(sampler: Sampler, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    X, rows, weights, *_ = sampler.select(_sample_size(n_clusters), rng)
    arrivals = np.log(rng.exponential(size=len(weights))) - np.log(weights)
    return centers_at(X, rows[np.resize(arrivals.argsort()[:n_clusters], n_clusters)])


def _nested(
    sampler: Sampler, n_clusters: int, rng: np.random.Generator, settings: Settings
) -> np.ndarray:
    """Seed on all rows if they are few, and otherwise on samples that miss no remote group."""
    n_rows, most = sampler.n_rows, _sample_size(n_clusters)
    size = max(_sample_size(n_clusters, _LEAST_SAMPLE), min(int(_SAMPLED_FRACTION * n_rows), most))
    if n_rows <= max(2 * size, _CHEAP_PAIRS / n_clusters):
        samples = [sampler.select(n_rows, rng)]
    else:
        n_levels = int(math.log(n_rows / (2 * most), _GROWTH))
        sizes = [n_rows // _GROWTH ** (level + 1) for level in range(n_levels)]
        pilot = sampler.select(size // 2, rng)
        samples = select_by_sensitivity(sampler, pilot, n_clusters, [*sizes, size], rng)
    smallest = samples.pop()
    centers = centers_at(smallest.source, careful_seeds(smallest, n_clusters, rng))
    while samples:
        centers = _converge(Blocks(samples.pop().block()), centers, settings)
    return centers


def _two_level(
    sampler: Sampler, n_clusters: int, rng: np.random.Generator, settings: Settings
) -> np.ndarray:
    """Cut the rows into the square root of ``n_clusters`` cells, and cluster each on its own."""
    assert sampler.blocks.whole and sampler.ranking
    X, (rows, weights) = sampler.blocks.whole.X, sampler.ranking
    settings, n_cells = settings._replace(max_iter=_CELL_ITERATIONS), math.isqrt(n_clusters)
    sample = sampler.select(4 * _sample_size(n_cells), rng)
    start = centers_at(X, greedy_seeds(sample, n_cells, rng).rows)
    coarse = _converge(Blocks(sample.block()), start, settings)
    labels = nearest_centers(X, coarse)
    distances, labels = assigned_distances(X, coarse, labels)[rows], labels[rows]
    errors, typical = weights * distances, np.median(distances) or 1
    # Cap the errors, so that an outlier earns its cell only about one centre.
    errors = errors.clip(max=(np.median(errors) or np.inf) * len(rows) / n_clusters)
    sizes, order = np.bincount(labels), labels.astype(np.int16).argsort(kind="stable")
    members, owners = np.split(order, sizes.cumsum()), labels[order]
    # Centres go one by one to the cell with the most error for each, up to one for each row.
    n_before = np.arange(len(owners)) - (sizes.cumsum() - sizes)[owners]
    claims = np.bincount(labels, errors)[owners] / np.maximum(n_before, 1)
    counts = np.bincount(owners[largest_first(np.where(n_before, claims, np.inf), n_clusters)])

    def fit_cell(task: tuple[int, np.random.Generator]) -> np.ndarray:
        (cell, rng), own = task, members[task[0]]
        blocks = Blocks(Block(take_rows(X, rows[own]), weights[own]))
        size, factors = _FULL_SAMPLE[1] * counts[cell], 1 + distances[own] / typical
        sample = Sampler(blocks, ranked=False).select_nested([size], rng, lambda _: (factors, 0))[0]
        start = centers_at(sample.source, greedy_seeds(sample, counts[cell], rng).rows)
        return _converge(blocks, start, settings)

    cells = largest_first(sizes, len(sizes))
    rngs = map(np.random.default_rng, rng.integers(2**63, size=len(cells)))
    centers = np.concatenate(map_tasks(fit_cell, zip(cells, rngs)))
    return np.resize(centers, (n_clusters, X.shape[1]))  # Too few distinct rows are repeated.


def _converge(blocks: Blocks, centers: np.ndarray, settings: Settings) -> np.ndarray:
    centers = unit_centers(centers) if settings.spherical else centers
    step = HardStep(Partition(blocks, centers), settings.spherical)
    return descend(step, centers, for_sample(settings, len(centers), blocks.n_rows)).centers


def _sample_size(n_clusters: int, rule: tuple[int, int] = _FULL_SAMPLE) -> int:
    return rule[0] + rule[1] * n_clusters
