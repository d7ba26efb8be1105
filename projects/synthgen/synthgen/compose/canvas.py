"""One image in the making: finds positions for sprites, and keeps every label exact."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from haista_d2.strokes.occlusion import Target, occlude
from haista_d2.structures import Patch, shared_box

from .blend import cast_shadow, paste
from .recipe import BLENDS, Recipe
from .sprite import turned

_SIZES, _POSITIONS = 4, 8  # A sprite tries so many sizes, and so many positions at each.
_SHRINK = 0.75  # from one size to the next
_CONTRAST = 14  # the least mean difference from the scene, of 255, under which an object would not be seen
_SLIDES = 40  # steps in which an occluder moves onto its object


@dataclass(frozen=True)
class _Placed:
    """The part of a sprite that lies on the image."""

    colours: np.ndarray
    alpha: np.ndarray
    mask: Patch


class Canvas:
    def __init__(self, image: np.ndarray, recipe: Recipe, rng: np.random.Generator) -> None:
        self.image, self.recipe, self.rng = image, recipe, rng
        self.size = image.shape[:2]
        self.targets: list[Target] = []
        self.areas: list[int] = []  # of each target, before anything covered it
        angle = rng.uniform(0, 2 * np.pi)
        self._light = np.array([np.cos(angle), np.sin(angle)])

    def add(self, rgba: np.ndarray, length: float, label: int | None) -> bool:
        """Pastes a sprite with a longer side of `length` or less, unless no position keeps to the recipe."""
        degrees = self.rng.uniform(-1, 1) * self.recipe.rotation
        gain = self.rng.uniform(0.8, 1.15)
        for shrunk in _SHRINK ** np.arange(_SIZES):
            colours, alpha = turned(rgba, length * shrunk, degrees)
            colours = cv2.convertScaleAbs(colours, None, gain)
            for placed in self._placements(colours, alpha):
                left = occlude(self.targets, placed.mask, self.size)
                shares = (target.mask.area / area for target, area in zip(left, self.areas, strict=True))
                if min(shares, default=1) >= 1 - self.recipe.max_hidden and self._shows(placed):
                    self._paste(placed, left)
                    if label is not None:
                        self.targets.append(Target(placed.mask, label))
                        self.areas.append(placed.mask.area)
                    return True
        return False

    def hide(self, index: int, rgba: np.ndarray, wanted: float) -> None:
        """Slides an unlabelled sprite onto a target from any side, until no more than `wanted` of its pixels show."""
        mask = self.targets[index].mask.trimmed()
        if mask.area <= wanted:
            return
        length = 1.1 * max(mask.pixels.shape)
        colours, alpha = turned(rgba, length, self.rng.uniform(-180, 180))
        middle = np.reshape(mask.box, (2, 2)).mean(axis=0) - np.array(alpha.shape[::-1]) / 2
        angle = self.rng.uniform(0, 2 * np.pi)
        direction, cover = np.array([np.cos(angle), np.sin(angle)]), alpha > 127
        for distance in np.linspace(1.2 * length, 0, _SLIDES):
            x, y = (middle + distance * direction).astype(int).tolist()
            if mask.without(Patch(cover, x, y)).area <= wanted:
                break
        if placed := self._cut(colours, alpha, x, y):
            self._paste(placed, occlude(self.targets, placed.mask, self.size))

    def _placements(self, colours: np.ndarray, alpha: np.ndarray) -> Iterator[_Placed]:
        """Random positions at which the sprite lies within the region, or enough of it within the image."""
        region, extent = self.recipe.region, np.array(alpha.shape[::-1])
        low, high = np.reshape(region or (0, 0, 1, 1), (2, 2)) * self.size[::-1]
        overhang = 0 if region else self.recipe.truncation * extent
        low, high = np.ceil(low - overhang), np.floor(high + overhang) - extent
        area = np.count_nonzero(alpha > 127)
        if not area or (high < low).any():
            return
        for x, y in self.rng.integers(low, high + 1, (_POSITIONS, 2)).tolist():
            placed = self._cut(colours, alpha, x, y)
            if placed and placed.mask.area >= (1 - self.recipe.truncation) * area:
                yield placed

    def _cut(self, colours: np.ndarray, alpha: np.ndarray, x: int, y: int) -> _Placed | None:
        box = shared_box((x, y, x + alpha.shape[1], y + alpha.shape[0]), (0, 0, self.size[1], self.size[0]))
        if not box:
            return None
        window = np.s_[box[1] - y : box[3] - y, box[0] - x : box[2] - x]
        return _Placed(colours[window], alpha[window], Patch(alpha[window] > 127, *box[:2]))

    def _shows(self, placed: _Placed) -> bool:
        """A shadow sets an object off even from its like."""
        if self.recipe.shadow:
            return True
        difference = cv2.absdiff(placed.colours, Patch(self.image).window(placed.mask.box))
        return max(cv2.mean(difference, placed.mask.pixels.view(np.uint8))) >= _CONTRAST

    def _paste(self, placed: _Placed, left: list[Target]) -> None:
        if self.recipe.shadow:
            cast_shadow(self.image, placed.alpha, placed.mask.x, placed.mask.y, self._light, self.recipe.shadow)
        mixed = BLENDS[self.rng.integers(len(BLENDS))]
        blend = mixed if self.recipe.blend == "mixed" else self.recipe.blend
        paste(Patch(self.image).window(placed.mask.box), placed.colours, placed.alpha, blend)
        self.targets = left
