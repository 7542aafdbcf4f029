"""From many regions to few: spectral contours, then greedy merging.

Cutting the region graph outright would split a large even area, such as the sky, to balance the
volumes. So its eigenvectors only say which borders matter to the whole picture, as in Arbelaez,
Maire, Fowlkes and Malik (2011), and the regions merge across the weakest first.
"""

import numpy as np

from skclust._graph.adjacency import Graph, contract
from skclust._graph.eigen import laplacian_spectrum
from skclust.image.cues import Regions

N_EIGENVECTORS, EIGENVALUE_TOLERANCE = 15, 1e-2
SHARPNESS = 5.0  # A border of average contrast has an affinity of exp(-SHARPNESS).
LEAST_AFFINITY = 1e-3  # Keeps small vivid regions from taking all the eigenvectors.
# A merge costs size ** SIZE_POWER * contour ** CONTOUR_POWER * the histograms' distance.
SIZE_POWER, CONTOUR_POWER = 1 / 3, 1.5
ALIKE = 1e-3  # Added to distances and contours, so that size decides between equal regions.
MERGES_PER_ROUND = 1 / 12  # As a fraction of the regions. The last merges come one at a time.


def with_spectral_contours(regions: Regions) -> Regions:
    """Strengthen the borders across which the Laplacian's first eigenvectors jump."""
    lengths, contours, _ = regions
    if not len(lengths.weights):
        return regions
    first, second = lengths.sources(), lengths.neighbors
    local = _relative(contours.weights / lengths.weights, lengths)
    unlike = _relative(_histogram_distances(regions, first, second), lengths)
    affinities = lengths.weights * (np.exp(-SHARPNESS * (local + unlike) / 2) + LEAST_AFFINITY)
    values, vectors, *_ = laplacian_spectrum(
        lengths._replace(weights=affinities).to_sparse(),
        N_EIGENVECTORS,
        laplacian="unnormalized",
        masses=lengths.masses,
        tolerance=EIGENVALUE_TOLERANCE,
    )
    places = vectors[:, values > 0] / np.sqrt(values[values > 0])
    # The root damps the huge jumps of an eigenvector that is concentrated on one small region.
    jumps = _relative(np.sqrt(np.linalg.norm(places[first] - places[second], axis=1)), lengths)
    strengths = local + jumps + ALIKE
    return regions._replace(contours=contours._replace(weights=strengths * lengths.weights))


def merge_regions(regions: Regions, n_segments: int) -> np.ndarray:
    """Return each region's segment. There are more than `n_segments` only if no two touch."""
    segments = np.arange(regions.lengths.n_nodes)
    while (count := regions.lengths.n_nodes) > n_segments and len(regions.lengths.weights):
        most = min(max(int(MERGES_PER_ROUND * count), 1), count - n_segments)
        kept, gone = _cheapest_pairs(regions, most)
        survives = np.ones(count, bool)
        survives[gone] = False
        merged = np.cumsum(survives) - 1
        merged[gone] = merged[kept]
        histograms = regions.histograms[survives]
        histograms[merged[gone]] += regions.histograms[gone]
        lengths, contours = (contract(graph, merged, len(histograms)) for graph in regions[:2])
        regions, segments = Regions(lengths, contours, histograms), merged[segments]
    return segments


def _cheapest_pairs(regions: Regions, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `most` of the cheapest merges that are the first choice of both regions."""
    lengths, contours, _ = regions
    sources, areas = lengths.sources(), lengths.masses
    borders = np.flatnonzero(sources < lengths.neighbors)
    first, second = sources[borders], lengths.neighbors[borders]
    costs = (
        (areas[first] * areas[second] / (areas[first] + areas[second])) ** SIZE_POWER
        * (contours.weights[borders] / lengths.weights[borders]) ** CONTOUR_POWER
        * (_histogram_distances(regions, first, second) + ALIKE)
    )
    cheapest = np.argsort(costs, kind="stable")
    pairs = np.column_stack([first[cheapest], second[cheapest]])
    first_mentions = np.unique(pairs, return_index=True)[1] // 2
    mutual = np.flatnonzero(np.bincount(first_mentions) == 2)[:most]
    return pairs[mutual, 0], pairs[mutual, 1]


def _histogram_distances(regions: Regions, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return Hellinger distances."""
    roots = np.sqrt(regions.histograms / regions.lengths.masses[:, None])
    gaps = roots[first] - roots[second]
    return np.sqrt(np.einsum("ij,ij->i", gaps, gaps))


def _relative(values: np.ndarray, lengths: Graph) -> np.ndarray:
    """Divide the borders' values by their mean along all borders."""
    return values / (np.average(values, weights=lengths.weights) or 1)
