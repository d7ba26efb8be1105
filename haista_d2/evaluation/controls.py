"""Controls that use the same strokes as HAISTA, without learning from them."""

from collections.abc import Sequence

import numpy as np
import torch
from detectron2.structures import Boxes, Instances, pairwise_iou


def pick_by_strokes(instances: Instances, sketches: Sequence[Sequence[np.ndarray]]) -> Instances:
    """For each object's strokes, the detection whose box has the highest IoU with theirs, if any overlaps it."""
    if not len(instances) or not sketches:
        return instances[:0]
    clouds = [np.concatenate(sketch) for sketch in sketches]
    # A pixel wide at least, so that a dot or a straight stroke has an area.
    boxes = np.array([[*points.min(axis=0) - 0.5, *points.max(axis=0) + 0.5] for points in clouds])
    fit, best = pairwise_iou(Boxes(torch.from_numpy(boxes)), instances.pred_boxes).max(dim=1)
    return instances[best[fit > 0].unique()]
