"""Turns a record into a model's input."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import torch
from detectron2.config import CfgNode, configurable
from detectron2.data import DatasetMapper
from detectron2.data import transforms as T
from detectron2.structures import BitMasks, Instances
from omegaconf import ListConfig

from ..errors import HaistaError
from ..formats import masks, read_image
from ..formats.provenance import is_circular
from ..formats.psob import get_strokes
from ..formats.sketch import can_sketch, simulate_annotation
from ..strokes import BACKGROUNDS, PRESETS, Style, attention_map, simulate_strokes
from ..strokes.occlusion import Target
from ..structures.dataset import Entry, Id, stroke_entries
from .geometry import Geometry
from .patch_masks import PatchMasks
from .pixels import QuickInput
from .register import Record
from .scene import Scene, copy_paste

EVALUATION_SEED = 0


class PSOBMapper:
    """Detectron2's mapper for HAISTA and for its RGB-only control.

    The result has `image`, 4×H×W uint8 with the attention map last. In training it has `instances`, with bitmasks
    and the boxes of those masks. In evaluation it has `strokes`, one list of N×2 arrays for each sketched object, in
    the original image's coordinates, those objects' `ids`, and nothing else of the truth.

    Training takes its randomness from NumPy's global generator, as Detectron2's augmentations do.

    Args:
        image_format: the order of the colour channels, RGB or BGR.
        use_strokes: off for an RGB-only model, whose image has 3 channels and whose targets are all objects.
        style: a preset's name or a Style, for objects without strokes. None simulates nothing.
        stroke_width: in pixels of the model's input.
        background: the map off the strokes: constant, zeros or random.
        sketch_all: the probability that training sketches all of an image's objects. Otherwise their number is
            log-uniform, so that a single sketch is common. Objects with stored strokes are picked first.
        blank: leave the strokes off the map, as a control.
        patch_masks: keep training masks as crops (PatchMasks), which is faster on a CPU.

    `PSOBMapper(cfg, is_train)` takes the augmentations and the image format from a yacs config, as DatasetMapper does.
    """

    @configurable
    def __init__(
        self,
        is_train: bool,
        *,
        augmentations: Sequence[T.Augmentation | T.Transform] = (),
        image_format: str = "RGB",
        use_strokes: bool = True,
        style: str | Style | None = "test",
        stroke_width: float = 3,
        background: str = "constant",
        sketch_all: float = 0.5,
        blank: bool = False,
        patch_masks: bool = True,
    ) -> None:
        require_choice("image_format", image_format, ["RGB", "BGR"])
        require_choice("background", background, list(BACKGROUNDS))
        if isinstance(style, str):
            require_choice("style", style, list(PRESETS))
        if stroke_width <= 0:
            raise HaistaError(f"PSOBMapper: stroke_width is {stroke_width}; give 1 pixel or more")
        self.is_train = is_train
        self.augmentations = T.AugmentationList([_with_plain_lists(step) for step in augmentations])
        self.image_format, self.use_strokes = image_format, use_strokes
        self.style = PRESETS[style] if isinstance(style, str) else style
        self.stroke_width, self.background = stroke_width, background
        self.sketch_all, self.blank, self.patch_masks = sketch_all, blank, patch_masks

    @classmethod
    def from_config(cls, cfg: CfgNode, is_train: bool = True) -> dict[str, Any]:
        stock = DatasetMapper.from_config(cfg, is_train)
        arguments = {name: stock[name] for name in ("is_train", "augmentations", "image_format")}
        return arguments | {"style": "train" if is_train else "test"}

    def __call__(self, record: Record, donor: Record | None = None) -> dict[str, Any]:
        """In training, objects of `donor` are pasted onto the image."""
        result = {key: record[key] for key in ("file_name", "image_id", "height", "width") if key in record}
        if not self.is_train:
            image = read_record_image(record)
            sketches = evaluation_sketches(record, image.shape[:2], self.style)
            return result | self.evaluation_input(image, list(sketches.values())) | {"ids": list(sketches)}

        rng = np.random.default_rng(np.random.randint(2**31, size=2))
        scene = self._scene(record, rng)
        if donor is not None:
            scene = copy_paste(scene, self._scene(donor, rng, donates=True))
        targets = [target for target in scene.targets if target.strokes or not self.use_strokes]
        strokes = [stroke for target in targets for stroke in target.strokes]
        tensor = self._tensor(scene.image, strokes, rng)
        return result | {"image": tensor, "instances": _instances(targets, scene.image.shape[:2], self.patch_masks)}

    def evaluation_input(self, image: np.ndarray, sketches: Sequence[Sequence[np.ndarray]]) -> dict[str, Any]:
        """The model's input for an H×W×3 uint8 RGB image, and the strokes of each sketched object."""
        resized, geometry = self._augment(image)
        strokes = geometry.strokes([stroke for sketch in sketches for stroke in sketch])
        tensor = self._tensor(resized, strokes, None)
        return {"height": image.shape[0], "width": image.shape[1], "image": tensor, "strokes": sketches}

    def _augment(self, image: np.ndarray) -> tuple[np.ndarray, Geometry]:
        # Evaluation sees exactly the stock mapper's pixels.
        kind = QuickInput if self.is_train else T.AugInput
        sample = kind(image if self.image_format == "RGB" else image[..., ::-1])
        transforms = self.augmentations(sample)
        return sample.image, Geometry(transforms, image.shape[:2], sample.image.shape[:2])

    def _scene(self, record: Record, rng: np.random.Generator, donates: bool = False) -> Scene:
        """A donor's targets are a random subset of those that it would have."""
        image, geometry = self._augment(read_record_image(record))
        objects = list(filter(can_sketch, record.get("annotations", [])))
        wanted = len(objects)
        if self.use_strokes and objects:
            shuffled = [objects[index] for index in rng.permutation(len(objects))]
            objects = sorted(shuffled, key=lambda entry: not stroke_entries(entry))
            if rng.random() >= self.sketch_all:
                wanted = int((len(objects) + 1) ** rng.random())

        shown = list(itertools.islice(self._shown(objects, geometry), wanted))
        if donates and shown:
            order = rng.permutation(len(shown))
            count = rng.integers(len(shown)) + 1
            shown = [shown[index] for index in order[:count]]
        targets = []
        for entry, target in shown:
            if self.use_strokes and self.style and not target.strokes:
                outline = geometry.outline(masks.usable(entry["segmentation"]), target.mask)
                target = replace(target, strokes=simulate_strokes(outline, geometry.target, self.style, rng))
            targets.append(target)
        return Scene(image, targets)

    def _shown(self, objects: list[Entry], geometry: Geometry) -> Iterator[tuple[Entry, Target]]:
        """The objects that can be targets after the augmentation, with their stored strokes."""
        for entry in objects:
            strokes = geometry.strokes(get_strokes(entry)) if self.use_strokes else []
            if strokes or not self.use_strokes or (self.style and not stroke_entries(entry)):
                mask = geometry.mask(masks.usable(entry["segmentation"]))
                if mask.pixels.size:
                    yield entry, Target(mask, entry["category_id"], strokes)

    def _tensor(self, image: np.ndarray, strokes: list[np.ndarray], rng: np.random.Generator | None) -> torch.Tensor:
        channels = np.empty((3 + self.use_strokes, *image.shape[:2]), image.dtype)
        cv2.split(image, list(channels[:3]))
        if self.use_strokes:
            drawn = [] if self.blank else strokes
            channels[3] = attention_map(drawn, image.shape[:2], self.stroke_width, self.background, rng)
        return torch.from_numpy(channels)


