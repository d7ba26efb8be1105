"""Runs a predictor over whole files and folders. What goes wrong with one item is reported, and the rest goes on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..errors import HaistaError
from ..formats import find_photos, get_sketch, has_box, masks, read_image
from ..formats.images import PICTURE_SUFFIX
from ..formats.pictures import save_side_by_side
from ..structures import Result, Sketch
from ..structures.dataset import AnnotationFile, Entry, Id, image_name
from .inputs import checked_sketch
from .predictor import Predictor


@dataclass
class Outcome:
    content: Entry
    errors: list[str] = field(default_factory=list)
    masks: int = 0
    empty: list[Id] = field(default_factory=list)  # annotations at whose strokes the model found nothing


def prompt(annotation: Entry) -> Sketch:
    """What to make an annotation's mask from: its strokes, or its box if that is all it has."""
    if sketch := get_sketch(annotation):
        return sketch
    if annotation["iscrowd"] or masks.usable(annotation.get("segmentation")) or not has_box(annotation):
        return Sketch()
    corner, extent = np.reshape(annotation["bbox"], (2, 2))
    return Sketch(box=[np.array([corner, corner + extent], float)])


def segment_file(predictor: Predictor, file: AnnotationFile, folder: Path, pictures: Path | None = None) -> Outcome:
    """Gives each annotation that has a `prompt` a mask, in place."""
    outcome = Outcome(file.content, list(file.errors))
    paths = find_photos(file, folder)
    for number, (image_id, group) in enumerate(tqdm(file.by_image().items(), "Segmenting", unit=" images", delay=1), 1):
        entries, sketches = [], []
        for entry in group:
            try:
                if sketch := prompt(entry):
                    sketches.append(checked_sketch(sketch, file.size(image_id)))
                    entries.append(entry)
            except HaistaError as error:
                outcome.errors.append(f"annotation {entry['id']}: {error}")
        if not entries:
            continue
        try:
            if image_id not in paths:
                raise HaistaError(f"{image_name(file.images[image_id])} is not in {folder}; name its folder")
            image = read_image(paths[image_id], file.size(image_id))
            results = predictor.segment_all(image, sketches)
        except HaistaError as error:
            outcome.errors.append(f"image {image_id}: {error}")
            continue
        for entry, result in zip(entries, results, strict=True):
            if entry.get("strokes"):
                entry.update(_fields(result))
            elif result.patch.area:  # The box is the user's own label, and stays.
                entry.update(_fields(result), bbox=entry["bbox"])
            if result.category is not None:
                entry.update(predicted_category=result.category, predicted_bbox=_xywh(result.box))
        outcome.masks += len(entries)
        outcome.empty += [entry["id"] for entry, result in zip(entries, results, strict=True) if not result.patch.area]
        if pictures:
            names = [file.categories[entry["category_id"]]["name"] for entry in entries]
            _draw(pictures, number, paths[image_id], image, sum(sketches, Sketch()), results, names)
    return outcome


def predict_images(
    predictor: Predictor, paths: Sequence[Path], folder: Path, threshold: float, pictures: Path | None = None
) -> Outcome:
    """A COCO file of what an RGB-only model finds. Its file names are relative to `folder`."""
    images: list[Entry] = []
    annotations: list[Entry] = []
    outcome = Outcome({"images": images, "annotations": annotations, "categories": predictor.classes})
    category_ids = {entry["name"]: entry["id"] for entry in predictor.classes}
    for number, path in enumerate(tqdm(paths, "Predicting", unit=" images", delay=1), 1):
        try:
            image = read_image(path)
            results = [result for result in predictor.detect(image, threshold) if result.patch.pixels.size]
        except HaistaError as error:
            outcome.errors.append(f"image {number}: {error}")
            continue
        name = path.relative_to(folder).as_posix()
        images.append({"id": number, "file_name": name, "height": image.shape[0], "width": image.shape[1]})
        for result in results:
            ids = {"id": len(annotations) + 1, "image_id": number, "category_id": category_ids[result.category]}
            annotations.append(ids | {"iscrowd": 0} | _fields(result))
        if pictures:
            _draw(pictures, number, path, image, Sketch(), results, [result.category for result in results])
    outcome.masks = len(annotations)
    return outcome


def _fields(result: Result) -> Entry:
    return masks.model_fields(result.patch, result.size) | {"score": round(result.score, 4)}


def _xywh(box: Sequence[float]) -> list[float]:
    return [round(value, 2) for value in (box[0], box[1], box[2] - box[0], box[3] - box[1])]


def _draw(
    folder: Path,
    number: int,
    photo: Path,
    image: np.ndarray,
    sketch: Sketch,
    results: Sequence[Result],
    names: Sequence[str | None],
) -> None:
    """The number keeps photos of one name apart, and keeps a picture from replacing its own photo."""
    labels = [f"{result.category or name} {result.score:.2f}" for name, result in zip(names, results, strict=True)]
    shown = (result.patch.full(result.size) for result in results)
    save_side_by_side(folder / f"{number:04d}_{photo.stem[:60]}{PICTURE_SUFFIX}", image, sketch, shown, labels)
