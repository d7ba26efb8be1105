"""The square crop that the network sees, and the ways into it and out of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ...strokes import attention_map, length
from ...structures import Patch, Strokes, box_corners, mask_box

UPRIGHT = np.eye(2)

_STRETCH = 2.5  # The most that a crop stretches a long object's short side by.
_SMALLEST = 6.0  # pixels of the photo
_SAMPLES = 512  # along a crop's side: a photo is sampled at no more positions than this, whatever its size


@dataclass(frozen=True)
class Frame:
    """A crop of `side`×`side` pixels. `matrix` is 3×3, and takes the photo's (x, y, 1) to the crop's."""

    matrix: np.ndarray
    side: int

    @classmethod
    def around(
        cls, points: np.ndarray, margin: float, side: int, turn: np.ndarray = UPRIGHT, stretch: float = _STRETCH
    ) -> "Frame":
        """The frame on N×2 points, with `margin` times their extent added on every side.

        `turn` is a 2×2 rotation or mirror that the photo goes through first.
        """
        turned = points @ turn.T
        low, high = turned.min(axis=0), turned.max(axis=0)
        extent = np.maximum(high - low, max(_SMALLEST, (high - low).max() / stretch))
        scale = side / (extent * (1 + 2 * margin) + 2)
        matrix = np.eye(3)
        matrix[:2, :2], matrix[:2, 2] = scale[:, None] * turn, side / 2 - scale * (low + high) / 2
        return cls(matrix, side)

    @classmethod
    def on_strokes(
        cls, strokes: Sequence[np.ndarray], size: Sequence[int], side: int, turn: np.ndarray = UPRIGHT
    ) -> "Frame":
        """The frame in which the sketched object probably lies, in a photo of (H, W)."""
        points = np.concatenate(strokes)
        extent = np.ptp(points, axis=0).max()
        if len(strokes) > 3 or sum(map(length, strokes)) > 2 * extent > 0:
            return cls.around(points, 0.2, side, turn)
        if len(strokes) == 1 and extent < _SMALLEST / 2:  # A dot says nothing of the object's size.
            points = points[:1] + np.array([[-0.04], [0.04]]) * max(size)
        return cls.around(points, {1: 1.5, 2: 0.6}.get(len(strokes), 0.35), side, turn, stretch=1)

    @cached_property
    def inverse(self) -> np.ndarray:
        return np.linalg.inv(self.matrix)

    @property
    def extent(self) -> float:
        """The frame's longer side in pixels of the photo."""
        return self.side * np.hypot(*self.inverse[:2, :2]).max()

    def resized(self, side: int) -> "Frame":
        return Frame(np.diag([side / self.side, side / self.side, 1]) @ self.matrix, side)

    def within(self, side: int) -> "Frame":
        """The same frame, with a crop of no more than that side."""
        return self.resized(min(self.side, side))

    def mirrored(self) -> "Frame":
        return Frame(_shift(self.side, 0) @ np.diag([-1, 1, 1]) @ self.matrix, self.side)

    def points(self, points: np.ndarray) -> np.ndarray:
        """N×2 points of the photo in the crop."""
        return _apply(self.matrix, points)

    def corners(self, box: Sequence[float] | np.ndarray) -> np.ndarray:
        """The 4×2 corners in the photo of a box (x0, y0, x1, y1) in the crop."""
        return _apply(self.inverse, box_corners(box))

    def window(self, size: Sequence[int], origin: Sequence[int] = (0, 0)) -> list[int]:
        """The box of the pixels that the crop can touch, in an array of (H, W) that starts at (x, y) `origin`."""
        return _window(self.corners((0, 0, self.side, self.side)) - origin, size)

    def crop(self, pixels: np.ndarray, origin: Sequence[int] = (0, 0), fill: Sequence[float] = (0,)) -> np.ndarray:
        """The crop of a uint8 array whose first pixel lies at (x, y) `origin` in the photo."""
        x0, y0, x1, y1 = self.window(pixels.shape, origin)
        if x1 <= x0 or y1 <= y0:
            return np.full((self.side, self.side, *pixels.shape[2:]), fill, np.uint8)
        # Sampling finer and averaging keeps a large object's texture from aliasing.
        fine = self.resized(self.side * int(np.clip(self.extent / self.side + 0.5, 1, max(2, _SAMPLES // self.side))))
        matrix = fine.matrix @ _shift(x0 + origin[0], y0 + origin[1])
        crop = _warp(pixels[y0:y1, x0:x1], matrix, (fine.side, fine.side), fill)
        return cv2.resize(crop, (self.side, self.side), interpolation=cv2.INTER_AREA)

    def ink(self, strokes: Strokes, width: float) -> np.ndarray:
        """255 where the strokes lie on the crop, and 0 elsewhere."""
        return attention_map([self.points(stroke) for stroke in strokes], (self.side, self.side), width, "zeros")

    def crop_mask(self, mask: Patch) -> np.ndarray:
        """The share of each of the crop's pixels that the mask covers, from 0 to 255."""
        x0, y0, x1, y1 = self.window(mask.pixels.shape, (mask.x, mask.y))
        return self.crop(mask.pixels[y0:y1, x0:x1] * np.uint8(255), (mask.x + x0, mask.y + y0))

    def on_photo(self, size: Sequence[int]) -> np.ndarray:
        """Which of the crop's pixels show a photo of (H, W)."""
        shown = np.zeros((self.side, self.side), np.uint8)
        # OpenCV takes pixel centres, here with four bits after the point.
        corners = (self.points(box_corners(self.window(size))[[0, 1, 3, 2]]) - 0.5) * 16
        return cv2.fillConvexPoly(shown, corners.round().astype(np.int32), (1,), shift=4).view(bool)

    def take(self, values: np.ndarray, source: "Frame", fill: float) -> np.ndarray:
        """Values on another frame's crop, on this one's."""
        return _warp(values, self.matrix @ source.inverse, (self.side, self.side), (fill,))

    def paste(self, logits: np.ndarray, size: Sequence[int]) -> Patch:
        """The pixels of a photo of (H, W) at which the crop's logits are positive."""
        box = np.clip(np.add(mask_box(logits > 0), (-1, -1, 1, 1)), 0, self.side)
        x0, y0, x1, y1 = _window(self.corners(box), size)
        if x1 <= x0 or y1 <= y0:
            return Patch.empty()
        # As bytes, because a large object's logits would take four times the memory and the time.
        levels = np.clip(logits * 16 + 128, 0, 255).astype(np.uint8)
        # Plain enlarging is several times faster than warping, so it does most of the work on a large object.
        zoom = max(1, int(self.extent / self.side / 3))
        matrix = np.diag([1 / zoom, 1 / zoom, 1]) @ _shift(-x0, -y0) @ self.inverse
        levels = _warp(levels, matrix, (-((x0 - x1) // zoom), -((y0 - y1) // zoom)), (0,))
        return Patch(cv2.resize(levels, None, fx=zoom, fy=zoom)[: y1 - y0, : x1 - x0] > 127, x0, y0).trimmed()


def _apply(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def _shift(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def _window(points: np.ndarray, size: Sequence[int]) -> list[int]:
    """The box of the pixels, in an image of (H, W), that interpolation among the points can touch."""
    return np.clip([points.min(axis=0) - 1, points.max(axis=0) + 2], 0, (size[1], size[0])).astype(int).ravel().tolist()


def _warp(pixels: np.ndarray, matrix: np.ndarray, size: tuple[int, int], fill: Sequence[float]) -> np.ndarray:
    """An array of (W, H) `size`. OpenCV counts from the first pixel's centre, and `matrix` from its corner."""
    centred = _shift(-0.5, -0.5) @ matrix @ _shift(0.5, 0.5)
    return cv2.warpAffine(pixels, centred[:2], size, flags=cv2.INTER_LINEAR, borderValue=fill)
