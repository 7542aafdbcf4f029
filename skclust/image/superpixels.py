"""Small connected regions of even colour, grown by rounds of Ward's (1963) merges."""

import numpy as np

from skclust._core.compilation import kernel, subkernel
from skclust._core.union_find import find_root

CHROMA_WEIGHT = 2.0  # Shading changes lightness within one object far more than it changes hue.
# Crossing the picture counts as this much difference in lightness, which keeps regions compact.
SIDE_WEIGHT = 130.0
# In each round only this fraction of the regions merge, the cheapest first. So a small region
# that differs from all around it survives.
MERGING_FRACTION = 0.5
MANY_REGIONS = 300_000  # With more, each is too small to be an object, and all of them merge.
SCAN_PIXELS = 1 << 22  # The most in one kernel call, which keeps Ctrl-C prompt.


def superpixels(lab: np.ndarray, mask: np.ndarray, n_regions: int) -> tuple[np.ndarray, int]:
    """Return each pixel's region, or -1 outside the mask, and the count of regions.

    That is `n_regions`, unless the mask has fewer pixels or more pieces.
    """
    count = int(np.count_nonzero(mask))
    labels = np.full(mask.shape, -1, np.int32)
    labels[mask] = np.arange(count, dtype=np.int32)
    regions = np.empty((count, 6), np.float32)  # The size, then the mean colour and place.
    _describe_pixels(lab, labels, SIDE_WEIGHT / np.sqrt(count), regions)
    while count > n_regions:
        costs, partners = _cheapest_merges(labels, regions[:count])
        possible = costs[np.isfinite(costs)]  # A whole piece of the mask has no partner.
        if not len(possible):
            break
        fraction = 1 if count > MANY_REGIONS else MERGING_FRACTION
        rank = min(int(fraction * (len(possible) - 1)), 2 * (count - n_regions))
        possible.partition(rank)
        merged = np.arange(count, dtype=np.int32)
        _join(partners, costs <= possible[rank], count - n_regions, merged)
        count = _pool_regions(merged, regions)
        _relabel(labels.reshape(-1), merged)
    return labels, count


def _cheapest_merges(labels: np.ndarray, regions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    costs, partners = np.full(len(regions), np.inf, np.float32), np.empty(len(regions), np.int32)
    n_rows = SCAN_PIXELS // labels.shape[1] + 1
    for start in range(0, len(labels), n_rows):
        _scan_borders(labels[start : start + n_rows + 1], regions, costs, partners)
    return costs, partners


@kernel
def _describe_pixels(lab: np.ndarray, labels: np.ndarray, step: float, regions: np.ndarray) -> None:
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1]):
            pixel = labels[row, column]
            if pixel >= 0:
                regions[pixel, 0], regions[pixel, 1] = 1, lab[0, row, column]
                regions[pixel, 2] = CHROMA_WEIGHT * lab[1, row, column]
                regions[pixel, 3] = CHROMA_WEIGHT * lab[2, row, column]
                regions[pixel, 4], regions[pixel, 5] = step * row, step * column


@kernel
def _scan_borders(
    labels: np.ndarray, regions: np.ndarray, costs: np.ndarray, partners: np.ndarray
) -> None:
    """Lower each region's cost to that of merging with any region that touches it."""
    height, width = labels.shape
    for row in range(height):
        here, below = labels[row], labels[min(row + 1, height - 1)]
        for column in range(width):
            region, right = here[column], here[min(column + 1, width - 1)]
            if region != right and min(region, right) >= 0:
                _offer(np.uint32(region), np.uint32(right), regions, costs, partners)
            if region != below[column] and min(region, below[column]) >= 0:
                _offer(np.uint32(region), np.uint32(below[column]), regions, costs, partners)


@subkernel
def _offer(a: int, b: int, regions: np.ndarray, costs: np.ndarray, partners: np.ndarray) -> None:
    """Compute Ward's cost of merging two regions, and keep it for each if it is the least."""
    distance = np.float32(0)
    for feature in range(1, 6):
        distance += (regions[a, feature] - regions[b, feature]) ** 2
    # A hash breaks ties, which would otherwise string a flat area into stripes.
    jitter = np.float32(1 + 1e-4 * ((np.int64(a + b) * 2654435761 >> 12) & 255))
    cost = jitter * distance * regions[a, 0] * regions[b, 0] / (regions[a, 0] + regions[b, 0])
    partners[a], costs[a] = (b if cost < costs[a] else np.uint32(partners[a])), min(cost, costs[a])
    partners[b], costs[b] = (a if cost < costs[b] else np.uint32(partners[b])), min(cost, costs[b])


@kernel
def _join(partners: np.ndarray, chosen: np.ndarray, most: int, parents: np.ndarray) -> None:
    """Join up to `most` chosen regions with their partners. The lower number becomes the root."""
    for region in range(len(parents)):
        if chosen[region] and most > 0:
            a, b = find_root(parents, region), find_root(parents, partners[region])
            parents[max(a, b)] = min(a, b)
            most -= a != b


@kernel
def _pool_regions(parents: np.ndarray, regions: np.ndarray) -> int:
    """Turn the parents into new numbers, merge the regions in place, and return their count."""
    count = 0
    for old in range(len(parents)):
        if parents[old] == old:
            for feature in range(6):
                regions[count, feature] = regions[old, feature]
            parents[old] = count
            count += 1
        else:
            new = parents[parents[old]]
            parents[old] = new
            regions[new, 0] += regions[old, 0]
            fraction = regions[old, 0] / regions[new, 0]
            for feature in range(1, 6):
                regions[new, feature] += fraction * (regions[old, feature] - regions[new, feature])
    return count


@kernel
def _relabel(labels: np.ndarray, merged: np.ndarray) -> None:
    for pixel in range(len(labels)):
        if labels[pixel] >= 0:
            labels[pixel] = merged[labels[pixel]]
