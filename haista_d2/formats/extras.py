"""The side file of an export, which keeps what its format has no place for.

It has a line of JSON for the data set, and one for each photo with its entries as they were. Each line also has a
digest of what the format's reader made of the export. While that still holds, the entries come back whole. Once
someone has edited the labels, those count: only objects that are still there get their ids and keys back.
"""

import hashlib
import itertools
import json
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from ..errors import HaistaError
from ..structures.dataset import AnnotationFile, Entry, Id
from .atomic import atomic_write
from .json_files import read_bytes, read_json
from .names import class_key
from .photos import photo_digest
from .validation import has_box, renumber_categories, validated

EXTRAS = "haista-extras.jsonl"
_VERSION = 1
_LISTS = ("images", "annotations")
_IDS = ("id", "image_id", "category_id")
_SAME_OBJECT = 0.7  # IoU of the boxes
_EDITED = "images whose labels were edited after the export, so that only the objects still there have their other keys"
_UNKNOWN = f"images that were added, renamed or changed after the export, of which {EXTRAS} says nothing"


def write_extras(folder: Path, whole: AnnotationFile, read: AnnotationFile, omitted: Collection[Id]) -> bool:
    """Writes the side file if the export needs one, and says whether it does.

    Args:
        whole, read: what was to be exported, and what the format's reader makes of it. Both have their `photos`.
        omitted: the annotations that the format has no place for.
    """
    same_entries = all(_by_id(whole.content[key]) == _by_id(read.content[key]) for key in (*_LISTS, "categories"))
    same_keys = all(key in read.content for key, value in whole.content.items() if value)
    if same_entries and same_keys:
        return False
    read_ids = {path.resolve(): key for key, path in read.photos.items()}
    read_objects = read.by_image()

    def lines() -> Iterator[Entry]:
        others = {key: value for key, value in whole.content.items() if key not in _LISTS}
        yield {"version": _VERSION, "labels": _classes_digest(read), "content": others, "split": bool(whole.splits)}
        for key, annotations in whole.by_image().items():
            read_id = read_ids.get(whole.photos[key].resolve())
            if read_id is None:
                raise HaistaError(f"{whole.images[key]['file_name']}: this format cannot hold its name; rename it")
            yield {
                "name": read.images[read_id]["file_name"],
                "photo": photo_digest(whole.photos[key]),
                "labels": _labels_digest(read, read_id, read_objects[read_id]),
                "image": whole.images[key],
                "annotations": annotations,
                "omitted": [entry["id"] for entry in annotations if entry["id"] in omitted],
            }

    with atomic_write(folder / EXTRAS) as file:
        file.writelines(f"{json.dumps(line, separators=(',', ':'))}\n".encode() for line in lines())
    return True


def with_extras(read: AnnotationFile, folder: Path, has_ids: bool) -> AnnotationFile:
    """The data set with what the folder's side file still knows of it. With `has_ids`, its ids stay as they are."""
    path = folder / EXTRAS
    if not path.is_file():
        return read
    try:
        header, *records = (read_json(path, line) for line in read_bytes(path).splitlines())
        if header["version"] != _VERSION:
            raise HaistaError("of another version")
        return _restored(read, header, {record["name"]: record for record in records}, has_ids)
    except (KeyError, TypeError, ValueError, AttributeError):
        raise HaistaError(
            f"{path}: is damaged, or from a newer release; upgrade, or delete it to read the labels without it"
        ) from None


def _restored(read: AnnotationFile, header: Entry, records: dict[str, Entry], has_ids: bool) -> AnnotationFile:
    objects = read.by_image()
    digests = {key: _labels_digest(read, key, objects[key]) for key in read.images}
    is_unchanged = header["labels"] == _classes_digest(read)
    if has_ids:
        _adopt_class_ids(read, header, records.values())
    current = _with_former_ids(read, header["content"]["categories"])
    categories = list(header["content"]["categories"] if is_unchanged else current)
    stored_objects = [entry for record in records.values() for entry in record["annotations"]]
    image_ids = _fresh_ids(record["image"] for record in records.values())
    object_ids = _fresh_ids(stored_objects + read.annotations if has_ids else stored_objects)
    taken = {entry["id"] for entry in read.annotations} if has_ids else set()

    images, annotations, new_ids = [], [], {}
    warnings: dict[str, list[Id]] = {_EDITED: [], _UNKNOWN: []}
    for key, image in read.images.items():
        record, problem = records.pop(image["file_name"], None), None
        # `held` has an entry for each object that was read, and `omitted` the others.
        if not record or not _is_same_photo(record, read, key):
            image, problem = image | {"id": next(image_ids)}, _UNKNOWN
            held, omitted = [entry | {"id": next(object_ids)} for entry in objects[key]], []
        elif record["labels"] == digests[key]:
            image = record["image"]
            held, omitted = _held_and_omitted(record) if has_ids else (record["annotations"], [])
        else:
            image = record["image"] | image | {name: record["image"][name] for name in ("id", "file_name")}
            held, problem = _edited_objects(record, objects[key], object_ids), _EDITED
            redrawn = {entry["id"] for entry in held}
            omitted = [entry for entry in _held_and_omitted(record)[1] if entry["id"] not in redrawn]
        if has_ids:
            image = image | {"id": key}
            held = [entry | {name: own[name] for name in _IDS} for entry, own in zip(held, objects[key], strict=True)]
            omitted = [entry | {"id": next(object_ids)} if entry["id"] in taken else entry for entry in omitted]
        if problem:
            warnings[problem].append(image["id"])
        images.append(image)
        annotations += [entry | {"image_id": image["id"]} for entry in held + omitted]
        new_ids[key] = image["id"]

    used = {entry["category_id"] for entry in annotations}
    listed = {category["id"] for category in categories}
    spare = _by_id([*current, *header["content"]["categories"]])
    categories += [entry for key, entry in spare.items() if key in used and key not in listed]
    content = header["content"] | read.content
    whole = validated(read.path, content | {"images": images, "categories": categories, "annotations": annotations})
    whole.errors[:0] = read.errors
    whole.warnings.update(read.warnings | whole.warnings)
    whole.warnings.update({problem: ids for problem, ids in warnings.items() if ids})
    whole.photos = {new_ids[key]: photo for key, photo in read.photos.items()}
    whole.splits = {new_ids[key]: split for key, split in read.splits.items()} if header["split"] else {}
    return whole


