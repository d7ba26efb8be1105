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
from .json_files import read_json, read_names, read_text
from .matching import PhotoIndex
from .names import class_key, split_named, split_of, without_suffix
from .validation import validated

_LABEL_FOLDERS = ("annotations", "labels", "json", "jsons", "xml", "xmls")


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

    def class_list(self, file_names: tuple[str, ...]) -> list[str]:
        """The lines of the lists with the first of those names that occurs. LabelImg leaves one in each folder."""
        for file_name in file_names:
            names = [name for name in self.files if name.rpartition("/")[2].lower() == file_name]
            if lists := {name: read_names(self.folder / name) for name in names}:
                longest = max(names, key=lambda name: len(lists[name]))
                for name, lines in lists.items():
                    if lines != lists[longest][: len(lines)]:
                        raise HaistaError(
                            f"{self.folder / name}: numbers the classes otherwise than {longest}; "
                            "convert each folder on its own"
                        )
                return lists[longest]
        return []

    @cached_property
    def image_sets(self) -> dict[str, str]:
        """The split of each stem that VOC's ImageSets list. What is listed twice trains."""
        splits: dict[str, str] = {}
        for name in self.ending(".txt"):
            head, found, _ = name.partition("ImageSets/")
            if found and (split := split_named(Path(name).stem)):
                for line in read_text(self.folder / name).splitlines():
                    if splits.get(stem := head + line.strip()) != "train":
                        splits[stem] = split
        return splits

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


def label_stem(label: str) -> str:
    """A label file's path without its suffix, and without the folders that only hold labels."""
    *folders, stem = without_suffix(label).split("/")
    return "/".join([*(folder for folder in folders if folder.lower() not in _LABEL_FOLDERS), stem])


def no_photo(label: Path) -> str:
    return f"{label}: has no photo of its name, or has several; put one there, or name their folder with --images"


class Collector:
    """Numbers images and objects from 1, in the order in which they come.

    Classes that bring no number are numbered by name, so that two folders with the same classes agree on them.
    """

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
        """Returns the id for its objects. Without `category_id`, that is negative until `dataset` numbers them."""
        if category_id is None:
            category_id = self._class_ids.get(class_key(name)) or -1 - len(self._categories)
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

    def note_unlabelled(self, photos: Iterable[str], labelled: Iterable[str]) -> None:
        """Nobody has looked at these, so they must not pass for photos with nothing in them."""
        if rest := sorted(set(photos) - set(labelled)):
            self.warnings["photos without a label file, which are left out"] += rest

    def dataset(self) -> AnnotationFile:
        names = {key: class_key(category["name"]) for key, category in self._categories.items()}
        unnumbered = sorted((key for key in names if key < 0), key=names.__getitem__)
        ids = {key: number for number, key in enumerate(unnumbered, max([0, *names]) + 1)}
        categories = [category | {"id": ids.get(key, key)} for key, category in self._categories.items()]
        categories.sort(key=lambda category: category["id"])
        content = {"images": self._images, "categories": categories, "annotations": self._annotations}
        for annotation in self._annotations:
            annotation["category_id"] = ids.get(annotation["category_id"], annotation["category_id"])
        dataset = validated(self.path, content)
        dataset.errors[:0] = self.errors
        dataset.warnings.update(self.warnings)
        dataset.photos = self._photos
        # One folder that is called `test` is no split.
        dataset.splits = self._splits if len(set(self._splits.values())) > 1 else {}
        return dataset
