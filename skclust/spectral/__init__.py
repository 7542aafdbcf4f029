"""Spectral clustering of points, graphs and images."""

from skclust.spectral.image.graph import image_graph
from skclust.spectral.image.segmentation import segment_image
from skclust.spectral.moons import SpectralMoons
from skclust.spectral.normalized_cut import NormalizedCut

__all__ = ["NormalizedCut", "SpectralMoons", "image_graph", "segment_image"]
