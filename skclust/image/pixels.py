"""Checks of images and masks, and the conversion of colours to CIELAB."""

from typing import Any

import numpy as np
from scipy import ndimage

from skclust._core.threads import map_chunks

LEVELS = 256
# A little over a half, so that float and integer copies of a picture round their ties alike.
ROUND_UP = 0.501
_ENCODED = np.arange(LEVELS) / (LEVELS - 1)
SRGB_TO_LINEAR = np.where(
    _ENCODED < 0.04045, _ENCODED / 12.92, ((_ENCODED + 0.055) / 1.055) ** 2.4
).astype(np.float32)
# The weights of red and of blue in X, Y and Z, each relative to white. Green has the rest.
RED_BLUE_WEIGHTS = ((0.4339, 0.1898), (0.2127, 0.0722), (0.0178, 0.8728))
# Extreme values are hot or dead pixels if they are this rare, and fill no square of this side.
SPECK_FRACTION, SPECK_SIDE = 0.01, 5
QUANTILE_PIXELS = 20_000  # Enough to estimate those quantiles.


def check_image(image: Any) -> np.ndarray:
    """Return a real image with shape (H, W, C), without copying it. Any mask is dropped."""
    pixels = np.asarray(image)
    if pixels.dtype.kind not in "buif":
        raise TypeError(f"image must hold real numbers, got dtype {pixels.dtype}.")
    if pixels.ndim not in (2, 3) or not pixels.size:
        raise ValueError(
            f"image must have shape (H, W) or (H, W, C) and not be empty, got {pixels.shape}."
        )
    return np.atleast_3d(pixels)


def check_mask(mask: Any, image: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Return which pixels to use: those in the mask that a masked image does not hide."""
    mask = np.ones(shape, bool) if mask is None else np.asarray(np.ma.filled(mask, 0))
    if mask.dtype.kind not in "buif":
        raise TypeError(f"mask must hold booleans or numbers, got dtype {mask.dtype}.")
    if mask.shape != shape:
        raise ValueError(f"mask has shape {mask.shape}, but the image has {shape} pixels.")
    inside = mask != 0
    if np.ma.is_masked(image):
        inside &= ~np.atleast_3d(image.mask).any(axis=2)
    if not inside.any():
        raise ValueError("mask excludes every pixel.")
    return inside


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
    if n_channels == 2 and np.ptp(value_range(pixels[mask, 1])) > 0:
        # Two stains, each in its own units, are shown as magenta and green.
        first, second = (_levels(pixels[..., [channel]], mask) for channel in (0, 1))
        levels = np.concatenate([first, second, first])
    else:
        levels = _levels(pixels[..., : 1 if n_channels < 3 else 3], mask)
    lab = np.empty((3, height, width), np.float32)

    def convert(start: int, stop: int) -> None:
        linear = SRGB_TO_LINEAR.take(levels[:, start:stop])
        lab[:, start:stop] = _linear_to_lab(*np.broadcast_to(linear, (3, stop - start, width)))

    map_chunks(convert, height, 30 * width)
    return lab


def _levels(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Stretch the values to 256 levels, with a plane for each channel. Masked pixels are black."""
    pixels, low, high = _remove_hot_pixels(pixels, mask)
    levels = np.empty((pixels.shape[2], *mask.shape), np.uint8)

    def stretch(start: int, stop: int) -> None:
        values = np.moveaxis(pixels[start:stop], -1, 0).astype(np.float64, order="C")
        np.copyto(values, low, where=~mask[start:stop])
        levels[:, start:stop] = (values - low) / (high - low or 1) * (LEVELS - 1) + ROUND_UP

    map_chunks(stretch, len(pixels), 10 * pixels.shape[1])
    return levels


def _remove_hot_pixels(pixels: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Return the image and its range, without extreme specks that would flatten all the rest."""
    values = pixels if mask.all() else pixels[mask][None]
    least, greatest = value_range(values)
    count = values.shape[0] * values.shape[1]
    # Drawn at random, since a regular stride could fall on a hot column.
    chosen = np.random.default_rng(0).choice(count, min(count, QUANTILE_PIXELS), replace=False)
    sample = np.sort(values[np.divmod(chosen, values.shape[1])], axis=None)
    n_specks = int(SPECK_FRACTION * len(sample) + 0.9)
    low, high = float(sample[n_specks]), float(sample[-1 - n_specks])
    if low >= high or greatest - least <= 3 * (high - low):
        return pixels, least, greatest

    pixels = np.where(mask[..., None], pixels, np.float64(low))
    square = {"size": (SPECK_SIDE, SPECK_SIDE, 1), "mode": "constant", "cval": low}
    high = max(high, ndimage.minimum_filter(pixels, **square).max())
    low = min(low, ndimage.maximum_filter(pixels, **square).min())
    low, high = low - (high - low), high + (high - low)
    # A lone pixel joins its neighbours. A thin line or a small object is clipped, and stands out.
    rows, columns, channels = specks = np.nonzero((pixels < low) | (pixels > high))
    padded = np.pad(pixels, ((1, 1), (1, 1), (0, 0)), "reflect")
    around = [padded[rows + i // 3, columns + i % 3, channels] for i in range(9) if i != 4]
    pixels[specks] = pixels[specks].clip(np.min(around, 0), np.max(around, 0)).clip(low, high)
    return pixels, *value_range(pixels)


def _linear_to_lab(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> tuple[np.ndarray, ...]:
    # As differences from green, so that a grey pixel has no colour at all.
    mixtures = (green + r * (red - green) + b * (blue - green) for r, b in RED_BLUE_WEIGHTS)
    x, y, z = (np.where(t > 0.008856, np.cbrt(t), 7.787 * t + 4 / 29) for t in mixtures)
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)
