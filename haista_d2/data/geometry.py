"""Takes masks and strokes through the transforms that their image went through."""

from collections.abc import Sequence

import numpy as np
from detectron2.data import transforms as T

from ..formats import masks
from ..strokes import cut_strokes


class Geometry:
    """The way from an image of `source` (H, W) to one of `target` (H, W).

    Polygons and strokes travel as coordinates and become pixels only at the end, so thin lines survive any scale.
    Detectron2's transforms use COCO's continuous coordinates, so no half pixel is added anywhere.
    """

    def __init__(self, transforms: T.TransformList, source: tuple[int, int], target: tuple[int, int]) -> None:
        self.transforms, self.source, self.target = transforms, source, target
        box = np.array([[0.0, 0.0, source[1], source[0]]])
        for transform in transforms.transforms:
            box = transform.apply_box(box)
            if isinstance(transform, T.CropTransform):
                box = np.clip(box, 0, [transform.w, transform.h] * 2)
        x0, y0, x1, y1 = box[0].clip(0).round().astype(int)
        # Where the photo is, as opposed to padding, whatever a transform fills that with.
        self.photo_box = np.array([[x0, y0], [x1, y1]]).clip(0, target[::-1])
        self.photo = np.zeros(target, bool)
        self.photo[y0:y1, x0:x1] = True

    def points(self, points: np.ndarray | list[float]) -> np.ndarray:
        # A copy, because transforms work in place.
        return self.transforms.apply_coords(np.array(points, float).reshape(-1, 2))

    def mask(self, segmentation: masks.Segmentation) -> np.ndarray:
        """The target's H×W bool."""
        if not isinstance(segmentation, list):
            pixels = np.ascontiguousarray(masks.decode(segmentation, self.source), np.uint8)
            return (self.transforms.apply_segmentation(pixels) > 0) & self.photo
        polygons = [self.points(polygon) for polygon in segmentation]
        points = np.concatenate(polygons)
        # Only the object's own window is filled, so that the cost follows its size and not the image's.
        (x0, y0), (x1, y1) = np.clip([points.min(axis=0), points.max(axis=0) + 1], *self.photo_box).astype(int)
        mask = np.zeros(self.target, bool)
        if x1 > x0 and y1 > y0:
            moved = [(polygon - (x0, y0)).ravel().tolist() for polygon in polygons]
            mask[y0:y1, x0:x1] = masks.decode(moved, (y1 - y0, x1 - x0))
        return mask

    def strokes(self, strokes: Sequence[np.ndarray]) -> list[np.ndarray]:
        """What remains of the strokes in the target. One that strays over the source's border runs along it."""
        moved = [self.points(np.clip(stroke, 0, self.source[::-1])) for stroke in strokes]
        return cut_strokes([stroke.round(6) for stroke in moved], self.photo)
