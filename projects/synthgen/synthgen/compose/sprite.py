"""RGBA pictures that are about to be pasted. Their colours run on under the clear pixels, for filters to mix."""

import cv2
import numpy as np

from haista_d2.structures import mask_box
from haista_d2.synthetic.colours import recoloured, texture
from haista_d2.synthetic.shapes import blob, thin_shape

_MARGIN = 3  # clear pixels around a turned sprite, for its feathered edge


def bled(rgba: np.ndarray, longest: float) -> np.ndarray:
    """A cut-out, trimmed and no longer than `longest`, in which each clear pixel has the nearest colour."""
    x0, y0, x1, y1 = mask_box(rgba[..., 3] > 0)
    rgba = np.ascontiguousarray(rgba[y0:y1, x0:x1])
    if (zoom := longest / max(rgba.shape[:2])) < 0.7:
        size = np.ceil(zoom * np.array(rgba.shape[1::-1])).astype(int)
        weighted = cv2.resize(cv2.cvtColor(rgba, cv2.COLOR_RGBA2mRGBA), size, interpolation=cv2.INTER_AREA)
        rgba = cv2.cvtColor(weighted, cv2.COLOR_mRGBA2RGBA)
    clear = rgba[..., 3] < min(32, rgba[..., 3].max())
    _, nearest = cv2.distanceTransformWithLabels(clear.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    solid_pixels = rgba.view(np.uint32)[~clear]  # each as one word, in the order of their labels, which start at 1
    result = solid_pixels[nearest.astype(int) - 1].view(np.uint8)
    result[..., 3] = rgba[..., 3]
    return result


def turned(rgba: np.ndarray, length: float, degrees: float) -> tuple[np.ndarray, np.ndarray]:
    """The h×w×3 colours and h×w opacities of a sprite, scaled to a longer side of `length`, turned and trimmed."""
    size = np.array(rgba.shape[1::-1])
    matrix = cv2.getRotationMatrix2D((0, 0), degrees, length / size.max())
    room = np.ceil(np.abs(matrix[:, :2]) @ size).astype(int) + 2 * _MARGIN
    matrix[:, 2] = (room - 1) / 2 - matrix[:, :2] @ ((size + 1) / 2)
    # Repeating this rim carries the colours on, and no opacity.
    framed = cv2.copyMakeBorder(rgba, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    framed[[0, -1], :, 3] = framed[:, [0, -1], 3] = 0
    warped = cv2.warpAffine(framed, matrix, room, borderMode=cv2.BORDER_REPLICATE)
    alpha = cv2.extractChannel(warped, 3)
    x, y, width, height = cv2.boundingRect(alpha)
    window = np.s_[max(0, y - _MARGIN) : y + height + _MARGIN, max(0, x - _MARGIN) : x + width + _MARGIN]
    return cv2.cvtColor(warped[window], cv2.COLOR_RGBA2RGB), alpha[window]


def generated(scene: np.ndarray, rng: np.random.Generator, solid: bool = False) -> np.ndarray:
    """A shape that is no object, with a recoloured piece of the scene on it."""
    side = 128
    if solid or rng.random() < 0.6:
        radii = side * rng.uniform(0.3 if solid else 0.2, 0.4, 2)
        corners = blob(np.full(2, side / 2), radii, rng)
        alpha = cv2.fillPoly(np.zeros((side, side), np.uint8), [corners], (255,), cv2.LINE_AA)
    else:
        alpha = cv2.blur(thin_shape(side, rng) * np.uint8(255), (2, 2))
    colours = recoloured(texture(scene, (side, side), rng, 0.03), rng)
    tint = np.column_stack([np.eye(3), rng.normal(0, 35, 3)])
    colours = cv2.transform(colours, tint)
    x, y, width, height = cv2.boundingRect(alpha)
    return cv2.merge([colours, alpha])[y : y + height, x : x + width]
