"""The geometry of strokes and outlines, as pure functions on arrays.

A stroke is an N×2 array of (x, y). A ring is the same, closed implicitly, and an outline is a list of rings: an
object's parts and holes. Coordinates are COCO's: the first pixel spans 0 to 1, so its centre is (0.5, 0.5).
"""

from .assistance import assistance_level, coverage
from .attention import BACKGROUNDS, STROKE, attention_map, stroke_pixels
from .curvature import curvature_count, curvature_counts, curvature_level, curvature_points
from .outline import mask_outline, patch_outline, perimeter, polygon_outline
from .polyline import cut_strokes, length
from .simulate import PRESETS, Style, correcting_stroke, simulate_strokes

__all__ = [
    "BACKGROUNDS",
    "PRESETS",
    "STROKE",
    "Style",
    "assistance_level",
    "attention_map",
    "correcting_stroke",
    "coverage",
    "curvature_count",
    "curvature_counts",
    "curvature_level",
    "curvature_points",
    "cut_strokes",
    "length",
    "mask_outline",
    "patch_outline",
    "perimeter",
    "polygon_outline",
    "simulate_strokes",
    "stroke_pixels",
]
