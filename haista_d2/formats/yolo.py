"""YOLO, as Ultralytics reads it: a text file for each photo, with a polygon or a box a line, and `data.yaml`."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from tqdm import tqdm

from ..errors import HaistaError, some
from ..structures.dataset import AnnotationFile, Entry
from . import masks
from .atomic import write_text
from .images import read_header
from .json_files import read_bytes, read_names, read_text
from .names import SPLITS, without_suffix
from .polygons import is_faithful, mask_polygons, stepped_polygon
from .protocol import Format, Sample, Size, join, numbered_classes
from .source import Collector, Source, no_photo, photos_by_stem
from .validation import as_id, as_number

_YAML = (".yaml", ".yml")
_CLASS_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")  # Label Studio's, Darknet's, Roboflow's
_LABEL_LINE = re.compile(rb"\W*\d[\d.]*(\s+[-\d.e]+){4}")
_DIGITS = 7
_MARGIN = 0.5  # of the photo's side: how far outside a coordinate may lie before it counts as one in pixels


def recognises(source: Source) -> bool:
    if not source.is_folder:
        return bool(source.ending(*_YAML))
    if _label_files(source, beside=False) or _descriptions(source):
        return True
    return any(_LABEL_LINE.match(read_bytes(source.folder / name)) for name in _label_files(source, beside=True))


def read(source: Source) -> AnnotationFile:
    """A photo without a label file has nothing in it, as for Ultralytics."""
    description = _description(source)
    source = Source(_root(source, description), source.images)
    names = _class_names(source, description)
    folder, photos = source.photos(source.files)
    photos = [name for name in photos if "images" in name.lower().split("/")] or photos
    labels = _label_files(source, beside=True)
    photo_of = photos_by_stem({label: _without(without_suffix(label), "labels") for label in labels}, photos, folder)
    label_of = {photo: source.folder / label for label, photo in photo_of.items()}

    collector = Collector(source.folder)
    orphans = [label for label in _label_files(source, beside=False) or labels if label not in photo_of]
    collector.errors += [no_photo(source.folder / label) for label in orphans]
    for number, name in names.items():
        collector.add_class(name, number + 1)
    splits = _listed_splits(source.folder, description)
    for photo in tqdm(photos, "Reading", unit=" images", delay=2):
        try:
            size = read_header(folder / photo)[0]
            lines = read_text(label_of[photo]).splitlines() if photo in label_of else []
        except HaistaError as error:
            collector.errors.append(str(error))
            continue
        objects = []
        for number, line in enumerate(lines, 1):
            try:
                if words := line.split():
                    # A pose's line goes on with its key points.
                    objects.append(_object(words[:5] if "kpt_shape" in description else words, size, names))
            except ValueError as error:
                collector.errors.append(f"{label_of[photo]}: line {number} {error}")
        for entry in objects:
            collector.add_class(str(entry["category_id"] - 1), entry["category_id"])
        image = {"file_name": _without(photo, "images"), "height": size[0], "width": size[1]}
        listed = (splits.get(path) for path in (folder / photo, *(folder / photo).parents))
        collector.add_image(image, objects, folder / photo, next(filter(None, listed), None))
    return collector.dataset()


def _object(words: list[str], size: Size, names: dict[int, str]) -> Entry:
    label, *given = map(as_number, words)
    if label is None or None in given or len(given) < 4:
        raise ValueError("is not a class's number followed by a box or a polygon; write numbers, with spaces between")
    number = as_id(label)
    if not isinstance(number, int) or number < 0 or (names and number not in names):
        raise ValueError(f"has the class {words[0]}, which the list of names lacks; add it there, or correct it")
    entry: Entry = {"category_id": number + 1}
    if len(given) % 2:
        entry["score"] = given.pop()  # Predictions end with their confidence.
    values = np.array(given, float).reshape(-1, 2)
    if values.min() < -_MARGIN or values.max() > 1 + _MARGIN:
        raise ValueError("has coordinates far outside 0 to 1; divide them by the photo's width and height")
    points = values * size[::-1]
    if len(points) > 2:
        return entry | {"segmentation": [points.round(3).ravel().tolist()]}
    centre, extent = points
    return entry | {"bbox": np.concatenate([centre - extent / 2, extent]).round(3).tolist(), "segmentation": []}


def _without(path: str, folder: str) -> str:
    """The path without its last folder of that name."""
    head, found, tail = f"/{path}".rpartition(f"/{folder}/")
    return join(head[1:], tail) if found else path


def _label_files(source: Source, beside: bool) -> list[str]:
    """The text files in a folder `labels`, and with `beside` also the others that are no lists or notes."""
    texts = [name for name in source.ending(".txt") if name.rpartition("/")[2].lower() not in _CLASS_LISTS]
    within = [name for name in texts if "labels" in name.lower().split("/")[:-1]]
    if within or not beside:
        return within
    return [name for name in texts if not name.lower().startswith("readme") and without_suffix(name) not in SPLITS]


def _class_lists(source: Source) -> list[str]:
    return [name for name in source.files if name.rpartition("/")[2].lower() in _CLASS_LISTS]


def _descriptions(source: Source) -> list[str]:
    names = [name for name in source.ending(*_YAML) if "/" not in name]
    return [name for name in names if name.lower() == "data.yaml" or "names" in read_text(source.folder / name)]


def _description(source: Source) -> dict[str, Any]:
    names = _descriptions(source) if source.is_folder else source.files
    if len(names) > 1:
        raise HaistaError(f"{source.path}: holds several descriptions ({some(names)}); name one of them")
    if not names:
        return {}
    path = source.folder / names[0]
    try:
        # This loader leaves all values as text: a class called `no` or `007` keeps its name.
        description = yaml.load(read_text(path), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise HaistaError(f"{path}: not valid YAML ({' '.join(str(error).split())}); correct it there") from None
    if not isinstance(description, dict) or not isinstance(description.get("names"), list | dict):
        raise HaistaError(f"{path}: has no list of names, so it describes no YOLO data set; add `names`")
    return description


def _root(source: Source, description: dict[str, Any]) -> Path:
    """The description's own folder, unless that has no labels and its `path` leads to another."""
    named = source.folder / str(description.get("path") or ".")
    is_elsewhere = named.is_dir() and not any(source.folder.glob("labels")) and not any(source.folder.glob("*/labels"))
    return Path(os.path.normpath(named)) if is_elsewhere else source.folder


