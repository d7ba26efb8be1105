"""Poisson blending (Pérez et al., 2003), solved by sine transforms on the object's box.

A plain paste has the object's gradients inside, the scene's outside, and a step along the edge. Poisson blending takes
that step out, which adds a smooth membrane to the object. A smooth thing needs no fine grid.
"""

from functools import cache

import cv2
import numpy as np

GRID = 48  # cells along the longer side of the membrane's grid


def solve(laplacian: np.ndarray) -> np.ndarray:
    """The C×H×W float32 values with that five-point Laplacian, which are 0 all around the array."""
    (rows, down), (columns, across) = map(_sine_transform, laplacian.shape[-2:])
    spectrum = rows @ laplacian @ columns
    eigenvalues = down[:, None] + across
    return rows @ (spectrum / eigenvalues) @ columns


@cache
def _sine_transform(length: int) -> tuple[np.ndarray, np.ndarray]:
    """The transform's matrix, which is its own inverse, and the second difference's eigenvalues.

    At these sizes a product of matrices beats the fast transform, and does not mind prime lengths.
    """
    steps = np.arange(1, length + 1)
    angles = np.pi * steps / (length + 1)
    matrix = np.sqrt(2 / (length + 1)) * np.sin(np.outer(angles, steps))
    return matrix.astype(np.float32), (2 * np.cos(angles) - 2).astype(np.float32)


def blended(colours: np.ndarray, alpha: np.ndarray, scene: np.ndarray, strength: float, grid: int = GRID) -> np.ndarray:
    """The object's h×w×3 uint8 colours, with `strength` of the step to the scene's taken out all along its edge."""
    size = np.array(alpha.shape[::-1])
    coarse = np.ceil(size * min(1, grid / size.max())).astype(int)

    def sampled(pixels: np.ndarray) -> np.ndarray:
        """Twice as fine first, and then averaged, which is many times faster than averaging at any ratio."""
        if (coarse < size).any():
            pixels = cv2.resize(cv2.resize(pixels, 2 * coarse), coarse, interpolation=cv2.INTER_AREA)
        return pixels.astype(np.float32)

    # The rim is where the object ends, also if the image's border cuts it.
    difference = sampled(scene) - sampled(colours)
    step = cv2.copyMakeBorder(difference, 1, 1, 1, 1, cv2.BORDER_REPLICATE).transpose(2, 0, 1)
    inside = cv2.copyMakeBorder(sampled(alpha) / 255, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    across = (step[:, 1:-1, 1:] + step[:, 1:-1, :-1]) * np.diff(inside[1:-1], axis=1)
    down = (step[:, 1:, 1:-1] + step[:, :-1, 1:-1]) * np.diff(inside[:, 1:-1], axis=0)
    membrane = solve((np.diff(across, axis=2) + np.diff(down, axis=1)) / 2)
    # The solution jumps by the step at the edge. Without that jump it can be enlarged.
    membrane += (step * (1 - inside))[:, 1:-1, 1:-1]
    channels_last = np.ascontiguousarray(membrane.clip(-255, 254).transpose(1, 2, 0))
    # Halved and centred on 128, it fits into bytes.
    halves = cv2.convertScaleAbs(channels_last, None, 0.5, 128)
    enlarged = cv2.resize(halves, size.tolist())
    return cv2.addWeighted(colours, 1, enlarged, 2 * strength, -256 * strength)
