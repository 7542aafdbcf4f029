"""The number of clusters: the most that valleys in the density keep apart.

One solution grows by splits, as in X-means (Pelleg and Moore, ICML 2000), and shrinks by merges
around its best count. As in G-means (Hamerly and Elkan, NIPS 2003), rows are projected on the line
through two centres. The score is our own. It rests on the fact that a log-concave density, such as
any Gaussian or uniform noise in a convex region, has no valley along any tube.
"""

import math
from operator import itemgetter

import numpy as np
from scipy.special import rel_entr

from skclust._core.blocks import Block, Blocks
from skclust._core.compilation import kernel
from skclust._core.distances import squared_distances
from skclust._core.progress import Tick
from skclust._core.tables import dense_rows
from skclust.kmeans.lloyd import Clustering, Settings, lloyd
from skclust.kmeans.refine import split_clusters
from skclust.kmeans.restarts import best_of
from skclust.kmeans.seeding.coreset import Sampler
from skclust.kmeans.seeding.starts import draw_coreset
from skclust.kmeans.ward import cheapest_merges

_MIN_SAMPLE, _SAMPLE_PER_CLUSTER = 4096, 64
_GROWTH = 1.25
_ITERATIONS = 10  # Enough for each count, since the next count starts from its centres.
# Up to 20 distinct rows become a cluster each, if they occur at least 5 times on average.
_FEW_ROWS, _MANY_COPIES = 20, 5

# The line through two centres has them at 0 and 1. It is cut into bins from -1/2 to 3/2.
_BINS = 64
# Only rows in a tube round that line count. Both of these are in units of its squared length.
_TUBE = 1 / 8  # The tube's squared radius is the wider cluster's, plus this.
_REACH = 1 / 2  # A row is left out if a third centre is nearer by this much.
# A cluster scores 0 where its valley is this many standard errors deep, and 1 from there on.
_DOUBTFUL, _CERTAIN = 1.25, 3.25
_ONE_CLUSTER = 1.8  # The score of one cluster. Noise beats it once in a few hundred times.
_MOST_ERRORS = 8  # Times a valley's relative depth, this caps its significance on many rows.


