"""Adds simulated strokes to annotations, repeatably."""

import zlib
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from tqdm import tqdm

from ..errors import HaistaError
from ..strokes import Style, simulate_strokes
from ..strokes.gestures import GESTURES
from ..structures import Sketch
from ..structures.dataset import LVIS_KEYS, AnnotationFile, Entry, Id
from . import masks
from .provenance import traced_fields


def seeded(seed: int, *keys: Id) -> np.random.Generator:
    """A generator that depends on the seed and the ids alone, not on an entry's position in its file."""
    return np.random.default_rng([seed, *(zlib.crc32(str(key).encode()) for key in keys)])


def can_sketch(annotation: Entry) -> bool:
    """Whether this is one object with a mask."""
    return not annotation.get("iscrowd") and bool(masks.usable(annotation.get("segmentation")))


def simulate_annotation(annotation: Entry, size: tuple[int, int], style: Style, seed: int) -> list[Entry]:
    """Strokes for one annotation on an image of (H, W), as a PSOB file stores them."""
    outline = masks.outline(masks.usable(annotation["segmentation"]), size)
    strokes = simulate_strokes(outline, size, style, seeded(seed, annotation["id"]))
    return [{"points": stroke.round(2).ravel().tolist(), "source": "simulated"} for stroke in strokes]


def simulate_gesture(annotation: Entry, size: tuple[int, int], gesture: str, seed: int) -> list[Entry]:
    """The same for one of GESTURES."""
    mask = masks.decode(masks.usable(annotation["segmentation"]), size)
    sketch = GESTURES[gesture](mask, seeded(seed, annotation["id"], gesture)) if mask.any() else Sketch()
    return [
        {"points": stroke.round(2).ravel().tolist(), "kind": kind, "source": "simulated"}
        for kind, stroke in sketch.items()
    ]


def find_categories(file: AnnotationFile, wanted: Sequence[str]) -> set[Id]:
    """The ids of categories given by name or by id."""
    ids = set()
    for item in wanted:
        found = [key for key, category in file.categories.items() if str(category["name"]) == item]
        found = found or [key for key in file.categories if str(key) == item]
        if not found:
            raise HaistaError(f"{file.path}: has no category {item!r}; give a name or an id from the file")
        ids.update(found)
    return ids


def commonest_categories(file: AnnotationFile, count: int) -> set[Id]:
    """The ids of the categories that appear in most images."""
    pairs = dict.fromkeys((entry["category_id"], entry["image_id"]) for entry in file.annotations if can_sketch(entry))
    return {key for key, _ in Counter(key for key, _ in pairs).most_common(count)}


def keep_categories(file: AnnotationFile, ids: Collection[Id]) -> AnnotationFile:
    """The file with only these categories, their objects, and the images that show them."""
    annotations = [entry for entry in file.annotations if entry["category_id"] in ids]
    shown = {entry["image_id"] for entry in annotations}
    images = [dict(image) for key, image in file.images.items() if key in shown]
    for image in images:
        for key in image.keys() & LVIS_KEYS:
            image[key] = [category for category in image[key] if category in ids]
    categories = [category for key, category in file.categories.items() if key in ids]
    subset = {"images": images, "annotations": annotations, "categories": categories}
    return AnnotationFile(file.path, file.content | subset)


def sketch_file(
    file: AnnotationFile,
    style: Style,
    seed: int = 0,
    per_image: float | None = None,
    gestures: Sequence[str] = ("edge",),
) -> int:
    """Sketches objects in place, and returns how many. Strokes that are there stay, and count towards `per_image`.

    `per_image` is the mean number of sketched objects in images that have objects. None sketches all of them.
    """
    groups = {key: list(filter(can_sketch, group)) for key, group in file.by_image().items()}
    ranked = []
    for key, group in groups.items():
        rng = seeded(seed, "image", key)
        shuffled = [group[index] for index in rng.permutation(len(group))]
        # Every image gets its first sketch before any gets its second, and so on.
        for rank, annotation in enumerate(sorted(shuffled, key=lambda entry: not entry.get("strokes"))):
            if not annotation.get("strokes"):
                ranked.append((rank + rng.random(), annotation))
    chosen = [annotation for _, annotation in sorted(ranked, key=lambda pair: pair[0])]
    if per_image is not None:
        already = sum(map(len, groups.values())) - len(chosen)
        chosen = chosen[: max(0, round(per_image * sum(map(bool, groups.values()))) - already)]
    for annotation in tqdm(chosen, "Sketching", unit=" objects", delay=1):
        size = file.size(annotation["image_id"])
        strokes = simulate_annotation(annotation, size, style, seed) if "edge" in gestures else []
        for gesture in filter(gestures.__contains__, GESTURES):
            strokes += simulate_gesture(annotation, size, gesture, seed)
        annotation["strokes"] = strokes
        annotation.update(traced_fields(annotation))
    return sum(bool(annotation["strokes"]) for annotation in chosen)
