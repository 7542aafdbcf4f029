"""Pixel graphs, and the segmentation of photographs."""

from skclust.image.graph import image_graph
from skclust.image.segmentation import segment_image

__all__ = ["image_graph", "segment_image"]
