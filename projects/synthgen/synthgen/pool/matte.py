"""Closed-form matting (Levin et al., 2008) and foreground colours (Germer et al., 2020), both by PyMatting.

They run tile by tile along the trimap's unknown band, so that time and memory follow the band and not the photo.
"""

import itertools
from collections.abc import Iterator

import cv2
import numpy as np
import pymatting
from scipy.sparse.linalg import splu

from haista_d2.strokes.regions import depth
from haista_d2.structures import mask_box

BACKGROUND, UNKNOWN, FOREGROUND = 0, 128, 255
_TILE = 160  # pixels
_OVERLAP = 12  # pixels

Window = tuple[slice, slice]


def make_trimap(mask: np.ndarray, band: float) -> np.ndarray:
    """H×W uint8, unknown within `band` pixels of the mask's edge. The middle of a thinner part or gap stays known."""
    trimap = np.full(mask.shape, UNKNOWN, np.uint8)
    for region, value in ((mask, FOREGROUND), (~mask, BACKGROUND)):
        deep = np.ascontiguousarray(depth(region, border=False))
        ridge = (deep >= cv2.dilate(deep, np.ones((3, 3)))) & region
        trimap[(deep > band) | ridge] = value
    return trimap


def solve_alpha(image: np.ndarray, trimap: np.ndarray, guess: np.ndarray, trust: float) -> np.ndarray:
    """H×W float32 opacities of an RGB photo. `trust` ties them to the mask `guess`, where colours say nothing."""
    alpha = np.where(trimap == UNKNOWN, guess, trimap == FOREGROUND).astype(np.float32)
    start = alpha.astype(float)
    for outer, inner, middle in _tiles(trimap == UNKNOWN):
        unknown, values = (trimap[outer] == UNKNOWN).ravel(), start[outer].flatten()
        rows = pymatting.cf_laplacian(image[outer] / 255, epsilon=1e-5, is_known=~unknown.reshape(start[outer].shape))
        rows = rows[unknown]
        system = rows[:, unknown].tocsc()
        system.setdiag(system.diagonal() + trust)
        factors = splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        values[unknown] = factors.solve(trust * values[unknown] - rows @ (values * ~unknown))
        alpha[inner] = values.reshape(start[outer].shape)[middle].clip(0, 1)
    return alpha


def foreground_colours(image: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """The photo, with the backdrop's share taken out of each half-transparent pixel."""
    colours, mixed = image.copy(), (alpha > 0) & (alpha < 1)
    for outer, inner, middle in _tiles(mixed):
        pure = pymatting.estimate_foreground_ml(image[outer] / np.float32(255), alpha[outer])
        np.copyto(colours[inner], (pure[middle] * 255).round().astype(np.uint8), where=mixed[inner][..., None])
    return colours


def _tiles(wanted: np.ndarray) -> Iterator[tuple[Window, Window, Window]]:
    """For each tile with wanted pixels: a window around them, their own window, and that within the first."""
    left, top, right, bottom = mask_box(wanted)
    for y, x in itertools.product(range(top, bottom, _TILE), range(left, right, _TILE)):
        x0, y0, x1, y1 = np.add(mask_box(wanted[y : y + _TILE, x : x + _TILE]), (x, y, x, y))
        if x1 > x0:
            u, v = max(0, x0 - _OVERLAP), max(0, y0 - _OVERLAP)
            outer = np.s_[v : y1 + _OVERLAP, u : x1 + _OVERLAP]
            yield outer, np.s_[y0:y1, x0:x1], np.s_[y0 - v : y1 - v, x0 - u : x1 - u]
