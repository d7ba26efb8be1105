"""Pictures of strokes and masks, for people to look at."""

import colorsys
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import scipy  # Its parts load on first use, which keeps start-up short.
from PIL import Image, ImageDraw

from ..strokes import stroke_pixels
from ..structures import Sketch, Strokes, box_corners, mask_box
from .images import write_image

_SIDE = 560  # pixels: the longer side of each half
_COLOURS = ((255, 235, 60), (60, 230, 90), (255, 70, 70), (70, 200, 255))  # edge, inside, outside, box


def save_side_by_side(
    path: Path, image: np.ndarray, strokes: Sketch | Strokes, masks: Iterable[np.ndarray], labels: Sequence[str]
) -> None:
    write_image(path, np.asarray(side_by_side(image, strokes, masks, labels)))


def side_by_side(
    image: np.ndarray, strokes: Sketch | Strokes, masks: Iterable[np.ndarray], labels: Sequence[str]
) -> Image.Image:
    """An RGB image with its strokes on the left, and with its labelled H×W masks on the right."""
    scale = _SIDE / max(image.shape[:2])
    height, width = (max(1, round(side * scale)) for side in image.shape[:2])
    left = np.array(Image.fromarray(image).resize((width, height)))
    right = left.copy()
    sketch = strokes if isinstance(strokes, Sketch) else Sketch(strokes)
    rectangles = [box_corners(box.ravel())[[0, 1, 3, 2, 0]] for box in sketch.box]
    for lines, colour in zip((sketch.edge, sketch.inside, sketch.outside, rectangles), _COLOURS, strict=True):
        draw_strokes(left, [line * scale for line in lines], 3, colour)

    captions = []
    for index, (mask, label) in enumerate(zip(masks, labels, strict=True)):
        mask = np.asarray(Image.fromarray(mask * np.uint8(255)).resize((width, height))) > 127
        if mask.any():
            draw_mask(right, mask, [255 * value for value in colorsys.hsv_to_rgb(index * 0.618 % 1, 0.85, 1)], 2)
            # Above the mask, because on it a label would hide a small one.
            x0, y0, x1, _ = mask_box(mask)
            captions.append(((width + (x0 + x1) / 2, max(7, y0 - 8)), label))
    picture = Image.fromarray(np.hstack([left, right]))
    for place, label in captions:
        ImageDraw.Draw(picture).text(place, label, "white", anchor="mm", stroke_width=2, stroke_fill="black")
    return picture


def draw_strokes(
    image: np.ndarray, strokes: Sequence[np.ndarray], width: float, colour: Sequence[int] = _COLOURS[0]
) -> None:
    """In place, with a dark rim."""
    image[stroke_pixels(strokes, image.shape[:2], width + 2)] = 0
    image[stroke_pixels(strokes, image.shape[:2], width)] = colour


def draw_mask(image: np.ndarray, mask: np.ndarray, colour: Sequence[float], edge: int) -> None:
    """In place: a tint, with an opaque edge of that many pixels."""
    image[mask] = (image[mask] + np.array(colour)) / 2
    image[mask & ~scipy.ndimage.binary_erosion(mask, iterations=edge)] = colour
