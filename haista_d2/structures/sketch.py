"""What a person drew for one object."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

type Strokes = Sequence[np.ndarray]  # each N×2 (x, y), where the first pixel's centre is (0.5, 0.5)


@dataclass(frozen=True)
class Sketch:
    edge: Strokes = ()

    @property
    def points(self) -> np.ndarray:
        """All of its points, as N×2."""
        return np.concatenate(self.edge)
