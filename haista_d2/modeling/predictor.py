"""Detectron2's DefaultPredictor, for a HAISTA model that a yacs config builds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.engine import DefaultPredictor
from numpy.typing import ArrayLike

from ..data import PSOBMapper
from ..inference.inputs import checked_image, checked_sketch


class HaistaPredictor(DefaultPredictor):
    """Loads `cfg.MODEL.WEIGHTS`, and resizes as `cfg.INPUT` says.

    Args:
        options: PSOBMapper's, such as the `stroke_width` that the model was trained with.
    """

    def __init__(self, cfg: CfgNode, **options: Any) -> None:
        super().__init__(cfg)
        self.mapper = PSOBMapper(cfg, False, **options)

    @torch.no_grad()
    def __call__(self, original_image: np.ndarray, strokes: Sequence[ArrayLike]) -> dict[str, Any]:
        """The model's output, with `instances`.

        Args:
            original_image: H×W×3 uint8 BGR, as for DefaultPredictor.
            strokes: N×2 arrays of (x, y) on the edges of all objects to find.
        """
        image = np.ascontiguousarray(checked_image(original_image)[..., ::-1])
        sketch = checked_sketch(strokes, image.shape[:2])
        return self.model([self.mapper.evaluation_input(image, [sketch.edge])])[0]
