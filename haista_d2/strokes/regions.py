"""Measures and clean-ups of H×W boolean masks."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from .outline import mask_box


def iou(first: np.ndarray, second: np.ndarray) -> float:
    return int(np.count_nonzero(first & second)) / max(1, int(np.count_nonzero(first | second)))


def depth(mask: np.ndarray, border: bool = True) -> np.ndarray:
    """Each pixel's distance to the nearest false one. With `border`, all around the image counts as false."""
    padded = np.pad(mask, 1, constant_values=not border).view(np.uint8)
    return cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_5)[1:-1, 1:-1]


def parts(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """H×W labels of the connected parts, 0 off the mask, and each label's number of pixels."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(np.ascontiguousarray(mask).view(np.uint8))
    return labels, stats[:, cv2.CC_STAT_AREA]


def without_specks(mask: np.ndarray, smallest: float) -> np.ndarray:
    """The mask without parts and holes of fewer than `smallest` pixels."""
    for _ in range(2):
        labels, areas = parts(mask)
        mask = ~(mask & (areas >= smallest)[labels])
    return mask


@dataclass(frozen=True)
class Patch:
    """A mask that is false outside a window, so that its cost follows the object's size and not the photo's."""

    pixels: np.ndarray  # h×w bool
    x: int = 0  # the window's left column in the photo
    y: int = 0

    @classmethod
    def empty(cls) -> "Patch":
        return cls(np.zeros((0, 0), bool))

    @property
    def box(self) -> tuple[int, int, int, int]:
        """The window as (x0, y0, x1, y1)."""
        return self.x, self.y, self.x + self.pixels.shape[1], self.y + self.pixels.shape[0]

    def trimmed(self) -> "Patch":
        """The same mask in the smallest window."""
        x0, y0, x1, y1 = mask_box(self.pixels)
        return Patch(self.pixels[y0:y1, x0:x1], self.x + x0, self.y + y0)

    def within(self, box: Sequence[int]) -> np.ndarray:
        """The mask's pixels in any window (x0, y0, x1, y1), as a new array."""
        result = np.zeros((box[3] - box[1], box[2] - box[0]), bool)
        (x0, y0), (x1, y1) = np.maximum(box[:2], self.box[:2]), np.minimum(box[2:], self.box[2:])
        if x1 > x0 and y1 > y0:
            shared = self.pixels[y0 - self.y : y1 - self.y, x0 - self.x : x1 - self.x]
            result[y0 - box[1] : y1 - box[1], x0 - box[0] : x1 - box[0]] = shared
        return result

    def full(self, size: tuple[int, ...]) -> np.ndarray:
        """The mask of a whole photo of (H, W)."""
        return self.within((0, 0, size[1], size[0]))
