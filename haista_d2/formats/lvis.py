"""LVIS: COCO whose images say which classes were looked for, and whose classes say how common they are."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from ..structures.dataset import LVIS_KEYS, Entry
from . import coco
from .polygons import flat_polygons
from .protocol import Format

_RARE, _COMMON = 10, 100  # the most images of a class of each frequency


def write_index(folder: Path, splits: Mapping[str, Entry]) -> None:
    """Where no image has LVIS's keys, all objects count as labelled: a class that is not in an image is absent."""
    splits = {
        split: content | {key: list(content[key]) for key in ("images", "annotations")}
        for split, content in splits.items()
    }
    shown = defaultdict(set)
    for content in splits.values():
        for annotation in content["annotations"]:
            shown[annotation["image_id"]].add(annotation["category_id"])
    image_counts = Counter(category for categories in shown.values() for category in categories)
    is_federated = any(image.keys() & LVIS_KEYS for content in splits.values() for image in content["images"])

    for split, content in splits.items():
        images = []
        for image in content["images"]:
            absent = [] if is_federated else [key for key in _ids(content) if key not in shown[image["id"]]]
            images.append({"neg_category_ids": absent, "not_exhaustive_category_ids": []} | image)
        categories = [_frequency(image_counts[entry["id"]]) | entry for entry in content["categories"]]
        annotations = coco.plain_annotations(content, flat_polygons)
        parts = {"images": images, "categories": categories, "annotations": annotations}
        coco.write_flat(folder, {split: content | parts})


def _ids(content: Entry) -> list[int | str]:
    return [category["id"] for category in content["categories"]]


def _frequency(images: int) -> Entry:
    return {"image_count": images, "frequency": "r" if images <= _RARE else "c" if images <= _COMMON else "f"}


LVIS = Format(
    "LVIS, with polygons",
    coco.recognises,
    coco.read,
    write_index=write_index,
    photo_path=coco.flat_photo_path,
    holds=("masks", "boxes"),
    has_ids=True,
)
