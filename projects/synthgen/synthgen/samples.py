"""Generated stand-ins for photos: the quickstart's shapes, and the demo's toys on a turntable."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from haista_d2.formats.images import write_image
from haista_d2.synthetic.shapes import damage

_CHROMA = 0.4 + 0.4 * np.eye(3)  # makes colours vary mostly in lightness
SHAPES = ("blob", "box", "star")
# Rods with round ends, as (x, y, z of one end, the same of the other, radius, RGB). y points down.
_TOYS: dict[str, list[Any]] = {
    "dog": [
        ((-0.4, 0, 0), (0.35, 0, 0), 0.24, (190, 130, 60)),
        ((0.5, -0.35, 0), (0.72, -0.3, 0), 0.18, (225, 190, 140)),
        ((-0.55, -0.1, 0), (-0.75, -0.45, 0), 0.05, (90, 55, 30)),
        *(((x, 0.1, z), (x, 0.65, 1.3 * z), 0.07, (120, 75, 40)) for x in (-0.38, 0.3) for z in (-0.15, 0.15)),
    ],
    "mushroom": [
        ((0, 0, 0), (0, 0.5, 0), 0.17, (240, 230, 205)),
        *(((0, -0.35, 0), (0.4 * np.cos(a), -0.15, 0.4 * np.sin(a)), 0.25, (205, 45, 40)) for a in np.arange(9) * 0.7),
    ],
    "teapot": [
        ((0, 0.05, 0), (0, 0.15, 0), 0.45, (60, 120, 205)),
        ((0, -0.4, 0), (0, -0.48, 0), 0.09, (245, 215, 70)),
        ((0.4, 0.15, 0), (0.75, -0.2, 0), 0.08, (60, 120, 205)),
        ((-0.35, -0.15, 0), (-0.75, -0.05, 0), 0.06, (245, 215, 70)),
        ((-0.75, -0.05, 0), (-0.4, 0.35, 0), 0.06, (245, 215, 70)),
    ],
}


def write_backgrounds(folder: Path, count: int, size: tuple[int, int], clutter: int = 0) -> None:
    """Colourful scenes of (W, H), each with `clutter` panels."""
    rng = np.random.default_rng(0)
    for index in range(count):
        scene = _texture(size, 45, rng)
        for _ in range(clutter):
            (x0, x1), (y0, y1) = np.sort(rng.integers(0, size, (2, 2)).T)
            scene[y0:y1, x0:x1] = _texture(size, 15, rng)[y0:y1, x0:x1]
        write_image(folder / f"{index:03d}.jpg", scene, durable=False)


def write_shapes(folder: Path, count: int, side: int = 72) -> None:
    """A pool of ready cut-outs, with `count` of each shape."""
    rng = np.random.default_rng(1)
    for name in SHAPES:
        for index in range(count):
            in_square = _shape(name, rng) * 0.42 + 0.5
            corners = (in_square * side * 16).astype(np.int32)  # with 4 fractional bits
            alpha = cv2.fillPoly(np.zeros((side, side), np.uint8), [corners], (255,), cv2.LINE_AA, 4)
            rgba = np.dstack([_texture((side, side), 15, rng), alpha])
            write_image(folder / name / f"{index:03d}.png", rgba, durable=False)


def write_turntable(folder: Path, views: int, side: int = 192) -> None:
    """Photos of toys, with masks that are shifted and have pieces missing."""
    rng = np.random.default_rng(2)
    for name in _TOYS:
        for degrees in range(0, 360, 360 // views):
            photo, mask = toy_photo(name, degrees, side, rng)
            rough = np.roll(damage(mask, rng), rng.integers(-3, 4, 2), (0, 1))
            write_image(folder / name / "images" / f"{degrees:03d}.jpg", photo, durable=False)
            write_image(folder / name / "masks" / f"{degrees:03d}.png", rough * np.uint8(255), durable=False)


def toy_photo(name: str, degrees: float, side: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A toy before a green cloth, seen a little from above, and its true mask."""
    angle, fine = np.radians(degrees), 2 * side
    turn = cv2.Rodrigues(np.array([0.35, 0, 0]))[0] @ cv2.Rodrigues(np.array([0, angle, 0]))[0]
    y, x = (np.indices((fine, fine), np.float32) + 0.5) * 2.2 / fine - 1.1
    photo = np.multiply.outer(1 + 0.15 * y, (95, 140, 110))
    nearest = np.full((fine, fine), np.inf)  # the depth buffer
    for start, end, radius, colour in _TOYS[name]:
        (x0, y0, z0), (dx, dy, dz) = turn @ start, turn @ np.subtract(end, start)
        along = (((x - x0) * dx + (y - y0) * dy) / (dx**2 + dy**2 + 1e-9)).clip(0, 1)
        u, v = (x - x0 - along * dx) / radius, (y - y0 - along * dy) / radius
        bulge = np.sqrt((1 - u**2 - v**2).clip(0))
        distance = np.where(bulge > 0, z0 + along * dz - radius * bulge, np.inf)
        shown = distance < nearest
        photo[shown] = np.outer((0.6 + 0.35 * bulge - 0.2 * (u + v))[shown], colour)
        nearest = np.minimum(nearest, distance)
    photo, mask = (cv2.resize(one, (side, side), interpolation=cv2.INTER_AREA) for one in (photo, 1.0 * (nearest < 9)))
    return (photo + rng.normal(0, 2, photo.shape)).clip(0, 255).astype(np.uint8), mask > 0.5


def _texture(size: tuple[int, int], contrast: float, rng: np.random.Generator) -> np.ndarray:
    patches = rng.uniform(60, 200) + rng.uniform(-45, 45, 3) + rng.normal(0, contrast, (6, 6, 3)) @ _CHROMA
    smooth = cv2.resize(patches.astype(np.float32), size, interpolation=cv2.INTER_CUBIC)
    grain = 4 * rng.standard_normal((size[1], size[0], 1), np.float32)
    return (smooth + grain).clip(0, 255).astype(np.uint8)


def _shape(name: str, rng: np.random.Generator) -> np.ndarray:
    """An N×2 polygon around the origin, of radius about 1."""
    if name == "box":
        half = rng.uniform(0.5, np.pi / 4)
        angles, radii = np.array([-half, half, np.pi - half, np.pi + half]), np.ones(4)
    elif name == "star":
        angles, radii = np.arange(10) * np.pi / 5, np.tile([1.15, 0.55], 5)
    else:
        angles = np.arange(40) * np.pi / 20
        radii = 0.85 + np.sin(angles[:, None] * [2, 3] + rng.uniform(0, 7, 2)) @ rng.uniform(0, 0.1, 2)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1) * radii[:, None]
