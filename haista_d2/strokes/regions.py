"""Measures and clean-ups of H×W boolean masks."""

import cv2
import numpy as np


def iou(first: np.ndarray, second: np.ndarray) -> float:
    return int(np.count_nonzero(first & second)) / max(1, int(np.count_nonzero(first | second)))


def size_name(area: float) -> str:
    """COCO's name for an object of that many pixels."""
    return "small" if area < 32**2 else "medium" if area < 96**2 else "large"


def depth(mask: np.ndarray, border: bool = True) -> np.ndarray:
    """Each pixel's distance to the nearest false one. With `border`, all around the image counts as false."""
    padded = np.pad(mask, 1, constant_values=not border).view(np.uint8)
    return cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_5)[1:-1, 1:-1]


def parts(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """H×W labels of the connected parts, 0 off the mask, and each label's number of pixels."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(np.ascontiguousarray(mask).view(np.uint8))
    return labels, stats[:, cv2.CC_STAT_AREA]


def without_specks(mask: np.ndarray, smallest: float) -> np.ndarray:
    """The mask without parts and holes of fewer than `smallest` pixels."""
    for _ in range(2):
        labels, areas = parts(mask)
        mask = ~(mask & (areas >= smallest)[labels])
    return mask
