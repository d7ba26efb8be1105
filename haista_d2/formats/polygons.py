"""Masks as the plain polygons of COCO and YOLO, which have no holes."""

from collections.abc import Sequence

import numpy as np
import scipy  # Its parts load on first use, which keeps start-up short.
import shapely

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
            for label, (rows, columns) in enumerate(scipy.ndimage.find_objects(labels), 1)
        ]
    return [_polygon(piece.pixels) + np.array([piece.x, piece.y]) for piece in pieces]


def _polygon(mask: np.ndarray) -> np.ndarray:
    """The polygon with the fewest points that is still faithful."""
    for tolerance in _TOLERANCES:
        polygon = _bridged(mask_outline(mask, tolerance))
        if iou(masks.decode([polygon.ravel().tolist()], mask.shape), mask) >= _FAITHFUL:
            return polygon
    return stepped_polygon(Patch(mask))


def stepped_polygon(mask: Patch) -> np.ndarray:
    """One N×2 polygon that runs between the pixels, bridges included, so that any program fills exactly the mask."""
    rows, columns = np.nonzero(np.diff(mask.pixels, axis=1, prepend=False, append=False))
    runs = shapely.box(columns[::2], rows[::2], columns[1::2], rows[::2] + 1)
    rings = shapely.get_rings(shapely.get_parts(shapely.union_all(runs)))
    corners = _bridged([shapely.get_coordinates(ring)[:-1] for ring in shapely.simplify(rings, 0)])
    # A slanted bridge gets an elbow, which is the same there and back.
    following = np.roll(corners, -1, axis=0)
    goes_right = (following[:, 0] > corners[:, 0])[:, None]
    left, right = np.where(goes_right, corners, following), np.where(goes_right, following, corners)
    slanted = np.flatnonzero((corners != following).all(axis=1))
    elbows = np.column_stack([right[slanted, 0], left[slanted, 1]])
    return np.insert(corners, slanted + 1, elbows, axis=0) + np.array([mask.x, mask.y])


def is_faithful(polygon: np.ndarray, mask: Patch, size: tuple[int, int]) -> bool:
    """Whether pycocotools fills the N×2 polygon to the mask, in a photo of (H, W)."""
    filled = masks.decode_patch([polygon.ravel().tolist()], size)
    window = mask.widened([filled]).box
    return iou(filled.within(window), mask.within(window)) >= _FAITHFUL


def _bridged(rings: Sequence[np.ndarray]) -> np.ndarray:
    """One ring that visits all of them, there and back over a short bridge to each."""
    polygon, *others = sorted(rings, key=len, reverse=True)
    for ring in others:
        gaps, nearest = scipy.spatial.KDTree(ring).query(polygon)
        start = gaps.argmin()
        tour = np.roll(ring, -nearest[start], axis=0)
        polygon = np.concatenate([polygon[: start + 1], tour, tour[:1], polygon[start:]])
    return polygon
