"""Images of more than 8 bits, as 8."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image


def has_deep_colour(image: Image.Image) -> bool:
    """Whether Pillow would keep only the high byte of each channel."""
    tiles = getattr(image, "tile", [])
    return bool(tiles) and image.mode in ("RGB", "RGBA") and ";16" in str(tiles[0][3]) and image.format != "BMP"


def read_deep_colour(path: str | Path, header: Image.Image | None = None) -> Image.Image:
    values = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise OSError("its pixels are damaged, or of a kind that is not read")
    values = np.atleast_3d(values)
    colours = _over_used_range(values[..., 2::-1] if values.shape[2] > 2 else values[..., [0, 0, 0]])
    if values.shape[2] == 4 and values.dtype == np.uint16:
        colours = np.dstack([colours, (values[..., 3] // 256).astype(np.uint8)])
    image = Image.fromarray(colours)
    # OpenCV has turned a TIFF already.
    if header and header.format != "TIFF":
        image.getexif().update(header.getexif())
    return image


def eight_bit(image: Image.Image) -> Image.Image:
    is_deep = image.mode == "F" or image.mode.startswith("I")
    return Image.fromarray(_over_used_range(np.asarray(image))) if is_deep else image


def _over_used_range(values: np.ndarray) -> np.ndarray:
    """uint8, from black at the lowest value to white at the highest. What is not a finite number is black.

    Values that use all of 16 bits keep that range, as in any viewer: they reach its upper half, and span a quarter.
    """
    is_whole = values.dtype.kind in "iu"
    finite = values if is_whole else values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    is_flat = low == high
    if is_whole and low >= 0 and high < 2**16 and (is_flat or (high >= 2**15 and high - low >= 2**14)):
        return (values >> 8).astype(np.uint8)
    shares = (values - low) / (high - low or 1)
    return np.rint(255 * np.nan_to_num(shares, posinf=0, neginf=0)).astype(np.uint8)
