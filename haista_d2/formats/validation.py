"""The one validator. Every reader hands it COCO's JSON. It repairs what has one meaning, and names the rest.

It replaces the values of an entry and never changes one in place, so a shallow copy shows what it has repaired.
"""

import math
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..errors import HaistaError
from ..structures import STROKE_KINDS
from ..structures.dataset import LVIS_KEYS, AnnotationFile, Entry, Id
from . import masks
from .names import class_key

NO_MASK = "annotations without a mask, which training and evaluation leave out"
_MISTYPED = "annotations with an unreadable {}, which is left out"
_SOURCES = ("human", "simulated")
_MASK_SOURCES = ("model", "edited", "imported")
_OPTIONAL = frozenset(("strokes", "score", "interaction_time", "mask_source"))
_NUMBERS = frozenset((int, float))
_FLAGS = {"0": 0, "false": 0, "no": 0, "1": 1, "true": 1, "yes": 1}


class _Broken(Exception):
    """Holds an entry's id, if it has one, and what is wrong with it."""


def validated(
    path: Path, content: Entry, read_object: Callable[[Any, AnnotationFile], Entry] | None = None
) -> AnnotationFile:
    """The data set that `content` holds. Broken entries are listed in its `errors`, and left out.

    `read_object` stands in for `read_annotation`, and must call it.
    """
    file = AnnotationFile(path, content)
    for key, kind, read in (
        ("images", "image", _read_image),
        ("categories", "category", _read_category),
        ("annotations", "annotation", read_object or read_annotation),
    ):
        entries = content.get(key) or []
        if not isinstance(entries, list):
            raise HaistaError(f"{path}: {key} is not a list; export the file as COCO")
        kept: dict[Id, Entry] = {}
        for position, entry in enumerate(entries, 1):
            try:
                entry = read(entry, file)
                if kept.setdefault(entry["id"], entry) is not entry:
                    raise _Broken(entry["id"], f"another {kind} has the same id; renumber one of them")
            except _Broken as error:
                entry_id, fault = error.args
                name = f"entry {position} of {key}" if entry_id is None else f"{kind} {entry_id}:"
                file.errors.append(f"{name} {fault}")
        content[key] = list(kept.values())
    _merge_spellings(file)
    return file


def require_sound(file: AnnotationFile) -> AnnotationFile:
    """The file, if none of its entries is broken."""
    if file.errors:
        more = f" (`haista check` lists {len(file.errors) - 1} more)" if len(file.errors) > 1 else ""
        raise HaistaError(f"{file.path}: {file.errors[0]}{more}")
    return file


def as_id(value: Any) -> Id | None:
    """7, 7.0 and "7" are one id. Other text, "007" too, is an id of its own."""
    if type(value) is int:
        return value
    if isinstance(value, str) and not re.search("[\ud800-\udfff]", value):  # UTF-8 cannot hold those.
        return int(value) if re.fullmatch(r"0|[1-9][0-9]{0,30}", value) else value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return int(value) if isinstance(value, int) else None


def as_number(value: Any) -> float | None:
    """A finite number, also if it stands in quotes."""
    if isinstance(value, str):
        try:
            value = as_id(value) if value.isdecimal() and value[0] != "0" else float(value)
        except ValueError:
            return None
    return value if isinstance(value, int | float) and abs(value) < 1e300 else None


def flat_numbers(values: Any) -> Any:
    """Coordinates that stand in quotes or in pairs, as one list. What is no number becomes None."""
    if not isinstance(values, list):
        return values
    if all(isinstance(value, list) and len(value) == 2 for value in values):
        values = [value for pair in values for value in pair]
    return list(map(as_number, values))


def has_box(annotation: Entry) -> bool:
    """Whether an annotation that was validated has a box with an area."""
    return "bbox" in annotation and min(annotation["bbox"][2:]) > 0


def _own_id(entry: Any) -> Id:
    if not isinstance(entry, dict) or (entry_id := as_id(entry.get("id"))) is None:
        raise _Broken(None, "has no id; give it a whole number")
    entry["id"] = entry_id
    return entry_id


