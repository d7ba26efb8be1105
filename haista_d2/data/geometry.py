"""Takes masks and strokes through the transforms that their image went through."""

from collections.abc import Sequence

import numpy as np
from detectron2.data import transforms as T

from ..formats import masks
from ..strokes import cut_strokes, patch_outline, polygon_outline
from ..structures import Patch

# These keep rows and columns as they are.
_UPRIGHT = (T.NoOpTransform, T.HFlipTransform, T.VFlipTransform, T.ResizeTransform, T.CropTransform, T.PadTransform)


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

    def mask(self, segmentation: masks.Segmentation) -> Patch:
        """The mask in the target, trimmed. Only its own window is filled, so that the cost follows its size."""
        if isinstance(segmentation, list):
            return self._polygons([self.points(polygon) for polygon in segmentation]).trimmed()
        if all(type(transform) in _UPRIGHT for transform in self.transforms.transforms):
            return self._patch(masks.decode_patch(segmentation, self.source)).trimmed()
        pixels = np.ascontiguousarray(masks.decode(segmentation, self.source), np.uint8)
        return Patch((self.transforms.apply_segmentation(pixels) > 0) & self.photo).trimmed()

    def outline(self, segmentation: masks.Segmentation, mask: Patch) -> list[np.ndarray]:
        """The rings of that mask. They run along the border where it cuts the object, as a person would sketch it."""
        if isinstance(segmentation, list):
            return polygon_outline([self.points(polygon) for polygon in segmentation], self.photo_box.ravel())
        return patch_outline(mask)

    def _window(self, points: np.ndarray) -> list[int]:
        corners = np.clip([points.min(axis=0), points.max(axis=0) + 1], *self.photo_box)
        return corners.astype(int).ravel().tolist()

    def _polygons(self, polygons: list[np.ndarray]) -> Patch:
        x0, y0, x1, y1 = self._window(np.concatenate(polygons))
        if x1 == x0 or y1 == y0:
            return Patch.empty()
        moved = [(polygon - (x0, y0)).ravel().tolist() for polygon in polygons]
        return Patch(masks.decode(moved, (y1 - y0, x1 - x0)), x0, y0)

    def _patch(self, patch: Patch) -> Patch:
        """Each pixel takes the value under its centre."""
        if not patch.pixels.size:
            return patch
        corners = self.points(list(patch.box))
        window, pixels = self._window(corners), np.pad(patch.pixels, 1)
        for axis, (start, stop) in enumerate(corners.T):
            count = patch.pixels.shape[1 - axis]
            centres = np.arange(window[axis], window[axis + 2]) + 0.5
            positions = (centres - start) * count / (stop - start)
            sources = np.floor(positions + 1e-9).astype(int) + 1  # past the padding
            pixels = pixels.take(sources, 1 - axis, mode="clip")
        return Patch(pixels, *window[:2])

    def strokes(self, strokes: Sequence[np.ndarray]) -> list[np.ndarray]:
        """What remains of the strokes in the target. One that strays over the source's border runs along it."""
        moved = [self.points(np.clip(stroke, 0, self.source[::-1])) for stroke in strokes]
        return cut_strokes([stroke.round(6) for stroke in moved], self.photo)
