"""LabelMe, and the tools that write its files, such as X-AnyLabeling and ISAT: a JSON file beside each photo."""

import base64
import io
import json
import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import shapely
from PIL import Image
from pycocotools import mask as coco_mask
from tqdm import tqdm

from ..errors import HaistaError
from ..structures import Patch
from ..structures.dataset import AnnotationFile, Entry
from . import masks
from .atomic import write_text
from .coco import DRAWING_KEYS
from .images import is_image_name, read_header
from .names import class_key, file_key, without_suffix
from .polygons import flat_polygons
from .protocol import Format, Sample, Size, join
from .source import Collector, Source, label_stem, photos_by_stem
from .validation import as_id, as_number, flat_numbers, validated

_IGNORE = "__ignore__"  # LabelMe's label for what is neither object nor background
_BACKGROUND = ("_background_", "__background__")  # LabelMe's and ISAT's
_WITHOUT_AREA = ("point", "points", "line", "linestrip")
_FILE_KEYS = ("version", "shapes", "imagePath", "imageData", "imageHeight", "imageWidth")
_SHAPE_KEYS = ("label", "points", "group_id", "shape_type", "mask")
_COCO_KEYS = ("id", "image_id", "category_id", "segmentation", "bbox", "area", "iscrowd")


def is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and isinstance(content.get("shapes"), list)


def recognises(source: Source) -> bool:
    return any(map(is_labelme, source.documents.values()))


def read(source: Source) -> AnnotationFile:
    """Shapes of one label and one group are one object. A rectangle on its own is a box."""
    documents = {name: content for name, content in source.documents.items() if is_labelme(content)}
    neighbours = source.files if source.is_folder else [path.name for path in source.folder.glob("[!.]*")]
    by_stem = defaultdict(list)
    for name in neighbours:
        by_stem[file_key(without_suffix(name))].append(name)
    photo_of = _photos(source, documents, by_stem)

    collector = Collector(source.path)
    collector.errors += source.unreadable
    if source.is_folder:
        own = [name for name in source.files if is_image_name(PurePosixPath(name).name)]
        collector.note_unlabelled(own, (photo_name for _, photo_name in photo_of.values()))
    for name, content in tqdm(documents.items(), "Reading", unit=" files", delay=2):
        folder, photo_name = photo_of[name]
        photo = folder / photo_name if _is_file(folder / photo_name) else None
        try:
            image = _image(source.folder / name, content, photo_name, photo)
        except HaistaError as error:
            if not source.is_folder:
                raise
            collector.errors.append(str(error))
            continue
        objects, errors = _objects(content["shapes"], (image["height"], image["width"]), collector, name)
        collector.errors += [f"{name}: {error}" if source.is_folder else error for error in errors]
        collector.add_image(image, objects, photo)
    return collector.dataset()


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # The name is too long.
        return False


def _image(path: Path, content: Entry, name: str, photo: Path | None) -> Entry:
    size = content.get("imageHeight"), content.get("imageWidth")
    if None in size and photo:
        size = read_header(photo)[0]
    image = _others(content, (*_FILE_KEYS, "id")) | {"id": 1, "file_name": name, "height": size[0], "width": size[1]}
    if validated(path, {"images": [image]}).errors:
        raise HaistaError(f"{path}: needs imagePath, imageHeight and imageWidth; save it again with a current LabelMe")
    return image


def _photos(source: Source, documents: dict[str, Entry], by_stem: dict[str, list[str]]) -> dict[str, tuple[Path, str]]:
    """For each file, a folder and its photo's name there.

    The file's own stem counts for more than its imagePath, because a copy still names the photo that it came from.
    """
    found, elsewhere = {}, {}
    for name, content in documents.items():
        named = str(content.get("imagePath") or "").replace("\\", "/")
        suffix = PurePosixPath(named).suffix
        namesakes = by_stem[file_key(without_suffix(name))]
        beside = [other for other in namesakes if is_image_name(PurePosixPath(other).name)]
        with_own_stem = _from_file(name, join(posixpath.dirname(named), PurePosixPath(name).stem + suffix))
        if beside:
            found[name] = source.folder, max(beside, key=lambda other: other.lower().endswith(suffix.lower()))
        elif _is_file(source.folder / with_own_stem):
            found[name] = source.folder, with_own_stem
        else:
            siblings = by_stem.get(file_key(join(posixpath.dirname(name), PurePosixPath(named).stem)), [])
            is_copy = any(other != name and other.lower().endswith(".json") for other in siblings)
            elsewhere[name] = source.folder, with_own_stem if is_copy else named and _from_file(name, named)
    if elsewhere:
        folder, photos = source.photos(source.files)
        stems = {name: label_stem(name) for name in documents}
        free = set(photos) - {photo for _, photo in found.values()}
        elsewhere |= {name: (folder, photo) for name, photo in photos_by_stem(stems, free, folder).items()}
    return elsewhere | found


def _from_file(name: str, path: str) -> str:
    """A path that the file of that name gives, as seen from the source's folder."""
    is_absolute = re.match(r"/|\w+:/", path)
    return path if is_absolute else posixpath.normpath(posixpath.join(posixpath.dirname(name), path))


def _others(entry: Entry, known: tuple[str, ...]) -> Entry:
    """The unknown keys that say something."""
    return {key: value for key, value in entry.items() if key not in known and value not in (None, "", {}, [])}


