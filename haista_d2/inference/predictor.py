"""What users call: any model, behind checks of their input."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from ..structures import Patch, Result, Sketch
from .inputs import box_strokes, checked_image, checked_mask, checked_sketch
from .opening import CONFIDENT, open_model, require_detector


class Predictor:
    """Masks from strokes, boxes, clicks and scribbles.

    Args:
        model: a run's folder or a checkpoint, of a zoom model, a full HAISTA model or an RGB-only one. By default
            the bundled zoom model.
        device: auto, cpu or cuda. An ONNX file, as the bundled model is, runs on the CPU unless this is cuda.
        mixed_precision: let PyTorch compute in 16 bits where the hardware has them.
    """

    def __init__(self, model: str | Path | None = None, device: str = "auto", mixed_precision: bool = True) -> None:
        self.source, self.model = model, open_model(model, device, mixed_precision)
        self.classes, self.needs_strokes = self.model.classes, self.model.detector is None

    def segment(
        self,
        image: ArrayLike,
        strokes: Sequence[ArrayLike] = (),
        mask: ArrayLike | Patch | None = None,
        box: ArrayLike | None = None,
        inside: Sequence[ArrayLike] = (),
        outside: Sequence[ArrayLike] = (),
    ) -> Result:
        """One object's mask, from any mix of gestures. The first pixel's centre is (0.5, 0.5).

        Args:
            image: H×W×3 uint8 RGB.
            strokes, inside, outside: N×2 arrays of (x, y) on the object's edge, on the object, and off it.
            mask: an H×W mask that the gestures correct. It stays as it is, except where they are.
            box: (x0, y0, x1, y1) around the object.
        """
        image = checked_image(image)
        size = image.shape[:2]
        patch = Patch.empty() if mask is None else checked_mask(mask, size)
        given: list[Any] = [strokes, inside, outside, box_strokes(box)]
        sketch = checked_sketch(Sketch(*given), size, corrects=bool(patch.pixels.size))
        if patch.pixels.size:
            return self.model.segmenter.correct(image, sketch, patch)
        return self.model.segmenter.segment(image, [sketch])[0]

    def segment_all(self, image: ArrayLike, sketches: Sequence[Sketch | Sequence[ArrayLike]]) -> list[Result]:
        """The masks of several objects in one image, each from a Sketch or from its edge strokes."""
        image = checked_image(image)
        checked = [checked_sketch(sketch, image.shape[:2]) for sketch in sketches]
        return self.model.segmenter.segment(image, checked) if checked else []

    def detect(self, image: ArrayLike, threshold: float = CONFIDENT) -> list[Result]:
        """All that an RGB-only model finds with a confidence of `threshold` or more, best first."""
        return require_detector(self.model, self.source).detect(checked_image(image), threshold)
