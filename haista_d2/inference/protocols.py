"""All that the rest of the product knows of a model. Images are H×W×3 uint8 RGB, and have been checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ..structures import Patch, Result, Sketch


class Segmenter(Protocol):
    def segment(self, image: np.ndarray, sketches: Sequence[Sketch]) -> list[Result]:
        """One result for each sketch."""

    def correct(self, image: np.ndarray, sketch: Sketch, mask: Patch) -> Result:
        """The mask, changed only where the sketch says that it is wrong."""


class Detector(Protocol):
    def detect(self, image: np.ndarray, threshold: float) -> list[Result]:
        """All objects with a confidence of `threshold` or more, best first."""


@dataclass(frozen=True)
class Model:
    """What a backend makes of a checkpoint."""

    classes: list[dict[str, Any]]  # each one's id and name
    segmenter: Segmenter
    detector: Detector | None = None  # None if the model needs a sketch
