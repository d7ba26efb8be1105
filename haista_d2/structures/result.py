"""What a model makes of one object."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .patch import Patch


@dataclass(frozen=True)
class Result:
    patch: Patch  # the mask within its own box
    size: tuple[int, int]  # the image's (H, W)
    score: float  # from 0 to 1: the zoom model's estimate of its own IoU, or a Mask R-CNN's confidence
    category: str | None = None  # from a Mask R-CNN: the class's name
    detected_box: tuple[float, ...] | None = None

    @cached_property
    def mask(self) -> np.ndarray:
        """H×W bool."""
        return self.patch.full(self.size)

    @property
    def box(self) -> tuple[float, ...]:
        """(x0, y0, x1, y1): a Mask R-CNN's own box, or else the mask's."""
        return self.detected_box or self.patch.box