def read_record_image(record: Record) -> np.ndarray:
    """A record that was made on the fly has `pixels` in place of a file."""
    if "pixels" in record:
        return record["pixels"]
    return read_image(record["file_name"], (record["height"], record["width"]) if "height" in record else None)


def evaluation_sketches(record: Record, size: tuple[int, int], style: Style | None) -> dict[Id, list[np.ndarray]]:
    """The strokes of each sketched object, by its id. They are simulated only if the whole file has none.

    An object whose mask was made from its strokes is not scored, so it counts as unsketched.
    """
    objects = [{"id": position} | entry for position, entry in enumerate(record.get("annotations", []))]
    if style and not record.get("file_has_strokes") and not any(map(stroke_entries, objects)):
        objects = [
            entry | {"strokes": simulate_annotation(entry, size, style, EVALUATION_SEED)}
            for entry in filter(can_sketch, objects)
        ]
    else:
        objects = [entry for entry in objects if not is_circular(entry)]
    return {entry["id"]: strokes for entry in objects if (strokes := get_strokes(entry))}


def _with_plain_lists(step: T.Augmentation | T.Transform) -> T.Augmentation | T.Transform:
    """LazyConfig hands lists over as ListConfig, which NumPy takes a millisecond to read."""
    vars(step).update({key: list(value) for key, value in vars(step).items() if isinstance(value, ListConfig)})
    return step


def _instances(targets: list[Target], size: tuple[int, int], patch_masks: bool) -> Instances:
    bitmasks = PatchMasks.of([target.mask for target in targets], size)
    labels = torch.tensor([target.label for target in targets], dtype=torch.int64)
    boxes = bitmasks.get_bounding_boxes()
    gt_masks = bitmasks if patch_masks else BitMasks(bitmasks.tensor)
    return Instances(size, gt_masks=gt_masks, gt_boxes=boxes, gt_classes=labels)


def require_choice(name: str, value: str, choices: list[str]) -> None:
    if value not in choices:
        raise HaistaError(f"the mapper's {name} is {value!r}; choose from {', '.join(choices)}")