@dataclass
class _Object:
    label: str
    others: Entry
    is_box: bool
    parts: list[masks.Segmentation] = field(default_factory=list)

    def mask(self, size: Size) -> masks.Segmentation:
        if len(drawn := [part for part in self.parts if isinstance(part, list)]) == len(self.parts):
            return [polygon for part in drawn for polygon in part]
        return masks.as_rle(coco_mask.merge([masks.to_rle(part, size) for part in self.parts]), size)

    def cut(self, hole: Patch, size: Size) -> None:
        whole = masks.decode_patch(self.mask(size), size)
        if (rest := whole.without(hole)).area < whole.area:
            self.parts, self.is_box = [masks.encode_patch(rest, size)], False

    def shape(self, size: Size) -> Entry:
        if not self.is_box or len(self.parts) > 1:
            return {"segmentation": self.mask(size)}
        corners = np.reshape(np.array(self.parts[0]), (-1, 2))
        return {"segmentation": [], "bbox": [*corners.min(axis=0).tolist(), *np.ptp(corners, axis=0).tolist()]}


def _objects(shapes: list[Any], size: Size, collector: Collector, name: str) -> tuple[list[Entry], list[str]]:
    """And what is wrong with the shapes that are in none."""
    groups: dict[tuple[str, str], _Object] = {}
    errors = []
    for number, shape in enumerate(shapes, 1):
        try:
            if shape["label"] is None or not (label := class_key(shape["label"])):
                raise ValueError("has no label; give it one")
            if label == _IGNORE:
                collector.warnings[f"shapes labelled {_IGNORE}, which are no objects"].append(
                    f"{name} (shape {number})"
                )
                continue
            part = _area(shape, size)
        except (KeyError, TypeError, IndexError, OSError):
            errors.append(f"shape {number}: lacks a label, points or a readable mask; save the file again")
            continue
        except ValueError as error:
            errors.append(f"shape {number}: {error}")
            continue
        if label in _BACKGROUND:
            hole = masks.decode_patch(part, size)
            for earlier in groups.values():
                earlier.cut(hole, size)
            continue
        group = shape.get("group_id")
        key = label, f"alone {number}" if group in (None, "") else str(as_id(as_number(group)) or group)
        others = _others(shape, _SHAPE_KEYS + _COCO_KEYS + DRAWING_KEYS)
        new = _Object(str(shape["label"]), others, is_box=shape.get("shape_type") == "rectangle")
        groups.setdefault(key, new).parts.append(part)
    objects = [
        one.others | {"category_id": collector.add_class(one.label)} | one.shape(size) for one in groups.values()
    ]
    return objects, errors


def _area(shape: Entry, size: Size) -> masks.Segmentation:
    """A polygon, a quadrilateral, a rotated rectangle and whatever else has corners all give them in order."""
    kind, flat = shape.get("shape_type") or "polygon", flat_numbers(shape["points"])
    masks.validate_points(flat, size)
    points = np.reshape(flat, (-1, 2)).astype(float)
    if kind in _WITHOUT_AREA:
        raise ValueError(f"is a {kind}, which has no area; draw objects as polygons, rectangles, circles or masks")
    if kind == "mask":
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(shape["mask"]))).convert("L")) > 0
        return masks.encode(Patch(pixels, *points[0].astype(int).tolist()).full(size))
    if kind == "rectangle":
        points = _corners(shapely.box(*points.min(axis=0), *points.max(axis=0)))
    elif kind == "circle":
        points = _corners(shapely.Point(points[0]).buffer(np.hypot(*(points[1] - points[0]))))
    elif kind == "cuboid":
        points = _corners(shapely.MultiPoint(points).convex_hull)
    polygons = [points.ravel().tolist()]
    masks.validate(polygons, size)
    if len(points) < 3 or not masks.area_and_box(polygons, size)[0]:
        raise ValueError(f"is a {kind} without an area, so it has no mask")
    return polygons


def _corners(polygon: shapely.Geometry) -> np.ndarray:
    return shapely.get_coordinates(polygon)[:-1]


def write_sample(folder: Path, sample: Sample) -> None:
    shapes = []
    for group, annotation in enumerate(sample.annotations, 1):
        if mask := masks.usable(annotation.get("segmentation")):
            polygons = flat_polygons(mask, sample.size)
            # A part that covers no pixel would be read as a broken shape.
            kind, outlines = "polygon", [part for part in polygons if masks.area_and_box([part], sample.size)[0]]
        else:
            x, y, width, height = annotation["bbox"]
            kind, outlines = "rectangle", [[x, y, x + width, y + height]]
        _, label = sample.classes[annotation["category_id"]]
        own: Entry = {"label": label, "group_id": group if len(outlines) > 1 else None, "shape_type": kind}
        common: Entry = {"flags": {}} | _others(annotation, _SHAPE_KEYS + _COCO_KEYS + DRAWING_KEYS) | own
        shapes += [common | {"points": np.reshape(outline, (-1, 2)).tolist()} for outline in outlines]
    photo = {"imagePath": PurePosixPath(sample.photo).name, "imageData": None}
    size = {"imageHeight": sample.size[0], "imageWidth": sample.size[1]}
    content = {"version": "5.5.0", "flags": {}, "shapes": shapes} | photo | size
    write_text(folder / f"{without_suffix(sample.photo)}.json", json.dumps(content), durable=False)


LABELME = Format(
    "LabelMe: a JSON file beside each photo", recognises, read, write_sample, photo_path=join, holds=("masks", "boxes")
)