def score_counts(
    blocks: Blocks, max_clusters: int, rng: np.random.Generator, tick: Tick
) -> dict[int, tuple[float, np.ndarray]]:
    """Return a score and float64 centres for each count that was tried, in ascending order."""
    size = _MIN_SAMPLE + _SAMPLE_PER_CLUSTER * max_clusters
    X, weights, *_ = Sampler(draw_coreset(blocks, max_clusters, size, rng)).draw(size, rng)
    n_rows, found = len(weights), {1: (_ONE_CLUSTER, dense_rows(X, [0]))}
    if n_rows <= min(_FEW_ROWS, blocks.n_rows / _MANY_COPIES):
        found[n_rows] = n_rows, dense_rows(X, slice(None))
    elif n_rows >= 4:
        search = _Search(Block(X, weights / weights.max()), rng, Settings(_ITERATIONS, tick=tick))
        search.run(min(math.ceil(_GROWTH * max_clusters) + 2, n_rows // 2))
        found |= {k: (score, result.centers) for k, (score, result) in sorted(search.found.items())}
    score, centers = max(found.values(), key=itemgetter(0))
    if len(centers) > max_clusters:  # Give the limit the best score, so that the fit warns.
        found[max_clusters] = score, centers[:max_clusters]
    return {k: (s, centers.astype(float)) for k, (s, centers) in found.items() if k <= max_clusters}


class _Search:
    """One solution that grows and shrinks, and the best that it has been at each count."""

    def __init__(self, block: Block, rng: np.random.Generator, settings: Settings) -> None:
        self._block, self._blocks, self._rng, self._settings = block, Blocks(block), rng, settings
        self.found: dict[int, tuple[float, Clustering]] = {}

    def run(self, top: int) -> None:
        """Grow quickly to ``top``, then try every count near the best, until the best repeats."""
        self._grow(self._keep(best_of(self._blocks, 2, n_init=1, rng=self._rng)), top)
        visited = set()
        while (count := max(self.found, key=lambda k: self.found[k][0])) not in visited:
            visited.add(count)
            # Merging down from too many centres misses no cluster.
            result = self._grow(self.found[count][1], min(math.ceil(_GROWTH * count) + 3, top))
            while len(result.centers) > max(2, count - 2):
                result = self._merge(result)

    def _grow(self, result: Clustering, top: int) -> Clustering:
        """Split the clusters that gain most, a few at a time."""
        while (count := len(result.centers)) < top:
            centers = result.centers.astype(np.float64)
            splits = split_clusters(self._blocks, centers, result.labels, self._rng)
            n_splits = min(math.ceil(_GROWTH * count), top) - count
            chosen = np.argsort(-splits.gains, kind="stable")[:n_splits]
            centers[chosen] = splits.halves[chosen, 0]
            start = np.concatenate([centers, splits.halves[chosen, 1]])
            result = self._keep(lloyd(self._blocks, start, self._settings))
        return result

    def _merge(self, result: Clustering) -> Clustering:
        """Merge the two clusters that cost least."""
        assert result.labels is not None
        centers = result.centers.astype(np.float64)
        weights = np.bincount(result.labels, self._block.weights, len(centers))
        merge = next(cheapest_merges(centers, weights, set()))
        merge.apply(centers, weights)
        return self._keep(lloyd(self._blocks, np.delete(centers, merge.lighter, 0), self._settings))

    def _keep(self, result: Clustering) -> Clustering:
        count, score = len(result.centers), separation(self._block, result)
        if count not in self.found or score > self.found[count][0]:
            self.found[count] = score, result
        return result


def separation(block: Block, result: Clustering) -> float:
    """Score each cluster by the valley towards its nearest neighbour, from -1 to 1, and sum."""
    labels, weights, n_clusters = result.labels, block.weights, len(result.centers)
    assert labels is not None and weights is not None
    distances, own = squared_distances(block.X, result.centers), (np.arange(len(labels)), labels)
    sizes = np.bincount(labels, weights, n_clusters) + 1e-300
    # Leave each row out of its own mean, or noise in many features would look like clusters.
    distances[own] /= np.maximum(1 - weights / sizes[labels], 0.1) ** 2
    radii = np.bincount(labels, weights * distances[own], n_clusters) / sizes
    between = squared_distances(result.centers, result.centers).astype(np.float64)
    np.fill_diagonal(between, np.inf)
    partners, gaps = between.argmin(axis=1), between.min(axis=1)
    tubes = np.maximum(radii, radii[partners]) + _TUBE * gaps
    profiles = np.zeros((2, n_clusters, _BINS))
    _project(distances, labels, weights, partners, gaps, tubes, profiles)
    # Narrow windows detect an empty valley from fewer rows. As a second test, they lose 1 error.
    errors = np.maximum(_valley(profiles, 1 / 4, [0, -1 / 4]), _valley(profiles, 1 / 16, [0]) - 1)
    scores = np.clip((errors - _DOUBTFUL) / (_CERTAIN - _DOUBTFUL), -1, 1)
    return float(scores[np.bincount(labels, minlength=n_clusters) > 1].sum())  # Omit singletons.


def _valley(profiles: np.ndarray, width: float, peaks: list[float]) -> np.ndarray:
    """Return by how many standard errors the density midway is below that of the lower peak."""
    line = (np.arange(_BINS) + 0.5) * 2 / _BINS - 0.5
    offsets = np.c_[np.subtract.outer(line, np.r_[peaks, 1 - np.array(peaks)]) / width, line]
    offsets[:, -1] = (line - 0.5) / (0.5 - width)
    windows = np.maximum(1 - offsets**2, 0)
    masses, variances = profiles[0] @ windows, profiles[1] @ windows**2
    clusters, side = np.arange(len(masses)), len(peaks)
    near, far = masses[:, :side].argmax(axis=1), side + masses[:, side:-1].argmax(axis=1)
    lower = np.where(masses[clusters, near] < masses[clusters, far], near, far)
    peak, valley = masses[clusters, lower], masses[:, -1]
    # The likelihood ratio against a flat density, which gives the peak this part of the mass.
    total, flat = peak + valley + 1e-300, 2 * width
    deviance = 2 * (rel_entr(peak, flat * total) + rel_entr(valley, (1 - flat) * total))
    deviance *= total / (variances[clusters, lower] + variances[:, -1] + 1e-300)
    depth = 1 - valley * flat / ((1 - flat) * peak + 1e-300)
    return np.sign(depth) * np.minimum(np.sqrt(np.abs(deviance)), _MOST_ERRORS * np.abs(depth))


@kernel
def _project(
    distances: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    partners: np.ndarray,
    gaps: np.ndarray,
    tubes: np.ndarray,
    profiles: np.ndarray,
) -> None:
    """Sum the weights, and their squares, along the tube from each centre to its partner."""
    for row in range(len(distances)):
        own = distances[row, labels[row]]
        for center in range(len(partners)):
            near, far = distances[row, center], distances[row, partners[center]]
            if min(near, far) - own > _REACH * gaps[center]:
                continue
            along = 0.5 + (near - far) / (2 * gaps[center])
            if -0.5 < along < 1.499 and near - along**2 * gaps[center] <= tubes[center]:
                profiles[0, center, int((along + 0.5) * _BINS / 2)] += weights[row]
                profiles[1, center, int((along + 0.5) * _BINS / 2)] += weights[row] ** 2
