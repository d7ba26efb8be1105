"""YOLO, as Ultralytics reads it: a text file for each photo, with a polygon or a box a line, and `data.yaml`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml
from tqdm import tqdm

from ..errors import HaistaError
from ..structures.dataset import AnnotationFile, Entry
from . import masks
from .atomic import write_text
from .images import read_header
from .json_files import read_bytes, read_text
from .names import SPLITS, file_key, split_named, without_suffix
from .polygons import is_faithful, mask_polygons, stepped_polygon
from .protocol import Format, Sample, Size, join, numbered_classes
from .source import Collector, Source, no_photo, photos_by_stem
from .validation import as_id, as_number
from .yolo_description import YAML, description_files, read_description

_CLASS_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")  # Label Studio's, Darknet's, Roboflow's
_LABEL_LINE = re.compile(rb"\W*\d[\d.]*(\s+[-\d.e]+){4}")
_DOUBTFUL = "photos that a label file without a photo may be meant for, which are left out"
_UNLISTED = "photos that the YAML file does not list, which are left out"
_UNNAMED = "classes that are called by their number, because no data.yaml or classes.txt names them"
_RUNS = "runs/"  # where Ultralytics puts its predictions and plots
_DIGITS = 7
_MARGIN = 0.5  # of the photo's side: how far outside a coordinate may lie before it counts as one in pixels


def recognises(source: Source) -> bool:
    if not source.is_folder:
        return bool(source.ending(*YAML))
    if _label_files(source, beside=False) or description_files(source):
        return True
    return any(_LABEL_LINE.match(read_bytes(source.folder / name)) for name in _label_files(source, beside=True))


def read(source: Source) -> AnnotationFile:
    """A photo without a label file has nothing in it, as for Ultralytics."""
    description, is_named = read_description(source), not source.is_folder
    source = Source(description.root, source.images)
    names = description.names or _listed_names(source)
    folder, photos = source.photos(name for name in source.files if not name.startswith(_RUNS))
    photos = [name for name in photos if "images" in name.lower().split("/")] or photos
    labels = _label_files(source, beside=True)
    photo_of = photos_by_stem({label: _without(without_suffix(label), "labels") for label in labels}, photos, folder)
    label_of = {photo: source.folder / label for label, photo in photo_of.items()}

    collector = Collector(source.folder)
    orphans = [label for label in labels if label not in photo_of]
    collector.errors += description.errors + [no_photo(source.folder / label) for label in orphans]
    # A photo that one of those may be meant for must not pass for one with nothing in it.
    orphan_stems = {file_key(Path(label).stem) for label in orphans}
    doubtful = {name for name in photos if name not in label_of and file_key(Path(name).stem) in orphan_stems}
    # The folder of a description that was named may hold other data sets.
    is_selection = is_named and description.splits and folder == source.folder
    unlisted = {name for name in photos if is_selection and not description.split(folder / name)}
    for problem, left_out in ((_DOUBTFUL, doubtful), (_UNLISTED, unlisted)):
        if left_out:
            collector.warnings[problem] += sorted(left_out)
    photos = [name for name in photos if name not in doubtful and name not in unlisted]

    for number, name in names.items():
        collector.add_class(name, number + 1)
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
                    objects.append(_object(words[:5] if description.is_pose else words, size, names))
            except ValueError as error:
                collector.errors.append(f"{label_of[photo]}: line {number} {error}")
        for entry in objects:
            collector.add_class(str(entry["category_id"] - 1), entry["category_id"])
        image = {"file_name": _without(photo, "images"), "height": size[0], "width": size[1]}
        collector.add_image(image, objects, folder / photo, description.split(folder / photo))
    dataset = collector.dataset()
    if not names and dataset.categories:
        dataset.warnings[_UNNAMED] += [category["name"] for category in dataset.categories.values()]
    return dataset


def _listed_names(source: Source) -> dict[int, str]:
    return {number: name or str(number) for number, name in enumerate(source.class_list(_CLASS_LISTS))}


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
    texts = [name for name in texts if not name.startswith(_RUNS)]
    within = [name for name in texts if "labels" in name.lower().split("/")[:-1]]
    if within or not beside:
        return within
    return [name for name in texts if not name.lower().startswith("readme") and not split_named(without_suffix(name))]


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
