"""Segmentation of photographs."""

from typing import Any

import numpy as np

from skclust._core.memory import check_memory
from skclust._core.parameters import check_integer, make_generator
from skclust._core.public import public, warn
from skclust.image.cues import describe_regions
from skclust.image.merging import merge_regions, with_spectral_contours
from skclust.image.pixels import check_image, check_mask, to_lab
from skclust.image.superpixels import superpixels

N_SUPERPIXELS, SUPERPIXELS_PER_SEGMENT = 800, 2
BYTES_PER_PIXEL = 70


@public
def segment_image(
    image: Any, n_segments: int, *, mask: Any = None, random_state: Any = None
) -> np.ndarray:
    """Divide a picture into connected segments.

    The pixels are joined into superpixels [1]_. The first eigenvectors of their graph's Laplacian
    show which contours divide the picture as a whole [2]_. Then superpixels merge until
    `n_segments` remain, by a cost of our own that favours weak contours and similar colours and
    textures.

    Parameters
    ----------
    image : array-like of shape (H, W) or (H, W, C)
        A grey, two-channel, RGB or RGBA picture of any real dtype. Its values are stretched to
        256 levels, so their units do not matter. Alpha, the last of 4 channels, is ignored. The
        hidden pixels of a masked array are left out, like those outside `mask`.
    n_segments : int
        The number of segments.
    mask : array-like of shape (H, W), default=None
        The pixels to segment. The others have no effect, and may be NaN. A mask in more than
        `n_segments` pieces gives one segment for each piece, and a warning.
    random_state : int, RandomState, Generator or None, default=None
        Has no effect, since no step is random. Accepted as in the estimators.

    Returns
    -------
    labels : ndarray of shape (H, W)
        Segments numbered from 1 in the order of their first pixels, and 0 outside the mask.
        Each is connected through the sides of its pixels.

    See Also
    --------
    image_graph : The graph of all pixels, to cut with `NormalizedCut`.

    References
    ----------
    .. [1] J. H. Ward, "Hierarchical grouping to optimize an objective function", Journal of the
       American Statistical Association 58, 1963.
    .. [2] P. Arbelaez, M. Maire, C. Fowlkes and J. Malik, "Contour detection and hierarchical
       image segmentation", IEEE TPAMI 33, 2011.

    Examples
    --------
    >>> from skclust import segment_image
    >>> segment_image([[9, 8, 1, 0], [9, 9, 0, 1], [8, 1, 1, 0]], 2)
    array([[1, 1, 2, 2],
           [1, 1, 2, 2],
           [1, 2, 2, 2]])
    """
    pixels = check_image(image)
    n_segments = check_integer(n_segments, "n_segments")
    if random_state is not None:
        make_generator(random_state)
    height, width, _ = pixels.shape
    check_memory(
        BYTES_PER_PIXEL * height * width, f"Segmenting {height:,} x {width:,} pixels", "Shrink it."
    )
    mask = check_mask(mask, image, (height, width))
    if n_segments > (n_pixels := np.count_nonzero(mask)):
        raise ValueError(f"n_segments={n_segments} is more than the {n_pixels} pixels to segment.")

    lab = to_lab(pixels, mask)
    labels, count = superpixels(lab, mask, max(N_SUPERPIXELS, SUPERPIXELS_PER_SEGMENT * n_segments))
    regions = with_spectral_contours(describe_regions(lab, labels, count))
    segments = merge_regions(regions, n_segments) + 1
    if segments.max() > n_segments:
        warn(
            f"mask has {segments.max()} separate pieces, more than n_segments={n_segments}. "
            "Each piece is one segment."
        )
    return np.append(segments, 0)[labels]
