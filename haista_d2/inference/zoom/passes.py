"""From strokes to masks: a first pass around the strokes, and a closer one framed on its answer.

DEXTR (Maninis et al., 2018) segments a crop around four clicks in this way.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import batched

import numpy as np

from ...errors import HaistaError
from ...structures import Patch, Result, Sketch, box_corners, mask_box
from .settings import LARGE, Settings, is_unbounded, is_vague, likely_reach
from .touched import corrected, wanted_changes, without_strays
from .view import Answer, View

_GROWTHS = 3  # how often a frame is widened because the mask runs out of it
_SURE, _SURE_LARGE = 0.8, 0.92  # estimated IoU. Most objects are small, and should not wait for a third pass.
_GUESS = 0.8  # estimated IoU, under which one or two strokes have left the object open
_MIRRORED = 192  # pixels: the longest side of a second opinion
_BATCH = 8 * 128**2  # pixels

# From N×S×S×C uint8 views, and whether they are semantic, to N×S×S logits and N estimates of their IoU.
type Network = Callable[[np.ndarray, bool], tuple[np.ndarray, np.ndarray]]


class ZoomSegmenter:
    def __init__(self, network: Network, settings: Settings) -> None:
        self.network, self.settings = network, settings

    def segment(self, image: np.ndarray, sketches: Sequence[Sketch]) -> list[Result]:
        size = image.shape[:2]
        answers = self.answer([self._first_view(image, sketch) for sketch in sketches])

        def pass_again(wanted: Callable[[Sketch, Answer], bool], final: bool) -> list[int]:
            indices = [index for index, answer in enumerate(answers) if wanted(sketches[index], answer)]
            views = [self._next_view(image, sketches[index], answers[index], final) for index in indices]
            for index, answer in zip(indices, self.answer(views), strict=True):
                answers[index] = answer
            return indices

        # Small crops find how far the object reaches, before a large one is spent on its edge.
        for _ in range(_GROWTHS - 1):
            pass_again(_runs_out, final=False)
        pass_again(lambda *_: True, final=True)
        widened = pass_again(_runs_out, final=True)

        unsure = [i for i, sketch in enumerate(sketches) if i not in widened and _wants_opinion(sketch, answers[i])]
        frames = [answers[index].frame.mirrored().within(_MIRRORED) for index in unsure]
        views = [View(image, sketches[i], frame, answers[i]) for i, frame in zip(unsure, frames, strict=True)]
        for index, other in zip(unsure, self.answer(views), strict=True):
            answers[index] = answers[index].averaged(other)
        return [
            Result(answer.frame.paste(without_strays(answer, sketch), size), size, answer.score)
            for answer, sketch in zip(answers, sketches, strict=True)
        ]

    def correct(self, image: np.ndarray, sketch: Sketch, mask: Patch) -> Result:
        def answer_around(points: np.ndarray, semantic: bool) -> Answer:
            return self.answer([View(image, sketch, self.settings.closer_frame(sketch, points), mask, semantic)])[0]

        points = box_corners(mask.box)
        for _ in range(1 + _GROWTHS):
            whole = answer_around(points, not sketch.edge)
            if not whole.is_cut():
                break
            points = np.concatenate([points, whole.reach()])
        answer, where = whole, wanted_changes(whole, sketch, mask)
        # On a large object, a small change gets a second pass in close-up.
        box = np.array(mask_box(where))
        half = max((box[2:] - box[:2]).max() * 0.6, whole.frame.side / 8)
        square = np.tile((box[:2] + box[2:]) / 2, 2) + half * np.array([-1, -1, 1, 1])
        if whole.frame.extent > 2 * whole.frame.side and half < whole.frame.side / 4:
            answer = answer_around(whole.frame.corners(square), False)
            where = wanted_changes(answer, sketch, mask)
        return Result(corrected(mask, answer, where, image.shape[:2]), image.shape[:2], whole.score)

    def answer(self, views: Sequence[View]) -> list[Answer]:
        """One pass, in batches of like views."""
        settings, alike = self.settings, defaultdict(list)
        for index, view in enumerate(views):
            if not settings.gestures and not view.sketch.edges_only:
                raise HaistaError("this model takes edge strokes alone; use the bundled one, or fine-tune that anew")
            alike[view.frame.side, view.semantic].append(index)
        answers: dict[int, Answer] = {}
        for (side, semantic), indices in alike.items():
            for batch in batched(indices, max(1, _BATCH // side**2), strict=False):
                rendered = np.stack([views[index].render(settings.stroke_width, settings.gestures) for index in batch])
                for index, logits, score in zip(batch, *self.network(rendered, semantic), strict=True):
                    answers[index] = Answer(views[index].frame, logits, float(score))
        return [answers[index] for index in range(len(views))]

    def _first_view(self, image: np.ndarray, sketch: Sketch) -> View:
        frame = self.settings.first_frame(sketch, image.shape[:2])
        if frame.extent >= LARGE:
            frame = frame.resized(max(frame.side, self.settings.small_side))
        return View(image, sketch, frame, semantic=is_vague(sketch))

    def _next_view(self, image: np.ndarray, sketch: Sketch, answer: Answer, final: bool) -> View:
        frame = self.settings.closer_frame(sketch, likely_reach(sketch, answer, image.shape[:2]))
        # A guess gains nothing from a fine edge.
        is_guess = sketch.edges_only and is_vague(sketch) and answer.score < _GUESS
        if is_guess or not final:
            frame = frame.within(self.settings.small_side)
        return View(image, sketch, frame, answer, semantic=is_unbounded(sketch))


def _runs_out(sketch: Sketch, answer: Answer) -> bool:
    return answer.is_cut() and not sketch.box


def _wants_opinion(sketch: Sketch, answer: Answer) -> bool:
    """Whether the mirror image is worth a pass. It is not where the sketch leaves too much open."""
    return not is_vague(sketch) and answer.score < (_SURE if answer.frame.extent < LARGE else _SURE_LARGE)
