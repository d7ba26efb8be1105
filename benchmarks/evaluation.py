"""From a file and predictions to mask and box AP, beside Detectron2's COCO and LVIS evaluators, on generated data."""

import argparse
import copy
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.data import MetadataCatalog
from detectron2.evaluation import COCOEvaluator, DatasetEvaluator, LVISEvaluator
from detectron2.utils.file_io import PathManager
from tqdm import trange

from haista_d2.evaluation import build_evaluator
from haista_d2.formats import masks, write_psob
from timing import compare, header

SIZE = (480, 640)
OBJECTS, DETECTIONS = 7, 35  # an image


def shape(centre: np.ndarray, radius: float, lobes: np.ndarray, rng: np.random.Generator) -> list[list[float]]:
    angles = np.arange(24) * np.pi / 12
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    radii = radius * (lobes * rng.uniform(0.95, 1, 24))
    points = centre + radii[:, None] * directions
    return [points.round(2).ravel().tolist()]


def generate(count: int, classes: int, lvis: bool) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """A file's content, and predictions as an evaluator holds them after `process`."""
    rng = np.random.default_rng(0)
    images, annotations, predictions = [], [], []
    for image_id in trange(1, count + 1, desc="Generating", leave=False):
        labels = rng.choice(rng.integers(classes, size=3), OBJECTS).tolist()
        image = {"id": image_id, "file_name": f"{image_id}.jpg", "height": SIZE[0], "width": SIZE[1]}
        absent = sorted(set(rng.integers(1, classes + 1, 8).tolist()) - {label + 1 for label in labels})
        images.append(image | ({"neg_category_ids": absent, "not_exhaustive_category_ids": []} if lvis else {}))
        found = []
        for label in labels:
            centre, radius = rng.uniform(80, 400, 2), 8 * 12 ** rng.random()
            # From round to star-like, for every level of curvature.
            lobes = 1 - rng.uniform(0, 0.6) * np.sin(rng.integers(1, 7) * np.arange(24) * np.pi / 24) ** 2
            polygon = shape(centre, radius, lobes, rng)
            area, box = masks.area_and_box(polygon, SIZE)
            ids = {"id": len(annotations) + 1, "image_id": image_id, "category_id": label + 1}
            annotations.append(ids | {"segmentation": polygon, "area": area, "bbox": box, "iscrowd": 0})
            for _ in range(DETECTIONS // OBJECTS):
                rle = masks.to_rle(shape(centre + rng.normal(0, 0.1 * radius, 2), radius, lobes, rng), SIZE)
                rle["counts"] = rle["counts"].decode()
                guess = label if rng.random() < 0.5 else int(rng.integers(classes))
                scored = {"image_id": image_id, "category_id": guess, "score": rng.random()}
                found.append(scored | {"segmentation": rle, "bbox": masks.area_and_box(rle, SIZE)[1]})
        predictions.append({"image_id": image_id, "instances": found})
    categories = [{"id": n + 1, "name": f"class {n}", "frequency": "rcf"[n % 3]} for n in range(classes)]
    return {"images": images, "annotations": annotations, "categories": categories}, predictions


def measure(name: str, stock: type[DatasetEvaluator], count: int, classes: int, folder: Path) -> None:
    content, predictions = generate(count, classes, name == "LVIS")
    write_psob(folder / f"{name}.json", content)
    MetadataCatalog.get(name).set(
        json_file=str(folder / f"{name}.json"),
        thing_classes=[category["name"] for category in content["categories"]],
        thing_dataset_id_to_contiguous_id={n + 1: n for n in range(classes)},
    )
    # Detectron2's evaluators change their predictions in place.
    copies, results = [copy.deepcopy(predictions), predictions], []

    def run(build: Callable[[str], DatasetEvaluator]) -> None:
        evaluator = build(name)
        evaluator._predictions = copies.pop()
        results.append(evaluator.evaluate())

    compare(f"{name} evaluation, {count:,} images", lambda: run(stock), lambda: run(build_evaluator), 1, warm_up=0)
    theirs, ours = results
    common = [(task, key) for task in ours for key in ours[task] if key.isalnum()]
    worst = max(abs(ours[task][key] - theirs[task][key]) for task, key in common)
    assert worst < 1e-9, f"the figures differ by {worst}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=5000)
    args = parser.parse_args()
    PathManager.set_logging(False)  # Its telemetry prints a traceback.
    np.float = float  # `lvis` does not run on current NumPy without it.
    header("s")
    with tempfile.TemporaryDirectory() as scratch:
        measure("COCO", COCOEvaluator, args.images, 80, Path(scratch))
        measure("LVIS", LVISEvaluator, args.images, 1203, Path(scratch))
