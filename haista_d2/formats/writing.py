"""Lays out a data set, with its photos, as a folder that stands alone."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..errors import HaistaError
from ..structures.dataset import AnnotationFile, Entry, Id
from . import masks
from .atomic import atomic_folder, write_text
from .extras import EXTRAS, write_extras
from .images import EXPORT_MARKER
from .names import SPLITS
from .placing import Copy, copy_photos, placed
from .protocol import Format, Sample, Size, numbered_classes
from .source import Source
from .splitting import split_photos
from .table import FORMATS, WRITTEN, named_format
from .validation import has_box


@dataclass
class Written:
    images: int = 0
    objects: int = 0  # that the format's own files hold
    splits: dict[Id, str] = field(default_factory=dict)  # of each image, if there is a split
    left_out: Counter[str] = field(default_factory=Counter)  # what the format's own files lack, and how many
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # one for each photo that is not in the export

    def __str__(self) -> str:
        sides = Counter(self.splits.values())
        split = f" ({', '.join(f'{sides[side]} {side}' for side in SPLITS if sides[side])})" if sides else ""
        rest = ", ".join(f"{what}: {count}" for what, count in self.left_out.items())
        return " ".join(
            [f"images: {self.images}{split}, objects: {self.objects}. Left out: {rest or 'nothing'}.", *self.notes]
        )


def write_dataset(
    dataset: AnnotationFile,
    image_paths: Mapping[Id, Path],
    folder: str | Path,
    format: str = "psob",
    val: float | None = None,
    *,
    files: Mapping[str, str] | None = None,
    overwrite: bool = False,
) -> Written:
    """Writes a folder, which appears only when it is complete. The data set is not changed.

    Args:
        dataset: as a reader or `validated` gives it. The images in its `splits` stay on their side.
        image_paths: each image's photo. One that is missing, unreadable or of another size is left out, as an error.
        folder: a new or empty one, or with `overwrite` an earlier export.
        format: a name in `WRITTEN`.
        val: the share of the other photos that validate. By default none do, but for YOLO a fifth.
        files: the names and texts of further files.
    """
    folder, written = Path(folder), Written()
    writer = named_format(format, WRITTEN)
    if val is not None and not 0 <= val < 1:
        raise HaistaError(f"--val: {val} is no share; give a number from 0 to below 1, such as 0.2")
    require_free(folder, overwrite, *image_paths.values())
    writer = _fitting(writer, dataset, written)

    with atomic_folder(folder, overwrite) as partial:
        write_text(partial / EXPORT_MARKER, "")
        copies, written.errors = copy_photos(dataset, image_paths, partial)
        written.images = len(copies)
        written.left_out.update("images that cannot be read" for _ in written.errors)
        if dataset.images and not copies and not files:
            raise HaistaError(written.errors[0])
        written.splits = _splits(dataset, copies, writer.val if val is None else val)
        if writer.val:
            _keep_copies_together(written, copies)
        if val and "val" not in written.splits.values():
            raise HaistaError(f"{dataset.path}: a split needs two images or more; add another, or export without one")
        if writer.val and "val" not in written.splits.values():
            written.notes.append("No photo validates, and Ultralytics needs some: put them in images/val.")

        whole = placed(dataset, image_paths, copies, written.splits, writer, partial)
        # A split that nobody asked for is not handed on to the next format.
        whole.splits = written.splits if val or dataset.splits else {}
        if "masks" not in writer.holds:
            whole.content["annotations"] = _as_boxes(whole, written)
        omitted = _write_labels(partial, whole, writer, written)
        if copies and not writer.is_exact and write_extras(partial, whole, writer.read(Source(partial)), omitted):
            written.notes.append(f"{EXTRAS} keeps what this format has no place for.")
        for name, text in (files or {}).items():
            write_text(partial / name, text)
    return written


def require_free(folder: Path, overwrite: bool, *inputs: Path) -> None:
    """Refuses a folder with anything in it, unless it is an export that may be replaced and holds no input."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / EXPORT_MARKER).is_file():
        raise HaistaError(f"{folder}: is there already, and is no export; name a new folder")
    if not overwrite:
        raise HaistaError(f"{folder}: is there already; name a new folder, or replace it with --overwrite")
    resolved = folder.resolve()
    if any(path.resolve().is_relative_to(resolved) for path in inputs) or any(folder.rglob("*.sqlite")):
        raise HaistaError(f"{folder}: holds the input or an annotator's work, which would be lost; name a new folder")


