"""The best of several runs, on all rows or on a sample."""

from collections.abc import Callable, Iterable
from operator import add

import numpy as np

from skclust._core.blocks import Block, Blocks
from skclust.kmeans import refine as refinement
from skclust.kmeans.assign import assigned_distances, nearest_centers
from skclust.kmeans.lloyd import Clustering, Settings, lloyd
from skclust.kmeans.seeding.coreset import Sampler
from skclust.kmeans.seeding.starts import Start, draw_coreset, draw_starts, for_sample
from skclust.kmeans.ward import cheapest_merges

_LEAST_SAMPLE = 1 << 13
_SAMPLE_PER_CLUSTER = 256
_AUTO_WORK = 10**7  # An iteration on a sample of the automatic size costs in proportion to k^2.
_CLEAR_GAIN = 1e-10  # Runs that found one solution differ by rounding; the first of them stands.


def best_of(
    blocks: Blocks, n_clusters: int, *, n_init: int, rng: np.random.Generator, refine: bool = False
) -> Clustering:
    """Run Lloyd's algorithm from ``n_init`` k-means++ starts, and return the lowest inertia."""

    def run(centers: np.ndarray) -> Clustering:
        result = lloyd(blocks, centers, Settings())
        return refinement.refine(blocks, result, Settings(), rng) if refine else result

    return best_run(draw_starts(blocks, "k-means++", n_clusters, n_init, rng, Settings()), run)[1]


def fit_on_sample(
    blocks: Blocks,
    n_clusters: int,
    size: int | None,
    settings: Settings,
    rng: np.random.Generator,
    fit: Callable[[Blocks, Settings], tuple[Start, Clustering]],
) -> tuple[Start, Clustering]:
    """Fit on ``size`` rows, for ``max_samples``. None picks the size.

    ``fit`` is given the rows and when to stop, and its result must describe all of ``blocks``.
    A plain sample costs least. If it proves to have missed a group, a careful one is drawn.
    """
    if (size or _LEAST_SAMPLE) >= blocks.n_rows:
        return fit(blocks, settings)
    size = size or _LEAST_SAMPLE + _SAMPLE_PER_CLUSTER * n_clusters
    if settings.tol:
        settings = for_sample(settings, n_clusters, min(size, blocks.n_rows))
    if size >= blocks.n_rows:
        return fit(blocks if blocks.whole else draw_coreset(blocks, 1, size, rng), settings)
    sample = Sampler(blocks, ranked=False).draw(size, rng)
    start, result = fit(Blocks(sample), settings)
    if _has_missed_group(blocks, sample, result):
        return fit(draw_coreset(blocks, n_clusters, size, rng), settings)
    return start, result


def _has_missed_group(blocks: Blocks, sample: Block, result: Clustering) -> bool:
    """Say whether the rows beyond a sample's reach cost more than merging two clusters would."""
    centers = result.centers.astype(np.float64)
    labels = nearest_centers(sample.X, centers)
    reach = assigned_distances(sample.X, centers, labels).max()

    def excess_in(block: Block) -> float:
        own = nearest_centers(block.X, centers) if result.labels is None else result.labels
        distances = assigned_distances(block.X, centers, own)
        far = np.flatnonzero(distances > reach)
        return np.sum(
            (distances[far] - reach) * (1 if block.weights is None else block.weights[far])
        )

    weights = np.bincount(labels, sample.weights, len(centers))
    merge = next(cheapest_merges(centers, weights, set()))
    return blocks.summarise(excess_in, add) > merge.cost


def after_seeding(
    blocks: Blocks, n_clusters: int, settings: Settings, is_auto_size: bool
) -> Settings:
    """Stop a costly run early, since k-means++ seeding has already converged on samples."""
    if blocks.whole is None:  # Each iteration reads all the data again.
        return settings._replace(least_gain=settings.tol)
    if is_auto_size and settings.is_sample:
        return settings._replace(max_iter=min(settings.max_iter, _AUTO_WORK // n_clusters**2))
    return settings


def best_run(
    starts: Iterable[Start], run: Callable[[np.ndarray], Clustering]
) -> tuple[Start, Clustering]:
    """Return the run with the lowest objective, and its start."""
    runs = ((start, run(start.centers)) for start in starts)
    best_start, best = next(runs)
    for start, result in runs:
        if result.objective < best.objective - _CLEAR_GAIN * abs(best.objective):
            best_start, best = start, result
    return best_start, best