def _read_image(image: Any, file: AnnotationFile) -> Entry:
    image_id = _own_id(image)
    if not isinstance(image.get("file_name") or image.get("coco_url"), str):
        raise _Broken(image_id, "has no file_name or coco_url; add one")
    for key in ("width", "height"):
        image[key] = as_id(as_number(image.get(key)))
        if not isinstance(image[key], int) or image[key] < 1:
            raise _Broken(image_id, f"has no valid {key}; give it in whole pixels")
    if image["width"] * image["height"] >= 2**31:
        raise _Broken(image_id, "has over 2 billion pixels, more than a COCO mask can hold; cut it into tiles")
    for key in LVIS_KEYS:
        if key in image:
            if not isinstance(listed := image[key] or [], list):
                raise _Broken(image_id, f"{key} is not a list; list the ids of the categories")
            image[key] = list(map(as_id, listed))
    return image


def _read_category(category: Any, file: AnnotationFile) -> Entry:
    category_id = _own_id(category)
    if not isinstance(category.get("name"), str | int) or category["name"] == "":
        raise _Broken(category_id, "has no name; add one")
    if "image_count" in category:
        category["image_count"] = as_number(category["image_count"]) or 0
    if not isinstance(category.get("frequency", ""), str):
        del category["frequency"]
    return category


def _merge_spellings(file: AnnotationFile) -> None:
    """Categories whose names look the same but are spelled otherwise become the first of them."""
    first: dict[str, Entry] = {}
    merged = {}
    for category in file.content["categories"]:
        known = first.setdefault(class_key(category["name"]), category)
        if str(known["name"]) != str(category["name"]):
            merged[category["id"]] = known["id"]
    if not merged:
        return
    file.warnings["categories that spell another's name with other accents or spaces, and join it"] += merged
    for key in merged:
        del file.categories[key]
    file.content["categories"] = list(file.categories.values())
    renumber_categories(file.content, merged)


def renumber_categories(content: Entry, new_ids: dict[Id, Id]) -> None:
    """In place, wherever annotations and images refer to them."""
    for annotation in content["annotations"]:
        annotation["category_id"] = new_ids.get(annotation["category_id"], annotation["category_id"])
    for image in content["images"]:
        for key in image.keys() & LVIS_KEYS:
            image[key] = list(dict.fromkeys(new_ids.get(category, category) for category in image[key]))


def read_annotation(annotation: Any, file: AnnotationFile) -> Entry:
    """It runs a million times for a large file, so each step first tries whether the value is right as it stands."""
    if type(annotation) is not dict or type(annotation.get("id")) is not int:
        _own_id(annotation)
    try:
        image_id, category_id = annotation.get("image_id"), annotation.get("category_id")
        if type(image_id) is not int or image_id not in file.images:
            image_id = _read_reference(annotation, "image_id", file.images, "images")
        if type(category_id) is not int or category_id not in file.categories:
            _read_reference(annotation, "category_id", file.categories, "categories")
        image = file.images[image_id]
        size = image["height"], image["width"]
        if annotation.get("iscrowd"):
            _read_crowd(annotation, file)
        else:
            annotation["iscrowd"] = 0
        if not _OPTIONAL.isdisjoint(annotation):
            _read_psob_fields(annotation, size, file)
        _read_shape(annotation, size, file)
    except ValueError as error:
        raise _Broken(annotation["id"], str(error)) from None
    return annotation


def _read_reference(annotation: Entry, key: str, known: dict[Id, Entry], kind: str) -> Id:
    value = as_id(annotation.get(key))
    if value is None or value not in known:
        raise ValueError(f"its {key}, {annotation.get(key)!r}, is not among the {kind}; add it or correct the id")
    annotation[key] = value
    return value


def _read_crowd(annotation: Entry, file: AnnotationFile) -> None:
    crowd = _FLAGS.get(_word(annotation["iscrowd"]).removesuffix(".0"))
    if crowd is None:
        file.warnings[_MISTYPED.format("iscrowd")].append(annotation["id"])
    # CVAT marks every brushed mask as a crowd, because COCO keeps RLE for crowds. COCO's own have no attributes.
    brushed = isinstance(annotation.get("attributes"), dict) and isinstance(annotation.get("segmentation"), dict)
    annotation["iscrowd"] = int(bool(crowd) and not brushed)


