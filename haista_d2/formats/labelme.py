"""LabelMe's files, one for each image, read as COCO content."""

import base64
import io
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from PIL import Image
from pycocotools import mask as coco_mask

from ..errors import HaistaError
from ..structures import Patch
from . import masks
from .psob import AnnotationFile, Entry, parse_psob

_IGNORE = "__ignore__"  # LabelMe's label for what is neither object nor background


def is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and isinstance(content.get("shapes"), list)


def parse_labelme(path: Path, content: Entry) -> AnnotationFile:
    """Shapes of one label and one group are one object. Those without an area are listed in `errors`."""
    image = {"id": 1, "file_name": content.get("imagePath")}
    image |= {"height": content.get("imageHeight"), "width": content.get("imageWidth")}
    checked = parse_psob(path, {"images": [image]})
    if checked.errors:
        raise HaistaError(f"{path}: needs imagePath, imageHeight and imageWidth; save it again with a current LabelMe")
    size, groups, errors = checked.size(1), defaultdict(list), []
    for number, shape in enumerate(content["shapes"], 1):
        try:
            if shape["label"] in (None, ""):
                raise ValueError("has no label; give it one")
            if shape["label"] == _IGNORE:
                raise ValueError(f"is labelled {_IGNORE}, so it is no object")
            rle, group = _rle(shape, size), shape.get("group_id")
            groups[str(shape["label"]), f"alone {number}" if group is None else str(group)].append(rle)
        except (KeyError, TypeError, IndexError, OSError):
            errors.append(f"shape {number}: lacks a label, points or a readable mask; save the file again")
        except ValueError as error:
            errors.append(f"shape {number}: {error}")

    ids = {label: key for key, label in enumerate(dict.fromkeys(label for label, _ in groups), 1)}
    annotations = []
    for key, ((label, _), rles) in enumerate(groups.items(), 1):
        rle = {"size": list(size), "counts": coco_mask.merge(rles)["counts"].decode()}
        annotations.append({"id": key, "image_id": 1, "category_id": ids[label], "segmentation": rle})
    categories = [{"id": key, "name": label} for label, key in ids.items()]
    file = parse_psob(path, {"images": [image], "categories": categories, "annotations": annotations})
    file.errors += errors
    return file


def _rle(shape: Entry, size: tuple[int, int]) -> dict[str, Any]:
    kind, flat = shape.get("shape_type") or "polygon", [value for point in shape["points"] for value in point]
    masks.validate_points(flat, size)
    points = np.reshape(flat, (-1, 2)).astype(float)
    if kind == "mask":
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(shape["mask"]))).convert("L")) > 0
        return masks.encode(Patch(pixels, *points[0].astype(int).tolist()).full(size))
    if kind == "rectangle":
        points = shapely.get_coordinates(shapely.box(*points.min(axis=0), *points.max(axis=0)))
    elif kind == "circle":
        points = shapely.get_coordinates(shapely.Point(points[0]).buffer(np.hypot(*(points[1] - points[0]))))
    elif kind not in ("polygon", "oriented_rectangle", "rotation"):
        raise ValueError(f"has the shape_type {kind!r}; only polygons, rectangles, circles and masks are objects")
    if len(points) < 3 or not coco_mask.area(rle := masks.to_rle([points.ravel().tolist()], size)):
        raise ValueError(f"is a {kind} without an area, so it has no mask")
    return rle
