"""An object's outline, from its mask or its polygons."""

from collections.abc import Sequence

import contourpy
import numpy as np
import shapely

from .polyline import length

# Pixels. Straightens the staircase of a slanted edge, which would lengthen the perimeter by up to 8%.
_STAIRCASE = 0.5


def closed(ring: np.ndarray) -> np.ndarray:
    return np.concatenate([ring, ring[:1]])


def perimeter(outline: Sequence[np.ndarray]) -> float:
    """The length of all rings, holes included."""
    return sum(length(closed(ring)) for ring in outline)


def mask_outline(mask: np.ndarray) -> list[np.ndarray]:
    """The rings between the true and the false pixels of an H×W mask."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    if not len(rows):
        return []
    padded = np.pad(mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], 1).astype(float)
    corner = np.array([columns[0], rows[0]]) - 0.5
    lines = contourpy.contour_generator(z=padded, line_type="Separate").lines(0.5)
    rings = []
    for line in map(np.asarray, lines):
        simple = shapely.get_coordinates(
            shapely.simplify(shapely.linestrings(line), _STAIRCASE, preserve_topology=False)
        )
        # A ring around a pixel or two would collapse.
        rings.append((simple if len(simple) > 4 else line)[:-1] + corner)
    return rings


def polygon_outline(polygons: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The rings around the union of N×2 polygons, which may overlap or cross themselves."""
    union = shapely.union_all(shapely.make_valid([shapely.polygons(polygon) for polygon in polygons]))
    # Twice, because a repaired polygon is a collection that holds a multi-polygon.
    parts = shapely.get_parts(shapely.get_parts(union))
    return [shapely.get_coordinates(ring)[:-1] for ring in shapely.get_rings(parts)]
