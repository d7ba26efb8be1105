"""The quickstart's data: overlapping shapes on cluttered backgrounds."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tqdm import trange

from ..formats import masks, write_psob
from ..formats.atomic import atomic_write
from .scene import Target, occlude

CLASSES = ("blob", "box", "star")


def generate_shapes(folder: str | Path, train: int, val: int, size: int) -> None:
    """Writes `train.json`, `val.json` and `images/`, with that many square images, the same every time."""
    for split, count, seed in (("train", train, 0), ("val", val, 1)):
        images: list[dict[str, Any]] = []
        annotations: list[dict[str, Any]] = []
        for index in trange(count, desc=f"Generating {split} images", delay=1):
            pixels, targets = _scene(size, np.random.default_rng([seed, index]))
            images.append({"id": index + 1, "file_name": f"{split}_{index:04d}.jpg", "height": size, "width": size})
            with atomic_write(Path(folder, "images", images[-1]["file_name"])) as file:
                Image.fromarray(pixels).save(file, "JPEG", quality=92)
            for target in targets:
                shape = masks.encode(target.mask)
                area, box = masks.area_and_box(shape, (size, size))
                ids = {"id": len(annotations) + 1, "image_id": index + 1, "category_id": target.label + 1}
                annotations.append(ids | {"segmentation": shape, "area": area, "bbox": box, "iscrowd": 0})
        categories = [{"id": label + 1, "name": name} for label, name in enumerate(CLASSES)]
        content = {"images": images, "annotations": annotations, "categories": categories}
        write_psob(Path(folder, f"{split}.json"), content)


def _scene(size: int, rng: np.random.Generator) -> tuple[np.ndarray, list[Target]]:
    image = _texture(size, 45, rng)
    targets: list[Target] = []
    for _ in range(rng.integers(3, 7)):
        label = int(rng.integers(len(CLASSES)))
        polygon = _shape(CLASSES[label], rng) * size * rng.uniform(0.12, 0.24) + size * rng.uniform(0.15, 0.85, 2)
        mask = masks.decode([polygon.ravel().tolist()], (size, size))
        # Every shape stays recognisable.
        if all((mask & target.mask).sum() < 0.2 * target.mask.sum() for target in targets):
            image[mask] = _texture(size, 15, rng)[mask]
            targets = [*occlude(targets, mask), Target(mask, label, [])]
    return image, targets


def _texture(size: int, contrast: float, rng: np.random.Generator) -> np.ndarray:
    patches = (rng.uniform(30, 225, 3) + rng.normal(0, contrast, (6, 6, 3))).clip(0, 255).astype(np.uint8)
    smooth = np.asarray(Image.fromarray(patches).resize((size, size), Image.Resampling.BICUBIC))
    return (smooth + rng.normal(0, 4, (size, size, 1))).clip(0, 255).astype(np.uint8)


def _shape(name: str, rng: np.random.Generator) -> np.ndarray:
    """An N×2 polygon around the origin, of radius about 1."""
    if name == "box":
        half = rng.uniform(0.5, np.pi / 4)
        angles, radii = np.array([-half, half, np.pi - half, np.pi + half]), np.ones(4)
    elif name == "star":
        angles, radii = np.arange(10) * np.pi / 5, np.tile([1.15, 0.55], 5)
    else:
        angles = np.arange(40) * np.pi / 20
        radii = 0.85 + np.sin(angles[:, None] * [2, 3] + rng.uniform(0, 7, 2)) @ rng.uniform(0, 0.1, 2)
    angles = angles + rng.uniform(0, 2 * np.pi)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1) * radii[:, None]