def _class_names(source: Source, description: dict[str, Any]) -> dict[int, str]:
    names = description.get("names")
    if names is None:
        lists = _class_lists(source)
        names = read_names(source.folder / lists[0]) if lists else []
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    try:
        return {int(number): str(name) or str(number) for number, name in pairs}
    except ValueError:
        raise HaistaError(f"{source.path}: its names are not listed by number; write them as `0: cat`") from None


def _listed_splits(root: Path, description: dict[str, Any]) -> dict[Path, str]:
    """The split of each folder or photo that the description lists. What is listed twice trains."""
    splits: dict[Path, str] = {}
    for split in SPLITS:
        given = description.get(split) or []
        for item in given if isinstance(given, list) else [given]:
            path = root / str(item).removeprefix("../")  # Roboflow writes ../train/images for train/images.
            is_list = path.suffix.lower() == ".txt" and path.is_file()
            for listed in [root / line.strip() for line in read_text(path).splitlines() if line] if is_list else [path]:
                splits.setdefault(listed, split)
    return splits


def photo_path(split: str, name: str) -> str:
    """Ultralytics finds a label file by replacing the last `images` of the path, so there is only one."""
    *folders, file = name.split("/")
    folders = [f"{folder}_" if folder.lower() in ("images", "labels") else folder for folder in folders]
    return join("images", split or "train", *folders, file)


def write_sample(folder: Path, sample: Sample) -> None:
    lines = []
    for annotation in sample.annotations:
        values = _shares(_points(annotation, sample.size), sample.size)
        position, _ = sample.classes[annotation["category_id"]]
        lines.append(f"{position} {' '.join(f'{value:.{_DIGITS}f}' for value in values.flat)}\n")
    label = f"labels/{without_suffix(sample.photo.removeprefix('images/'))}.txt"
    write_text(folder / label, "".join(lines), durable=False)


def _shares(points: np.ndarray, size: Size) -> np.ndarray:
    """Of the photo's width and height, as the file holds them."""
    return (points / size[::-1]).round(_DIGITS)


def _points(annotation: Entry, size: Size) -> np.ndarray:
    """N×2, within the photo: one polygon, or a box's centre and extent."""
    if mask := masks.usable(annotation.get("segmentation")):
        if isinstance(mask, list) and len(mask) == 1:
            polygon = np.reshape(mask[0], (-1, 2))
            if np.array_equal(polygon, polygon.clip(0, size[::-1])):
                return polygon
        patch = masks.decode_patch(mask, size)
        (polygon,) = mask_polygons(patch, joined=True)
        # A vertex midway between two pixels can fall on the other side once it is rounded for the file.
        as_read = _shares(polygon, size) * size[::-1]
        return polygon if is_faithful(as_read, patch, size) else stepped_polygon(patch)
    corner, extent = np.reshape(annotation["bbox"], (2, 2))
    first, last = np.clip([corner, corner + extent], 0, size[::-1])
    return np.array([(first + last) / 2, last - first])


def write_index(folder: Path, splits: Mapping[str, Entry]) -> None:
    """Ultralytics wants a `val` in any case. Without that split it is an empty folder, never the training photos."""
    categories = next(iter(splits.values()))["categories"]
    description: Entry = {split: f"images/{split}" for split in SPLITS if split != "test" or split in splits}
    for path in description.values():
        (folder / path).mkdir(parents=True, exist_ok=True)
    description["names"] = dict(numbered_classes(categories).values())
    # Ultralytics deletes what it takes for unprintable from the text, so all that is not ASCII is escaped.
    write_text(folder / "data.yaml", yaml.safe_dump(description, sort_keys=False, width=10**6))


POLYGONS = Format(
    "YOLO with a polygon an object",
    recognises,
    read,
    write_sample,
    write_index,
    photo_path,
    for_boxes="yolo-boxes",
    val=0.2,
)
BOXES = replace(POLYGONS, summary="YOLO with boxes", holds=("boxes",), for_boxes=None)
