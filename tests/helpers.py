"""Small data and small models for the tests."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from haista_d2.cli import main

ROOT = Path(__file__).resolve().parents[1]

# A run of a few steps takes about a second.
TINY = [
    "data.train_size=64",
    "data.test_size=64",
    "data.test_max_size=96",
    "dataloader.train.total_batch_size=2",
    "dataloader.train.num_workers=0",
    "dataloader.evaluator.pictures=1",
    "model.roi_heads.batch_size_per_image=8",
    "model.proposal_generator.post_nms_topk=[20,10]",
    "train.init_checkpoint=",
    "train.log_period=1",
]


def shared(relative):
    path = ROOT.parent / "shared" / "data" / relative
    if not path.exists():
        pytest.skip(f"the public data ({relative}) is not beside this checkout")
    return path


def rectangle(x0, y0, x1, y1):
    return [x0, y0, x1, y0, x1, y1, x0, y1]


def ring(flat):
    return np.array(flat, float).reshape(-1, 2)


def random_polygon(rng, centre=(100, 100), radius=80):
    """A simple polygon of 8 to 40 points."""
    count = rng.integers(8, 40)
    angles = (np.arange(count) + rng.uniform(0, 0.8, count)) / count * 2 * np.pi
    radii = radius * (0.65 + 0.25 * np.sin(rng.integers(2, 6) * angles + rng.uniform(0, 6)) + 0.1 * rng.random(count))
    return np.stack([np.cos(angles), np.sin(angles)], axis=1) * radii[:, None] + centre


def box_object(number, image_id, category_id, x0, y0, x1, y1, **more):
    ids = {"id": number, "image_id": image_id, "category_id": category_id}
    shape = {"segmentation": [rectangle(x0, y0, x1, y1)], "bbox": [x0, y0, x1 - x0, y1 - y0]}
    return ids | shape | {"area": (x1 - x0) * (y1 - y0), "iscrowd": 0} | more


def small_file(images=4):
    """COCO content: images of 80×60, each with a cat and a dog."""
    content = {
        "info": {},
        "images": [{"id": n, "file_name": f"{n}.png", "width": 80, "height": 60} for n in range(1, images + 1)],
        "categories": [{"id": 3, "name": "cat"}, {"id": 17, "name": "dog"}],
        "annotations": [],
    }
    for n in range(1, images + 1):
        content["annotations"] += [
            box_object(2 * n - 1, n, 3, 4 + n, 6, 34, 30 + n),
            box_object(2 * n, n, 17, 44, 20 + n, 70 + n, 54),
        ]
    return content


def as_lvis_v1(content):
    """The same content in LVIS v1's layout: no file names or iscrowd, and photos from two folders."""
    for image in content["images"]:
        folder = "train2017" if image["id"] % 2 else "val2017"
        image["coco_url"] = f"http://images.cocodataset.org/{folder}/{image.pop('file_name')}"
        image.update(neg_category_ids=[], not_exhaustive_category_ids=[])
    for category, frequency in zip(content["categories"], "rf", strict=False):
        category.update(frequency=frequency, synset=f"{category['name']}.n.01")
    for annotation in content["annotations"]:
        del annotation["iscrowd"]
    return content


def save(folder, content, name="data.json"):
    """Writes the file, and under `folder` a noisy picture for each of its images."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    for image in content["images"]:
        path = folder / (image.get("file_name") or "/".join(image["coco_url"].split("/")[-2:]))
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (image["height"], image["width"], 3), np.uint8)).save(path)
    return dump(folder / name, content)


def dump(path, content):
    path.write_text(json.dumps(content))
    return path


def data_overrides(path):
    return [f"data.{split}_{key}" for split in ("train", "val") for key in (f"json={path}", f"images={path.parent}")]


def train_arguments(path, run, *overrides, flags=(), config="haista/r18_fpn_cpu"):
    data = data_overrides(path) if path else []
    return ["train", "--config-file", str(config), *flags, *TINY, *data, f"train.output_dir={run}", *overrides]


def train(*arguments, **options):
    """Runs `haista train` in this process, and returns its exit status."""
    return main(train_arguments(*arguments, **options))


def metrics(run):
    return [json.loads(line) for line in (run / "metrics.json").read_text().splitlines()]


def checkpoint(run, name="model_final.pth"):
    return torch.load(run / name, weights_only=True)


def same_weights(first, second):
    first, second = checkpoint(first)["model"], checkpoint(second)["model"]
    return first.keys() == second.keys() and all(torch.equal(first[key], second[key]) for key in first)
