"""Scenes made on the fly, for Detectron2's loaders."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.data import MetadataCatalog

from haista_d2.data import PSOBMapper
from haista_d2.data.register import Record
from haista_d2.errors import HaistaError
from haista_d2.inference.checkpoints import checkpoints_in

from . import entries
from .compositor import Compositor
from .dataset import RECORD, Dataset, read_record
from .recipe import Recipe
from .workers import compose

logger = logging.getLogger(f"haista_d2.{__name__}")


class SceneMapper(PSOBMapper):
    """A training mapper that puts a fresh scene in the place of a record, with strokes if the model takes them.

    Args:
        dataset_name: the data set whose classes the pool's objects are matched to, by name.
        share: the probability of a scene. The other samples are the data set's own, with the augmentations.
        side: of the square scenes, which need no augmentation.
        magnify: objects' sizes over those in the recipe, for a model that is tested on larger images than `side`.
        options: PSOBMapper's.
    """

    def __init__(
        self, *, recipe: Recipe, dataset_name: str, share: float, side: int, magnify: float = 1, **options: Any
    ) -> None:
        if not 0 <= share <= 1:
            raise HaistaError(f"SceneMapper: share is {share}; give a probability from 0 to 1")
        super().__init__(**options)
        options.pop("augmentations", None)
        self.share, self._plain = share, PSOBMapper(**options)
        scale = [min(2, magnify * value) for value in recipe.scale]
        self.compositor = Compositor(replace(recipe, width=side, height=side, scale=(scale[0], scale[1])))
        metadata = MetadataCatalog.get(dataset_name)
        self._labels = [
            0 if metadata.get("class_agnostic") else metadata.thing_classes.index(name)
            for name in self.compositor.classes
        ]

    def __call__(self, record: Record, donor: Record | None = None) -> dict[str, Any]:
        if np.random.random() >= self.share:
            return super().__call__(record, donor)
        composite = self.compositor("train", np.random.randint(2**31))
        objects = entries.annotations(composite, 0)
        for entry in objects:
            entry["category_id"] = self._labels[entry["category_id"] - 1]
        height, width = composite.image.shape[:2]
        return self._plain({"pixels": composite.image, "height": height, "width": width, "annotations": objects})


def scene_classes(recipe: Recipe) -> list[str]:
    return Compositor(recipe).classes


def scene_share(real_json: str, mixed: float) -> float:
    """All samples are scenes, unless there are real photos to mix with."""
    return mixed if real_json else 1.0


def write_scenes(folder: Path, recipe: Recipe, count: int) -> None:
    """A data set in a run's own folder. Once the run has a checkpoint, that is never replaced."""
    dataset = Dataset(Compositor(recipe), folder, count)
    if (folder / RECORD).is_file():
        changed = set(dataset.changes())
        if not checkpoints_in(folder.parent):
            if changed or read_record(folder)["images"] > count:
                shutil.rmtree(folder)
        elif changed and changed <= dataset.compositor.digests().keys():
            logger.warning(f"The {' and '.join(sorted(changed))} have changed; the run keeps its data in {folder}")
            return
    compose(dataset)
