"""What users call: any model, behind checks of their input."""

from collections.abc import Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from ..structures import Patch, Result
from .inputs import checked_image, checked_mask, checked_sketch
from .opening import CONFIDENT, open_model, require_detector


class Predictor:
    """Masks from strokes.

    Args:
        model: a run's folder or a checkpoint, of a zoom model, a full HAISTA model or an RGB-only one. By default
            the bundled zoom model.
        device: auto, cpu or cuda.
        mixed_precision: compute in 16 bits where the hardware has them.
    """

    def __init__(self, model: str | Path | None = None, device: str = "auto", mixed_precision: bool = True) -> None:
        self.source, self.model = model, open_model(model, device, mixed_precision)
        self.classes, self.needs_strokes = self.model.classes, self.model.detector is None

    def segment(self, image: ArrayLike, strokes: Sequence[ArrayLike], mask: ArrayLike | Patch | None = None) -> Result:
        """One object's mask.

        Args:
            image: H×W×3 uint8 RGB.
            strokes: N×2 arrays of (x, y) on the object's edge. The first pixel's centre is (0.5, 0.5).
            mask: an H×W mask that the strokes correct. It stays as it is, except where the strokes are.
        """
        image = checked_image(image)
        size = image.shape[:2]
        if mask is not None and (patch := checked_mask(mask, size)).pixels.size:
            return self.model.segmenter.correct(image, checked_sketch(strokes, size), patch)
        return self.segment_all(image, [strokes])[0]

    def segment_all(self, image: ArrayLike, sketches: Sequence[Sequence[ArrayLike]]) -> list[Result]:
        """The masks of several objects in one image, each from its own strokes. Faster than one at a time."""
        image = checked_image(image)
        checked = [checked_sketch(strokes, image.shape[:2]) for strokes in sketches]
        return self.model.segmenter.segment(image, checked) if checked else []

    def detect(self, image: ArrayLike, threshold: float = CONFIDENT) -> list[Result]:
        """All that an RGB-only model finds with a confidence of `threshold` or more, best first."""
        return require_detector(self.model, self.source).detect(checked_image(image), threshold)