def _read_shape(annotation: Entry, size: tuple[int, int], file: AnnotationFile) -> None:
    segmentation = annotation.get("segmentation") or []
    try:
        masks.validate(segmentation, size)
    except ValueError:
        annotation["segmentation"] = segmentation = _retyped(segmentation)
        try:
            masks.validate(segmentation, size)
        except ValueError as error:
            raise ValueError(f"its segmentation {error}") from None

    box: Any = annotation.get("bbox")
    area: Any = annotation.get("area")
    if not _is_box(box) and "bbox" in annotation:
        annotation["bbox"] = box = flat_numbers(box)
        if not _is_box(box):
            del annotation["bbox"]
    if type(area) not in _NUMBERS or not 0 < area < 1e300:
        area = max(0, as_number(area) or 0)
        if area:
            annotation["area"] = area

    mask = masks.usable(segmentation)
    if not mask:
        file.warnings[NO_MASK].append(annotation["id"])
        if not area and has_box(annotation):
            annotation["area"] = box[2] * box[3]
        return
    if len(mask) < len(segmentation):
        file.warnings["annotations with a polygon of under three points, which is skipped"].append(annotation["id"])
    if not area or "bbox" not in annotation:
        mask_area, mask_box = masks.area_and_box(mask, size)
        annotation["area"] = area or mask_area
        annotation.setdefault("bbox", mask_box)


def _is_box(box: Any) -> bool:
    try:
        return type(box) is list and len(box) == 4 and math.hypot(*box) < 1e100
    except (TypeError, OverflowError):
        return False


def _retyped(segmentation: Any) -> Any:
    """The segmentation with its numbers out of their quotes, and with the outer list that VIA leaves out."""
    if isinstance(segmentation, dict):
        lists = {key: segmentation[key] for key in ("size", "counts") if isinstance(segmentation.get(key), list)}
        return segmentation | {key: [as_id(as_number(value)) for value in values] for key, values in lists.items()}
    if not isinstance(segmentation, list):
        return segmentation
    polygons = segmentation if any(isinstance(item, list) for item in segmentation) else [segmentation]
    return list(map(flat_numbers, polygons))


def _read_psob_fields(annotation: Entry, size: tuple[int, int], file: AnnotationFile) -> None:
    unreadable = _read_optional(annotation, score=as_number, interaction_time=_seconds)
    if (source := _word(annotation.get("mask_source"))) in _MASK_SOURCES:
        annotation["mask_source"] = source
    if strokes := annotation.get("strokes"):
        if not isinstance(strokes, list):
            raise ValueError('its strokes are not a list; write them as [{"points": [x1, y1, ...]}]')
        annotation["strokes"] = strokes = [_read_stroke(one, number, size) for number, one in enumerate(strokes, 1)]
        for stroke in strokes:
            unreadable += _read_optional(stroke, source=_source, duration=_seconds)
        try:
            masks.validate_length([stroke["points"] for stroke in strokes], size)
        except ValueError as error:
            raise ValueError(f"its sketch {error}") from None
    for key in dict.fromkeys(unreadable):
        file.warnings[_MISTYPED.format(key)].append(annotation["id"])


def _read_stroke(given: Any, number: int, size: tuple[int, int]) -> Entry:
    if not isinstance(given, dict) or not given.get("points"):
        raise ValueError(f'stroke {number} has no points; write it as {{"points": [x1, y1, ...]}}')
    stroke = given.copy()
    try:
        masks.validate_points(stroke["points"], size)
    except ValueError:
        stroke["points"] = flat_numbers(stroke["points"])
        try:
            masks.validate_points(stroke["points"], size)
        except ValueError as error:
            raise ValueError(f"stroke {number} {error}") from None
    if stroke.get("kind"):
        stroke["kind"] = _word(stroke["kind"])
        if stroke["kind"] not in STROKE_KINDS:
            raise ValueError(f"stroke {number} has kind {given['kind']!r}; use edge, inside, outside or box")
        if stroke["kind"] == "box" and len(stroke["points"]) != 4:
            raise ValueError(f"stroke {number} is a box of {len(stroke['points']) // 2} points; give two corners")
    return stroke


def _read_optional(entry: Entry, **readers: Callable[[Any], Any]) -> list[str]:
    """Reads fields that an object can do without. Returns the keys of the unreadable ones, which it has removed."""
    unreadable = []
    for key, read in readers.items():
        if entry.get(key) is not None:
            entry[key] = read(entry[key])
            if entry[key] is None:
                del entry[key]
                unreadable.append(key)
    return unreadable


def _seconds(value: Any) -> float | None:
    seconds = as_number(value)
    return seconds if seconds is not None and seconds >= 0 else None


def _source(value: Any) -> str | None:
    return word if (word := _word(value)) in _SOURCES else None


def _word(value: Any) -> str:
    """A keyword, however it was typed."""
    return unicodedata.normalize("NFKC", str(value)).strip().rstrip(".").lower()
