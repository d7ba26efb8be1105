"""Data sets that were registered some other way, as files that the one reader can open."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.data import DatasetCatalog, MetadataCatalog

from ..errors import HaistaError, some
from ..formats import masks
from ..formats.images import read_header
from ..formats.provenance import is_circular
from . import register

# What these modules register is a file and nothing more. Detectron2's own loaders would drop its strokes.
_FILE_LOADERS = ("detectron2.data.datasets.coco", "detectron2.data.datasets.lvis", register.__name__)


def registered_file(names: Sequence[str]) -> tuple[str, str] | None:
    """The annotation file and the image folder, if the names are one data set that is exactly that."""
    for name in names:
        if name not in DatasetCatalog:
            raise HaistaError(f"data set {name!r} is not in DatasetCatalog; register it in the config, or name a file")
    loader = DatasetCatalog[names[0]]
    if len(names) > 1 or getattr(loader, "func", loader).__module__ not in _FILE_LOADERS:
        return None
    metadata = MetadataCatalog.get(names[0])
    return str(metadata.json_file), str(metadata.image_root)


def registered_content(names: Sequence[str]) -> dict[str, Any]:
    """The data sets' records as the content of one PSOB file, whose image paths are absolute."""
    records = [record for name in names for record in DatasetCatalog.get(name)]
    classes = [MetadataCatalog.get(name).get("thing_classes") for name in names]
    if not classes[0] or any(other != classes[0] for other in classes):
        raise HaistaError(f"data set {some(names)}: thing_classes is missing or differs; set one list in the metadata")

    own_ids = len({record.get("image_id") for record in records} - {None}) == len(records)
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for position, record in enumerate(records):
        image_id = _plain(record["image_id"]) if own_ids else position
        size = (record["height"], record["width"]) if "height" in record else read_header(record["file_name"])[0]
        name = str(Path(record["file_name"]).absolute())
        images.append({"id": image_id, "file_name": name, "height": int(size[0]), "width": int(size[1])})
        for entry in record.get("annotations", []):
            shape = entry.get("segmentation", [])
            kept = {key: entry[key] for key in ("category_id", "iscrowd", "strokes", "area") if key in entry}
            if is_circular(entry):
                kept["mask_source"] = "model"
            kept["segmentation"] = masks.encode(shape) if isinstance(shape, np.ndarray) else shape
            annotations.append(_plain(kept) | {"id": len(annotations) + 1, "image_id": image_id})
    categories = [{"id": position, "name": name} for position, name in enumerate(classes[0])]
    return {"images": images, "annotations": annotations, "categories": categories}


def _plain(value: Any) -> Any:
    """Records hold NumPy values and bytes, which JSON does not."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value.decode() if isinstance(value, bytes) else value
