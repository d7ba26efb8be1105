"""Writes what was annotated as a folder that stands alone."""

import hashlib
import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from tqdm import tqdm

from ..errors import HaistaError
from ..formats import masks, read_image, write_psob, yolo
from ..formats.atomic import write_text
from ..formats.classes import ANY_OBJECT
from ..formats.images import EXPORT_MARKER, is_plain, write_image
from ..formats.polygons import mask_polygons
from ..formats.protocol import Sample
from ..formats.psob import Entry
from ..formats.tables import csv_text
from ..inference.protocols import Segmenter
from .models import draw_mask
from .photos import Photos
from .schema import Item
from .store import Row, class_names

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


@dataclass
class Exported:
    images: int = 0
    objects: int = 0
    trials: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        trials = f", study trials: {self.trials}" if self.trials else ""
        rest = ", ".join(f"{what}: {count}" for what, count in self.left_out.items())
        return f"Exported images: {self.images}, objects: {self.objects}{trials}. Left out: {rest or 'nothing'}."


def export(
    photos: Photos,
    model: Callable[[], Segmenter],
    output: Path,
    kind: str = "psob",
    val: float = 0.0,
    unfinished: bool = False,
) -> Exported:
    """Writes the images that are done, with their objects, and the study's trials.

    Args:
        model: gives the model for masks that are still pending, such as those drawn without a server.
        output: a new or empty folder. It appears only when it is complete.
        kind: psob, coco or yolo.
        val: the share of the images that goes into a validation split.
        unfinished: also take images in progress.
    """
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise HaistaError(f"{output}: is there already; export to a new folder")
    report, store = Exported(), photos.store
    rows = photos.listing()
    with store.transaction():
        wanted = ("done", "in progress") if unfinished else ("done",)
        report.left_out.update(f"images {row['status']}" for row in rows if row["status"] not in wanted)
        objects = {row["id"]: store.objects(row["id"]) for row in rows if row["status"] in wanted}
        names, trials = class_names(store.classes()), store.trials()
    if not objects and not trials:
        remedy = "mark some as done" + ("" if unfinished else ", or also take those in progress (--all)")
        raise HaistaError(f"{photos.folder}: no image is done; {remedy}")

    # By a hash of the name, so that most images stay on their side as the set grows.
    chosen = sorted((row for row in rows if row["id"] in objects), key=lambda row: _hash(row["name"]))
    if val and len(chosen) < 2:
        raise HaistaError(f"{photos.folder}: a split needs two images or more; finish another, or export without one")
    held_out = {row["id"] for row in chosen[: min(max(1, round(val * len(chosen))), len(chosen) - 1) if val else 0]}
    output.resolve().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.resolve().parent, prefix=".export") as scratch:
        writer = _Writer(Path(scratch, "export"), kind, list(names.values()), report)
        for row in tqdm(sorted(chosen, key=lambda row: row["name"]), "Exporting", unit=" images", delay=2):
            items = [entry["value"] for entry in objects[row["id"]] if entry["value"]["state"] != "suggested"]
            labels = [names.get(item["class_id"]) or item["proposed"] or ANY_OBJECT[0]["name"] for item in items]
            try:
                finish_masks(items, photos, model)
                writer.add(photos, row, "val" if row["id"] in held_out else "train", items, labels)
            except HaistaError as error:
                report.errors.append(str(error))
                report.left_out["images that cannot be read"] += 1
        writer.finish(split=bool(val))
        if trials:
            report.trials = len(trials)
            write_text(writer.folder / "study.json", json.dumps({"version": 1, "trials": trials}))
            cells = ([trial[key] for key in _STUDY_COLUMNS] for trial in trials)
            write_text(writer.folder / "study.csv", csv_text([_STUDY_COLUMNS, *cells]))
        if output.exists():
            output.rmdir()
        writer.folder.rename(output)
    return report


def finish_masks(items: list[Row], photos: Photos, model: Callable[[], Segmenter]) -> None:
    """Draws the masks that are still pending, in place."""
    for item in (item for item in items if item["pending"]):
        outcome = draw_mask(model(), photos.pixels(item["image_id"]), Item(**item).unfinished_drawing())
        item.update(outcome.model_dump(exclude={"proposed"}))


