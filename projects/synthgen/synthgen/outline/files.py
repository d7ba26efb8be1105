"""A folder of turntable photos as the annotation files that `train_net.py` reads."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
from tqdm import tqdm

from haista_d2.errors import HaistaError
from haista_d2.formats import masks, read_image, write_psob
from haista_d2.formats.classes import ANY_OBJECT
from haista_d2.formats.images import read_header
from haista_d2.structures import Patch

from ..raw import Shot, list_shots, read_mask
from .backdrop import backdrop_mask

logger = logging.getLogger(f"haista_d2.{__name__}")


def rough_mask(shot: Shot, image: np.ndarray | None = None) -> np.ndarray:
    """The shot's own mask, which may be empty, or else one from the backdrop."""
    if shot.mask:
        return read_mask(shot.mask, read_header(shot.photo)[0] if image is None else image.shape[:2])
    return backdrop_mask(read_image(shot.photo) if image is None else image)


def write_rough_files(folder: Path, raw_dir: str, val_objects: Sequence[str] = (), val_masks_dir: str = "") -> None:
    """Writes `train.json`, and `val.json` for the objects whose names match a pattern of `val_objects`.

    `val_masks_dir` has clean masks, as `<object>/<stem>.png`, to validate against in place of the rough ones.
    """
    if not raw_dir:
        raise HaistaError("no turntable photos; set data.raw_dir=FOLDER")
    shots = list_shots(Path(raw_dir))
    held = {shot.object for shot in shots if any(fnmatchcase(shot.object, pattern) for pattern in val_objects)}
    if val_objects and not held:
        raise HaistaError(f"data.val_objects: matches no object in {raw_dir}; give names, or patterns such as 'cup*'")
    write_shots(folder / "train.json", [shot for shot in shots if shot.object not in held])
    (folder / "val.json").unlink(missing_ok=True)
    val = [shot for shot in shots if shot.object in held]
    if val_masks_dir:
        val = [replace(shot, mask=Path(val_masks_dir, f"{shot.key}.png")) for shot in val]
    if val:
        write_shots(folder / "val.json", val)


def write_shots(path: Path, shots: Sequence[Shot]) -> None:
    """One annotation for each photo that can be read and whose mask is not empty."""
    images: list[dict[str, object]] = []
    annotations, problem = [], "all masks are empty"
    for shot in tqdm(shots, "Reading rough masks", unit=" photos", delay=1):
        try:
            mask = rough_mask(shot)
            read_image(shot.photo, preview=64)
        except HaistaError as error:
            problem = str(error)
            logger.warning(problem)
            continue
        if mask.any():
            key, size = len(images) + 1, mask.shape[:2]
            images.append({"id": key, "file_name": str(shot.photo.absolute()), "height": size[0], "width": size[1]})
            shape = masks.encode_patch(Patch(mask).trimmed(), size)
            annotations.append({"id": key, "image_id": key, "category_id": 1, "segmentation": shape})
    if not images:
        raise HaistaError(f"no photo to learn from ({problem}); give masks that show the objects, or none at all")
    write_psob(path, {"images": images, "annotations": annotations, "categories": ANY_OBJECT})
