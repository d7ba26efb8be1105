"""Finer training masks from SAM 2.1. COCO's polygons cut corners and fill gaps, and a model learns to do the same."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..formats import masks, read_image, require_photos
from ..formats.sketch import can_sketch, seeded
from ..strokes.regions import depth, iou, without_specks
from ..structures import Patch, mask_box
from ..structures.dataset import AnnotationFile, Entry, Id
from .sam import Sam

_SMALLEST = 32**2  # pixels. On smaller objects SAM's coarse grid is no better than a polygon.
_SPECK = 24  # pixels
_AGREEMENT = 0.7  # IoU with the polygon. Below it, SAM has found another object.


def sharpen_file(
    file: AnnotationFile, folder: Path, sam: Sam, keep: float = 1.0, found: float = 1.0, probes: int = 6
) -> Entry:
    """The file's content with SAM's masks added.

    Args:
        keep: the share of the sharpened masks that also stay as they were.
        found: the share to add of the other things that SAM finds.
        probes: at how many points of a photo to search for those.
    """
    paths = require_photos(file, folder)
    other = {"id": _next_id(file.categories), "name": "found by SAM"}
    annotations: list[Entry] = []
    key = _next_id(entry["id"] for entry in file.annotations)
    for image_id, entries in tqdm(file.by_image().items(), "Sharpening", unit=" images"):
        size, rng = file.size(image_id), seeded(0, image_id)
        sam.encode(read_image(paths[image_id], size))
        known, made = [], []
        for entry in entries:
            sharp = None
            if can_sketch(entry) and not entry.get("strokes"):
                mask = masks.decode(masks.usable(entry["segmentation"]), size)
                if mask.sum() >= _SMALLEST:
                    known.append(mask)
                    sharp = sharpen(sam, mask, rng)
            if sharp is not None:
                made.append((sharp, entry["category_id"]))
            if sharp is None or seeded(0, entry["id"]).random() >= 1 - keep:
                annotations.append(entry)
        others = enumerate(discover(sam, known, probes, rng))
        made += [(mask, other["id"]) for number, mask in others if seeded(0, image_id, number).random() < found]
        for mask, category in made:
            ids = {"id": key, "image_id": image_id, "category_id": category, "iscrowd": 0}
            annotations.append(ids | masks.model_fields(Patch(mask), size))
            key += 1
    return file.content | {"annotations": annotations, "categories": [*file.content["categories"], other]}


def _next_id(ids: Iterable[Id]) -> int:
    return max((key for key in ids if isinstance(key, int)), default=0) + 1


def sharpen(sam: Sam, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """SAM's version of an H×W mask on the image that it has encoded, if it sees the same object."""
    inside = depth(mask)
    deep = np.argwhere(inside >= inside.max() / 2)[:, ::-1] + 0.5
    logits, _ = sam.decode(np.array(mask_box(mask)), rng.choice(deep, 2), several=True)
    near = depth(~mask, border=False) <= max(4, 0.06 * np.sqrt(mask.sum()))
    best = max(logits > 0, key=lambda candidate: iou(candidate, mask))
    if iou(best, mask) < _AGREEMENT or (best & ~near).sum() > 0.03 * best.sum():
        return None
    return without_specks(best, _SPECK)


def discover(sam: Sam, known: Sequence[np.ndarray], probes: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Masks of things and parts that are not among the known ones, and whose edges SAM is sure of."""
    found: list[np.ndarray] = []
    for point in rng.uniform(0.1, 0.9, (probes, 1, 2)) * sam.size[::-1]:
        for logits, score in zip(*sam.decode(points=point, several=True), strict=True):
            mask = logits > 0
            stable = (logits > 1).sum() > 0.9 * (logits > -1).sum()
            sure = score > 0.8 and stable and _SMALLEST / 2 < mask.sum() < mask.size / 2
            if sure and all(iou(mask, other) < _AGREEMENT for other in [*known, *found]):
                found.append(without_specks(mask, _SPECK))
    return found
