"""The one cropped mask."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .boxes import mask_box, shared_box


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

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.pixels))

    def trimmed(self) -> "Patch":
        """The same mask in the smallest window."""
        x0, y0, x1, y1 = mask_box(self.pixels)
        return Patch(self.pixels[y0:y1, x0:x1], self.x + x0, self.y + y0)

    def window(self, box: Sequence[int]) -> np.ndarray:
        """A view of the pixels in a box (x0, y0, x1, y1) that is empty or lies within this patch's."""
        return self.pixels[box[1] - self.y :, box[0] - self.x :][: box[3] - box[1], : box[2] - box[0]]

    def within(self, box: Sequence[int]) -> np.ndarray:
        """The mask's pixels in any box, as a new array."""
        result = Patch(np.zeros((box[3] - box[1], box[2] - box[0]), bool), *box[:2])
        if shared := shared_box(box, self.box):
            result.window(shared)[:] = self.window(shared)
        return result.pixels

    def without(self, other: "Patch") -> "Patch":
        """The mask, less the other's pixels, in the same window."""
        if not shared_box(self.box, other.box):
            return self
        return Patch(self.pixels & ~other.within(self.box), self.x, self.y)

    def widened(self, others: Sequence["Patch"]) -> "Patch":
        """A copy whose window also holds those of the others."""
        boxes = np.array([patch.box for patch in (self, *others) if patch.pixels.size] or [self.box])
        box = [*boxes[:, :2].min(axis=0).tolist(), *boxes[:, 2:].max(axis=0).tolist()]
        return Patch(self.within(box), *box[:2])

    def full(self, size: tuple[int, ...]) -> np.ndarray:
        """The mask of a whole photo of (H, W)."""
        return self.within((0, 0, size[1], size[0]))
