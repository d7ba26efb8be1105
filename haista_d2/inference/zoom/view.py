"""What the network is shown of an object, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ...strokes import STROKE, attention_map
from ...structures import Patch, mask_box
from ..normalisation import PIXEL_MEAN
from .frame import Frame

CHANNELS = 8
STRIDE = 16  # A crop's side is a multiple of this.
NEUTRAL = 128  # a guide's value where it says nothing

_NEAR = 0.25  # of the crop's side: how far from a stroke its nearness reaches
_BINS = 16  # for each colour


@dataclass(frozen=True)
class Answer:
    frame: Frame
    logits: np.ndarray  # side×side float32
    score: float

    def averaged(self, other: "Answer") -> "Answer":
        """The mean of two answers, in this one's frame. Neither can outvote the other by being very sure."""
        logits = np.clip([self.logits, self.frame.take(other.logits, other.frame, 0)], -5, 5).mean(axis=0)
        return Answer(self.frame, logits, (self.score + other.score) / 2)

    def cut_sides(self) -> np.ndarray:
        """Whether the mask runs out of the frame at its left, top, right and bottom."""
        edges = (self.logits[:, 0], self.logits[0], self.logits[:, -1], self.logits[-1])
        return np.array([np.count_nonzero(edge > 0) > 1 for edge in edges])

    def is_cut(self) -> bool:
        return bool(self.cut_sides().any())

    def reach(self) -> np.ndarray:
        """Points of the photo around the mask, if there is one, with room for more where the frame cuts it."""
        box = mask_box(self.logits > 0)
        if not box[2]:
            return np.zeros((0, 2))
        return self.frame.corners(box + self.cut_sides() * np.array([-0.3, -0.3, 0.3, 0.3]) * self.frame.side)


@dataclass(frozen=True)
class View:
    image: np.ndarray  # H×W×3 uint8 RGB
    strokes: Sequence[np.ndarray]
    frame: Frame
    previous: Answer | Patch | None = None  # the network's own guess, or a mask that the strokes correct

    def render(self, stroke_width: float) -> np.ndarray:
        """side×side×CHANNELS uint8: the colours, and five guides.

        The guides are the attention map, the nearness to a stroke (0 off the photo), the strokes' convex hull, the
        previous mask, and how typical each pixel's colour is of that mask or, without one, of the hull.
        """
        frame, size = self.frame, (self.frame.side, self.frame.side)
        colours, shown = frame.crop(self.image, fill=PIXEL_MEAN), frame.on_photo(self.image.shape)
        strokes = [frame.points(stroke) for stroke in self.strokes]
        attention = attention_map(strokes, size, stroke_width, "zeros")
        distance = cv2.distanceTransform(STROKE - attention, cv2.DIST_L2, cv2.DIST_MASK_3)
        nearness = (255 - 127 * np.sqrt(np.minimum(distance / (_NEAR * frame.side), 1))).astype(np.uint8) * shown
        corners = cv2.convexHull(((np.concatenate(strokes) - 0.5) * 16).round().astype(np.int32))
        hull = cv2.fillConvexPoly(np.zeros(size, np.uint8), corners, (255,), shift=4)
        previous = self._previous()
        inside = (hull if self.previous is None else previous) > NEUTRAL
        return cv2.merge([colours, attention, nearness, hull, previous, _typical(colours, inside, shown)])

    def _previous(self) -> np.ndarray:
        if isinstance(self.previous, Patch):
            return self.frame.crop_mask(self.previous)
        if self.previous is None:
            return np.full((self.frame.side, self.frame.side), NEUTRAL, np.uint8)
        # A guess has half the contrast of a mask that was given, which tells the network how far to trust it.
        guess = (NEUTRAL + 0.5 + 64 * np.tanh(self.previous.logits / 2)).astype(np.uint8)
        return self.frame.take(guess, self.previous.frame, NEUTRAL)


def _typical(colours: np.ndarray, inside: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """From 0 for a colour that occurs only outside, to 255 for one that occurs only inside."""
    channels, ranges = [0, 1, 2], [0, 256] * 3
    counts = [
        cv2.calcHist([colours], channels, (region & shown).view(np.uint8), [_BINS] * 3, ranges)
        for region in (inside, ~inside)
    ]
    ours, theirs = (count / max(1, count.sum()) + 1e-4 for count in counts)
    table = cv2.Mat((ours / (ours + theirs)).astype(np.float32), wrap_channels=False)
    return cv2.calcBackProject([colours], channels, table, ranges, 255)
