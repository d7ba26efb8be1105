"""A predictor's results as Detectron2's Instances."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from detectron2.structures import Boxes, Instances

from ..errors import HaistaError
from ..structures import Result


def to_instances(
    results: Result | Sequence[Result], classes: Sequence[Mapping[str, Any]] = (), size: tuple[int, int] | None = None
) -> Instances:
    """One image's results, with `pred_masks`, `pred_boxes`, `scores` and `pred_classes`, as a Mask R-CNN gives them.

    Args:
        classes: the predictor's `classes`. A result without a category, and any without these, is of class 0.
        size: the image's (H, W), which is needed only where there may be no results.
    """
    results = [results] if isinstance(results, Result) else results
    if size is None and not results:
        raise HaistaError("to_instances: there are no results to take the image's size from; give size=(H, W)")
    size = size or results[0].size
    positions = {entry["name"]: position for position, entry in enumerate(classes)}
    masks = np.array([result.patch.full(size) for result in results], bool).reshape(-1, *size)
    return Instances(
        size,
        pred_masks=torch.from_numpy(masks),
        pred_boxes=Boxes(torch.tensor([result.box for result in results])),
        scores=torch.tensor([result.score for result in results]),
        pred_classes=torch.tensor([positions.get(result.category, 0) for result in results], dtype=torch.int64),
    )
