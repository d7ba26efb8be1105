"""What a person drew for one object."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

type Strokes = Sequence[np.ndarray]  # each N×2 (x, y), where the first pixel's centre is (0.5, 0.5)

STROKE_KINDS = ("edge", "inside", "outside", "box")


@dataclass(frozen=True)
class Sketch:
    """Strokes by their kind. A click is a stroke of one point, and a box is one of two opposite corners."""

    edge: Strokes = ()
    inside: Strokes = ()
    outside: Strokes = ()
    box: Strokes = ()

    @classmethod
    def of(cls, strokes: Iterable[tuple[str, np.ndarray]]) -> "Sketch":
        """From pairs of a kind and a stroke."""
        pairs = list(strokes)
        return cls(*([stroke for own, stroke in pairs if own == kind] for kind in STROKE_KINDS))

    def items(self) -> list[tuple[str, np.ndarray]]:
        return [(kind, stroke) for kind in STROKE_KINDS for stroke in getattr(self, kind)]

    def __bool__(self) -> bool:
        return bool(self.items())

    def __add__(self, other: "Sketch") -> "Sketch":
        return Sketch.of([*self.items(), *other.items()])

    @property
    def on_object(self) -> Strokes:
        """The strokes that say where the object is."""
        return [*self.edge, *self.inside, *self.box]

    @property
    def points(self) -> np.ndarray:
        """The points of those strokes, as N×2."""
        return np.concatenate([np.zeros((0, 2)), *self.on_object])

    @property
    def edges_only(self) -> bool:
        return not (self.inside or self.outside or self.box)
