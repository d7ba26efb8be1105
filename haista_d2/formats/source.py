"""What is to be read, and how the readers of formats with a label file a photo put a data set together."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ..errors import HaistaError
from ..structures.dataset import AnnotationFile, Entry, Id
from .images import EXPORT_MARKER, is_image_name, list_images
from .json_files import read_json
from .matching import PhotoIndex
from .names import class_key, split_of, without_suffix
from .validation import validated


@dataclass
class Source:
    """A file or a folder. What one format has looked at is kept for the next."""

    path: Path
    images: Path | None = None  # the folder of the photos, if the user named one
    content: bytes | None = None  # of the file, if it is not to be read from the disk
    unreadable: list[str] = field(default_factory=list)  # why some JSON files are not among the `documents`

    @cached_property
    def is_folder(self) -> bool:
        return self.content is None and self.path.is_dir()

    @property
    def folder(self) -> Path:
        return self.path if self.is_folder else self.path.parent

    @cached_property
    def files(self) -> list[str]:
        """Sorted paths, relative to `folder`. Hidden files and exports that lie within are passed over."""
        return list_files(self.path) if self.is_folder else [self.path.name]

    def ending(self, *suffixes: str) -> list[str]:
        return [name for name in self.files if name.lower().endswith(suffixes)]

    @cached_property
    def documents(self) -> dict[str, Any]:
        """The content of each JSON file. A single file is JSON unless its name says otherwise."""
        if not self.is_folder:
            is_other = self.ending(".xml", ".yaml", ".yml", ".txt", ".csv", ".zip") or is_image_name(self.path.name)
            return {} if is_other else {self.path.name: read_json(self.path, self.content)}
        documents = {}
        for name in self.ending(".json"):
            try:
                documents[name] = content = read_json(self.folder / name)
            except HaistaError as error:
                self.unreadable.append(str(error))
                continue
            if isinstance(content, dict):
                content.pop("imageData", None)  # LabelMe's copy of the whole photo
        return documents

    def photos(self, own: Iterable[str]) -> tuple[Path, list[str]]:
        """The folder of the photos and their names in it: those among `own` files, or else those that were named."""
        names = [name for name in own if is_image_name(name.rpartition("/")[2])]
        if self.images and not names:
            return self.images, list_images(self.images)
        return self.folder, names


def list_files(folder: Path) -> list[str]:
    names = []
    for root, folders, files in os.walk(folder, followlinks=True):
        here = Path(root)
        folders[:] = [name for name in folders if _is_searched(here / name)]
        prefix = "".join(f"{part}/" for part in here.relative_to(folder).parts)
        names += [prefix + name for name in files if not name.startswith(".")]
    return sorted(names)


def _is_searched(folder: Path) -> bool:
    leads_up = folder.is_symlink() and folder.parent.resolve().is_relative_to(folder.resolve())
    return not (folder.name.startswith((".", "__MACOSX")) or leads_up or (folder / EXPORT_MARKER).exists())


def photos_by_stem(stems: dict[str, str], photos: Iterable[str], folder: Path) -> dict[str, str]:
    """The photo of each label file, given that file's path without its suffix and without the labels' own folder."""
    namesakes = defaultdict(list)
    for name in photos:
        namesakes[without_suffix(name)].append(name)
    matched = PhotoIndex(namesakes, folder).match(stems)
    return {label: namesakes[stem][0] for label, stem in matched.items() if len(namesakes[stem]) == 1}


def no_photo(label: Path) -> str:
    return f"{label}: has no photo of its name, or has several; put one there, or name their folder with --images"


class Collector:
    """Numbers images, classes and objects from 1, in the order in which they come."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.errors: list[str] = []
        self.warnings: dict[str, list[Id]] = defaultdict(list)
        self._images: list[Entry] = []
        self._annotations: list[Entry] = []
        self._categories: dict[int, Entry] = {}
        self._class_ids: dict[str, int] = {}
        self._photos: dict[Id, Path] = {}
        self._splits: dict[Id, str] = {}

    def add_class(self, name: str, category_id: int | None = None) -> int:
        """Returns the class's id. Without `category_id`, a class of that name is added only once."""
        if category_id is None:
            category_id = self._class_ids.get(class_key(name)) or max(self._categories, default=0) + 1
        self._categories.setdefault(category_id, {"id": category_id, "name": name})
        self._class_ids.setdefault(class_key(name), category_id)
        return category_id

    def add_image(self, image: Entry, objects: Iterable[Entry], photo: Path | None, split: str | None = None) -> None:
        image_id = len(self._images) + 1
        self._images.append(image | {"id": image_id})
        for entry in objects:
            self._annotations.append(entry | {"id": len(self._annotations) + 1, "image_id": image_id})
        if photo:
            self._photos[image_id] = photo
        if split := split or split_of(image["file_name"]):
            self._splits[image_id] = split

    def dataset(self) -> AnnotationFile:
        categories = [self._categories[key] for key in sorted(self._categories)]
        content = {"images": self._images, "categories": categories, "annotations": self._annotations}
        dataset = validated(self.path, content)
        dataset.errors[:0] = self.errors
        dataset.warnings.update(self.warnings)
        dataset.photos = self._photos
        # One folder that is called `test` is no split.
        dataset.splits = self._splits if len(set(self._splits.values())) > 1 else {}
        return dataset
