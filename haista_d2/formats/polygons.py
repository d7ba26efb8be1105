"""Masks as the plain polygons of COCO and YOLO, which have no holes."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import find_objects
from scipy.spatial import KDTree

from ..strokes import mask_outline
from ..strokes.regions import iou, parts
from ..structures import Patch
from . import masks

_FAITHFUL = 0.99  # IoU with the mask, when pycocotools fills the polygons
_TOLERANCES = (0.5, 0.25, 0.0)  # pixels. The last one keeps every step of the outline.


def flat_polygons(segmentation: masks.Segmentation, size: tuple[int, int]) -> list[list[float]]:
    """A usable segmentation as COCO's polygons. Those that it has stay as they are."""
    if isinstance(segmentation, list):
        return segmentation
    return [polygon.ravel().tolist() for polygon in mask_polygons(masks.decode_patch(segmentation, size))]


def mask_polygons(mask: Patch, joined: bool = False) -> list[np.ndarray]:
    """N×2 polygons, one for each part or with `joined` one for all. Holes hang on bridges that have no width."""
    pieces = [mask] if mask.pixels.any() else []
    if pieces and not joined:
        labels, _ = parts(mask.pixels)
        pieces = [
            Patch(labels[rows, columns] == label, mask.x + columns.start, mask.y + rows.start)
            for label, (rows, columns) in enumerate(find_objects(labels), 1)
        ]
    return [_polygon(piece.pixels) + np.array([piece.x, piece.y]) for piece in pieces]


def _polygon(mask: np.ndarray) -> np.ndarray:
    """The polygon with the fewest points that is still faithful."""
    for tolerance in _TOLERANCES:
        polygon = _bridged(mask_outline(mask, tolerance))
        if iou(masks.decode([polygon.ravel().tolist()], mask.shape), mask) >= _FAITHFUL:
            break
    return polygon


def _bridged(rings: Sequence[np.ndarray]) -> np.ndarray:
    """One ring that visits all of them, there and back over a short bridge to each."""
    polygon, *others = sorted(rings, key=len, reverse=True)
    for ring in others:
        gaps, nearest = KDTree(ring).query(polygon)
        start = gaps.argmin()
        tour = np.roll(ring, -nearest[start], axis=0)
        polygon = np.concatenate([polygon[: start + 1], tour, tour[:1], polygon[start:]])
    return polygon