def _held_and_omitted(record: Entry) -> tuple[list[Entry], list[Entry]]:
    """A photo's former objects that are in the format's own files, and those that are not."""
    entries, omitted = record["annotations"], set(record["omitted"])
    return [one for one in entries if one["id"] not in omitted], [one for one in entries if one["id"] in omitted]


def _adopt_class_ids(read: AnnotationFile, header: Entry, records: Iterable[Entry]) -> None:
    """Makes the side file speak of the classes as they were read, which may have been renamed or renumbered."""
    stored = header["content"]["categories"]
    names = {key: class_key(category["name"]) for key, category in read.categories.items()}
    by_name = {name: key for key, name in names.items()}
    former_names = {class_key(category["name"]) for category in stored}
    fresh, ids = _fresh_ids([*stored, *read.categories.values()]), {}
    for category in stored:
        key, name = category["id"], class_key(category["name"])
        if names.get(key) != name and name in by_name:
            ids[key] = by_name[name]
        elif key in names and names[key] not in former_names:
            category["name"] = read.categories[key]["name"]
        elif key in names and names[key] != name:
            ids[key] = next(fresh)  # It was deleted, and another class has its id.
        category["id"] = ids.get(key, key)
    known = _by_id(stored)
    stored += [category for key, category in read.categories.items() if key not in known]
    for record in records:
        renumber_categories({"images": [record["image"]], "annotations": record["annotations"]}, ids)


def _with_former_ids(read: AnnotationFile, stored: list[Entry]) -> list[Entry]:
    """The categories that were read, with their former ids and keys. Images and annotations get those ids too."""
    by_name = {class_key(category["name"]): category for category in stored}
    by_id, fresh = _by_id(stored), _fresh_ids(stored)
    former = {}
    for key, category in read.categories.items():
        name = class_key(category["name"])
        has_both = key in by_id and class_key(by_id[key]["name"]) == name
        former[key] = by_id[key] if has_both else by_name.get(name) or {"id": next(fresh)}
    renumber_categories(read.content, {key: category["id"] for key, category in former.items()})
    current = _by_id(former[key] | category | {"id": former[key]["id"]} for key, category in read.categories.items())
    return list(current.values())


def _edited_objects(record: Entry, objects: list[Entry], fresh_ids: Iterator[int]) -> list[Entry]:
    """The objects that were read, each with the id and the keys of the former one that lay in its place."""
    former = [entry for entry in record["annotations"] if has_box(entry)]
    boxed = [entry for entry in objects if has_box(entry)]
    pairs: dict[Id, Entry] = {}
    if former and boxed:
        boxes = (np.array([entry["bbox"] for entry in entries], float) for entries in (boxed, former))
        overlaps = coco_mask.iou(*boxes, [0] * len(former))
        while overlaps.max() >= _SAME_OBJECT:
            row, column = np.unravel_index(overlaps.argmax(), overlaps.shape)
            pairs[boxed[row]["id"]] = former[column]
            overlaps[row], overlaps[:, column] = 0, 0
    kept = []
    for entry in objects:
        before = pairs.get(entry["id"]) or {"id": next(fresh_ids)}
        kept.append(before | entry | {"id": before["id"]})
    return kept


def _is_same_photo(record: Entry, read: AnnotationFile, key: Id) -> bool:
    if (record["image"]["height"], record["image"]["width"]) != read.size(key):
        return False
    return key not in read.photos or photo_digest(read.photos[key]) == record["photo"]


def _labels_digest(read: AnnotationFile, image_id: Id, annotations: list[Entry]) -> str:
    """Without the ids, which some readers make up by counting."""
    names = [read.categories[entry["category_id"]]["name"] for entry in annotations]
    entries = [read.images[image_id], *annotations]
    return _digest([names, [{key: value for key, value in entry.items() if key not in _IDS} for entry in entries]])


def _classes_digest(read: AnnotationFile) -> str:
    return _digest(read.content["categories"])


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def _by_id(entries: Iterable[Entry]) -> dict[Id, Entry]:
    return {entry["id"]: entry for entry in entries}


def _fresh_ids(entries: Iterable[Entry]) -> Iterator[int]:
    return itertools.count(1 + max((entry["id"] for entry in entries if isinstance(entry["id"], int)), default=0))
