"""What tells regions apart: their colour and texture, and the contours between them."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse

from skclust._core.compilation import kernel
from skclust._graph.adjacency import Graph, as_graph
from skclust.image.superpixels import CHROMA_WEIGHT

# Cues are measured on a copy with about this many pixels. The widths below are in its pixels.
WORKING_PIXELS = 150_000
# A smaller picture's objects are a few pixels wide: it is blurred less, and texture counts less.
DETAILED_PIXELS = 30_000
TINY_PIXELS = 100  # Up to here any blur is too wide, so plain differences replace the gradient.
LEAST_STRENGTH = 1e-3  # Keeps every border an edge of the graph.
CONTOUR_BLUR, SURROUND = 1.5, 21
# A contour counts for less amid others, as in grass or cloth.
SURROUND_WEIGHT = 0.5
TEXTURE_BLUR, TEXTURE_WIDTH = 0.6, 7
FLAT_GRADIENT = 0.3  # Of lightness, per pixel. Anything smoother has no texture.


class Bins(NamedTuple):
    """A histogram's first and last centre, its size, and its weight among the others."""

    low: float
    high: float
    size: int
    weight: float


LIGHTNESS_BINS, CHROMA_BINS = Bins(0, 100, 12, 0.5), Bins(-100, 100, 51, 1.0)
TEXTURE_BINS = Bins(-1.2, 3, 8, 1.5)


class Regions(NamedTuple):
    """Two graphs of the touching regions, with the same edges and with areas as masses."""

    lengths: Graph  # Of the borders.
    contours: Graph  # Contour strength, summed along each border.
    histograms: np.ndarray  # Side by side, in weighted pixel counts.


def describe_regions(lab: np.ndarray, labels: np.ndarray, n_regions: int) -> Regions:
    """Measure the regions of a label image, in which -1 is outside the mask."""
    inside = labels >= 0
    n_pixels = np.count_nonzero(inside)
    step = max(1, round(np.sqrt(n_pixels / WORKING_PIXELS)))
    detail = min(1, np.sqrt(n_pixels / DETAILED_PIXELS))
    small = _shrink(lab, inside, step)
    histograms = [
        _histograms(labels, n_regions, lab[0], 1, LIGHTNESS_BINS),
        _histograms(labels, n_regions, lab[1], 1, CHROMA_BINS),
        _histograms(labels, n_regions, lab[2], 1, CHROMA_BINS),
        detail * _histograms(labels, n_regions, _texture(small[0]), step, TEXTURE_BINS),
    ]
    areas = histograms[0].sum(axis=1) / LIGHTNESS_BINS.weight
    near, far = _border_pixels(labels)
    if n_pixels <= TINY_PIXELS:
        strengths = np.linalg.norm(lab[:, near[0], near[1]] - lab[:, far[0], far[1]], axis=0)
    else:
        strength = _contour_strength(small, detail * CONTOUR_BLUR)
        strengths = strength[tuple(near // step)] + strength[tuple(far // step)]
    lengths, contours = (
        _border_graph(labels[tuple(near)], labels[tuple(far)], amounts, areas)
        for amounts in (np.ones(len(strengths)), strengths.astype(np.float64) + LEAST_STRENGTH)
    )
    stacked = np.hstack(histograms)
    return Regions(lengths, contours, stacked[:, stacked.any(axis=0)])


def _shrink(lab: np.ndarray, inside: np.ndarray, step: int) -> np.ndarray:
    """Average blocks of pixels. Masked ones copy the nearest, so the mask's rim is no contour."""

    def block_sums(plane: np.ndarray) -> np.ndarray:
        rows = np.stack([plane[at : at + step].sum(axis=0) for at in range(0, len(plane), step)])
        return np.add.reduceat(rows, np.arange(0, plane.shape[1], step), axis=1)

    counts = inside
    if step > 1:  # Masked pixels are black, and add nothing.
        counts = block_sums(inside)
        lab = np.stack([block_sums(plane) / np.maximum(counts, 1) for plane in lab], dtype="f4")
    if counts.all():
        return lab
    rows, columns = ndimage.distance_transform_edt(
        counts == 0, return_distances=False, return_indices=True
    )
    return lab[:, rows, columns]


def _squared_gradient(plane: np.ndarray, blur: float) -> np.ndarray:
    smooth = np.pad(ndimage.gaussian_filter(plane, blur, truncate=3), 1, mode="edge")
    down, across = smooth[2:, 1:-1] - smooth[:-2, 1:-1], smooth[1:-1, 2:] - smooth[1:-1, :-2]
    return (down * down + across * across) / 4


def _contour_strength(lab: np.ndarray, blur: float) -> np.ndarray:
    lightness, a, b = (_squared_gradient(plane, blur) for plane in lab)
    gradient = CONTOUR_BLUR * np.sqrt(lightness + CHROMA_WEIGHT**2 * (a + b))
    return gradient / (1 + SURROUND_WEIGHT * ndimage.uniform_filter(gradient, SURROUND))


def _texture(lightness: np.ndarray) -> np.ndarray:
    """Return the log of the gradient that fills a neighbourhood, which a lone edge does not."""
    gradient = np.sqrt(_squared_gradient(lightness, TEXTURE_BLUR))
    filled = ndimage.grey_opening(ndimage.maximum_filter(gradient, 3), TEXTURE_WIDTH)
    return np.log(filled + FLAT_GRADIENT)


def _histograms(
    labels: np.ndarray, n_regions: int, plane: np.ndarray, step: int, bins: Bins
) -> np.ndarray:
    counts = np.zeros((n_regions, bins.size))
    columns = np.arange(labels.shape[1]) // step
    plane = np.ascontiguousarray(plane, np.float32)
    _count_softly(labels, plane, step, columns, float(bins.low), float(bins.high), counts)
    return bins.weight * counts


def _border_pixels(labels: np.ndarray) -> np.ndarray:
    """Return the rows and columns of the pixels on either side of the borders."""
    pairs = []
    for down, across in ((1, 0), (0, 1)):
        near = labels[: labels.shape[0] - down, : labels.shape[1] - across]
        far = labels[down:, across:]
        crossings = np.flatnonzero((near != far) & (near >= 0) & (far >= 0))
        rows, columns = np.divmod(crossings, max(near.shape[1], 1))
        pairs.append([[rows, columns], [rows + down, columns + across]])
    return np.concatenate(pairs, axis=2)


def _border_graph(
    first: np.ndarray, second: np.ndarray, amounts: np.ndarray, areas: np.ndarray
) -> Graph:
    one_way = sparse.csr_array((amounts, (first, second)), shape=(len(areas), len(areas)))
    return as_graph(one_way + one_way.T)._replace(masses=areas)


@kernel
def _count_softly(
    labels: np.ndarray,
    plane: np.ndarray,
    step: int,
    columns: np.ndarray,
    low: float,
    high: float,
    counts: np.ndarray,
) -> None:
    """Split each pixel between its region's two nearest bins. `plane` is `step` times smaller."""
    last = counts.shape[1] - 1
    scale = last / (high - low)
    for row in range(labels.shape[0]):
        values = plane[row // step]
        for column in range(labels.shape[1]):
            region = labels[row, column]
            if region >= 0:
                place = min(max((values[columns[column]] - low) * scale, 0.0), last)
                below = min(int(place), last - 1)
                counts[region, below] += below + 1 - place
                counts[region, below + 1] += place - below
