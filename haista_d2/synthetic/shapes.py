"""Generated masks, and masks that were spoiled on purpose."""

import cv2
import numpy as np

from ..structures import mask_box


def thin_shape(side: int, rng: np.random.Generator) -> np.ndarray:
    """A side×side mask of a body with limbs, a wheel with spokes, a frame with bars, or a lone curve."""
    canvas = np.zeros((side, side), np.uint8)
    centre, radii = side * rng.uniform(0.42, 0.58, 2), side * rng.uniform(0.07, 0.2, 2)

    def line(points: np.ndarray, width: float, closed: bool = False) -> None:
        cv2.polylines(canvas, [points.round().astype(np.int32)], closed, (1,), max(2, round(width * side)))

    def limb(start: np.ndarray, angle: float, reach: float, width: float) -> None:
        angles = angle + np.cumsum(rng.normal(rng.normal(0, 0.08), 0.2, 8))
        points = start + np.cumsum(_circle(angles) * reach * side / 8, axis=0)
        for step, thickness in enumerate(np.linspace(width, width * rng.uniform(0.3, 1), 8)):
            line(np.vstack([start, points])[step : step + 2], thickness)
        if rng.random() < 0.3:
            limb(points[rng.integers(2, 7)], angle + rng.normal(0, 1), reach / 2, width / 2)

    kind = rng.choice(["limbs", "wheel", "frame", "curve"], p=[0.62, 0.13, 0.17, 0.08])
    if kind == "limbs":
        cv2.fillPoly(canvas, [blob(centre, radii, rng)], (1,))
        for angle in rng.uniform(0, 2 * np.pi, rng.integers(2, 9)):
            limb(centre + 0.7 * radii * _circle(angle), angle, rng.uniform(0.12, 0.32), 0.012 * 6 ** rng.random())
    elif kind == "wheel":
        radii = side * rng.uniform(0.2, 0.4, 2)
        line(centre + radii * _circle(np.linspace(0, 2 * np.pi, 48)), rng.uniform(0.02, 0.08))
        width = rng.uniform(0.008, 0.04)
        for angle in np.linspace(0, 2 * np.pi, rng.integers(0, 11), endpoint=False) + rng.random():
            line(np.array([centre, centre + radii * _circle(angle)]), width)
    elif kind == "frame":
        across, down = side * (np.diag(rng.uniform(0.15, 0.36, 2)) + rng.normal(0, 0.04, (2, 2)))
        for bar, step in ((across, down), (down, across)):
            width = rng.uniform(0.012, 0.06)
            for position in np.linspace(-1, rng.uniform(0.3, 1), rng.integers(2, 6)):
                line(centre + position * step + np.outer([-1, 1], bar), width)
        if rng.random() < 0.5:
            cv2.fillPoly(canvas, [blob(centre, radii, rng)], (1,))
    else:
        angle, width = rng.uniform(0, 2 * np.pi), rng.uniform(0.012, 0.05)
        limb(centre, angle, 0.4, width)
        limb(centre, angle + np.pi, 0.4, width)
    return canvas.view(bool)


def damage(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The mask with a piece missing, a piece too many, or its gaps filled."""
    x0, y0, x1, y1 = mask_box(mask)
    extent, canvas = max(x1 - x0, y1 - y0), mask.astype(np.uint8, order="C")
    edge = np.argwhere(mask & ~cv2.erode(canvas, np.ones((3, 3))).view(bool))
    if not len(edge):
        return mask
    if rng.random() < 0.15:
        return cv2.morphologyEx(canvas, cv2.MORPH_CLOSE, np.ones((1 + 2 * (extent // 12),) * 2)).view(bool)
    piece = blob(edge[rng.choice(len(edge)), ::-1], extent * 0.06 * 6 ** rng.random() * rng.uniform(0.7, 1.3, 2), rng)
    return cv2.fillPoly(canvas, [piece], (int(rng.random() < 0.45),)).view(bool)


def _circle(angles: np.ndarray | float) -> np.ndarray:
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def blob(centre: np.ndarray, radii: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The int32 corners of a lumpy ellipse or, now and then, of a polygon."""
    angles = np.linspace(0, 2 * np.pi, 40 if rng.random() < 0.75 else rng.integers(4, 7), endpoint=False) + rng.random()
    lumps = np.sin(np.outer(angles, np.arange(2, 6)) + rng.uniform(0, 7, 4)) @ rng.normal(0, 0.09, 4)
    return (centre + radii * _circle(angles) * (1 + lumps[:, None])).round().astype(np.int32)
