"""Puts what was annotated together as a data set, and has `formats` write it."""

import itertools
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from tqdm import tqdm

from ..analysis.trials import is_complete, sittings
from ..errors import HaistaError, some
from ..formats import WRITTEN, Written, class_key, write_dataset
from ..formats.table import named_format
from ..formats.tables import csv_text
from ..formats.writing import require_free
from ..structures.dataset import LVIS_KEYS, AnnotationFile, Entry, Id, id_order
from .catalogue import PROBLEMS
from .entries import to_entry
from .models import Models, finish_mask
from .pairing import exported_id
from .photos import Photos
from .store import Row, Store, class_names, label_of, merged_classes
from .suggestions import unmatched

_STUDY_COLUMNS = (
    "participant",
    "reference",
    "image",
    "object",
    "condition",
    "size",
    "area",
    "interaction_time",
    "sketching_time",
    "iou",
)


def export(
    photos: Photos,
    models: Models,
    output: Path,
    format: str = "psob",
    val: float | None = None,
    unfinished: bool = False,
    overwrite: bool = False,
) -> Written:
    """Writes the images that are done, with their objects, and the study's trials.

    Args:
        models: for masks that are still pending, such as those drawn without a server.
        output, format, val, overwrite: as for `write_dataset`.
        unfinished: also take images in progress.
    """
    writer = named_format(format, WRITTEN)
    share = writer.val if val is None else val
    require_free(output, overwrite, photos.folder)
    store, report = photos.store, Written()
    chosen = _chosen(photos, ("done", "in progress") if unfinished else ("done",), report)
    records = {}
    for row in tqdm(chosen, "Collecting", unit=" images", delay=2):
        if (finished := _finished(photos, row, models, report)) is not None:
            records[row["id"]] = finished
    trials = store.trials()
    if not records and not trials:
        remedy = "mark some as done" + ("" if unfinished else ", or also take those in progress (--all)")
        raise HaistaError(next(iter(report.errors + report.notes), f"{photos.folder}: no image is done; {remedy}"))

    images = [store.image(image_id) for image_id in records]
    wanted = [image["imported"].get("id", image["id"]) for image in images]
    ids = _unique(wanted, [image["imported"] for image in images])
    by_id = dict(zip(ids, images, strict=True))
    dataset = AnnotationFile(photos.folder, _content(store, by_id, records, report))
    dataset.splits = _earlier_splits(by_id, share)
    paths = {key: photos.folder / image["name"] for key, image in by_id.items()}
    written = write_dataset(dataset, paths, output, format, val, files=_study_files(trials), overwrite=overwrite)
    with store.transaction():
        for key, side in written.splits.items():
            store.update_image(by_id[key]["id"], splits=by_id[key]["splits"] | {str(share): side})

    written.left_out = report.left_out + written.left_out
    written.errors[:0] = report.errors
    written.notes += report.notes + _notes(chosen, records, trials)
    return written


def _chosen(photos: Photos, statuses: Sequence[str], report: Written) -> list[Row]:
    """The images with one of these statuses whose files are the ones that were annotated."""
    chosen, missing = [], []
    for row in photos.listing():
        if row["file"] == "missing":
            missing += [row["name"]] if row["status"] in statuses else []
        elif row["status"] not in statuses:
            report.left_out[f"images {row['status']}"] += 1
        elif row["file"] == "changed":
            report.left_out["images that have changed"] += 1
            report.errors.append(f"{row['name']}: {PROBLEMS['changed']}")
        else:
            chosen.append(row)
    if missing:
        report.notes.append(f"Annotated photos that are not in the folder: {some(missing)}.")
    return chosen


def _finished(photos: Photos, row: Row, models: Models, report: Written) -> list[Row] | None:
    """The records of an image's objects, with all their masks. None if its photo cannot be read."""
    records = [record for record in photos.store.object_records(row["id"]) if not record["deleted"]]
    for record in records:
        if record["value"]["pending"] == "strokes":
            models(record["model"])  # Without its model there is no export, rather than one that lacks images.
    try:
        photos.present(row["id"])
        return [record | {"value": finish_mask(record, photos, models)} for record in records]
    except HaistaError as error:
        report.errors.append(str(error))
        report.left_out["images that cannot be read"] += 1
        return None


