"""Which of the network's changes to a given mask the strokes asked for (after FocalClick, Chen et al., 2022)."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..strokes import attention_map
from ..strokes.regions import Patch, depth, parts
from .view import Answer

# In pixels of the crop.
_SLIVER = 1.5  # Along the old edge, the network differs by this much without meaning to.
_TOUCH = 0.025  # of the crop's side: how near a change must come to a stroke


def wanted_changes(answer: Answer, strokes: Sequence[np.ndarray], mask: Patch) -> np.ndarray:
    """Where on the crop the answer replaces the mask: along the strokes, and in the changed areas that they touch."""
    frame = answer.frame
    old = frame.crop_mask(mask) > 127
    changed = old != (answer.logits > 0)
    ink = attention_map([frame.points(stroke) for stroke in strokes], old.shape, 1, "zeros") > 0
    near = depth(~ink, border=False) <= 1 + _TOUCH * frame.side
    # Slivers would join all the changes around the object into one.
    labels, _ = parts(changed & (depth(old, border=False) + depth(~old, border=False) > _SLIVER))
    touched = np.isin(labels, labels[near & (labels > 0)])
    return near | cv2.dilate(touched.view(np.uint8), np.ones((7, 7))).view(bool)


def corrected(mask: Patch, answer: Answer, where: np.ndarray, size: tuple[int, int]) -> Patch:
    """The mask, in an image of (H, W), with the answer in its place on the true pixels of the crop `where`."""
    new, region = answer.frame.paste(answer.logits, size), answer.frame.paste(np.where(where, 1.0, -1.0), size)
    box = (*np.minimum(mask.box, region.box)[:2].tolist(), *np.maximum(mask.box, region.box)[2:].tolist())
    return Patch(np.where(region.within(box), new.within(box), mask.within(box)), *box[:2]).trimmed()
