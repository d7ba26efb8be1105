"""Brings a data set of any format into the annotator."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tqdm import tqdm

from ..errors import HaistaError
from ..formats import class_key, read_dataset
from ..formats.matching import ORIGINAL_NAME
from ..structures.dataset import LVIS_KEYS, AnnotationFile, Entry, Id
from .database import new_key
from .entries import first_problem, to_item
from .locating import Locator
from .pairing import Incoming, exported_id, overlaps, pair_objects, source_of
from .photos import Photos
from .schema import Change, Class, Imported, Write
from .store import Row, Store, class_names, label_of

_BATCH = 200  # objects and photos in a transaction. A save waits for one at most.
_POSTPONED_BATCH = 20  # photos
_AS_EXPORTED = 0.98  # IoU that a mask keeps as a polygon
_OF_THE_PHOTO = ("file_name", "height", "width", ORIGINAL_NAME)
_LISTS = ("images", "annotations", "categories")


@dataclass
class Summary:
    objects: int = 0
    known: int = 0  # objects that were there already
    corrected: int = 0  # objects that took the file's new shape or class
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        parts = [f"Imported {self.objects} objects"]
        if self.corrected:
            parts.append(f", corrected {self.corrected}")
        if self.known:
            parts.append(f", {self.known} were here already")
        if self.problems:
            parts.append(f"; left out: {len(self.problems)}")
        return "".join(parts)


def read_for(photos: Photos, path: Path) -> AnnotationFile:
    """The data set with its own photos if it has any, and else with the project's."""
    if path.resolve() == photos.folder:
        return read_dataset(path)
    try:
        if (dataset := read_dataset(path)).images:
            return dataset
    except HaistaError:
        pass  # Labels alone do not say what size their photos have. Any other error comes again.
    return read_dataset(path, photos.folder)


class Importer:
    def __init__(self, photos: Photos) -> None:
        self.photos, self.store, self.report = photos, photos.store, Summary()

    def add_path(self, path: Path) -> None:
        self.add(read_for(self.photos, path))

    def add(self, dataset: AnnotationFile, added: Mapping[Id, str] | None = None) -> None:
        """Adds what is new, a few photos at a time. `added` is as for `Locator`."""
        self.report.problems += [f"{dataset.path.name}: {error}" for error in dataset.errors]
        locator, merger = Locator(self.photos, dataset, added), _Merger(self.store, dataset, self.report)
        batch: list[tuple[Id, Row, list[Incoming]]] = []
        load = 0
        for key, entries in tqdm(dataset.by_image().items(), "Importing", unit=" images", delay=2):
            try:
                image = locator.image(key)
            except HaistaError as error:
                self.report.problems.append(f"{dataset.path.name}: {error}")
                continue
            batch.append((key, image, self._incoming(dataset, entries, image)))
            load += 1 + len(entries)
            if load >= _BATCH:
                merger.write(batch)
                batch, load = [], 0
        merger.write(batch)
        merger.finish()

    def _incoming(self, dataset: AnnotationFile, entries: list[Entry], image: Row) -> list[Incoming]:
        incoming = []
        for entry in entries:
            name = str(dataset.categories[entry["category_id"]]["name"])
            try:
                item = to_item(entry, image["id"], (image["height"], image["width"]))
                self.store.require_drawable(item)
                item.model_dump_json()  # What cannot be stored must not cost the others of its transaction.
            except ValueError as error:
                self.report.problems.append(f"{dataset.path.name}: annotation {entry['id']}: {first_problem(error)}")
            else:
                incoming.append(Incoming(item, entry["id"], name, entry["category_id"]))
        return incoming


