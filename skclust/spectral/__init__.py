"""Spectral clustering of points, graphs and images."""

from skclust.spectral.moons import SpectralMoons
from skclust.spectral.normalized_cut import NormalizedCut

__all__ = ["NormalizedCut", "SpectralMoons"]
