"""Opening a file the size of LVIS v1's training set, up to the first batch, beside Detectron2's LVIS loader.

The file is generated, with 100 coordinates an object. Each side runs in a process of its own. Linux only.
"""

import argparse
import itertools
import json
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from PIL import Image
from tqdm import trange

from timing import header, row

OBJECTS, CLASSES = 13, 1203  # an image, and in all


def generate(folder: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    (folder / "train2017").mkdir()
    shapes = []
    for points in rng.integers(10, 91, 1000):
        angles, radius = np.sort(rng.uniform(0, 2 * np.pi, points)), 8 * 12 ** rng.random()
        directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        polygon = (rng.uniform(100, 380, 2) + radius * directions).round(2)
        box = [*polygon.min(axis=0).tolist(), *np.ptp(polygon, axis=0).round(2).tolist()]
        shape = {"area": 3 * radius**2, "bbox": box, "segmentation": [polygon.ravel().tolist()]}
        shapes.append(json.dumps(shape).removeprefix("{"))
    images = []
    with (folder / "lvis_v1_train.json").open("w") as file:
        file.write('{"info": {}, "annotations": [')
        for number in trange(count, desc="Generating", leave=False):
            name = f"train2017/{number:012d}.jpg"
            # File systems limit the links to one file.
            if number % 10000 == 0:
                photo = folder / name
                Image.new("RGB", (640, 480)).save(photo)
            else:
                (folder / name).hardlink_to(photo)
            absent = {"neg_category_ids": rng.integers(1, CLASSES, 7).tolist(), "not_exhaustive_category_ids": []}
            images.append(
                {"id": number, "width": 640, "height": 480, "coco_url": f"http://example.org/{name}"} | absent
            )
            for key, (label, shape) in enumerate(rng.integers((CLASSES, 1000), size=(OBJECTS, 2)), number * OBJECTS):
                ids = f'"id": {key + 1}, "image_id": {number}, "category_id": {label + 1}'
                file.write(f"{', ' if key else ''}{{{ids}, {shapes[shape]}")
        categories = [{"id": key + 1, "name": f"class {key}"} for key in range(CLASSES)]
        file.write(f'], "images": {json.dumps(images)}, "categories": {json.dumps(categories)}}}')


def stock(cfg: Any, folder: Path, workers: int) -> Iterator[Any]:
    from detectron2.data import build_detection_train_loader, get_detection_dataset_dicts
    from detectron2.data.datasets import register_lvis_instances

    register_lvis_instances("lvis_v1_generated", {}, str(folder / "lvis_v1_train.json"), str(folder))
    records = get_detection_dataset_dicts("lvis_v1_generated", check_consistency=False)
    return iter(build_detection_train_loader(records, mapper=name_of, total_batch_size=100, num_workers=workers))


def ours(cfg: Any, folder: Path, workers: int) -> Iterator[Any]:
    from haista_d2.engine.build import build_loader
    from haista_d2.engine.datasets import open_data

    options = {"mapper": name_of, "total_batch_size": 100, "num_workers": workers}
    return iter(build_loader(cfg, open_data(cfg), **options))


def name_of(record: dict[str, Any]) -> dict[str, Any]:
    """In place of a mapper, so that two epochs take seconds."""
    return {key: record[key] for key in ("file_name", "width", "height")}


def measure(side: Any, folder: Path, count: int, workers: int) -> list[float]:
    """Seconds, the peak in GB, and the GB of all processes at the start and after two epochs."""
    from haista_d2 import get_config

    multiprocessing.set_start_method("fork", force=True)
    cfg = get_config("haista/r50_fpn", [f"data.train_json={folder}/lvis_v1_train.json", f"data.train_images={folder}"])

    def memory() -> float:
        return sum(one.memory_full_info().pss for one in [psutil.Process(), *psutil.Process().children()]) / 1e9

    start = time.perf_counter()
    next(batches := side(cfg, folder, workers))
    taken = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    figures = [taken, peak, memory()]
    for _ in itertools.islice(batches, 2 * count // 100):
        pass
    return [*figures, memory()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--workers", type=int, default=4)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        generate(Path(scratch), args.images)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
            sides = [fresh.submit(measure, side, Path(scratch), args.images, args.workers) for side in (stock, ours)]
    header()
    names = [
        f"Opening {args.images:,} images, s",
        "its peak, GB",
        f"with {args.workers} workers, GB",
        "two epochs on, GB",
    ]
    for name, *figures in zip(names, *(side.result() for side in sides), strict=True):
        row(name, *figures)
