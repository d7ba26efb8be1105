"""What all parts hand round. This package imports no other."""

from .boxes import box_corners, mask_box, shared_box
from .patch import Patch
from .result import Result
from .sketch import STROKE_KINDS, Sketch, Strokes

__all__ = ["STROKE_KINDS", "Patch", "Result", "Sketch", "Strokes", "box_corners", "mask_box", "shared_box"]
