"""COCO, LVIS and PSOB files in Detectron2's DatasetCatalog."""

import logging
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from detectron2.data import DatasetCatalog, MetadataCatalog

from ..errors import HaistaError, some
from ..formats import require_photos
from ..formats.classes import ANY_OBJECT, Classes, file_classes, match_classes, with_names
from ..formats.packed import read_packed
from ..structures.dataset import AnnotationFile, Id
from .packed import PackedObjects

logger = logging.getLogger(__name__)
Record = dict[str, Any]  # one image, in Detectron2's standard format


def register_psob_instances(
    name: str,
    metadata: dict[str, Any],
    json_file: str | Path,
    image_root: str | Path,
    *,
    classes: Classes | None = None,
    more_classes: Sequence[str] = (),
    class_agnostic: bool = False,
    packed: bool = False,
) -> None:
    """Registers a file as `register_coco_instances` does, and keeps each object's `strokes`.

    Args:
        classes: the model's classes, which the file's categories are matched to by name. For a validation set,
            give the training set's `metadata.classes`. By default they are the file's own.
        more_classes: names to add to the file's own, for objects that come from elsewhere.
        class_agnostic: make every object one class.
        packed: for large files. A record's `annotations` cannot be changed until a loader or a copy unpacks them.
    """
    load = partial(_load, name, Path(json_file), Path(image_root), classes, more_classes, class_agnostic, packed)
    DatasetCatalog.register(name, load)
    paths = {"json_file": str(json_file), "image_root": str(image_root)}
    MetadataCatalog.get(name).set(**paths | {"class_agnostic": class_agnostic} | metadata)


def _load(
    name: str,
    json_file: Path,
    image_root: Path,
    classes: Classes | None,
    more: Sequence[str],
    class_agnostic: bool,
    packed: bool,
) -> list[Record]:
    file = read_packed(json_file)
    for problem, ids in file.warnings.items():
        logger.warning(f"{file.path}: {problem}: {some(ids)}")
    if not any(annotation["packed"] for annotation in file.annotations):
        raise HaistaError(f"{file.path}: no object has a mask; export it with segmentations, not boxes alone")
    if class_agnostic:
        classes, positions = ANY_OBJECT, dict.fromkeys(file.categories, 0)
    else:
        classes = classes or with_names(file_classes(file), more)
        positions = match_classes(file, classes)
    if unknown := {entry["category_id"] for entry in file.annotations} - positions.keys():
        names = sorted(str(file.categories[key]["name"]) for key in unknown)
        logger.warning(f"{file.path}: the model has no class for {some(names)}, which will score 0")

    metadata = MetadataCatalog.get(name).set(
        classes=classes,
        thing_classes=[entry["name"] for entry in classes],
        evaluator_type="lvis" if file.is_lvis else "coco",
        # Objects by the source of their strokes: human, simulated, unknown, or None.
        gestures=sum(entry["gestures"] for entry in file.annotations),
        sketches=Counter(
            entry["strokes"] and entry["strokes"][0]["source"]
            for entry in file.annotations
            if entry["packed"] and not entry["iscrowd"]
        ),
    )
    if not class_agnostic:
        metadata.thing_dataset_id_to_contiguous_id = positions
    logger.info(f"Loaded {len(file.images)} images and {len(file.annotations)} objects from {file.path}")
    return _records(file, require_photos(file, image_root), positions, packed)


def _records(file: AnnotationFile, paths: dict[Id, Path], positions: dict[Id, int], packed: bool) -> list[Record]:
    facts = {
        "file_has_strokes": file.has_strokes,
        "file_has_gestures": any(one["gestures"] for one in file.annotations),
    }
    records = []
    for image_id, annotations in file.by_image().items():
        height, width = file.size(image_id)
        masked = [annotation for annotation in annotations if annotation["packed"]]
        # -1: a class that the model lacks. Its strokes are drawn all the same.
        labels = [positions.get(annotation["category_id"], -1) for annotation in masked]
        objects = PackedObjects([annotation["packed"] for annotation in masked], labels)
        record = {"image_id": image_id, "file_name": str(paths[image_id]), "height": height, "width": width}
        records.append(record | {"annotations": objects if packed else list(objects)} | facts)
    return records
