"""The graph of an image's pixels, as in Shi and Malik (2000)."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from skclust._core.compilation import kernel
from skclust._core.memory import check_memory
from skclust._core.parameters import check_number
from skclust._core.public import public
from skclust._core.threads import map_chunks
from skclust._core.validation import refuse_masked
from skclust.image.pixels import check_image, value_range


@public
def image_graph(
    image: Any, *, sigma_value: float, sigma_position: float, radius: float | None
) -> sparse.csr_array:
    """Return the weighted graph of an image's pixels.

    Two pixels whose values are ``dv`` apart and whose places are ``dp <= radius`` apart have the
    weight ``exp(-dv**2 / (2 * sigma_value**2) - dp**2 / (2 * sigma_position**2))``.

    Parameters
    ----------
    image : array-like of shape (H, W) or (H, W, C)
        Grey or colour values of any real dtype. ``dv`` is Euclidean over all the channels.
    sigma_value : float
        The width for values, in the image's own units.
    sigma_position : float
        The width for places, in pixels.
    radius : float or None
        The longest edge, in pixels: 1 links four neighbours and 1.5 links eight. None links all
        pairs, which only a small image can afford.

    Returns
    -------
    W : scipy.sparse.csr_array of shape (H * W, H * W)
        Symmetric float64 weights, with the pixels in row-major order. There are no self-loops,
        and weights that underflow to zero are not stored.

    See Also
    --------
    segment_image : Segments a photograph with no parameters to choose.

    Examples
    --------
    >>> import numpy as np
    >>> from skclust import NormalizedCut, image_graph
    >>> width = 0.5**0.5
    >>> W = image_graph(
    ...     [[1, 0, 2], [1, 0, 3]], sigma_value=width, sigma_position=width, radius=None
    ... )
    >>> np.log(W.toarray()[0, 1:]).round(6)
    array([-2., -5., -1., -3., -9.])
    >>> round(NormalizedCut(affinity="precomputed").fit(W).ncut_, 6)
    0.073941
    """
    refuse_masked(image, "image")
    pixels = check_image(image)
    sigma_value = check_number(sigma_value, "sigma_value", positive=True)
    sigma_position = check_number(sigma_position, "sigma_position", positive=True)
    reach = math.inf if radius is None else check_number(radius, "radius", positive=True)
    value_range(pixels)
    height, width, _ = pixels.shape
    n_edges = _count_edges(height, width, reach)
    check_memory(
        20 * n_edges + 8 * pixels.size,
        f"A graph of {n_edges:,.0f} pixel pairs",
        "Use a smaller radius, or segment_image.",
    )
    steps = _steps(height, width, reach)
    return _weigh_steps(np.array(pixels, np.float64, order="C"), steps, sigma_value, sigma_position)


def _count_edges(height: int, width: int, radius: float) -> float:
    """Count the ordered pairs within the radius, without listing the offsets."""
    radius = min(radius, height + width)
    down = np.arange(int(min(radius, height - 1)) + 1)
    across = np.minimum(np.floor(np.sqrt(radius**2 - down**2)), width - 1)
    pairs = (height - down) * (width * (2 * across + 1) - across * (across + 1))
    return float(2 * pairs.sum() - pairs[0] - height * width)


def _steps(height: int, width: int, radius: float) -> np.ndarray:
    """Return the (down, across) offsets of a pixel's neighbours, in row-major order."""
    tall, wide = int(min(radius, height - 1)), int(min(radius, width - 1))
    down, across = np.ogrid[-tall : tall + 1, -wide : wide + 1]
    lengths = np.sqrt(down**2 + across**2)
    return np.ascontiguousarray(np.argwhere((lengths > 0) & (lengths <= radius)) - [tall, wide])


def _weigh_steps(
    pixels: np.ndarray, steps: np.ndarray, sigma_value: float, sigma_position: float
) -> sparse.csr_array:
    height, width, _ = pixels.shape
    # A step gives a pixel an edge if it stays inside the image both down and across.
    down, across = (
        np.add.outer(np.arange(size), steps[:, axis]) // size == 0
        for axis, size in enumerate((height, width))
    )
    starts = np.append(0, (down.astype(float) @ across.T).astype(np.int64).cumsum())
    index_type = np.int32 if max(starts[-1], height * width) < 2**31 else np.int64
    neighbors, weights = np.empty(starts[-1], index_type), np.empty(starts[-1])

    def fill(start: int, stop: int) -> None:
        edges = slice(starts[start], starts[stop])
        sigmas = sigma_value, sigma_position
        _exponents(pixels, steps, *sigmas, start, stop, neighbors[edges], weights[edges])
        np.exp(weights[edges], out=weights[edges])

    map_chunks(fill, height * width, 3 * len(steps))
    W = sparse.csr_array((weights, neighbors, starts.astype(index_type)), (height * width,) * 2)
    if not weights.all():
        W.eliminate_zeros()
    return W


@kernel
def _exponents(
    pixels: np.ndarray,
    steps: np.ndarray,
    sigma_value: float,
    sigma_position: float,
    start: int,
    stop: int,
    neighbors: np.ndarray,
    exponents: np.ndarray,
) -> None:
    height, width, n_channels = pixels.shape
    edge = 0
    for pixel in range(start, stop):
        row, column = pixel // width, pixel % width
        for step in range(len(steps)):
            down, across = steps[step, 0], steps[step, 1]
            if 0 <= row + down < height and 0 <= column + across < width:
                # Dividing before squaring keeps any choice of units in range.
                total = (down * down + across * across) / sigma_position / sigma_position
                other_row, other_column = row + down, column + across
                for channel in range(n_channels):
                    gap = pixels[row, column, channel] - pixels[other_row, other_column, channel]
                    total += (gap / sigma_value) ** 2
                neighbors[edge], exponents[edge] = pixel + down * width + across, -total / 2
                edge += 1
