"""Training objects that are pasted together or degraded, so that the zoom model meets more than everyday photos."""

from collections.abc import Callable
from dataclasses import dataclass, field

import cv2
import numpy as np

from ...structures import Sketch, box_corners, mask_box
from ...synthetic.colours import paste, recoloured, texture
from ...synthetic.shapes import blob, thin_shape


@dataclass(frozen=True)
class Cut:
    """An object with its surroundings."""

    image: np.ndarray
    mask: np.ndarray
    outline: list[np.ndarray] = field(default_factory=list)  # empty: to be traced from the mask
    sketch: Sketch = field(default_factory=Sketch)  # the one that the file stores

    @property
    def extent(self) -> int:
        x0, y0, x1, y1 = mask_box(self.mask)
        return max(x1 - x0, y1 - y0)

    def trimmed(self, room: np.ndarray) -> "Cut":
        """With that many pixels kept to the object's left, top, right and bottom."""
        box = mask_box(self.mask) + room * np.array([-1, -1, 1, 1])
        x0, y0, x1, y1 = np.clip(box, 0, self.mask.shape[::-1] * 2).astype(int)
        return self._moved(self.image[y0:y1, x0:x1], self.mask[y0:y1, x0:x1].copy(), lambda line: line - (x0, y0))

    def shrunk(self, extent: float) -> "Cut":
        """At a scale at which the object is no longer than `extent`."""
        if self.extent <= extent:
            return self
        size = np.ceil(np.array(self.mask.shape[::-1]) * extent / self.extent).astype(int)
        layers = self.image, self.mask * np.uint8(255)
        image, mask = (cv2.resize(layer, size, interpolation=cv2.INTER_AREA) for layer in layers)
        return self._moved(image, mask > 127, lambda line: line * size / self.mask.shape[::-1])

    def _moved(self, image: np.ndarray, mask: np.ndarray, move: Callable[[np.ndarray], np.ndarray]) -> "Cut":
        sketch = Sketch.of((kind, move(stroke)) for kind, stroke in self.sketch.items())
        return Cut(image, mask, list(map(move, self.outline)), sketch)


def moved(cut: Cut, donor: Cut, rng: np.random.Generator) -> Cut:
    backdrop = texture(donor.image, cut.mask.shape, rng, 0.7)
    return Cut(paste(backdrop, cut.image, cut.mask, rng), cut.mask, cut.outline)


def hidden(cut: Cut, donor: Cut, rng: np.random.Generator) -> Cut:
    size = np.array(cut.mask.shape[::-1])
    scale = rng.uniform(0.4, 1) * size.max() / max(donor.mask.shape)
    cover, covered = _placed(donor, rng.uniform(0.2, 0.8, 2) * size, scale, 0, size)
    return Cut(paste(cut.image, cover, covered, rng), cut.mask & ~covered)


def generated(cut: Cut, donor: Cut, rng: np.random.Generator) -> Cut:
    side = int(rng.integers(160, 320))
    image = texture(cut.image, (side, side), rng, 0.6)
    for _ in range(rng.integers(1, 3)):  # The last shape is the object. One before it is a neighbour.
        mask = thin_shape(side, rng)
        image = paste(image, recoloured(texture(donor.image, mask.shape, rng, 0.1), rng), mask, rng)
    return Cut(image, mask)


def crowded(cut: Cut, donor: Cut, rng: np.random.Generator) -> Cut:
    """Among copies of itself that touch it, as on a shelf or in a bowl."""
    size, corners = np.array(cut.mask.shape[::-1]), np.reshape(mask_box(cut.mask), (2, 2))
    image, spin = cut.image, rng.choice([8, 90])
    for direction in rng.uniform(0, 2 * np.pi, rng.integers(2, 5)):
        step = np.ptp(corners, axis=0) * rng.uniform(0.55, 1) * np.array([np.cos(direction), np.sin(direction)])
        copy, covered = _placed(cut, corners.mean(axis=0) + step, rng.uniform(0.85, 1.15), rng.normal(0, spin), size)
        image = paste(image, cv2.convertScaleAbs(copy, alpha=rng.uniform(0.8, 1.1)), covered, rng)
    if rng.random() < 0.6:
        return Cut(paste(image, cut.image, cut.mask, rng), cut.mask, cut.outline)
    return Cut(paste(image, cut.image, cut.mask & ~covered, rng), cut.mask & ~covered)