def _fitting(writer: Format, dataset: AnnotationFile, written: Written) -> Format:
    """The format, or the one that stands in for it where no object has a mask."""
    if "boxes" in writer.holds or any(masks.usable(entry.get("segmentation")) for entry in dataset.annotations):
        return writer
    if not any(map(has_box, dataset.annotations)):
        return writer
    if not writer.for_boxes:
        raise HaistaError(f"{dataset.path}: has boxes alone, and this format masks; make those with `haista segment`")
    written.notes.append("No object has a mask, so the labels are boxes.")
    return FORMATS[writer.for_boxes]


def _splits(dataset: AnnotationFile, copies: dict[Id, Copy], val: float) -> dict[Id, str]:
    if not val and not dataset.splits:
        return {}
    return split_photos({key: copy.digest for key, copy in copies.items()}, val, dataset.splits)


def _keep_copies_together(written: Written, copies: dict[Id, Copy]) -> None:
    """The input's own split can have one photo on both sides."""
    training = {copies[key].digest for key, split in written.splits.items() if split == "train"}
    if leaked := [key for key, split in written.splits.items() if split == "val" and copies[key].digest in training]:
        written.splits |= dict.fromkeys(leaked, "train")
        written.notes.append(f"Validation photos that are copies of training photos, and train too: {len(leaked)}.")


def _as_boxes(dataset: AnnotationFile, written: Written) -> list[Entry]:
    annotations = []
    for entry in dataset.annotations:
        if mask := masks.usable(entry.get("segmentation")):
            written.left_out["masks"] += 1
            box = _mask_box(mask, dataset.size(entry["image_id"]))
            entry = entry | {"segmentation": [], "bbox": box, "area": box[2] * box[3]}
            entry.pop("mask_source", None)
            entry.pop("strokes", None)  # Without their mask they would outrank the box, even if they only corrected it.
        annotations.append(entry)
    return annotations


def _mask_box(mask: masks.Segmentation, size: Size) -> list[float]:
    if isinstance(mask, dict):
        return masks.area_and_box(mask, size)[1]
    points = np.concatenate(mask).reshape(-1, 2).clip(0, size[::-1])
    return [*points.min(axis=0).tolist(), *np.ptp(points, axis=0).round(6).tolist()]


def _write_labels(folder: Path, dataset: AnnotationFile, writer: Format, written: Written) -> set[Id]:
    """Returns the ids of the annotations that the format has no place for."""
    omitted = {}
    for entry in dataset.annotations:
        if reason := _no_place(entry, dataset.size(entry["image_id"]), writer):
            omitted[entry["id"]] = reason
    written.left_out.update(omitted.values())
    held = [entry for entry in dataset.annotations if entry["id"] not in omitted]
    written.objects = len(held)

    categories = dataset.content["categories"] if writer.has_ids else _classes(dataset)
    if writer.write_sample:
        classes, notes = numbered_classes(categories), Counter[str]()
        groups = AnnotationFile(folder, dataset.content | {"annotations": held}).by_image()
        for key, annotations in tqdm(groups.items(), "Writing labels", unit=" images", delay=2):
            photo = dataset.photos[key].relative_to(folder).as_posix()
            writer.write_sample(folder, Sample(photo, dataset.size(key), annotations, classes, notes))
        written.notes += [f"{what.capitalize()}: {count}." for what, count in notes.items()]
    contents = {}
    for split in [side for side in SPLITS if side in written.splits.values()] or [""]:
        images = [image for key, image in dataset.images.items() if written.splits.get(key, "") == split]
        annotations = [entry for entry in held if written.splits.get(entry["image_id"], "") == split]
        parts = {"images": images, "categories": categories, "annotations": _with_progress(annotations)}
        contents[split] = dataset.content | parts
    writer.write_index(folder, contents)
    return set(omitted)


def _classes(dataset: AnnotationFile) -> list[Entry]:
    """Roboflow lists the project as category 0. Under a real class's name it would be that class a second time."""
    others = [category for key, category in dataset.categories.items() if key != 0]
    is_repeated = 0 in dataset.categories and any(one["name"] == dataset.categories[0]["name"] for one in others)
    if is_repeated and all(entry["category_id"] != 0 for entry in dataset.annotations):
        return others
    return dataset.content["categories"]


def _with_progress(annotations: list[Entry]) -> Iterator[Entry]:
    """The bar starts with the first one that is asked for."""
    yield from tqdm(annotations, "Writing objects", unit=" objects", delay=2)


def _no_place(entry: Entry, size: Size, writer: Format) -> str | None:
    """What the object is, in the plural, if the format cannot hold it."""
    if writer.is_exact:
        return None
    if entry.get("iscrowd") and "crowds" not in writer.holds:
        return "crowds"
    if mask := masks.usable(entry.get("segmentation")):
        return None if masks.area_and_box(mask, size)[0] else "objects without a mask"
    return None if has_box(entry) and "boxes" in writer.holds else "objects without a mask"
