"""How much help a sketch gives (HAISTA-NET, section 3.1)."""

from collections.abc import Sequence

import numpy as np

from .outline import perimeter
from .polyline import length


def coverage(strokes: Sequence[np.ndarray], outline: Sequence[np.ndarray]) -> float:
    """The strokes' length over the outline's: the paper's LS/PP, as a fraction."""
    return sum(map(length, strokes)) / perimeter(outline)


def assistance_level(share: float) -> str:
    return "minor" if share < 0.25 else "medium" if share <= 0.5 else "major"
