"""Controls that use the same strokes as HAISTA, without learning from them."""

from collections.abc import Sequence

import numpy as np
from detectron2.structures import Instances

from ..modeling.detector import box_fits


def pick_by_strokes(instances: Instances, sketches: Sequence[Sequence[np.ndarray]]) -> Instances:
    """For each object's strokes, the detection whose box has the highest IoU with theirs, if any overlaps it."""
    if not len(instances) or not sketches:
        return instances[:0]
    fit, best = box_fits(sketches, instances.pred_boxes).max(dim=1)
    return instances[best[fit > 0].unique()]
