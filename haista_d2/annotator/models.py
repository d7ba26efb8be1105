"""What the annotator asks of a model, and how a drawing becomes a mask."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ..formats import masks
from ..formats.classes import ANY_OBJECT
from ..inference.inputs import checked_sketch
from ..inference.protocols import Segmenter
from ..strokes import attention_map
from ..strokes.regions import depth
from ..structures import Patch, Sketch, box_corners
from .schema import Drawing, Edit, Outcome, Rle

# PyTorch keeps its kernels and its workers for each thread that calls it, so all calls come from one.
_THREAD = ThreadPoolExecutor(1, "model")


def call_model[T](method: Callable[..., T], *arguments: Any) -> T:
    return _THREAD.submit(method, *arguments).result()


def warm_up(model: Segmenter) -> None:
    """Starts the work that a model does once for each size of object, so that no stroke waits for it."""
    for side in (100, 170, 186, 240):
        image = np.pad(np.full((side, side, 3), 255, np.uint8), ((50, 50), (50, 50), (0, 0)))
        _THREAD.submit(model.segment, image, [Sketch(list(50 + box_corners((0, 0, side, side))[:, None]))])


def draw_mask(model: Segmenter, image: np.ndarray, drawing: Drawing) -> Outcome:
    size = image.shape[:2]
    mask = masks.decode_patch(drawing.base.model_dump(), size) if drawing.base else Patch.empty()
    score = proposed = None
    if drawing.strokes:
        strokes = [np.reshape(stroke.points, (-1, 2)) for stroke in drawing.strokes]
        sketch, mask = checked_sketch(strokes, size), mask.trimmed()
        if mask.pixels.size:
            result = call_model(model.correct, image, sketch, mask)
        else:
            (result,) = call_model(model.segment, image, [sketch])
        mask, score, proposed = result.patch, result.score, proposed_class(result.category)
    sweeps = [_swept(edit, size) for edit in drawing.edits]
    if sweeps:
        mask = mask.widened(sweeps)
    for edit, swept in zip(drawing.edits, sweeps, strict=True):
        mask.window(swept.box)[swept.pixels] = not edit.erase
    return Outcome(segmentation=Rle(**masks.encode_patch(mask, size)), score=score, proposed=proposed)


def proposed_class(name: str | None) -> str | None:
    """A class-agnostic model proposes nothing."""
    return None if name == ANY_OBJECT[0]["name"] else name


def _swept(edit: Edit, size: tuple[int, int]) -> Patch:
    """The pixels under a brush's path, and those within its radius of them."""
    points = np.reshape(edit.points, (-1, 2))
    reach = [points.min(axis=0) - edit.radius - 1, points.max(axis=0) + edit.radius + 2]
    (x0, y0), (x1, y1) = np.clip(reach, 0, size[::-1]).astype(int).tolist()
    if x1 <= x0 or y1 <= y0:
        return Patch.empty()
    path = attention_map([points - (x0, y0)], (y1 - y0, x1 - x0), 1, "zeros") > 0
    return Patch(depth(~path, border=False) <= edit.radius, x0, y0)
