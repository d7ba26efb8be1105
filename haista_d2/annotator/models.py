"""What the annotator asks of a model, and how a drawing becomes a mask."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ..errors import HaistaError
from ..formats import masks
from ..formats.classes import ANY_OBJECT
from ..inference.protocols import Segmenter
from ..strokes.attention import stroke_pixels
from ..strokes.regions import depth
from ..structures import Patch, Sketch, box_corners
from .photos import Photos
from .schema import Drawing, Edit, Item, Outcome, Rle
from .store import Row

type Models = Callable[[str | None], Segmenter]  # opens the model that was recorded with an object, if one was

_PIECE = 64  # segments of a sweep that are rasterised at once, which takes memory for each pixel of their length
# PyTorch keeps its kernels and its workers for each thread that calls it, so all calls come from one.
_THREAD = ThreadPoolExecutor(1, "model")


def call_model[T](method: Callable[..., T], *arguments: Any) -> T:
    return _THREAD.submit(method, *arguments).result()


def warm_up(model: Segmenter) -> None:
    """Starts the work that a model does once for each size of object, so that no stroke waits for it."""
    for side in (100, 170, 186, 240):
        image = np.pad(np.full((side, side, 3), 255, np.uint8), ((50, 50), (50, 50), (0, 0)))
        corners = box_corners((50, 50, 50 + side, 50 + side))
        _THREAD.submit(model.segment, image, [Sketch([corner[None] for corner in corners])])


def gesture_refusal(model: Segmenter) -> str | None:
    """What the model says to a box, if it takes edge strokes alone."""
    box = np.array([[16.0, 16.0], [48.0, 48.0]])
    try:
        call_model(model.segment, np.zeros((64, 64, 3), np.uint8), [Sketch(box=[box])])
    except HaistaError as error:
        return str(error)
    return None


def draw_mask(model: Segmenter, image: np.ndarray, drawing: Drawing) -> Outcome:
    size = image.shape[:2]
    mask, score, proposed = _base(drawing, size), None, None
    if sketch := drawing.sketch(size):
        mask = mask.trimmed()
        if mask.pixels.size:
            result = call_model(model.correct, image, sketch, mask)
        else:
            (result,) = call_model(model.segment, image, [sketch])
        mask, score, proposed = result.patch, result.score, proposed_class(result.category)
    return Outcome(segmentation=_brushed(mask, drawing.edits, size), score=score, proposed=proposed)


def finish_mask(record: Row, photos: Photos, models: Models) -> Row:
    """The value of a stored object, with its mask drawn if that is still pending."""
    value = record["value"]
    if not value["pending"]:
        return value
    drawing, size = Item(**value).unfinished_drawing(), photos.size(value["image_id"])
    if drawing.sketch(size):
        outcome = draw_mask(models(record["model"]), photos.pixels(value["image_id"]), drawing)
    else:
        outcome = Outcome(segmentation=_brushed(_base(drawing, size), drawing.edits, size))
    return value | outcome.model_dump(exclude={"proposed"}) | {"pending": None}


def proposed_class(name: str | None) -> str | None:
    """A class-agnostic model proposes nothing."""
    return None if name == ANY_OBJECT[0]["name"] else name


def _base(drawing: Drawing, size: tuple[int, int]) -> Patch:
    return masks.decode_patch(drawing.base.model_dump(), size) if drawing.base else Patch.empty()


def _brushed(mask: Patch, edits: Sequence[Edit], size: tuple[int, int]) -> Rle:
    """Only one sweep's pixels exist at a time."""
    boxes = [_reach(edit, size) for edit in edits]
    if boxes:
        corners = np.reshape(boxes + ([mask.box] if mask.pixels.size else []), (-1, 2))
        whole = [*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist()]
        mask = Patch(mask.within(whole), *whole[:2])
    for edit, box in zip(edits, boxes, strict=True):
        if (window := mask.window(box)).size:
            window[_swept(edit, size).within(box)] = not edit.erase
    return Rle(**masks.encode_patch(mask, size))


def _reach(edit: Edit, size: tuple[int, int], margin: float = 0) -> tuple[int, ...]:
    """The box (x0, y0, x1, y1) of the pixels that a sweep can touch in an image of (H, W), and in a margin round it."""
    points = np.reshape(edit.points, (-1, 2))
    corners = [points.min(axis=0) - edit.radius - 1, points.max(axis=0) + edit.radius + 2]
    return tuple(np.clip(corners, -margin, np.add(size[::-1], margin)).astype(int).ravel().tolist())


def _swept(edit: Edit, size: tuple[int, int]) -> Patch:
    """The pixels under a brush's path and those within its radius of them. The path may run beside the image."""
    box = _reach(edit, size, margin=edit.radius + 1)
    points = np.reshape(edit.points, (-1, 2)) - box[:2]
    off_path = np.ones((box[3] - box[1], box[2] - box[0]), bool)
    for start in range(0, max(1, len(points) - 1), _PIECE):
        off_path[stroke_pixels([points[start : start + _PIECE + 1]], off_path.shape, 1)] = False
    return Patch(depth(off_path, border=False) <= edit.radius, *box[:2])
