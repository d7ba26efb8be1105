"""Labelled scenes, each of which depends only on the recipe, its split and its position there."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from haista_d2.errors import HaistaError, nearest, some
from haista_d2.strokes.occlusion import Target

from . import conditions
from .canvas import Canvas
from .recipe import CONDITIONS, Recipe
from .sources import Scenes, Views
from .split import SPLITS
from .sprite import generated

logger = logging.getLogger(f"haista_d2.{__name__}")

_FEWEST_PIXELS = 8  # of a labelled object


@dataclass(frozen=True)
class Composite:
    image: np.ndarray  # H×W×3 uint8 RGB
    scene: str  # the background's name
    targets: list[Target]  # whose labels are positions in `Compositor.classes`
    views: list[str]  # each target's cut-out
    visible: list[float]  # the share of each target that nothing covers


class Compositor:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self._side = min(recipe.width, recipe.height)
        longest = recipe.scale[1] * self._side
        self.views = Views(Path(recipe.pool_dir), recipe, longest)
        if unfinished := [name for name in self.views.unfinished if name in recipe.objects or not recipe.objects]:
            raise HaistaError(f"{recipe.pool_dir}: is not finished for {some(unfinished)}; run `synthgen pool` again")
        known = self.views.cutouts["train"]
        if unknown := [name for name in recipe.objects if name not in known]:
            name = unknown[0]
            raise HaistaError(f"{recipe.pool_dir}: has no cut-outs of {name!r}; the nearest is {nearest(name, known)}")
        self.classes = list(recipe.objects or known)
        if not self.classes:
            raise HaistaError(f"{recipe.pool_dir}: has no cut-out that is used; correct some with `synthgen review`")
        self._labels = {
            split: [label for label, name in enumerate(self.classes) if name in self.views.cutouts[split]]
            for split in SPLITS
        }
        if recipe.val and not self._labels["val"]:
            raise HaistaError(f"{recipe.pool_dir}: no object has a view to hold back; add views, or set val to 0")
        if recipe.val and (lone := [name for name in self.classes if name not in self.views.cutouts["val"]]):
            logger.warning(f"{recipe.pool_dir}: too few views to hold any back, so only in training: {some(lone)}")
        self._others = None
        if recipe.distractors_dir:
            self._others = Views(Path(recipe.distractors_dir), recipe, longest, besides=self.classes)
            if not self._others.cutouts["train"]:
                raise HaistaError(f"{recipe.distractors_dir}: all its objects are classes; name fewer objects")
        self.scenes = Scenes(Path(recipe.scenes_dir), (recipe.height, recipe.width), recipe.val, bool(recipe.region))

    def __call__(self, split: str, position: int) -> Composite:
        recipe = self.recipe
        # The conditions have generators of their own, so that they change a scene and do not replace it.
        rng, *others = np.random.default_rng([recipe.seed, SPLITS.index(split), position]).spawn(3)
        name, scene = self.scenes.draw(split, rng)
        canvas, views = Canvas(scene.copy(), recipe, rng), []
        labels: list[int | None] = [*self._deal(split, position, _within(recipe.per_image, rng))]
        labels += [None] * _within(recipe.distractors, rng)
        smallest, largest = recipe.scale
        lengths = self._side * smallest * (largest / smallest) ** rng.random(len(labels))  # log-uniform
        if recipe.repeat:
            lengths = lengths[0] * rng.uniform(0.95, 1.05, len(labels))
        for index in rng.permutation(len(labels)):
            if (label := labels[index]) is None:
                canvas.add(self._distractor(split, lengths[index], scene, rng), lengths[index], None)
                continue
            cutout, rgba = self.views.draw(split, self.classes[label], lengths[index], rng)
            if canvas.add(rgba, lengths[index], label):
                views.append(cutout.key)

        noise, low_light, occlusion = (_within(getattr(recipe, key), others[0]) for key in CONDITIONS)
        wanted = [target.mask.area * (1 - conditions.HIDDEN[occlusion]) for target in canvas.targets]
        for index, area in enumerate(wanted if occlusion else []):
            canvas.hide(index, generated(scene, rng, solid=True), area)
        image = conditions.degraded(canvas.image, noise, low_light, others[1])

        targets, kept_views, visible = [], [], []
        for target, view, whole_area in zip(canvas.targets, views, canvas.areas, strict=True):
            if target.mask.area >= max(_FEWEST_PIXELS, recipe.min_visible * whole_area):
                targets.append(Target(target.mask.trimmed(), target.label))
                kept_views.append(view)
                visible.append(target.mask.area / whole_area)
        return Composite(image, name, targets, kept_views, visible)

    def digests(self) -> dict[str, str]:
        """Of the names and the sizes of the files that can be drawn."""
        cutouts = [
            (views.folder, cutout.file)
            for views in filter(None, (self.views, self._others))
            for objects in views.cutouts.values()
            for name, group in objects.items()
            for cutout in group
            if views is self._others or name in self.classes
        ]
        scenes = [(self.scenes.folder, name) for names in self.scenes.names.values() for name in names]
        return {"cut-outs": _digest(cutouts), "scenes": _digest(scenes)}

    def _deal(self, split: str, position: int, count: int) -> list[int]:
        """In each round of as many images as classes, a shuffled deck turns by one card an image, which balances it."""
        labels = self._labels[split]
        round_rng = np.random.default_rng([self.recipe.seed, position // len(labels)])
        deck = round_rng.permutation(labels).tolist()
        cards = [0] * count if self.recipe.repeat else range(count)
        return [deck[(position + card) % len(deck)] for card in cards]

    def _distractor(self, split: str, length: float, scene: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self._others and (names := list(self._others.cutouts[split])):
            return self._others.draw(split, names[rng.integers(len(names))], length, rng)[1]
        return generated(scene, rng)


def _within(limits: tuple[int, int], rng: np.random.Generator) -> int:
    return int(rng.integers(limits[0], limits[1] + 1))


def _digest(files: list[tuple[Path, str]]) -> str:
    sizes = [(name, (folder / name).stat().st_size) for folder, name in files]
    return hashlib.sha256(repr(sizes).encode()).hexdigest()[:16]
