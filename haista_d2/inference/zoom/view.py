"""What the network is shown of an object, and what it answers."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...strokes import STROKE
from ...structures import Patch, Sketch, Strokes, box_corners, mask_box
from ..normalisation import PIXEL_MEAN
from .frame import Frame

# A view's channels. A model for edge strokes alone takes those before INSIDE.
ATTENTION, NEARNESS, HULL, PREVIOUS, TYPICAL, INSIDE, OUTSIDE, BOX = range(3, 11)
EDGE_CHANNELS, GESTURE_CHANNELS = INSIDE, BOX + 1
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

    def reach(self, growth: float = 0.3) -> np.ndarray:
        """Points of the photo around the mask, if any, and `growth` sides further where the frame cuts it."""
        box = mask_box(self.logits > 0)
        if not box[2]:
            return np.zeros((0, 2))
        return self.frame.corners(box + self.cut_sides() * np.array([-1, -1, 1, 1]) * growth * self.frame.side)


@dataclass(frozen=True)
class View:
    image: np.ndarray  # H×W×3 uint8 RGB
    sketch: Sketch
    frame: Frame
    previous: Answer | Patch | None = None  # the network's own guess, or a mask that the strokes correct
    semantic: bool = False  # whether the pass also runs the semantic network, which takes several times as long

    def render(self, stroke_width: float, gestures: bool) -> np.ndarray:
        """side×side×channels uint8: the colours, five guides, and with `gestures` three more.

        The five are the attention map, the nearness to an edge stroke (0 off the photo), the sketch's convex hull, the
        previous mask, and how typical each pixel's colour is of that mask or, without one, of the hull. The three
        are the nearness to an inside and to an outside stroke, and the box.
        """
        frame, sketch = self.frame, self.sketch
        colours, shown = frame.crop(self.image, fill=PIXEL_MEAN), frame.on_photo(self.image.shape)
        attention = frame.ink(sketch.edge, stroke_width)
        corners = [box_corners(box.ravel()) for box in sketch.box]
        hull, previous = self._hull([*sketch.edge, *sketch.inside, *corners]), self._previous()
        inside = frame.ink(sketch.inside, 3 * stroke_width)
        guess = hull if sketch.edge or sketch.box else inside
        likely = guess if self.previous is None else previous
        channels = [attention, _nearness(attention) * shown, hull, previous, _typical(colours, likely > NEUTRAL, shown)]
        if gestures:
            box = np.maximum(self._hull(corners), NEUTRAL // 2 if corners else NEUTRAL)
            channels += [_nearness(inside), _nearness(frame.ink(sketch.outside, 3 * stroke_width)), box]
        return cv2.merge([colours, *channels])

    def _hull(self, strokes: Strokes) -> np.ndarray:
        hull = np.zeros((self.frame.side, self.frame.side), np.uint8)
        if not strokes:
            return hull
        # OpenCV takes pixel centres, here with four bits after the point.
        points = ((self.frame.points(np.concatenate(strokes)) - 0.5) * 16).round().astype(np.int32)
        return cv2.fillConvexPoly(hull, cv2.convexHull(points), (255,), shift=4)

    def _previous(self) -> np.ndarray:
        if isinstance(self.previous, Patch):
            return self.frame.crop_mask(self.previous)
        if self.previous is None:
            return np.full((self.frame.side, self.frame.side), NEUTRAL, np.uint8)
        # A guess has half the contrast of a mask that was given, which tells the network how far to trust it.
        guess = (NEUTRAL + 0.5 + 64 * np.tanh(self.previous.logits / 2)).astype(np.uint8)
        return self.frame.take(guess, self.previous.frame, NEUTRAL)


def _nearness(ink: np.ndarray) -> np.ndarray:
    """From 255 on the ink down to NEUTRAL."""
    if not ink.any():
        return np.full_like(ink, NEUTRAL)
    distance = cv2.distanceTransform(STROKE - ink, cv2.DIST_L2, cv2.DIST_MASK_3)
    return (255 - 127 * np.sqrt(np.minimum(distance / (_NEAR * len(ink)), 1))).astype(np.uint8)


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
