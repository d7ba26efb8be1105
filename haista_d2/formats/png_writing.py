"""Writes masks as PNG files."""

import colorsys
import io
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from ..errors import HaistaError
from ..structures import Patch
from ..structures.dataset import Entry
from . import masks
from .atomic import atomic_write, write_text
from .legend import BACKGROUND, CLASS_LISTS, VOID
from .names import class_key, without_suffix
from .protocol import Sample, numbered_classes

CLASS_FOLDER, INSTANCE_FOLDER, OBJECT_FOLDER = "masks", "instances", "objects"


def write_maps(folder: Path, sample: Sample, instances: bool) -> None:
    """A pixel has one value, so where objects overlap the smaller one lies on top."""
    patches = [masks.decode_patch(masks.usable(entry["segmentation"]), sample.size) for entry in sample.annotations]
    numbers = np.zeros(sample.size, np.int32)
    for number, patch in sorted(enumerate(patches, 1), key=lambda pair: -pair[1].area):
        Patch(numbers).window(patch.box)[patch.pixels] = number
    shown = np.bincount(numbers.ravel(), minlength=len(patches) + 1)[1:]
    if covered := sum(patch.area > count for patch, count in zip(patches, shown, strict=True)):
        sample.notes["objects that a smaller one covers in the map"] += int(covered)
    values = np.array([0, *(sample.classes[entry["category_id"]][0] + 1 for entry in sample.annotations)])
    _write_map(folder / CLASS_FOLDER / f"{_stem(sample)}.png", values[numbers])
    if instances:
        _write_map(folder / INSTANCE_FOLDER / f"{_stem(sample)}.png", numbers)


def write_objects(folder: Path, sample: Sample) -> None:
    (own := folder / OBJECT_FOLDER / _stem(sample)).mkdir(parents=True, exist_ok=True)
    for number, entry in enumerate(sample.annotations, 1):
        mask = masks.decode(masks.usable(entry["segmentation"]), sample.size)
        _, name = sample.classes[entry["category_id"]]
        _write_png(own / f"{number:04d}_{class_file_name(name)}.png", Image.fromarray(mask * np.uint8(255)))


def write_index(folder: Path, splits: Mapping[str, Entry]) -> None:
    names = [class_key(name) for _, name in numbered_classes(next(iter(splits.values()))["categories"]).values()]
    text = "".join(f"{name}\n" for name in (BACKGROUND, *names))
    write_text(folder / CLASS_LISTS[0], text.encode(errors="replace").decode())


def _stem(sample: Sample) -> str:
    return without_suffix(sample.photo.removeprefix("images/"))


def class_file_name(name: str) -> str:
    """A class's name as every system takes it in a file's name."""
    return re.sub(r'[\x00-\x1f\ud800-\udfff<>:"/\\|?*]', "_", class_key(name))[:60].rstrip(". ")


def _write_map(path: Path, values: np.ndarray) -> None:
    """With a palette, or in 16-bit grey if that has too few colours."""
    if values.max() >= 2**16:
        raise HaistaError(f"{path.name}: would need values above 65,535; export it as png-objects")
    if values.max() >= VOID:
        return _write_png(path, Image.fromarray(values.astype(np.uint16)))
    image = Image.fromarray(values.astype(np.uint8))
    image.putpalette(_PALETTE)
    _write_png(path, image)


def _write_png(path: Path, image: Image.Image) -> None:
    # Through memory, because Pillow takes a short write to a full disk for success.
    image.save(buffer := io.BytesIO(), "PNG")
    with atomic_write(path, durable=False) as file:
        file.write(buffer.getbuffer())


_HUES = (colorsys.hsv_to_rgb(number * 0.618034 % 1, 0.85, 1) for number in range(255))
_PALETTE = [0, 0, 0, *(round(255 * channel) for colour in _HUES for channel in colour)]
