"""Brings COCO, LVIS, PSOB and LabelMe files into the annotator."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from tqdm import tqdm

from ..errors import HaistaError
from ..formats import AnnotationFile, masks, read_dataset
from ..formats.psob import Entry, Id
from ..structures.dataset import image_name
from .matching import PhotoFinder
from .photos import Photos
from .schema import Change, Class, Item, Write
from .store import class_names, new_key

# What an export works out anew, or takes from a field of the object.
_KNOWN = {"id", "image_id", "category_id", "segmentation", "bbox", "area", "iscrowd", "mask_source"}
_KEPT = ("strokes", "score", "interaction_time", "annotator")


@dataclass
class Imported:
    objects: int = 0
    known: int = 0  # objects that an earlier import brought
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        again = f", {self.known} were here already" if self.known else ""
        return f"Imported {self.objects} objects{again}" + (
            f"; left out: {len(self.problems)}" if self.problems else ""
        )


def parse_any(path: Path, content: Any) -> AnnotationFile:
    return read_dataset(path, content=json.dumps(content).encode())


class Importer:
    def __init__(self, photos: Photos) -> None:
        self.store, self.report = photos.store, Imported()
        self._finder = PhotoFinder(photos)

    def add_path(self, path: Path) -> None:
        """Adds a file, or all the LabelMe files in a folder and below it."""
        self.add(read_dataset(path))

    def add(self, file: AnnotationFile) -> None:
        """Adds the file's objects to images that are not finished. What an earlier import brought stays as it is."""
        self.report.problems += [f"{file.path.name}: {error}" for error in file.errors]
        with self.store.transaction():
            change, match = Change(id=new_key()), self._finder.matcher(file)
            classes = {name: key for key, name in reversed(class_names(self.store.classes()).items())}
            for key, entries in tqdm(file.by_image().items(), "Importing", unit=" images", delay=2):
                try:
                    if entries:
                        self._add_image(file, key, match(key), entries, change, classes)
                except HaistaError as error:
                    self.report.problems.append(f"{file.path.name}: {error}")
            self.store.apply(change)

    def _add_image(
        self,
        file: AnnotationFile,
        key: Id,
        image_id: int,
        entries: list[Entry],
        change: Change,
        classes: dict[str, str],
    ) -> None:
        known = {row["id"] for row in self.store.objects(image_id, deleted=True)}
        finished = self.store.mark(image_id)["value"]
        for entry in entries:
            try:
                item = to_item(entry, image_id, file.size(key))
                name = Class(name=str(file.categories[entry["category_id"]]["name"])).name
            except (HaistaError, ValidationError) as error:
                self.report.problems.append(f"{file.path.name}: annotation {entry['id']}: {first_problem(error)}")
                continue
            shape = item.segmentation.counts if item.segmentation else entry["strokes"]
            object_id = hashlib.sha256(json.dumps([image_id, name, shape]).encode()).hexdigest()[:32]
            if object_id in known:
                self.report.known += 1
                continue
            if finished:
                raise HaistaError(f"{image_name(file.images[key])}: is marked {finished['status']}; reopen it first")
            if name not in classes:
                classes[name] = new_key()
                change.classes.append(Write(id=classes[name], value=Class(name=name)))
            item.class_id = classes[name]
            change.objects.append(Write(id=object_id, value=item))
            known.add(object_id)
            self.report.objects += 1


def to_item(entry: Entry, image_id: int, size: tuple[int, int]) -> Item:
    """An annotation as an object of the annotator, without its class."""
    fields = {key: entry[key] for key in _KEPT if entry.get(key) is not None}
    fields["extra"] = {key: value for key, value in entry.items() if key not in _KNOWN and key not in _KEPT}
    if not isinstance(fields.get("annotator", ""), str) or fields.get("annotator") == "":
        fields["extra"]["annotator"] = fields.pop("annotator")
    if shape := masks.usable(entry.get("segmentation")):
        origin = entry.get("mask_source") if entry.get("mask_source") in ("model", "edited") else "imported"
        rle = masks.encode_patch(masks.decode_patch(shape, size), size)
        fields |= {"segmentation": rle, "origin": origin, "base_strokes": len(fields.get("strokes", []))}
    elif fields.get("strokes"):
        fields["pending"] = "strokes"
    else:
        raise HaistaError("has neither a mask nor strokes; a box alone is not imported")
    return Item(image_id=image_id, iscrowd=bool(entry["iscrowd"]), **fields)


def first_problem(error: Exception) -> str:
    """One line for an error of ours, of pydantic's or of FastAPI's."""
    if not hasattr(error, "errors"):
        return str(error)
    problem = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
