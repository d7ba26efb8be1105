"""An object's outline, from its mask or its polygons."""

from collections.abc import Sequence

import contourpy
import numpy as np
import shapely

from ..structures import Patch, mask_box
from .polyline import length

# Pixels. Straightens the staircase of a slanted edge, which would lengthen the perimeter by up to 8%.
_STAIRCASE = 0.5


def closed(ring: np.ndarray) -> np.ndarray:
    return np.concatenate([ring, ring[:1]])


def perimeter(outline: Sequence[np.ndarray]) -> float:
    """The length of all rings, holes included."""
    return sum(length(closed(ring)) for ring in outline)


def mask_outline(mask: np.ndarray, tolerance: float = _STAIRCASE) -> list[np.ndarray]:
    """The rings between the true and the false pixels of an H×W mask, to within `tolerance` pixels."""
    x0, y0, x1, y1 = mask_box(mask)
    x, y = np.meshgrid(np.arange(x0 - 0.5, x1 + 1), np.arange(y0 - 0.5, y1 + 1), copy=False)
    lines = contourpy.contour_generator(x, y, np.pad(mask[y0:y1, x0:x1], 1), line_type="Separate").lines(0.5)
    rings = []
    for line in map(np.asarray, lines):
        simple = shapely.get_coordinates(
            shapely.simplify(shapely.linestrings(line), tolerance, preserve_topology=False)
        )
        # A ring around a pixel or two would collapse.
        rings.append((simple if len(simple) > 4 else line)[:-1])
    return rings


def patch_outline(patch: Patch) -> list[np.ndarray]:
    """A patch's rings, in the photo's coordinates."""
    return [ring + patch.box[:2] for ring in mask_outline(patch.pixels)]


def polygon_outline(polygons: Sequence[np.ndarray], within: np.ndarray | None = None) -> list[np.ndarray]:
    """The rings around the union of N×2 polygons, which may overlap or cross themselves, in a box (x0, y0, x1, y1)."""
    union = shapely.union_all(shapely.make_valid([shapely.polygons(polygon) for polygon in polygons]))
    if within is not None:
        union = shapely.intersection(union, shapely.box(*within))
    # Twice, because a repaired polygon is a collection that holds a multi-polygon.
    parts = shapely.get_parts(shapely.get_parts(union))
    return [shapely.get_coordinates(ring)[:-1] for ring in shapely.get_rings(parts)]