def _content(store: Store, images: dict[Id, Row], records: dict[int, list[Row]], report: Written) -> Entry:
    """COCO's content for these images, which are given by their ids in the export."""
    classes = store.classes()
    names = class_names(classes)
    objects = [(key, record) for key, image in images.items() for record in records[image["id"]] if _counts(record)]
    categories = _categories(classes, (label_of(record["value"], names) for _, record in objects))
    ids = _unique([exported_id(record) for _, record in objects], [one["value"].get("imported") for _, one in objects])

    annotations, shown = [], set()
    for object_id, (key, record) in zip(ids, objects, strict=True):
        entry = to_entry(record["value"], (images[key]["height"], images[key]["width"]))
        if entry is None:
            report.left_out["objects without a mask"] += 1
            continue
        category_id = categories[class_key(label_of(record["value"], names))]["id"]
        annotations.append(entry | {"id": object_id, "image_id": key, "category_id": category_id})
        shown.add((key, category_id))

    entries = []
    for key, image in images.items():
        entry = image["imported"] | {"id": key, "file_name": image["name"]}
        entry |= {"height": image["height"], "width": image["width"]}
        for name in entry.keys() & LVIS_KEYS:
            listed = (categories[class_key(names[class_id])]["id"] for class_id in entry[name] if class_id in names)
            # A class that someone has drawn since is no longer absent.
            entry[name] = [one for one in dict.fromkeys(listed) if name != LVIS_KEYS[0] or (key, one) not in shown]
        entries.append(entry)
    in_order = sorted(categories.values(), key=lambda category: id_order(category["id"]))
    lists = {"images": entries, "annotations": annotations, "categories": in_order}
    return store.imported_keys() | lists


def _categories(classes: list[Row], labels: Iterable[str]) -> dict[str, Entry]:
    """A category for each class and for each other label, by its `class_key`."""
    categories: dict[str, Entry] = {}
    values = {row["id"]: row["value"] for row in classes}
    for key in merged_classes(classes).values():
        value = values[key]
        came_as = value.get("category") or {}
        # Its own spelling stays, unless it was renamed.
        renamed = class_key(came_as.get("name", ""))[:200] != class_key(value["name"])
        categories.setdefault(class_key(value["name"]), came_as | ({"name": value["name"]} if renamed else {}))
    for label in labels:
        categories.setdefault(class_key(label), {"name": label})
    wanted = [category.get("id") for category in categories.values()]
    ids = _unique(wanted, [key is not None for key in wanted])
    return {name: categories[name] | {"id": key} for key, name in zip(ids, categories, strict=True)}


def _unique(wanted: Sequence[Id | None], imported: Sequence[object]) -> list[Id]:
    """The wanted ids, with new numbers in place of those that are None or taken. Imported ones choose first."""
    fresh = itertools.count(1 + max((key for key in wanted if isinstance(key, int)), default=0))
    owners: dict[Id | None, int] = {}
    for position in sorted(range(len(wanted)), key=lambda position: not imported[position]):
        owners.setdefault(wanted[position], position)
    return [key if key is not None and owners[key] == position else next(fresh) for position, key in enumerate(wanted)]


def _earlier_splits(images: dict[Id, Row], val: float) -> dict[Id, str]:
    """The side that each image had in the last export with this share, or else in the file that it came from."""
    if not val:
        return {}
    sides = {key: image["splits"].get(str(val)) or image["splits"].get("imported") for key, image in images.items()}
    if None not in sides.values() and not {"train", "val"} <= set(sides.values()):
        return {}  # One side would be empty.
    return {key: side for key, side in sides.items() if side}


def _counts(record: Row) -> bool:
    return record["value"]["state"] != "suggested"


def _notes(chosen: list[Row], records: dict[int, list[Row]], trials: list[Row]) -> list[str]:
    counts = Counter({"Study trials": len(trials)})
    for row in chosen:
        values = [record["value"] for record in records.get(row["id"], [])]
        suggested = [value for value in values if value["state"] == "suggested"]
        if unmatched(suggested, [value for value in values if value["state"] != "suggested"]):
            counts["Images with open suggestions, which are no objects"] += 1
    return [f"{what}: {count}." for what, count in counts.items() if count]


def _study_files(trials: list[Row]) -> dict[str, str]:
    if not trials:
        return {}
    rows = []
    for sitting in sittings(trials):
        finished = int(is_complete(sitting))
        rows += [[*(trial[key] for key in _STUDY_COLUMNS), finished] for trial in sitting]
    return {
        "study.json": json.dumps({"version": 1, "trials": trials}),
        "study.csv": csv_text([(*_STUDY_COLUMNS, "finished"), *rows]),
    }
