"""Keeps, of an answer, what the strokes touch. For corrections this is FocalClick's idea (Chen et al., 2022)."""

import cv2
import numpy as np

from ...strokes.regions import depth, parts
from ...structures import Patch, Sketch
from .frame import Frame
from .settings import is_unbounded
from .view import Answer

_STRAY = 0.02  # of the mask's area
_SLIVER = 1.5  # pixels of the crop: along the old edge, the network differs by this much without meaning to
_TOUCH = 0.025  # of the crop's side: how near a change must come to a stroke


def without_strays(answer: Answer, sketch: Sketch) -> np.ndarray:
    """The logits, without the islands that no stroke is near: the small ones, or after a mere click all of them."""
    labels, areas = parts(answer.logits > 0)
    stray = areas < (1 if is_unbounded(sketch) else _STRAY) * areas[1:].sum()
    if not stray[1:].any():
        return answer.logits
    stray[0] = stray[labels[_near(answer.frame, Sketch(sketch.edge, sketch.inside))]] = False
    return np.where(stray[labels], -answer.logits, answer.logits)


def wanted_changes(answer: Answer, sketch: Sketch, mask: Patch) -> np.ndarray:
    """Where on the crop the answer replaces the mask: along the strokes, and in the changed areas that they touch."""
    frame = answer.frame
    old = frame.crop_mask(mask) > 127
    changed = old != (answer.logits > 0)
    near = _near(frame, sketch)
    # Slivers would join all the changes around the object into one.
    labels, _ = parts(changed & (depth(old, border=False) + depth(~old, border=False) > _SLIVER))
    touched = np.isin(labels, labels[near & (labels > 0)])
    return near | cv2.dilate(touched.view(np.uint8), np.ones((7, 7))).view(bool)


def corrected(mask: Patch, answer: Answer, where: np.ndarray, size: tuple[int, int]) -> Patch:
    """The mask, in an image of (H, W), with the answer in its place on the true pixels of the crop `where`."""
    region = answer.frame.paste(np.where(where, 1.0, -1.0), size)
    mask = mask.widened([region])
    np.copyto(mask.window(region.box), answer.frame.paste(answer.logits, size).within(region.box), where=region.pixels)
    return mask.trimmed()


def _near(frame: Frame, sketch: Sketch) -> np.ndarray:
    """The pixels at the strokes. A box speaks of every pixel."""
    if sketch.box:
        return np.ones((frame.side, frame.side), bool)
    ink = frame.ink([*sketch.edge, *sketch.inside, *sketch.outside], 1) > 0
    return depth(~ink, border=False) <= 1 + _TOUCH * frame.side
