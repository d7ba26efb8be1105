"""The attention map (HAISTA-NET, section 3.3), and the one stroke rasteriser."""

from collections.abc import Sequence

import numpy as np

from .polyline import densify

STROKE = 255
# The mean value off the strokes. `random` draws each pixel from 0 to twice its mean.
BACKGROUNDS = {"constant": 10, "zeros": 0, "random": 10}


def stroke_pixels(strokes: Sequence[np.ndarray], size: tuple[int, int], width: float) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns of the pixels whose centres lie within half of `width` of a stroke, in an image of (H, W)."""
    if not len(strokes):
        return np.zeros(0, int), np.zeros(0, int)
    lines = [densify(np.asarray(stroke, float)) for stroke in strokes]
    start = np.concatenate(lines)
    step = np.roll(start, -1, axis=0) - start
    step[np.cumsum([len(line) for line in lines]) - 1] = 0  # The pen lifts between strokes.
    # Steps are a pixel long at most, so one small window around each step's middle holds all of its pixels.
    reach = int(width / 2 + 1)
    dy, dx = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, 1, -1)
    middle = np.floor(start + step / 2).astype(int)
    x, y = middle[:, :1] + dx, middle[:, 1:] + dy
    u, v, du, dv = x + 0.5 - start[:, :1], y + 0.5 - start[:, 1:], step[:, :1], step[:, 1:]
    along = np.clip((u * du + v * dv) / (du**2 + dv**2 + 1e-12), 0, 1)
    near = (u - along * du) ** 2 + (v - along * dv) ** 2 <= (width / 2) ** 2
    # The pixel under the stroke always counts, so that a thin dot cannot fall between centres.
    near |= (dx == 0) & (dy == 0)
    near &= (x >= 0) & (x < size[1]) & (y >= 0) & (y < size[0])
    return y[near], x[near]


def attention_map(
    strokes: Sequence[np.ndarray],
    size: tuple[int, int],
    width: float = 3,
    background: str = "constant",
    rng: np.random.Generator | None = None,
) -> np.ndarray:
    """An H×W uint8 map: 255 on the strokes and `background`, one of BACKGROUNDS, elsewhere."""
    if background not in BACKGROUNDS:
        raise ValueError(f"unknown background {background!r}; choose from {', '.join(BACKGROUNDS)}")
    if background == "random":
        canvas = np.random.default_rng(rng or 0).integers(0, 2 * BACKGROUNDS[background] + 1, size, np.uint8)
    else:
        canvas = np.full(size, BACKGROUNDS[background], np.uint8)
    canvas[stroke_pixels(strokes, size, width)] = STROKE
    return canvas
