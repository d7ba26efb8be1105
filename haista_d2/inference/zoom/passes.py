"""From strokes to masks: a first pass around the strokes, and a closer one framed on its answer.

DEXTR (Maninis et al., 2018) segments a crop around four clicks in this way.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import batched

import numpy as np

from ...errors import HaistaError
from ...structures import Patch, Result, Sketch, Strokes, box_corners, mask_box
from .frame import UPRIGHT, Frame
from .touched import corrected, wanted_changes, without_strays
from .view import STRIDE, Answer, View

_MARGIN = 0.1  # around a known mask, over its extent
_LARGE = 200  # pixels of the photo: a frame under this gains nothing from more than the small side
_GROWTHS = 3  # how often a frame is widened because the mask runs out of it
_SURE, _SURE_LARGE = 0.8, 0.92  # estimated IoU. Most objects are small, and should not wait for a third pass.
_GUESS = 0.8  # estimated IoU, under which one or two strokes have left the object open
_MIRRORED = 192  # pixels: the longest side of a second opinion
_BATCH = 8 * 128**2  # pixels


# From N×S×S×CHANNELS uint8 views to the N×S×S logits of their masks, and N estimates of their IoU.
type Network = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Settings:
    """Sizes in pixels of the crop."""

    first_side: int  # of the crop around the strokes. A large object gets `small_side` at once.
    small_side: int  # The second pass grows with the object, from this
    large_side: int  # to this.
    stroke_width: float

    def __post_init__(self) -> None:
        for side in (self.first_side, self.small_side, self.large_side):
            if not isinstance(side, int) or side < 2 * STRIDE or side % STRIDE:
                raise HaistaError(f"the zoom model has a crop side of {side}; give a multiple of {STRIDE}, 32 or more")

    def closer_frame(self, strokes: Strokes, points: np.ndarray, turn: np.ndarray = UPRIGHT) -> Frame:
        """The frame on the strokes and on N×2 further points."""
        frame = Frame.around(np.concatenate([*strokes, points]), _MARGIN, self.small_side, turn)
        return frame if frame.extent < _LARGE else frame.resized(min(32 * round(frame.extent / 32), self.large_side))


class ZoomSegmenter:
    def __init__(self, network: Network, settings: Settings) -> None:
        self.network, self.settings = network, settings

    def segment(self, image: np.ndarray, sketches: Sequence[Sketch]) -> list[Result]:
        """Each sketched object's mask, in an H×W×3 uint8 RGB image."""
        size, edges = image.shape[:2], [sketch.edge for sketch in sketches]
        around = [Frame.on_strokes(sketch, size, self.settings.first_side) for sketch in edges]
        around = [
            one if one.extent < _LARGE else one.resized(max(one.side, self.settings.small_side)) for one in around
        ]
        answers = self.answer([View(image, sketch, frame) for sketch, frame in zip(edges, around, strict=True)])

        def pass_again(wanted: Callable[[Answer], bool], longest: int) -> list[int]:
            indices = [index for index, answer in enumerate(answers) if wanted(answer)]
            views = []
            for sketch, answer in ((edges[index], answers[index]) for index in indices):
                # A guess gains nothing from a fine edge.
                side = self.settings.small_side if len(sketch) <= 2 and answer.score < _GUESS else longest
                views.append(
                    View(image, sketch, self.settings.closer_frame(sketch, answer.reach()).within(side), answer)
                )
            for index, answer in zip(indices, self.answer(views), strict=True):
                answers[index] = answer
            return indices

        # Small crops find how far the object reaches, before a large one is spent on its edge.
        for _ in range(_GROWTHS - 1):
            pass_again(Answer.is_cut, self.settings.small_side)
        pass_again(lambda _: True, self.settings.large_side)
        widened = pass_again(Answer.is_cut, self.settings.large_side)

        # Where the network is unsure, the mirror image gives a second opinion. A stroke or two leave too much open.
        sure = [answer.score >= (_SURE if answer.frame.extent < _LARGE else _SURE_LARGE) for answer in answers]
        unsure = [i for i, sketch in enumerate(edges) if not sure[i] and len(sketch) > 2 and i not in widened]
        frames = {index: answers[index].frame.mirrored().within(_MIRRORED) for index in unsure}
        views = [View(image, edges[index], frame, answers[index]) for index, frame in frames.items()]
        for index, other in zip(unsure, self.answer(views), strict=True):
            answers[index] = answers[index].averaged(other)
        return [
            Result(answer.frame.paste(without_strays(answer, sketch), size), size, answer.score)
            for answer, sketch in zip(answers, edges, strict=True)
        ]

    def correct(self, image: np.ndarray, sketch: Sketch, mask: Patch) -> Result:
        """The mask, changed only where the strokes say that it is wrong."""
        edge = sketch.edge
        points = box_corners(mask.box)
        for _ in range(1 + _GROWTHS):
            whole = self.answer([View(image, edge, self.settings.closer_frame(edge, points), mask)])[0]
            if not whole.is_cut():
                break
            points = np.concatenate([points, whole.reach()])
        answer, where = whole, wanted_changes(whole, edge, mask)
        # On a large object, the spot gets a second pass in close-up.
        box = np.array(mask_box(where))
        half = max((box[2:] - box[:2]).max() * 0.6, whole.frame.side / 8)
        square = np.tile((box[:2] + box[2:]) / 2, 2) + half * np.array([-1, -1, 1, 1])
        if whole.frame.extent > 2 * whole.frame.side and half < whole.frame.side / 4:
            answer = self.answer(
                [View(image, edge, self.settings.closer_frame(edge, whole.frame.corners(square)), mask)]
            )[0]
            where = wanted_changes(answer, edge, mask)
        return Result(corrected(mask, answer, where, image.shape[:2]), image.shape[:2], whole.score)

    def answer(self, views: Sequence[View]) -> list[Answer]:
        """One pass, in batches of one size."""
        by_side = defaultdict(list)
        for index, view in enumerate(views):
            by_side[view.frame.side].append(index)
        answers: dict[int, Answer] = {}
        for side, indices in by_side.items():
            for batch in batched(indices, max(1, _BATCH // side**2), strict=False):
                rendered = np.stack([views[index].render(self.settings.stroke_width) for index in batch])
                for index, logits, score in zip(batch, *self.network(rendered), strict=True):
                    answers[index] = Answer(views[index].frame, logits, float(score))
        return [answers[index] for index in range(len(views))]
