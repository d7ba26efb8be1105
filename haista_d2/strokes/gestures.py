"""Simulated boxes, clicks and scribbles, from an object's H×W mask."""

from collections.abc import Callable

import cv2
import numpy as np

from ..structures import Patch, Sketch, mask_box
from .regions import depth

BOX_ERROR = 0.03  # the standard deviation of a side's position, over the box's size
_STEP = 0.04  # of a region's extent: between a scribble's points


def simulate_box(mask: np.ndarray, rng: np.random.Generator, error: float = BOX_ERROR, slack: float = 0) -> np.ndarray:
    """Two opposite corners. `slack` moves each side outwards, by that share of the box's size."""
    corners = np.reshape(mask_box(mask), (2, 2))
    shifts = rng.normal(0, error, (2, 2)) + slack * np.array([[-1], [1]])
    return np.clip(corners + shifts * (corners[1] - corners[0]), 0, mask.shape[::-1])


def simulate_click(region: np.ndarray, rng: np.random.Generator, centred: float = 2) -> np.ndarray:
    """1×2, on a region that is not empty. A pixel's probability goes with its depth to the power of `centred`."""
    patch = Patch(region).trimmed()
    depths = depth(patch.pixels)
    weights = ((depths / depths.max()) ** centred).ravel().cumsum(dtype=float)
    y, x = divmod(np.searchsorted(weights, rng.random() * weights[-1], "right"), depths.shape[1])
    return np.array([[patch.x + x + 0.5, patch.y + y + 0.5]])


def simulate_scribble(region: np.ndarray, rng: np.random.Generator, reach: float = 0.8) -> np.ndarray:
    """A curve that keeps away from the region's edge, and is up to `reach` times the region's extent long."""
    patch = Patch(region).trimmed()
    depths, start = np.pad(depth(patch.pixels), 1), simulate_click(patch.pixels, rng)[0] + 1
    clearance = depths[int(start[1]), int(start[0])] * rng.uniform(0.25, 0.7)
    step, heading = max(1, _STEP * max(patch.pixels.shape)), rng.uniform(0, 2 * np.pi)
    steps = max(1, round(reach / _STEP / 2))
    halves = [_walk(depths >= clearance, start, heading + turn, step, steps, rng) for turn in (0, np.pi)]
    return np.array([*halves[0][:0:-1], *halves[1]]) + np.array([patch.x, patch.y]) - 1


def _walk(
    free: np.ndarray, start: np.ndarray, heading: float, step: float, steps: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Goes on with the least turn that stays on free pixels, until none does."""
    points, limit = [start], np.array(free.shape[::-1]) - 1
    turns = np.array([0, 0.3, -0.3, 0.6, -0.6, 1, -1, 1.5, -1.5])
    for bend in rng.normal(rng.normal(0, 0.1), 0.15, steps):
        angles = heading + bend + turns
        moves = step * np.column_stack([np.cos(angles), np.sin(angles)])
        x, y = np.clip(points[-1] + np.multiply.outer([0.25, 0.5, 0.75, 1], moves), 0, limit).astype(int).T
        if not len(possible := np.flatnonzero(free[y, x].all(axis=1))):
            break
        heading = angles[possible[0]]
        points.append(points[-1] + moves[possible[0]])
    return points


def surroundings(mask: np.ndarray, reach: float) -> np.ndarray:
    """The pixels off the mask, in its box widened by `reach` times its extent."""
    x0, y0, x1, y1 = mask_box(mask)
    room = 2 + int(reach * max(x1 - x0, y1 - y0))
    near = np.zeros(mask.shape, bool)
    near[max(0, y0 - room) : y1 + room, max(0, x0 - room) : x1 + room] = True
    return near & ~mask


def simulate_scribbles(mask: np.ndarray, rng: np.random.Generator) -> Sketch:
    """One scribble on the object, and one off it if there is room."""
    around = surroundings(mask, 0.3)
    return Sketch(
        inside=[simulate_scribble(mask, rng)], outside=[simulate_scribble(around, rng)] if around.any() else []
    )


def largest_error(truth: np.ndarray, mask: np.ndarray) -> tuple[str, np.ndarray, np.ndarray]:
    """The kind of click that corrects the deepest error, that click as 1×2, and the error's H×W region."""
    errors = {"inside": truth & ~mask, "outside": mask & ~truth}
    depths = {kind: depth(error) for kind, error in errors.items()}
    kind = max(depths, key=lambda kind: depths[kind].max())
    y, x = np.unravel_index(depths[kind].argmax(), truth.shape)
    labels = cv2.connectedComponents(np.ascontiguousarray(errors[kind]).view(np.uint8))[1]
    return kind, np.array([[x + 0.5, y + 0.5]]), errors[kind] & (labels == labels[y, x])


# What `haista simulate` can draw, beside edge strokes.
GESTURES: dict[str, Callable[[np.ndarray, np.random.Generator], Sketch]] = {
    "box": lambda mask, rng: Sketch(box=[simulate_box(mask, rng)]),
    "click": lambda mask, rng: Sketch(inside=[simulate_click(mask, rng)]),
    "scribbles": simulate_scribbles,
}
