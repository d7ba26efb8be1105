"""Outlines as the lengths of evenly spread rays. The first points right, and the next ones turn clockwise on screen."""

import cv2
import numpy as np

from haista_d2.formats import masks
from haista_d2.structures import mask_box

_STEP = 0.5  # pixels between the positions at which a ray samples a mask


def directions(count: int) -> np.ndarray:
    """count×2 unit vectors."""
    angles = np.arange(count) * 2 * np.pi / count
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def mass_centre(mask: np.ndarray) -> np.ndarray:
    """(x, y) of an H×W mask that is not empty."""
    moments = cv2.moments(mask.astype(np.uint8))
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5


def extent(mask: np.ndarray) -> int:
    """The longer side of the mask's box."""
    x0, y0, x1, y1 = mask_box(mask)
    return max(x1 - x0, y1 - y0)


def ray_lengths(mask: np.ndarray, anchor: np.ndarray, count: int) -> np.ndarray:
    """How far from the anchor each ray last leaves an H×W mask, in pixels; 0 if it never meets the mask."""
    radii = np.arange(_STEP / 2, np.hypot(*mask.shape), _STEP)
    positions = (anchor - 0.5 + directions(count)[:, None] * radii[:, None]).astype(np.float32)
    inside = cv2.remap(mask * np.uint8(255), positions[..., 0], positions[..., 1], cv2.INTER_LINEAR) > 127
    return (inside * (radii + _STEP / 2)).max(axis=1)


def ray_tips(anchor: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The N×2 corners of the outline's polygon."""
    return anchor + directions(len(lengths)) * lengths[:, None]


def polygon_mask(tips: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return np.ascontiguousarray(masks.decode([tips.ravel().tolist()], size))
