"""Pixel graphs, and the segmentation of photographs."""
