"""The adaptive curvature detector (HAISTA-NET, section 3.2)."""

from collections.abc import Sequence

import numpy as np
import shapely

from .outline import perimeter

EPSILON = 0.03  # of the ring's perimeter
_PAIRS = 100_000  # of points, whose distances are held at once


def curvature_points(ring: np.ndarray) -> np.ndarray:
    """The K×2 points of a ring that Ramer-Douglas-Peucker keeps."""
    first, second = (shapely.get_coordinates(half)[:-1] for half in _simplified([ring])[0])
    return first if np.array_equal(first, second) else np.concatenate([first, second])


def _simplified(rings: Sequence[np.ndarray]) -> np.ndarray:
    """For each ring, two lines that share their ends. All rings are done at once, because a file has many.

    RDP is defined for open lines and always keeps their ends. A ring is therefore opened at its two most distant
    points, so that the result depends neither on its first point nor on its direction.
    """
    counts, points = np.array([len(ring) for ring in rings]), np.concatenate(rings)
    starts = counts.cumsum() - counts
    owner, step = _steps(counts + 1)
    lines = shapely.linestrings(points[starts[owner] + step % counts[owner]], indices=owner)
    owner, step = _steps(counts)
    points = points[starts[owner] + np.where(shapely.is_ccw(lines)[owner], step, counts[owner] - 1 - step)]
    first, second = (
        np.minimum.reduceat(np.where((points == end[owner]).all(axis=1), step, len(points)), starts)
        for end in _most_distant(lines)
    )
    middle = np.maximum(1, (second - first) % counts)
    owner, step = _steps(counts + 2)
    later = step > middle[owner]
    positions = starts[owner] + (first[owner] + step - later) % counts[owner]
    halves = shapely.linestrings(points[positions], indices=2 * owner + later).reshape(-1, 2)
    return shapely.simplify(halves, EPSILON * shapely.length(lines)[:, None], preserve_topology=False)


def _steps(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of these lengths, one after another: each item's run, and its position in the run."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (counts.cumsum() - counts)[owner]


def _most_distant(lines: np.ndarray) -> np.ndarray:
    """2×N×2: the two points of each line that lie farthest apart. Of equal pairs, the leftmost."""
    corners, owner = shapely.get_coordinates(shapely.convex_hull(lines), return_index=True)
    corners, counts = corners[np.lexsort((*corners.T[::-1], owner))], np.bincount(owner)
    starts, ends = counts.cumsum() - counts, np.empty((2, len(lines), 2))
    for count in np.unique(counts):
        alike = np.flatnonzero(counts == count)
        for some in np.array_split(alike, min(len(alike), 1 + len(alike) * count**2 // _PAIRS)):
            x, y = np.moveaxis(corners[starts[some, None] + np.arange(count)], 2, 0)
            gaps = (x[:, None] - x[..., None]) ** 2 + (y[:, None] - y[..., None]) ** 2
            ends[:, some] = corners[starts[some] + np.array(np.divmod(gaps.reshape(len(some), -1).argmax(1), count))]
    return ends


def main_rings(outline: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The outline without specks and pinholes: rings shorter than the longest ring's epsilon."""
    if len(outline) == 1:
        return list(outline) if (outline[0] != outline[0][0]).any() else []
    lengths = [perimeter([ring]) for ring in outline]
    speck = EPSILON * max(lengths, default=0)
    return [ring for ring, size in zip(outline, lengths, strict=True) if size > speck]


def curvature_count(outline: Sequence[np.ndarray]) -> int:
    """The number of curvature points on all parts and holes."""
    return int(curvature_counts([outline])[0])


def curvature_counts(outlines: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
    """The same for many objects, several times faster than one by one."""
    groups = list(map(main_rings, outlines))
    if not (rings := [ring for group in groups for ring in group]):
        return np.zeros(len(groups), int)
    kept = shapely.get_num_coordinates(_simplified(rings)).sum(axis=1) - 2
    return np.bincount(_steps(np.array(list(map(len, groups))))[0], kept, len(groups)).astype(int)


def curvature_level(count: int) -> str:
    return "low" if count < 6 else "medium" if count <= 10 else "high"
