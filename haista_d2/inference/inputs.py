"""Checks the arrays that a caller hands to a model."""

from typing import Any

import numpy as np

from ..errors import HaistaError
from ..strokes import length
from ..structures import STROKE_KINDS, Patch, Sketch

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


def checked_sketch(given: Sketch | Any, size: tuple[int, int], corrects: bool = False) -> Sketch:
    """One object's Sketch, or its edge strokes alone, as N×2 floats in an image of (H, W).

    What strays over the border runs along it. Only a sketch that `corrects` a mask may be all outside the object.
    """
    given = given if isinstance(given, Sketch) else Sketch(given)
    sketch = Sketch(*(_checked_strokes(getattr(given, kind), kind, size) for kind in STROKE_KINDS))
    if not sketch:
        raise HaistaError("there are no strokes; give N×2 arrays of (x, y) on the object's edge or inside it, or a box")
    if not sketch.on_object and not corrects:
        raise HaistaError("all strokes are outside the object; add one inside it or on its edge, a box, or its mask")
    if len(sketch.box) > 1:
        raise HaistaError(f"the object has {len(sketch.box)} boxes; keep one")
    if any(box.shape != (2, 2) or not np.ptp(box, axis=0).all() for box in sketch.box):
        raise HaistaError(f"the box has no area in the {size[1]}×{size[0]} image; give two opposite corners")
    strokes = [stroke for _, stroke in sketch.items()]
    points = np.concatenate(strokes)
    if len(points) > MAX_POINTS:
        raise HaistaError(f"the strokes have {len(points)} points, and the limit is {MAX_POINTS}; thin them out")
    if sum(map(length, strokes)) > _MAX_LENGTH * np.ptp(points, axis=0).max():
        raise HaistaError(f"the strokes cross their own box over {_MAX_LENGTH} times; draw fewer or shorter ones")
    return sketch


def box_strokes(box: Any) -> list[np.ndarray]:
    """A Sketch's `box`, from (x0, y0, x1, y1) or None."""
    if box is None:
        return []
    try:
        corners = np.asarray(box, float).reshape(2, 2)
    except (TypeError, ValueError):
        raise HaistaError("the box is not four numbers; give (x0, y0, x1, y1)") from None
    if (corners[1] < corners[0]).any():
        raise HaistaError("the box ends before it starts; give (x0, y0, x1, y1), not a width and a height")
    return [corners]


def _checked_strokes(strokes: Any, kind: str, size: tuple[int, int]) -> list[np.ndarray]:
    if strokes is None:
        return []
    if not hasattr(strokes, "__len__"):
        raise HaistaError(f"the {kind} strokes are a {type(strokes).__name__}; give a list of N×2 arrays")
    name = {"edge": "stroke {}", "box": "the box"}.get(kind, kind + " stroke {}")
    checked = [_checked_stroke(stroke, name.format(number), size) for number, stroke in enumerate(strokes, 1)]
    # On the border itself, a stroke outside the object could land on it.
    room = _OVERSHOOT * max(size) if kind == "outside" else 0
    return [np.clip(stroke, -room, np.add(size[::-1], room)) for stroke in checked]


def _checked_stroke(stroke: Any, name: str, size: tuple[int, int]) -> np.ndarray:
    try:
        points = np.asarray(stroke, float)
    except (TypeError, ValueError):
        raise HaistaError(f"{name} is not an array of numbers; give N×2 points, (x, y)") from None
    if points.ndim != 2 or points.shape[1] != 2 or not len(points):
        raise HaistaError(f"{name} has shape {points.shape}; give a list of N×2 arrays, a dot or a click as [[x, y]]")
    if not np.isfinite(points).all():
        raise HaistaError(f"{name} has a NaN or infinite coordinate; remove that point")
    # A box's corners may both lie beyond the image.
    probes = np.vstack([points, points.mean(axis=0)]) if name == "the box" else points
    overshoots = np.abs(probes - np.clip(probes, 0, size[::-1])).max(axis=1)
    if overshoots.min() > max(2, _OVERSHOOT * max(size)):
        raise HaistaError(f"{name} lies outside the {size[1]}×{size[0]} image; give (x, y) in its pixels")
    return points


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
