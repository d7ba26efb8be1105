"""Rough masks for photos that have none, from the colours along their border."""

import cv2
import numpy as np

from haista_d2.strokes.regions import parts, without_specks

from .square import shrunk

_SIDE = 128  # pixels: the longer side at which a photo is examined
_BORDER = 0.04  # of that side
_LIGHTNESS = 0.4  # its weight beside the hue's, because shadows and lamps change the backdrop's lightness
_COMMON = 0.03  # A colour is the backdrop's if this share of the border is near it.


def backdrop_mask(image: np.ndarray) -> np.ndarray:
    """The H×W mask of the thing nearest the middle of an RGB photo that does not look like the photo's border."""
    small = shrunk(image, _SIDE)
    colours = cv2.cvtColor(small, cv2.COLOR_RGB2Lab) * np.array([_LIGHTNESS, 1, 1], np.float32)
    width = max(1, round(_BORDER * min(small.shape[:2])))
    border = np.ones(small.shape[:2], bool)
    border[width:-width, width:-width] = False
    samples = colours[border][:: max(1, border.sum() // 200)]
    distances = ((colours[:, :, None] - samples) ** 2).sum(axis=3)
    rank = int(_COMMON * len(samples))
    to_backdrop = np.sqrt(np.partition(distances, rank, axis=2)[..., rank])
    strange = np.sqrt(to_backdrop)

    levels = (255 * strange / max(strange.max(), 3)).astype(np.uint8)
    threshold, _ = cv2.threshold(levels, 0, 255, cv2.THRESH_OTSU)
    mask = levels > max(threshold, 60)
    closed = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3)))
    labels, _ = parts(closed.view(bool))
    y, x = np.indices(mask.shape) / np.reshape(mask.shape, (2, 1, 1)) - 0.5
    centrality = mask * np.exp(-(x**2 + y**2) / 0.05)
    central = np.bincount(labels.ravel(), centrality.ravel())
    chosen = (labels == central.argmax()) & (labels > 0)
    chosen = without_specks(chosen, 0.1 * chosen.sum())
    return cv2.resize(chosen * np.uint8(255), image.shape[1::-1]) > 127
