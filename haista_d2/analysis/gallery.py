"""Each model's best and worst objects, with strokes, prediction and truth."""

import io
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from PIL import Image

from ..errors import HaistaError
from ..formats import masks, read_image
from ..formats.pictures import draw_mask, draw_strokes
from ..formats.psob import get_strokes
from ..inference.zoom.frame import Frame
from ..structures import box_corners
from ..structures.dataset import Entry
from .comparison import benchmarks
from .page import Group, Picture, Section
from .runs import Evaluation

_SIDE = 128  # pixels
_COLOURS = {"prediction": (255, 70, 70), "truth": (40, 220, 110)}


def gallery(evaluations: Sequence[Evaluation]) -> Section:
    """One evaluation of each model: that on the benchmark with the most runs."""
    chosen: dict[str, Evaluation] = {}
    for one in (one for group in benchmarks(evaluations) for one in group if one.facts["examples"]):
        chosen.setdefault(one.name, one)
    section = Section("Best and worst objects")
    if not chosen:
        return section
    section.parts.append(
        "From the left: the strokes, the prediction and the truth. The prediction is the most confident detection of "
        "the object's class with an IoU of 50% or more, or else the one that overlaps most. "
        "Small objects are left out."
    )
    for one in chosen.values():
        pictures = [_picture(example) for example in one.facts["examples"]]
        half = len(pictures) // 2
        parts: list[Any] = ["The best:", pictures[half:][::-1]]
        if half:
            parts += ["The worst:", pictures[:half]]
        section.parts.append(
            Group(f"{one.name}, on {one.data}: {one.strokes or 'no strokes'}", parts, len(section.parts) == 1)
        )
    return section


def _picture(example: Entry) -> Picture:
    size, caption = tuple(example["size"]), f"{example['name']}: IoU {100 * example['iou']:.0f}"
    shapes = {key: masks.decode_patch(example[key], size) for key in _COLOURS if example[key]}
    frame = Frame.around(box_corners(shapes["truth"].box), 0.15, _SIDE, stretch=1)
    try:
        photo = frame.crop(read_image(example["photo"], size), fill=(255, 255, 255))
    except HaistaError:
        photo, caption = np.full((_SIDE, _SIDE, 3), 128, np.uint8), f"{caption} (the photo is gone)"
    panels = [photo.copy() for _ in range(3)]
    draw_strokes(panels[0], [frame.points(stroke) for stroke in get_strokes(example)], 2)
    for panel, (key, colour) in zip(panels[1:], _COLOURS.items(), strict=True):
        if key in shapes:
            draw_mask(panel, frame.crop_mask(shapes[key]) > 127, colour, 1)
    Image.fromarray(cv2.hconcat(panels)).save(buffer := io.BytesIO(), "JPEG", quality=88, subsampling=0)
    return Picture(buffer.getvalue(), "jpeg", caption + ", not found" * ("prediction" not in shapes))
