"""The adaptive curvature detector (HAISTA-NET, section 3.2)."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy.spatial.distance import cdist

from .outline import closed, perimeter

EPSILON = 0.03  # of the ring's perimeter


def curvature_points(ring: np.ndarray) -> np.ndarray:
    """The K×2 points of a ring that Ramer-Douglas-Peucker keeps.

    RDP is defined for open lines and always keeps their ends. The ring is therefore opened at its two most distant
    points, so that the result depends neither on its first point nor on its direction.
    """
    line = shapely.linestrings(closed(ring))
    hull = np.unique(shapely.get_coordinates(shapely.convex_hull(line)), axis=0)
    if len(hull) < 3:
        return hull
    if not shapely.is_ccw(line):
        ring = ring[::-1]
    ends = hull[list(divmod(cdist(hull, hull).argmax(), len(hull)))]
    first, second = ((ring == end).all(axis=1).argmax() for end in ends)
    ring, middle = closed(np.roll(ring, -first, axis=0)), (second - first) % len(ring)
    halves = [shapely.linestrings(ring[: middle + 1]), shapely.linestrings(ring[middle:])]
    kept = shapely.simplify(halves, EPSILON * line.length, preserve_topology=False)
    return np.concatenate([shapely.get_coordinates(half)[:-1] for half in kept])


def main_rings(outline: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The outline without specks and pinholes: rings shorter than the longest ring's epsilon."""
    lengths = [perimeter([ring]) for ring in outline]
    speck = EPSILON * max(lengths, default=0)
    return [ring for ring, size in zip(outline, lengths, strict=True) if size > speck]


def curvature_count(outline: Sequence[np.ndarray]) -> int:
    """The number of curvature points on all parts and holes."""
    return sum(len(curvature_points(ring)) for ring in main_rings(outline))


def curvature_level(count: int) -> str:
    return "low" if count < 6 else "medium" if count <= 10 else "high"
