"""Checks of images and masks, and the conversion of colours to CIELAB."""

from typing import Any

import numpy as np

from skclust._core.threads import map_chunks

LEVELS = 256
# A little over a half, so that float and integer copies of a picture round their ties alike.
ROUND_UP = 0.501
_ENCODED = np.arange(LEVELS) / (LEVELS - 1)
SRGB_TO_LINEAR = np.where(
    _ENCODED < 0.04045, _ENCODED / 12.92, ((_ENCODED + 0.055) / 1.055) ** 2.4
).astype(np.float32)
# The shares of red and of blue in X, Y and Z, each relative to white. Green has the rest.
RED_BLUE_SHARES = ((0.4339, 0.1898), (0.2127, 0.0722), (0.0178, 0.8728))


def check_image(image: Any) -> np.ndarray:
    """Return a real image with shape (H, W, C), without copying it."""
    pixels = np.asarray(image)
    if pixels.dtype.kind not in "buif":
        raise TypeError(f"image must hold real numbers, got dtype {pixels.dtype}.")
    if pixels.ndim not in (2, 3) or not pixels.size:
        raise ValueError(
            f"image must have shape (H, W) or (H, W, C) and not be empty, got {pixels.shape}."
        )
    return np.atleast_3d(pixels)


def check_mask(mask: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Return which pixels to use."""
    if mask is None:
        return np.ones(shape, bool)
    mask = np.asarray(mask)
    if mask.dtype.kind not in "buif":
        raise TypeError(f"mask must hold booleans or numbers, got dtype {mask.dtype}.")
    if mask.shape != shape:
        raise ValueError(f"mask has shape {mask.shape}, but the image has {shape} pixels.")
    if not mask.any():
        raise ValueError("mask excludes every pixel.")
    return mask != 0


def value_range(values: np.ndarray) -> tuple[float, float]:
    """Return the least and the greatest value, or raise on NaN and infinity."""
    low, high = float(values.min()), float(values.max())
    if not np.isfinite(high - low):
        raise ValueError("image contains NaN or infinity, or its range overflows.")
    return low, high


def to_lab(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the L*, a* and b* planes of the image, stretched so that its units do not matter."""
    height, width, n_channels = pixels.shape
    if n_channels > 4:
        raise ValueError(
            f"image must be grey, RGB or RGBA with the channels last, got shape {pixels.shape}."
        )
    pixels = pixels[..., : 1 if n_channels < 3 else 3]
    low, high = value_range(pixels if mask.all() else pixels[mask])
    lab = np.empty((3, height, width), np.float32)

    def convert(start: int, stop: int) -> None:
        values = np.moveaxis(pixels[start:stop], -1, 0).astype(np.float64, order="C")
        np.copyto(values, low, where=~mask[start:stop])
        levels = (values - low) / (high - low or 1) * (LEVELS - 1) + ROUND_UP
        linear = SRGB_TO_LINEAR.take(levels.astype(np.intp))
        lab[:, start:stop] = _linear_to_lab(*np.broadcast_to(linear, (3, stop - start, width)))

    map_chunks(convert, height, 30 * width)
    return lab


def _linear_to_lab(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> tuple[np.ndarray, ...]:
    # As differences from green, so that a grey pixel has no colour at all.
    mixtures = (green + r * (red - green) + b * (blue - green) for r, b in RED_BLUE_SHARES)
    x, y, z = (np.where(t > 0.008856, np.cbrt(t), 7.787 * t + 4 / 29) for t in mixtures)
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)
