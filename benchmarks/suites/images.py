"""segment_image and image_graph: speed, and agreement with people's segmentations."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import ndimage
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import img_to_graph
from sklearn.metrics.cluster import contingency_matrix

import skclust
from benchmarks import datasets
from benchmarks.case import Case, Quality
from benchmarks.datasets import Photograph


def cases() -> Iterator[Case]:
    peers = {"scikit-image cut_normalized": _cut_normalized}
    for n_segments in (8, 4, 16):
        # The peers choose their own number of segments, so they run once.
        raced = n_segments == 8
        yield Case(
            "segment_image on the Berkeley photographs",
            f"{n_segments} segments",
            lambda: list(map(datasets.bsds, datasets.bsds_names())),
            _on_each(partial(skclust.segment_image, n_segments=n_segments)),
            {name: _on_each(peer) for name, peer in peers.items() if raced},
            {"scikit-image felzenszwalb": _on_each(_felzenszwalb)} if raced else {},
            Quality("covering", _mean_covering),
        )
    ours = partial(skclust.segment_image, n_segments=8)
    load = partial(load_sample_image, "china.jpg")
    yield Case("segment_image, 8 segments", "427 x 640", load, ours, peers, quick=True)
    yield Case("segment_image, 8 segments", "12 megapixels", _twelve_megapixels, ours)
    yield Case(
        "image_graph",
        "427 x 640 grey, 4 neighbours",
        lambda: load().mean(axis=2),
        partial(skclust.image_graph, sigma_value=10, sigma_position=1, radius=1),
        {"scikit-learn img_to_graph": _their_graph},
        quick=True,
    )


def _on_each(segment: Callable[[np.ndarray], np.ndarray]) -> Callable[..., list[np.ndarray]]:
    return lambda photographs: [segment(photograph.image) for photograph in photographs]


def _covering(truth: np.ndarray, labels: np.ndarray) -> float:
    """Each true region's best intersection over union, weighted by its area."""
    overlaps = contingency_matrix(truth.ravel(), labels.ravel())
    areas = overlaps.sum(axis=1)
    unions = areas[:, None] + overlaps.sum(axis=0) - overlaps
    return float(np.average((overlaps / unions).max(axis=1), weights=areas))


def _mean_covering(photographs: list[Photograph], found: list[np.ndarray]) -> float:
    each = [
        np.mean([_covering(truth, labels) for truth in photograph.segmentations])
        for photograph, labels in zip(photographs, found)
    ]
    return float(np.mean(each))


def _twelve_megapixels() -> np.ndarray:
    """A photograph enlarged to 2,835 x 4,250, with a camera's noise."""
    channels = np.moveaxis(load_sample_image("china.jpg"), -1, 0)
    image = np.dstack([ndimage.zoom(channel, 6.64, order=1) for channel in channels])
    noise = np.random.default_rng(0).integers(-4, 5, image.shape, np.int16)
    return np.clip(image + noise, 0, 255).astype(np.uint8)


def _cut_normalized(image: np.ndarray) -> np.ndarray:
    from skimage import graph, segmentation

    superpixels = segmentation.slic(image, compactness=30, n_segments=400)
    regions = graph.rag_mean_color(image, superpixels, mode="similarity")
    with warnings.catch_warnings(action="ignore"):
        return graph.cut_normalized(superpixels, regions, rng=0)


def _felzenszwalb(image: np.ndarray) -> np.ndarray:
    from skimage.segmentation import felzenszwalb

    return felzenszwalb(image, scale=500, sigma=0.8, min_size=1000)


def _their_graph(image: np.ndarray) -> object:
    W = img_to_graph(image)
    W.data = np.exp(-(W.data**2) / 200 - 0.5)
    return W.tocsr()
