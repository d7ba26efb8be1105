"""A validation image with its strokes and the model's masks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from detectron2.structures import Instances

from ..formats import read_image
from ..formats.pictures import save_side_by_side

_CONFIDENT = 0.5


def save_picture(path: Path, sample: dict[str, Any], instances: Instances, names: Sequence[str]) -> None:
    shown = instances[instances.scores >= _CONFIDENT]
    masks = list(shown.pred_masks.numpy()) if shown.has("pred_masks") else []
    labels = [f"{names[shown.pred_classes[index]]} {shown.scores[index]:.2f}" for index in range(len(masks))]
    strokes = [stroke for sketch in sample.get("strokes", []) for stroke in sketch]
    save_side_by_side(path, read_image(sample["file_name"]), strokes, masks, labels)
