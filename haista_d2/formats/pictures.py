"""Pictures of strokes and masks, for people to look at."""

import colorsys
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import binary_erosion

from ..strokes import mask_box, stroke_pixels
from .atomic import atomic_write

_SIDE = 560  # pixels: the longer side of each half


def save_side_by_side(
    path: Path, image: np.ndarray, strokes: Sequence[np.ndarray], masks: Iterable[np.ndarray], labels: Sequence[str]
) -> None:
    with atomic_write(path) as file:
        side_by_side(image, strokes, masks, labels).save(file, "JPEG", quality=90)


def side_by_side(
    image: np.ndarray, strokes: Sequence[np.ndarray], masks: Iterable[np.ndarray], labels: Sequence[str]
) -> Image.Image:
    """An RGB image with its strokes on the left, and with its labelled H×W masks on the right."""
    scale = _SIDE / max(image.shape[:2])
    height, width = (max(1, round(side * scale)) for side in image.shape[:2])
    left = np.array(Image.fromarray(image).resize((width, height)))
    right = left.copy()
    scaled = [stroke * scale for stroke in strokes]
    left[stroke_pixels(scaled, (height, width), 5)] = 0
    left[stroke_pixels(scaled, (height, width), 3)] = (255, 235, 60)

    captions = []
    for index, (mask, label) in enumerate(zip(masks, labels, strict=True)):
        mask = np.asarray(Image.fromarray(mask * np.uint8(255)).resize((width, height))) > 127
        if mask.any():
            colour = 255 * np.array(colorsys.hsv_to_rgb(index * 0.618 % 1, 0.85, 1))
            right[mask] = (right[mask] + colour) / 2
            right[mask & ~binary_erosion(mask, iterations=2)] = colour
            # Above the mask, because on it a label would hide a small one.
            x0, y0, x1, _ = mask_box(mask)
            captions.append(((width + (x0 + x1) / 2, max(7, y0 - 8)), label))
    picture = Image.fromarray(np.hstack([left, right]))
    for place, label in captions:
        ImageDraw.Draw(picture).text(place, label, "white", anchor="mm", stroke_width=2, stroke_fill="black")
    return picture