class _Writer:
    def __init__(self, folder: Path, kind: str, classes: list[str], report: Exported) -> None:
        self.folder, self.kind, self.report = folder, kind, report
        self.classes = {name: number for number, name in enumerate(dict.fromkeys(classes))}
        self.splits: dict[str, Entry] = {name: {"images": [], "annotations": []} for name in ("train", "val")}
        self._stems: set[str] = set()
        write_text(folder / EXPORT_MARKER, "")

    def add(self, photos: Photos, row: Row, split: str, items: list[Row], labels: list[str]) -> None:
        height, width = size = photos.checked_size(row["id"])
        name = self._copy(photos.path(row["id"]), row["name"], split)
        self.splits[split]["images"].append({"id": row["id"], "file_name": name, "height": height, "width": width})
        self.report.images += 1
        lines = []
        for item, label in zip(items, labels, strict=True):
            number = self.classes.setdefault(label, len(self.classes))
            area, box = masks.area_and_box(item["segmentation"], size) if item["segmentation"] else (0, [])
            if not area and not (self.kind == "psob" and item["strokes"]):
                self.report.left_out["objects without a mask"] += 1
                continue
            if self.kind == "yolo" and item["iscrowd"]:
                self.report.left_out["crowds"] += 1
                continue
            self.report.objects += 1
            if self.kind == "yolo":
                lines.append({"category_id": number, "segmentation": item["segmentation"]})
                continue
            entry = {"id": self.report.objects, "image_id": row["id"], "category_id": number + 1}
            entry |= {"iscrowd": int(item["iscrowd"])} | ({"area": area, "bbox": box} if area else {})
            self.splits[split]["annotations"].append(self._fields(item, size, bool(area)) | entry)
        if self.kind == "yolo":
            classes = {number: (number, label) for label, number in self.classes.items()}
            yolo.write_sample(self.folder, Sample(f"images/{split}/{name}", size, lines, classes))

    def finish(self, split: bool) -> None:
        if self.kind == "yolo":
            categories = [{"id": number, "name": name} for name, number in self.classes.items()]
            yolo.write_index(self.folder, {"train": {"categories": categories}})
            return
        categories = [{"id": number + 1, "name": name} for name, number in self.classes.items()]
        files = self.splits if split else {"annotations": self.splits["train"]}
        for name, content in files.items():
            write_psob(self.folder / f"{name}.json", content | {"categories": categories})

    def _fields(self, item: Row, size: tuple[int, int], has_mask: bool) -> Entry:
        if self.kind == "coco" and not item["iscrowd"]:
            polygons = mask_polygons(masks.decode_patch(item["segmentation"], size))
            return item["extra"] | {"segmentation": [polygon.ravel().tolist() for polygon in polygons]}
        fields = {"segmentation": item["segmentation"]} if has_mask else {}
        if self.kind == "psob":
            changed = item["edits"] or (item["origin"] and len(item["strokes"]) > item["base_strokes"])
            fields["mask_source"] = "edited" if changed else item["origin"] or "model"
            fields["strokes"] = [_present(stroke) for stroke in item["strokes"]]
            fields |= _present({key: item[key] for key in ("score", "interaction_time", "annotator")})
        return item["extra"] | fields

    def _copy(self, source: Path, name: str, split: str) -> str:
        """Copies a photo, or converts one that other programs would read differently. Returns its new name."""
        plain, path = is_plain(source), PurePosixPath(name.replace("\\", "_"))
        stem = str(path.with_suffix(""))
        # YOLO finds labels by the stem, and some disks ignore case.
        while stem.lower() in self._stems:
            stem += "_"
        self._stems.add(stem.lower())
        name = stem + (path.suffix if plain else ".png")
        target = self.folder / "images" / (split if self.kind == "yolo" else "") / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if plain:
            shutil.copyfile(source, target)
        else:
            write_image(target, read_image(source), durable=False)
        return name


def _present(entry: Entry) -> Entry:
    return {key: value for key, value in entry.items() if value is not None}


def _hash(name: str) -> bytes:
    return hashlib.sha256(name.encode()).digest()
