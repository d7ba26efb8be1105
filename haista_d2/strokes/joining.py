"""The polygon that a sketch gives away, without the image."""

from collections.abc import Sequence

import numpy as np


def join(strokes: Sequence[np.ndarray]) -> np.ndarray:
    """A short closed tour through the strokes, by 2-opt. Reversing a run of one stroke turns that stroke round."""
    centre = np.concatenate(strokes).mean(axis=0)
    tour = sorted(strokes, key=lambda stroke: np.arctan2(*(stroke.mean(axis=0) - centre)))
    improved = True
    while improved:
        improved = False
        for first, last in zip(*np.triu_indices(len(tour) - 1), strict=True):
            before, start, end, after = tour[first - 1][-1], tour[first][0], tour[last][-1], tour[last + 1][0]
            now, turned = np.linalg.norm([[before - start, end - after], [before - end, start - after]], axis=2).sum(1)
            if turned < now - 1e-6:
                tour[first : last + 1] = [stroke[::-1] for stroke in reversed(tour[first : last + 1])]
                improved = True
    return np.concatenate(tour)