class _Merger:
    """Writes one data set. Its classes and its other keys come in with its first photo that is in the folder."""

    def __init__(self, store: Store, dataset: AnnotationFile, report: Summary) -> None:
        self.store, self.dataset, self.report = store, dataset, report
        self.classes: dict[Id, str] = {}  # each category's class
        self.names: dict[str, str] = {}
        self.repeated: set[str | None] = set()  # the sources whose objects the file has, under the same ids
        self.postponed: list[tuple[Row, list[Incoming]]] = []

    def write(self, batch: list[tuple[Id, Row, list[Incoming]]]) -> None:
        if not batch:
            return
        with self.store.transaction():
            if not self.classes:
                self._add_classes()
                others = {key: value for key, value in self.dataset.content.items() if key not in _LISTS}
                self.store.set_imported_keys(_merged(self.store.imported_keys(), others))
            for key, image, incoming in batch:
                self._add_image(key, image["id"])
                self._add_objects(image, incoming, may_postpone=True)

    def finish(self) -> None:
        for batch in itertools.batched(self.postponed, _POSTPONED_BATCH, strict=False):
            with self.store.transaction():
                for image, incoming in batch:
                    self._add_objects(image, incoming, may_postpone=False)

    def _add_classes(self) -> None:
        rows = {row["id"]: row for row in self.store.classes()}
        # A class is known by its name and, since it may have been renamed, by the one that it came with.
        came_as = {key: row["value"].get("category") or {} for key, row in rows.items()}
        known = {class_key(category["name"]): key for key, category in came_as.items() if category}
        known |= {class_key(row["value"]["name"]): key for key, row in reversed(rows.items())}
        change = Change(id=new_key())
        # The first classes get the keys 1 to 9, so those with objects come first.
        used = {entry["category_id"] for entry in self.dataset.annotations}
        for category_id, category in sorted(self.dataset.categories.items(), key=lambda pair: pair[0] not in used):
            name = class_key(category["name"])
            if name not in known:
                known[name] = new_key()
                shown = str(category["name"]).encode(errors="replace").decode().strip()[:200] or "?"
                change.classes.append(Write(id=known[name], value=Class(name=shown, category=category)))
            elif known[name] in rows:
                row = rows.pop(known[name])
                value = Class(**row["value"] | {"category": category | came_as[row["id"]]})
                if value.category != came_as[row["id"]]:
                    change.classes.append(Write(id=row["id"], base=row["version"], value=value))
            self.classes[category_id] = known[name]
        self.store.apply(change)
        self.names = class_names(self.store.classes())

    def _add_image(self, key: Id, image_id: int) -> None:
        entry = {name: value for name, value in self.dataset.images[key].items() if name not in _OF_THE_PHOTO}
        for name in entry.keys() & LVIS_KEYS:
            entry[name] = [self.classes[category] for category in entry[name] if category in self.classes]
        row = self.store.image(image_id)
        splits = row["splits"]
        # A photo that has been exported on one side stays there.
        if key in self.dataset.splits and not splits:
            splits = {"imported": self.dataset.splits[key]}
        self.store.update_image(image_id, imported=entry | row["imported"], splits=splits)

    def _add_objects(self, image: Row, incoming: list[Incoming], may_postpone: bool) -> None:
        file, change = self.dataset.path.name, Change(id=new_key())
        records = [one for one in self.store.object_records(image["id"]) if one["value"]["state"] != "suggested"]
        for one in incoming:
            one.item.class_id = self.classes[one.category_id]
            one.item.imported = Imported(file=file, id=one.id, fingerprint=one.fingerprint, version=change.id)
        pairs = pair_objects(incoming, records, self.names, file, self.repeated)
        new = [one for position, one in enumerate(incoming) if position not in pairs]
        paired = [(incoming[position], records[old]) for position, old in pairs.items()]
        self.repeated |= {source_of(record) for one, record in paired if one.id == exported_id(record)}
        unpaired_ids = {exported_id(record) for record in records} - {exported_id(record) for _, record in paired}
        if may_postpone and any(one.id in unpaired_ids for one in new):
            self.postponed.append((image, incoming))  # The other photos tell whether an id means the same object.
            return
        corrected = [(one, record) for one, record in paired if self._corrects(one, record)]
        self.report.known += len(pairs) - len(corrected)
        if (new or corrected) and (mark := self.store.mark(image["id"])["value"]):
            self.report.problems.append(f"{file}: {image['name']}: is marked {mark['status']}; reopen it first")
            return
        change.objects += [Write(id=new_key(), value=one.item) for one in new]
        for one, record in corrected:
            if record["version"] != record["value"]["imported"]["version"]:
                self.report.problems.append(f"{file}: annotation {one.id}: was changed here too, and stays as it is")
                continue
            one.item.extra = record["value"]["extra"] | one.item.extra
            change.objects.append(Write(id=record["id"], base=record["version"], value=one.item))
            self.report.corrected += 1
        if change.objects:
            self.store.apply(change)
        self.report.objects += len(new)

    def _corrects(self, one: Incoming, record: Row) -> bool:
        """Whether the file has a new shape or class for an imported object, and not just a coarser copy of it."""
        value, item = record["value"], one.item
        origin = value.get("imported")
        if record["deleted"] or not origin or origin["fingerprint"] == one.fingerprint:
            return False
        if value["segmentation"] and not item.segmentation:
            return False
        if label_of(value, self.names) != self.names[self.classes[one.category_id]]:
            return True
        if bool(item.segmentation) != bool(value["segmentation"]):
            return True
        overlap = overlaps([item.model_dump(include={"segmentation", "box"})], [value])[0, 0]
        return bool(overlap < (1 if origin["file"] == self.dataset.path.name else _AS_EXPORTED))


def _merged(first: Entry, second: Entry) -> Entry:
    """The keys of two files. Lists such as `licenses` are joined, and otherwise the first file's values hold."""
    merged = second | first
    for key in first.keys() & second.keys():
        if isinstance(first[key], list) and isinstance(second[key], list):
            merged[key] = first[key] + [item for item in second[key] if item not in first[key]]
        elif isinstance(first[key], dict) and isinstance(second[key], dict):
            merged[key] = second[key] | first[key]
    return merged
