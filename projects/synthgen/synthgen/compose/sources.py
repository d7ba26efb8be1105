"""The scenes and the cut-outs of each split, with the recently used ones kept decoded."""

import logging
import math
from collections import defaultdict
from collections.abc import Collection
from functools import partial
from operator import attrgetter
from pathlib import Path

import cv2
import numpy as np
from cachetools import LRUCache

from haista_d2.errors import HaistaError
from haista_d2.formats.images import list_images, read_image, read_rgba

from ..pool.index import Cutout, read_pool
from .appearance import view_distances
from .recipe import Recipe
from .split import SPLITS, split_scenes, split_views
from .sprite import bled

logger = logging.getLogger(f"haista_d2.{__name__}")

_CACHE = 300e6  # bytes, of the scenes and of the cut-outs
_TRIES = 20


class Scenes:
    """Photos, as backgrounds of (H, W). With `whole`, each is stretched to that, and else cropped and flipped."""

    def __init__(self, folder: Path, size: tuple[int, int], val: float, whole: bool) -> None:
        self.folder, self.size, self.whole = folder, size, whole
        if not (names := list_images(folder)):
            raise HaistaError(f"{folder}: holds no photos; name a folder of scenes")
        if val and len(names) < 2:
            raise HaistaError(f"{folder}: one scene cannot be on both sides of a split; add another, or set val to 0")
        self.names = split_scenes(names, val)
        self._cache: LRUCache[str, np.ndarray] = LRUCache(_CACHE, attrgetter("nbytes"))
        self._broken: set[str] = set()

    def draw(self, split: str, rng: np.random.Generator) -> tuple[str, np.ndarray]:
        """A scene's name, and its pixels, which must not be changed. One that cannot be read is passed over."""
        for _ in range(_TRIES):
            name = self.names[split][rng.integers(len(self.names[split]))]
            if (scene := self._read(name)) is None:
                continue
            if self.whole:
                return name, scene
            y, x = rng.integers(np.subtract(scene.shape[:2], self.size) + 1)
            crop = scene[y : y + self.size[0], x : x + self.size[1]]
            return name, cv2.flip(crop, 1) if rng.random() < 0.5 else crop
        raise HaistaError(f"{self.folder}: {_TRIES} scenes in a row cannot be read, such as {name}; replace them")

    def _read(self, name: str) -> np.ndarray | None:
        if name not in self._cache and name not in self._broken:
            try:
                scene = read_image(self.folder / name, preview=min(self.size))
            except HaistaError as error:
                logger.warning(f"{error}")
                self._broken.add(name)
                return None
            scene = self._fitted(scene)
            if scene.nbytes <= _CACHE:
                self._cache[name] = scene
            return scene
        return self._cache.get(name)

    def _fitted(self, scene: np.ndarray) -> np.ndarray:
        size = np.array(self.size)
        zoom = (size / scene.shape[:2]).max()
        if not self.whole:
            # Of a panorama, only so much is kept.
            scene = scene[: int(3 * size[0] / zoom) + 1, : int(3 * size[1] / zoom) + 1]
            size = (zoom * np.array(scene.shape[:2])).round().astype(int)
        return cv2.resize(scene, size[::-1].tolist(), interpolation=cv2.INTER_AREA if zoom < 0.6 else cv2.INTER_LINEAR)


class Views:
    """A pool's used cut-outs, by split and object, without the objects in `besides`."""

    def __init__(self, folder: Path, recipe: Recipe, longest: float, besides: Collection[str] = ()) -> None:
        self.folder, self._longest = folder, longest
        pool = read_pool(folder)
        self.unfinished = pool.unfinished
        groups: dict[str, dict[str, Cutout]] = defaultdict(dict)
        for cutout in pool.cutouts.values():
            if cutout.object not in besides:
                groups[cutout.object][cutout.stem] = cutout
        self.cutouts: dict[str, dict[str, list[Cutout]]] = {split: {} for split in SPLITS}
        for name, group in sorted(groups.items()):
            # Unused views count too, so that a correction moves no other view to the other side.
            stems = sorted(group)
            files = [folder / group[stem].file for stem in stems]
            compare = partial(view_distances, files) if recipe.split == "content" else None
            for split, side in split_views(name, stems, recipe.val, compare).items():
                if used := [group[stem] for stem in side if group[stem].used]:
                    self.cutouts[split][name] = used
        self._cache: LRUCache[tuple[str, int], np.ndarray] = LRUCache(_CACHE, attrgetter("nbytes"))

    def draw(self, split: str, name: str, length: float, rng: np.random.Generator) -> tuple[Cutout, np.ndarray]:
        """Any view of an object, and its RGBA pixels, halved until they are under twice `length`."""
        cutouts = self.cutouts[split][name]
        cutout = cutouts[rng.integers(len(cutouts))]
        full_length = max(self._read(cutout, 0).shape[:2])
        halvings = max(0, int(np.log2(full_length / length)))
        return cutout, self._read(cutout, halvings)

    def _read(self, cutout: Cutout, halvings: int) -> np.ndarray:
        file = cutout.file
        if (pixels := self._cache.get((file, halvings))) is not None:
            return pixels
        if halvings:
            larger = self._read(cutout, halvings - 1)
            half_size = [math.ceil(side / 2) for side in larger.shape[1::-1]]
            pixels = cv2.resize(larger, half_size, interpolation=cv2.INTER_AREA)
        else:
            pixels = read_rgba(self.folder / file)
            opacity = pixels[..., 3]
            # A cut-out that a pool made of a box can fill its crop.
            if opacity.max() < 128 or (opacity.min() == 255 and not cutout.photo):
                raise HaistaError(f"{self.folder / file}: is all clear or all opaque; give a cut-out with transparency")
            pixels = bled(pixels, self._longest)
        if pixels.nbytes <= _CACHE:
            self._cache[file, halvings] = pixels
        return pixels
