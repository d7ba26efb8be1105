"""One photo's way from an outline to a matte."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from haista_d2 import Predictor
from haista_d2.strokes.regions import iou
from haista_d2.structures import Patch, mask_box

from ..outline.rays import extent, polygon_mask
from ..outline.trained import Outline
from .matte import foreground_colours, make_trimap, solve_alpha
from .refine import disputed, recolour, redraw

_SURROUNDINGS = 0.2  # of the object's extent, on each side
_BAND, _NARROWEST, _WIDEST = 1 / 200, 2, 8  # of a refined mask's trimap: over the object's extent, and in pixels
_PLAIN_BAND, _PLAIN_WIDEST = 0.08, 24  # the same for a polygon


@dataclass(frozen=True)
class Matte:
    rgba: np.ndarray  # h×w×4 uint8, cropped to the object, and empty if none was found
    x: int  # of the crop in the photo
    y: int
    quality: float

    @property
    def mask(self) -> Patch:
        return Patch(self.rgba[..., 3] > 127, self.x, self.y)


def plain_matte(image: np.ndarray, outline: Outline) -> Matte:
    """The paper's method: a wide trimap around the polygon, and closed-form matting."""
    polygon = polygon_mask(outline.tips, image.shape[:2])
    window = _window(polygon)
    trimap = make_trimap(polygon[window], np.clip(_PLAIN_BAND * extent(polygon), _NARROWEST, _PLAIN_WIDEST))
    alpha = solve_alpha(image[window], trimap, polygon[window], 1e-8)
    return _matte(image, window, alpha, iou(alpha > 0.5, polygon[window]))


def refined_matte(predictor: Predictor, image: np.ndarray, outline: Outline, rough: np.ndarray) -> Matte:
    mask, quality = redraw(predictor, image, outline, rough)
    recoloured = by_colours(image, mask, outline, rough)
    return mask_matte(image, recoloured, quality * iou(mask, recoloured))


def by_colours(image: np.ndarray, mask: np.ndarray, outline: Outline, rough: np.ndarray) -> np.ndarray:
    window, result = _window(mask), np.zeros_like(mask)
    result[window] = recolour(image[window], mask[window], disputed(mask, outline, rough)[window])
    return result


def mask_matte(image: np.ndarray, mask: np.ndarray, quality: float, exact: bool = False) -> Matte:
    """A good mask's soft edge. With `exact`, the pixels that are over half opaque stay those of the mask."""
    window = _window(mask)
    trimap = make_trimap(mask[window], np.clip(_BAND * extent(mask), _NARROWEST, _WIDEST))
    alpha = solve_alpha(image[window], trimap, mask[window], 1e-2)
    if exact:
        alpha = np.where(mask[window], alpha.clip(min=0.51), alpha.clip(max=0.49))
    return _matte(image, window, alpha, quality)


def _window(mask: np.ndarray) -> Any:
    x0, y0, x1, y1 = mask_box(mask)
    room = 8 + int(_SURROUNDINGS * max(x1 - x0, y1 - y0))
    return np.s_[max(0, y0 - room) : y1 + room, max(0, x0 - room) : x1 + room]


def _matte(image: np.ndarray, window: Any, alpha: np.ndarray, quality: float) -> Matte:
    # What is nearly clear is the backdrop's noise.
    alpha = np.select([alpha < 0.04, alpha > 0.96], [0, 1], alpha).astype(np.float32)
    colours = foreground_colours(image[window], alpha) * (alpha > 0)[..., None]
    x0, y0, x1, y1 = mask_box(alpha > 0)
    rgba = np.dstack([colours, (alpha * 255).round().astype(np.uint8)])[y0:y1, x0:x1]
    is_found = (alpha > 0.5).any()
    return Matte(rgba, window[1].start + x0, window[0].start + y0, quality if is_found else 0.0)