def from_above(cut: Cut, donor: Cut, rng: np.random.Generator) -> Cut:
    """Plain, like shapes on flat ground, each with its shadow: aircraft, vessels, pills or grains."""
    side = int(rng.integers(72, 224))
    ground = texture(cut.image, (side, side), rng, 0.25)
    image = cv2.addWeighted(ground, contrast := rng.uniform(0.2, 0.8), ground, 0, (1 - contrast) * rng.uniform(20, 180))
    shape, sun = _winged(side, rng), rng.normal(0, 0.015 * side, 2)
    paint = texture(donor.image, (side, side), rng, 0.05)
    paint = cv2.addWeighted(paint, contrast := rng.uniform(0.1, 0.6), paint, 0, (1 - contrast) * rng.uniform(60, 255))
    offsets = rng.choice([-1, 1], (rng.integers(0, 4), 2)) * rng.uniform(0.12, 0.45, 2)
    for offset in [*offsets, np.zeros(2)]:
        centre, angle = side * (0.5 + offset), rng.uniform(0, 360)
        colours, mask = _placed(Cut(paint, shape), centre, 1, angle, np.array([side, side]))
        image = paste(image, image // 2, np.roll(mask, sun.astype(int), (0, 1)), rng)
        image = paste(image, colours, mask, rng)
    return Cut(image, mask)


# In the order of ZoomMapper's `pasting`.
PASTINGS = (moved, hidden, generated, crowded, from_above)


def degraded(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As other cameras and microscopes give it: perhaps grey, inverted, flat, blurred or noisy."""
    if rng.random() < 0.45:
        image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    if rng.random() < 0.15:
        image = 255 - image
    if rng.random() < 0.4:
        image = cv2.GaussianBlur(image, (5, 5), rng.uniform(0.6, 1.6))
    contrast = 0.2 ** rng.random() if rng.random() < 0.6 else 1
    noise = cv2.cvtColor(rng.integers(0, 256, image.shape[:2], np.uint8), cv2.COLOR_GRAY2RGB)
    grain = contrast * rng.uniform(0, 0.14)
    return cv2.addWeighted(image, contrast, noise, grain, (1 - contrast) * rng.uniform(0, 200) - 128 * grain)


def _placed(cut: Cut, centre: np.ndarray, scale: float, angle: float, size: np.ndarray) -> list[np.ndarray]:
    """The colours and the mask on a canvas of (W, H), with the object's centre there. The angle is in degrees."""
    own = box_corners(mask_box(cut.mask)).mean(axis=0)
    matrix = cv2.getRotationMatrix2D(own.tolist(), angle, scale)
    matrix[:, 2] = matrix[:, 2] + centre - own
    colours = cv2.warpAffine(cut.image, matrix, size.tolist(), borderMode=cv2.BORDER_REFLECT)
    return [colours, cv2.warpAffine(cut.mask * np.uint8(255), matrix, size.tolist()) > 127]


def _winged(side: int, rng: np.random.Generator) -> np.ndarray:
    """A side×side mask that is its own mirror image: a body with up to three pairs of wings."""
    canvas, wings = np.zeros((side, side), np.uint8), rng.choice(4, p=[0.45, 0.1, 0.35, 0.1])
    length = side * rng.uniform(0.16, 0.3)
    width = length * (rng.uniform(0.08, 0.2) if wings else rng.uniform(0.2, 1))
    cv2.fillPoly(canvas, [blob(np.full(2, side / 2), np.array([width, length]), rng)], (1,))
    for position, size in [(-0.2, 1.0), (0.65, 0.4), (-0.6, 0.3)][:wings]:
        span, sweep, chord = size * rng.uniform(0.6, 1.1), rng.uniform(0, 0.6), size**0.5 * rng.uniform(0.15, 0.45)
        tip = position + sweep * span
        corners = np.array([[0, position], [span, tip], [span, tip + chord / 3], [0, position + chord]])
        cv2.fillPoly(canvas, [(side / 2 + length * corners).round().astype(np.int32)], (1,))
    return (canvas | canvas[:, ::-1]).view(bool)
