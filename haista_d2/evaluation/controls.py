"""Controls that use the same strokes as HAISTA without learning from them, and the zoom model after a detector."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from detectron2.structures import Instances

from ..errors import HaistaError
from ..inference.opening import open_model
from ..inference.protocols import Segmenter
from ..modeling.backend import box_fits
from ..strokes.polyline import densify
from ..strokes.regions import depth, iou
from ..structures import Patch, Sketch, Strokes, mask_box

_NEAR, _NEAR_PIXELS = 0.04, 3  # how far from a mask's edge a stroke lies on it: over the mask's extent, plus pixels
_RIVAL = 2  # A stroke is not on a mask if it is this many times nearer to that of another, confident detection.
_CONFIDENT = 0.5


def pick_by_strokes(instances: Instances, sketches: Sequence[Strokes]) -> Instances:
    """For each object's strokes, the detection whose box has the highest IoU with theirs, if any overlaps it."""
    if not len(instances) or not sketches:
        return instances[:0]
    fit, best = box_fits(sketches, instances.pred_boxes).max(dim=1)
    return instances[best[fit > 0].unique()]


def open_redrawer(source: str, device: str = "auto") -> Segmenter:
    if source != "bundled" and not Path(source).expanduser().exists():
        raise HaistaError(f"dataloader.evaluator.redraw is {source!r}; give bundled, or a zoom model's run")
    return open_model(source, device).segmenter


def redrawn(instances: Instances, image: np.ndarray, sketches: Sequence[Strokes], model: Segmenter) -> Instances:
    """The detections, with the zoom model's masks from the strokes that lie on each. It is not told whose they are.

    A score falls with the zoom model's doubt, and with the two masks' disagreement. A detection without strokes stays
    as it is, at the end of the ranking, and one that has the strokes of a better one goes.
    """
    strokes = [stroke for sketch in sketches for stroke in sketch]
    if not len(instances) or not strokes:
        return instances
    instances = instances[instances.scores.argsort(descending=True, stable=True)]
    pixels, scores = instances.pred_masks.numpy(), instances.scores.numpy()
    lines = [densify(stroke) for stroke in strokes]
    gaps = np.array([_gaps(Patch(mask).trimmed(), lines) for mask in pixels])
    nearest = gaps[scores >= _CONFIDENT].min(axis=0, initial=np.inf)
    lies_on = np.isfinite(gaps) & (gaps <= _RIVAL * nearest + 1)
    owners: dict[tuple[int, tuple[int, ...]], int] = {}
    keep = np.ones(len(instances), bool)
    for index, label in enumerate(instances.pred_classes.tolist()):
        if own := tuple(np.flatnonzero(lies_on[index]).tolist()):
            keep[index] = owners.setdefault((label, own), index) == index
    scores = scores * 0.01
    # The detector's autocast is not the zoom model's.
    with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
        results = model.segment(image, [Sketch([strokes[number] for number in own]) for _, own in owners])
    for index, result in zip(owners.values(), results, strict=True):
        if result.patch.area:
            mask = result.patch.full(result.size)
            scores[index] *= 100 * result.score * np.sqrt(iou(mask, pixels[index]))
            pixels[index] = mask
            instances.pred_boxes.tensor[index] = torch.tensor(mask_box(mask))
    instances.scores = torch.from_numpy(scores)
    return instances[torch.from_numpy(keep)]


def _gaps(mask: Patch, lines: Sequence[np.ndarray]) -> list[float]:
    """Each line's mean distance from the mask's edge, or infinity where that is too far to lie on it."""
    if not mask.pixels.size:
        return [np.inf] * len(lines)
    limit = _NEAR_PIXELS + _NEAR * max(mask.pixels.shape)
    room = int(2 * limit)
    inside = np.pad(mask.pixels, room)
    distance = depth(inside) + depth(~inside, border=False)
    corner = mask.x - room, mask.y - room
    last_pixel = np.array(inside.shape[::-1]) - 1
    gaps = []
    for line in lines:
        x, y = np.clip(line - corner, 0, last_pixel).astype(int).T
        gap = float(distance[y, x].mean())
        gaps.append(gap if gap <= limit else np.inf)
    return gaps
