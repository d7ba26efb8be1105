"""Boxes as (x0, y0, x1, y1)."""

from collections.abc import Sequence

import numpy as np

_CORNERS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])


def mask_box(mask: np.ndarray) -> tuple[int, int, int, int]:
    """(x0, y0, x1, y1) around the true pixels of an H×W mask; zeros if it has none."""
    rows = np.flatnonzero(mask.any(axis=1))
    if not len(rows):
        return 0, 0, 0, 0
    columns = np.flatnonzero(mask[rows[0] : rows[-1] + 1].any(axis=0))
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1


def shared_box(first: Sequence[int], second: Sequence[int]) -> list[int] | None:
    """Where two boxes (x0, y0, x1, y1) overlap, if they do."""
    shared = [*map(max, first[:2], second[:2]), *map(min, first[2:], second[2:])]
    return shared if shared[2] > shared[0] and shared[3] > shared[1] else None


def box_corners(box: Sequence[float] | np.ndarray) -> np.ndarray:
    """The 4×2 corners of (x0, y0, x1, y1)."""
    return np.where(_CORNERS, box[2:], box[:2]).astype(float)
