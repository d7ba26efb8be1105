"""Which of a file's objects on a photo are there already.

Each object that is there, deleted ones too, stands for at most one of the file's. The surest signs are tried first.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

import numpy as np
from pycocotools import mask as coco_mask

from ..formats import class_key
from ..structures.dataset import Id
from .schema import Item
from .store import Row, label_of

_TWIN = 0.9  # IoU from which two objects of one class are one, wherever they came from
_REVISED = 0.5  # the same, where they came from one file or have one id
_TOUCHING = 0.1  # the same, where they came from one file and have one id


@dataclass
class Incoming:
    """An object of the file."""

    item: Item
    id: Id
    class_name: str  # as the file spells it
    category_id: Id

    @property
    def fingerprint(self) -> str:
        item = self.item
        shape = item.segmentation.counts if item.segmentation else [item.box, [one.points for one in item.strokes]]
        return _digest([class_key(self.class_name), shape])

    @property
    def version_1_key(self) -> str | None:
        """The key under which a database of version 1 holds this object, in place of a fingerprint."""
        item = self.item
        if not item.segmentation:
            return None
        return _digest([item.image_id, self.class_name.strip(), item.segmentation.counts])


def exported_id(record: Row) -> Id:
    """The id that an object has in exports, unless another has taken it."""
    imported = record["value"].get("imported")
    return imported["id"] if imported else record["number"]


def source_of(record: Row) -> str | None:
    """The name of the file that an object came from. None if it was drawn here."""
    return (record["value"].get("imported") or {}).get("file")


def pair_objects(
    incoming: Sequence[Incoming], records: Sequence[Row], names: Mapping[str, str], file: str, known: Set[str | None]
) -> dict[int, int]:
    """The position of the record of each incoming object that has one.

    `names` are those of the classes. `known` are the sources whose objects and ids the file repeats on other photos.
    """
    if not incoming or not records:
        return {}
    values = [record["value"] for record in records]
    origins = [value.get("imported") or {} for value in values]
    overlap = overlaps([one.item.model_dump(include={"segmentation", "box"}) for one in incoming], values)
    labels = [class_key(label_of(value, names)) for value in values]
    same_class = _equal([class_key(names[str(one.item.class_id)]) for one in incoming], labels)
    same_id = _equal([one.id for one in incoming], list(map(exported_id, records)))
    as_imported = _equal([one.fingerprint for one in incoming], [origin.get("fingerprint") for origin in origins])
    as_imported |= _equal([one.version_1_key for one in incoming], [record["id"] for record in records])
    first_strokes = [tuple(one.item.strokes[0].points) if one.item.strokes else None for one in incoming]
    same_stroke = _equal(first_strokes, [tuple(v["strokes"][0]["points"]) if v["strokes"] else None for v in values])

    pairs: dict[int, int] = {}
    alive = np.array([not record["deleted"] for record in records])
    preference = overlap + 1e-3 * same_id + 1e-4 * alive

    def take(allowed: np.ndarray) -> None:
        taken = set(pairs.values())
        for new, old in np.argwhere(allowed)[np.argsort(-preference[allowed], kind="stable")].tolist():
            if new not in pairs and old not in taken:
                pairs[new] = old
                taken.add(old)

    take(as_imported)
    take(same_class & (overlap >= _TWIN))
    take(same_stroke & (same_class | same_id))
    # The file is a revision of those whose objects it repeats. Without a file, objects were drawn here and exported.
    sources = list(map(source_of, records))
    revised = {sources[old] for old in pairs.values()}
    repeated = np.array([source in revised for source in sources])
    related = repeated | np.array([source == file for source in sources])
    take(same_class & (related | same_id) & (overlap >= _REVISED))
    repeated |= np.array([source in known for source in sources])
    take(repeated & same_id & (overlap >= np.where(same_class, _TOUCHING, _REVISED)))
    return pairs


def overlaps(first: Sequence[Row], second: Sequence[Row]) -> np.ndarray:
    """The IoU of each pair of objects' values: of their masks, or of their boxes where one has no mask."""
    result = _iou(*(np.array(list(map(_box, values)), float) for values in (first, second)))
    rows, columns = ([index for index, value in enumerate(values) if _has_mask(value)] for values in (first, second))
    if rows and columns:
        shapes = [first[row]["segmentation"] for row in rows], [second[column]["segmentation"] for column in columns]
        result[np.ix_(rows, columns)] = _iou(*shapes)
    return result


def _iou(first: Sequence | np.ndarray, second: Sequence | np.ndarray) -> np.ndarray:
    return np.nan_to_num(np.reshape(coco_mask.iou(first, second, [0] * len(second)), (len(first), len(second))))


def _has_mask(value: Row) -> bool:
    return bool(value["segmentation"] and coco_mask.area(value["segmentation"]))


def _box(value: Row) -> Sequence[float]:
    return coco_mask.toBbox(value["segmentation"]) if _has_mask(value) else value.get("box") or (0, 0, 0, 0)


def _equal(first: Sequence[object], second: Sequence[object]) -> np.ndarray:
    """Which pairs are equal, and not None."""
    codes = {value: code for code, value in enumerate(first) if value is not None}
    return np.equal.outer([codes.get(value, -1) for value in first], [codes.get(value, -2) for value in second])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]
