"""Measuring, sampling and cutting open lines."""

from collections.abc import Sequence

import numpy as np


def distances(line: np.ndarray) -> np.ndarray:
    """How far along the line each of its points lies."""
    return np.concatenate([[0.0], np.cumsum(np.hypot(*(line[1:] - line[:-1]).T))])


def length(line: np.ndarray) -> float:
    return float(distances(line)[-1])


def interpolate(at: np.ndarray, positions: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The points at the positions `at`, on a line whose own points lie at `positions`."""
    return np.array([np.interp(at, positions, points[:, 0]), np.interp(at, positions, points[:, 1])]).T


def densify(line: np.ndarray) -> np.ndarray:
    """The same line, with points added so that no step is longer than a pixel."""
    along = distances(line)
    return interpolate(np.sort(np.concatenate([along, np.arange(1, along[-1])])), along, line)


def cut_strokes(strokes: Sequence[np.ndarray], visible: np.ndarray) -> list[np.ndarray]:
    """The pieces of the strokes that lie on true pixels of the H×W mask `visible`."""
    size = np.array(visible.shape[::-1])
    pieces = []
    for stroke in strokes:
        points = densify(stroke)
        # A point on the image's far border belongs to the last pixel.
        x, y = np.clip(points, 0, size - 1).astype(int).T
        keep = visible[y, x] & ((points >= 0) & (points <= size)).all(axis=1)
        if keep.all():
            pieces.append(stroke)
        else:
            runs = np.flatnonzero(np.diff(keep, prepend=False, append=False)).reshape(-1, 2)
            pieces += [points[start:stop] for start, stop in runs]
    return pieces
