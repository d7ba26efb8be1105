"""Small data and small models for the tests."""

import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools import mask as coco_mask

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


def fill(rings, size):
    """The H×W mask inside an odd number of the rings, by pycocotools."""
    parts = [coco_mask.decode(coco_mask.frPyObjects([points.ravel().tolist()], *size))[..., 0] for points in rings]
    return np.sum(parts, axis=0) % 2 == 1


def photo_of(mask, seed=0):
    """An orange object on a blue-grey ground, with some grain."""
    grain = np.random.default_rng(seed).integers(-12, 13, (*mask.shape, 1), np.int16)
    return (np.where(mask[..., None], np.int16([215, 130, 50]), np.int16([70, 100, 130])) + grain).astype(np.uint8)


def write_video(path, images, frame_rate=10):
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), frame_rate, images[0].shape[1::-1])
    for image in images:
        writer.write(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
    writer.release()
    return path


def kill_while_writing(path):
    """Leaves what a process leaves that dies in the middle of writing the file."""
    code = (
        "import os, sys; from haista_d2.formats.atomic import atomic_write\nwith atomic_write(sys.argv[1]): os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True)
    assert list(path.parent.glob(f".{path.name}*"))


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


def sketched_file(folder):
    """Saves `small_file` with photos that show its objects, and with strokes on all but the last object."""
    content = small_file()
    folder.mkdir(parents=True, exist_ok=True)
    for image in content["images"]:
        rings = [ring(entry["segmentation"][0]) for entry in content["annotations"] if entry["image_id"] == image["id"]]
        Image.fromarray(photo_of(fill(rings, (60, 80)))).save(folder / image["file_name"])
    for entry in content["annotations"][:-1]:
        corners = ring(entry["segmentation"][0])
        sides = [np.roll(corners, step, axis=0) * 0.2 + corners * 0.8 for step in (1, -1)]
        entry["strokes"] = [
            {"points": np.ravel(points).tolist()} for points in zip(sides[0], corners, sides[1], strict=True)
        ]
    return dump(folder / "data.json", content)


def api_client(photos, segmenter, **options):
    """The annotator in this process, for a client that has its token."""
    from fastapi.testclient import TestClient

    from haista_d2.annotator.server import create_app

    app = create_app(photos, segmenter, token="long-secret", **options)
    return TestClient(app, base_url="http://localhost:8765", headers={"Authorization": "Bearer long-secret"})


def stored_objects(store, image_id=1):
    return [row["value"] for row in store.objects(image_id)]


def rle_mask(rle):
    return coco_mask.decode(rle).astype(bool)


def mask_rle(mask):
    rle = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    return {"size": rle["size"], "counts": rle["counts"].decode()}
