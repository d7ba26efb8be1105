"""What the paper measures of an object and its sketch."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import shapely
from tqdm import tqdm

from ..strokes import assistance_level, curvature_counts, curvature_level, mask_outline, perimeter
from ..structures.dataset import AnnotationFile, Entry, stroke_entries
from . import masks

_BATCH = 5000  # objects


@dataclass(frozen=True)
class Traits:
    curvature: int  # points
    perimeter: float  # 0 without a mask
    strokes: int
    stroke_length: float

    @property
    def coverage(self) -> float:
        return self.stroke_length / self.perimeter

    @property
    def levels(self) -> tuple[str | None, str | None]:
        """Of curvature and of assistance, where the object has them."""
        if not self.perimeter:
            return None, None
        return curvature_level(self.curvature), assistance_level(self.coverage) if self.strokes else None


def measure(file: AnnotationFile, entries: Sequence[Entry]) -> list[Traits]:
    """The traits of some of the file's annotations."""
    traits: list[Traits] = []
    for start in tqdm(range(0, len(entries), _BATCH), "Measuring outlines", unit_scale=_BATCH, delay=2):
        batch = entries[start : start + _BATCH]
        outlines, perimeters = _outlines(file, batch)
        sketches = [[stroke["points"] for stroke in stroke_entries(entry)] for entry in batch]
        traits += map(Traits, curvature_counts(outlines).tolist(), perimeters, map(len, sketches), _lengths(sketches))
    return traits


def _lengths(sketches: Sequence[Sequence[list[float]]]) -> list[float]:
    """Of each sketch's strokes together. One pass over all points is several times faster than one for each stroke."""
    strokes = list(chain.from_iterable(sketches))
    points = np.fromiter(chain.from_iterable(strokes), float).reshape(-1, 2)
    counts = np.fromiter(map(len, strokes), int) // 2
    steps = np.hypot(*np.diff(points, axis=0, prepend=0).T)
    steps[counts.cumsum() - counts] = 0  # The pen lifts.
    owners = np.arange(len(sketches)).repeat(list(map(len, sketches))).repeat(counts)
    return np.bincount(owners, steps, len(sketches)).astype(float).tolist()


def _outlines(file: AnnotationFile, entries: Sequence[Entry]) -> tuple[list[list[np.ndarray]], list[float]]:
    """And their perimeters. Most masks are one simple polygon, which is its own outline."""
    shapes = [masks.usable(entry.get("segmentation")) for entry in entries]
    rings = {
        index: np.array(shape[0], float).reshape(-1, 2)
        for index, shape in enumerate(shapes)
        if isinstance(shape, list) and len(shape) == 1
    }
    simple = {}
    if rings:
        owner = np.repeat(np.arange(len(rings)), list(map(len, rings.values())))
        lines = shapely.linearrings(np.concatenate(list(rings.values())), indices=owner)
        rows = zip(rings, shapely.is_valid(lines), shapely.length(lines).tolist(), strict=True)
        simple = {index: total for index, valid, total in rows if valid}
    outlines, perimeters = [], []
    for index, (entry, shape) in enumerate(zip(entries, shapes, strict=True)):
        if index in simple:
            outline = [rings[index]]
        elif isinstance(shape, dict):
            outline = mask_outline(masks.decode_patch(shape, file.size(entry["image_id"])).pixels)
        else:
            outline = masks.outline(shape, file.size(entry["image_id"])) if shape else []
        outlines.append(outline)
        perimeters.append(simple.get(index) or perimeter(outline))
    return outlines, perimeters
