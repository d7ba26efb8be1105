"""Pastes a sprite. In every mode the pixels that are over half the object's are exactly those of its label."""

import cv2
import numpy as np

from . import poisson

# In full, Poisson blending gives a plain object the scene's own colour.
POISSON_STRENGTH = 0.4
_FEATHER = 1.3  # pixels
_SHADOW_BLUR, _SHADOW_FALL = 0.05, 0.06  # of the sprite's longer side


def paste(scene: np.ndarray, colours: np.ndarray, alpha: np.ndarray, blend: str) -> None:
    """Changes the h×w×3 `scene` in place."""
    if blend == "none":
        cv2.copyTo(colours, (alpha > 127).view(np.uint8), scene)
        return
    if blend == "poisson":
        colours = poisson.blended(colours, alpha, scene, POISSON_STRENGTH)
    elif blend == "feathered":
        inside = cv2.threshold(alpha, 127, 128, cv2.THRESH_BINARY)[1]
        blurred = cv2.GaussianBlur(alpha, (7, 7), _FEATHER)
        # Each pixel stays on its side of half opacity.
        alpha = cv2.min(cv2.max(blurred, inside), inside + np.uint8(127))
    weights = alpha * np.float32(1 / 255)
    scene[:] = cv2.blendLinear(colours, scene, weights, 1 - weights)


def cast_shadow(image: np.ndarray, alpha: np.ndarray, x: int, y: int, light: np.ndarray, darkness: float) -> None:
    """Darkens the image, in place, beside a sprite at (x, y). `light` is the unit vector along which shadows fall."""
    blur = int(_SHADOW_BLUR * max(alpha.shape)) + 1
    soft = cv2.stackBlur(np.pad(alpha, blur), (2 * blur + 1,) * 2)
    fall = _SHADOW_FALL * max(alpha.shape) * light
    left, top = (np.array([x, y]) - blur + fall).round().astype(int)
    shaded = image[max(0, top) : max(0, top + soft.shape[0]), max(0, left) : max(0, left + soft.shape[1])]
    soft = soft[max(0, -top) :, max(0, -left) :][: shaded.shape[0], : shaded.shape[1]]
    if soft.size:
        shaded -= cv2.multiply(shaded, cv2.cvtColor(soft, cv2.COLOR_GRAY2RGB), scale=darkness / 255)
