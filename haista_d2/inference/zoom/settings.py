"""What a zoom model was trained for, and the frames that follow from it, in training and at inference alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...errors import HaistaError
from ...structures import Sketch
from ..checkpoints import Description
from .frame import UPRIGHT, Frame
from .view import STRIDE, Answer

LARGE = 200  # pixels of the photo: a frame under this gains nothing from more than the small side

_MARGIN = 0.1  # around a known mask, over its extent
_CLICK_REACH = 0.18  # of the photo's longer side: how far around a click the first pass sees
_SCRIBBLE_REACH = 0.9  # the same, over a scribble's extent


@dataclass(frozen=True)
class Settings:
    """Sizes are in pixels of the crop."""

    first_side: int  # of the crop around edge strokes. Other gestures and large objects get `small_side` at once.
    small_side: int  # The second pass grows with the object, from this
    large_side: int  # to this.
    stroke_width: float
    gestures: bool = False  # whether the model takes more than edge strokes

    def __post_init__(self) -> None:
        for side in (self.first_side, self.small_side, self.large_side):
            if not isinstance(side, int) or side < 2 * STRIDE or side % STRIDE:
                raise HaistaError(f"the zoom model has a crop side of {side}; give a multiple of {STRIDE}, 32 or more")

    @classmethod
    def described(cls, description: Description) -> "Settings":
        gestures = description["architecture"].get("gestures", False)
        return cls(**description["input_size"], stroke_width=description["stroke_width"], gestures=gestures)

    def first_frame(self, sketch: Sketch, size: Sequence[int], turn: np.ndarray = UPRIGHT, zoom: float = 1) -> Frame:
        """Where the object probably lies, in a photo of (H, W). `zoom` scales a frame whose size is a guess."""
        if sketch.box:
            return Frame.around(sketch.points, 0.2, self.small_side, turn)
        if not is_unbounded(sketch):
            return Frame.on_strokes(sketch.on_object, size, self.first_side, turn)
        low, high = sketch.points.min(axis=0), sketch.points.max(axis=0)
        extent = (high - low).max()
        reach = max(zoom * max(_CLICK_REACH * max(size), _SCRIBBLE_REACH * extent), 0.6 * extent)
        corners = np.clip((low + high) / 2 + np.array([[-reach], [reach]]), 0, size[::-1])
        return Frame.around(corners, 0.02, self.small_side, turn, stretch=1.5)

    def closer_frame(self, sketch: Sketch, points: np.ndarray, turn: np.ndarray = UPRIGHT) -> Frame:
        """The frame on the sketch and on N×2 further points."""
        frame = Frame.around(np.concatenate([sketch.points, points]), _MARGIN, self.small_side, turn)
        return frame if frame.extent < LARGE else frame.resized(min(32 * round(frame.extent / 32), self.large_side))


def is_unbounded(sketch: Sketch) -> bool:
    """Whether the sketch leaves the object's size open."""
    return bool(sketch.inside) and not sketch.box and len(sketch.edge) < 3


def is_vague(sketch: Sketch) -> bool:
    """Whether the sketch gives too little of the outline to tell its object without the semantic network."""
    return len(sketch.edge) < 3


def likely_reach(sketch: Sketch, answer: Answer, size: Sequence[int]) -> np.ndarray:
    """N×2 points around the object, as far as the answer tells."""
    return np.clip(answer.reach(0.9), 0, size[::-1]) if is_unbounded(sketch) else answer.reach()
