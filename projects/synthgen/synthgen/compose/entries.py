"""Composites and held-back photos as the entries of a COCO file."""

from haista_d2.formats import masks
from haista_d2.formats.images import read_rgba
from haista_d2.formats.sketch import simulate_annotation
from haista_d2.strokes import PRESETS
from haista_d2.structures import Patch
from haista_d2.structures.dataset import Entry

from .compositor import Composite, Compositor

_IDS = 1000  # for each image's annotations, so that an id does not depend on the images before it


def categories(compositor: Compositor) -> list[Entry]:
    return [{"id": label, "name": name} for label, name in enumerate(compositor.classes, 1)]


def annotations(composite: Composite, image_id: int, strokes_seed: int | None = None) -> list[Entry]:
    """With exact masks as RLE, and with simulated strokes if there is a seed for them."""
    size, entries = composite.image.shape[:2], []
    rows = zip(composite.targets, composite.views, composite.visible, strict=True)
    for number, (target, view, visible) in enumerate(rows):
        entry = _entry(image_id * _IDS + number, image_id, target.label, target.mask, size)
        entries.append(entry | {"cutout": view, "visible": round(visible, 3)})
        if strokes_seed is not None:
            entries[-1]["strokes"] = simulate_annotation(entry, size, PRESETS["test"], strokes_seed)
    return entries


def held_back_photos(compositor: Compositor) -> Entry:
    """A file of the raw photos of the held-back views, with the pool's masks. Ready cut-outs have no photos."""
    images: list[Entry] = []
    entries = []
    for label, name in enumerate(compositor.classes):
        for cutout in compositor.views.cutouts["val"].get(name, []):
            if cutout.photo:
                key, (width, height) = len(images) + 1, cutout.size
                images.append({"id": key, "file_name": cutout.photo, "width": width, "height": height})
                alpha = read_rgba(compositor.views.folder / cutout.file)[..., 3]
                mask = Patch(alpha > 127, *cutout.offset).trimmed()
                source = {"cutout": cutout.key, "mask_source": "edited" if cutout.corrected else "model"}
                entries.append(_entry(key, key, label, mask, (height, width)) | source)
    return {"images": images, "annotations": entries, "categories": categories(compositor)}


def _entry(key: int, image_id: int, label: int, mask: Patch, size: tuple[int, int]) -> Entry:
    """The mask must be trimmed."""
    shape = {"segmentation": masks.encode_patch(mask, size), "area": mask.area}
    box = [mask.x, mask.y, *mask.pixels.shape[::-1]]
    return {"id": key, "image_id": image_id, "category_id": label + 1, "iscrowd": 0, "bbox": box} | shape
