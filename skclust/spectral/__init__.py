"""Spectral clustering of points and graphs."""

from skclust.spectral.moons import SpectralMoons
from skclust.spectral.normalized_cut import NormalizedCut

__all__ = ["NormalizedCut", "SpectralMoons"]
