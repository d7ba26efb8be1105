"""A data set in memory. Whatever format it came from, its entries are those of a COCO file."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

Entry = dict[str, Any]  # an image, a category, an annotation or a stroke
Id = int | str

LVIS_KEYS = ("neg_category_ids", "not_exhaustive_category_ids")


@dataclass
class AnnotationFile:
    """`content` is COCO's JSON, unknown keys included, with ids made uniform and omissions derived."""

    path: Path  # the file or folder that it was read from
    content: Entry
    errors: list[str] = field(default_factory=list)  # entries that could not be read, and are not in `content`
    warnings: dict[str, list[Id]] = field(default_factory=lambda: defaultdict(list))  # what is odd, and where
    photos: dict[Id, Path] = field(default_factory=dict)  # the files of those images that were looked for and found
    splits: dict[Id, str] = field(default_factory=dict)  # train, val or test, for the images that are in a split

    @cached_property
    def images(self) -> dict[Id, Entry]:
        return {image["id"]: image for image in self.content["images"]}

    @cached_property
    def categories(self) -> dict[Id, Entry]:
        return {category["id"]: category for category in self.content["categories"]}

    @property
    def annotations(self) -> list[Entry]:
        return self.content["annotations"]

    @property
    def is_lvis(self) -> bool:
        """Whether the file says which categories were looked for in each image."""
        return any(key in image for image in self.content["images"] for key in LVIS_KEYS)

    @property
    def has_strokes(self) -> bool:
        """Whether any object has edge strokes."""
        return any(stroke_entries(annotation) for annotation in self.annotations if annotation.get("strokes"))

    def size(self, image_id: Id) -> tuple[int, int]:
        """(H, W)."""
        image = self.images[image_id]
        return image["height"], image["width"]

    def by_image(self) -> dict[Id, list[Entry]]:
        groups: dict[Id, list[Entry]] = {image_id: [] for image_id in self.images}
        for annotation in self.annotations:
            groups[annotation["image_id"]].append(annotation)
        return groups


def stroke_entries(annotation: Entry, kind: str = "edge") -> list[Entry]:
    """An annotation's strokes of one kind, as the file holds them."""
    return [stroke for stroke in annotation.get("strokes") or [] if (stroke.get("kind") or "edge") == kind]


def image_name(image: Entry) -> str:
    """An image entry's relative path. LVIS v1 has it only as the end of `coco_url`."""
    if image.get("file_name"):
        return image["file_name"].replace("\\", "/")
    return "/".join(image["coco_url"].split("/")[-2:])


def id_order(key: Id) -> tuple[bool, Id]:
    """A sort key for ids: numbers first, then text."""
    return isinstance(key, str), key
