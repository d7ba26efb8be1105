"""Checks the arrays that a caller hands to a model."""

from typing import Any

import numpy as np

from ..errors import HaistaError
from ..strokes import length
from ..structures import Patch, Sketch

MAX_SIDE = 32_000  # pixels: OpenCV's warps address no more
MAX_POINTS = 100_000  # for one object
_MAX_LENGTH = 500  # of an object's strokes, over their extent
_OVERSHOOT = 0.02  # of the image's longer side: how far beyond the border a stroke along it may lie


def checked_image(image: Any) -> np.ndarray:
    """H×W×3 uint8."""
    pixels = np.asarray(image)
    if pixels.dtype.kind == "f":
        raise HaistaError(f"the image is {pixels.dtype}, a float type; scale it to 0 to 255 and convert it to uint8")
    if pixels.dtype != np.uint8:
        kind = f"{pixels.dtype} values" if pixels.ndim else f"a {type(image).__name__}"
        raise HaistaError(f"the image is {kind}; give an H×W×3 uint8 RGB array, such as read_image(path) returns")
    if pixels.ndim == 3 and pixels.shape[0] == 3 != pixels.shape[2]:
        raise HaistaError(f"the image is channel-first, {pixels.shape}; give H×W×3, with image.transpose(1, 2, 0)")
    if pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
        raise HaistaError(f"the image has shape {pixels.shape}; give H×W×3 RGB, such as read_image(path) returns")
    if max(pixels.shape) > MAX_SIDE:
        raise HaistaError(f"the image is {max(pixels.shape)} pixels long, and the limit is {MAX_SIDE}; cut it in tiles")
    return pixels


def checked_sketch(strokes: Any, size: tuple[int, int]) -> Sketch:
    """One object's strokes as N×2 floats in an image of (H, W). What strays over the border runs along it."""
    if strokes is None or not hasattr(strokes, "__len__") or not len(strokes):
        raise HaistaError("there are no strokes; give a list of one or more N×2 arrays of (x, y) on the object's edge")
    checked = [_checked_stroke(stroke, number, size) for number, stroke in enumerate(strokes, 1)]
    points = np.concatenate(checked)
    if len(points) > MAX_POINTS:
        raise HaistaError(f"the strokes have {len(points)} points, and the limit is {MAX_POINTS}; thin them out")
    if sum(map(length, checked)) > _MAX_LENGTH * np.ptp(points, axis=0).max():
        raise HaistaError(f"the strokes cross their own box over {_MAX_LENGTH} times; draw only on the object's edge")
    return Sketch(checked)


def _checked_stroke(stroke: Any, number: int, size: tuple[int, int]) -> np.ndarray:
    try:
        points = np.asarray(stroke, float)
    except (TypeError, ValueError):
        raise HaistaError(f"stroke {number} is not an array of numbers; give N×2 points, (x, y)") from None
    if points.ndim != 2 or points.shape[1] != 2 or not len(points):
        raise HaistaError(f"stroke {number} has shape {points.shape}; give a list of N×2 arrays, a dot as [[x, y]]")
    if not np.isfinite(points).all():
        raise HaistaError(f"stroke {number} has a NaN or infinite coordinate; remove that point")
    inside = np.clip(points, 0, size[::-1])
    if np.abs(points - inside).max(axis=1).min() > max(2, _OVERSHOOT * max(size)):
        raise HaistaError(f"stroke {number} lies outside the {size[1]}×{size[0]} image; give (x, y) in its pixels")
    return inside


def checked_mask(mask: Any, size: tuple[int, int]) -> Patch:
    if isinstance(mask, Patch):
        return mask.trimmed()
    pixels = np.asarray(mask)
    if pixels.shape != size:
        raise HaistaError(f"the mask has shape {pixels.shape}; give the image's H×W, {size}")
    if pixels.dtype.kind not in "biuf":
        raise HaistaError(f"the mask holds {pixels.dtype} values; give booleans")
    patch = Patch(pixels).trimmed()
    if pixels.dtype != bool and not any(np.isin(patch.pixels, (0, true)).all() for true in (1, 255)):
        raise HaistaError("the mask holds more than 0 and 1, or 0 and 255; give booleans, such as mask > 0.5")
    return Patch(patch.pixels.astype(bool, copy=False), patch.x, patch.y)
