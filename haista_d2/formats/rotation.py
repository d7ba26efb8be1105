"""Annotations from tools that ignore a photo's EXIF rotation, or that give its size before that rotation."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..errors import HaistaError
from ..structures.dataset import AnnotationFile, Entry, Id
from . import masks
from .images import read_orientation
from .protocol import Size

# For each EXIF orientation: whether stored x and y are mirrored, and whether they then change places.
_TURNS = {
    2: (True, False, False),
    3: (True, True, False),
    4: (False, True, False),
    5: (False, False, True),
    6: (False, True, True),
    7: (True, True, True),
    8: (True, False, True),
}


def to_displayed(dataset: AnnotationFile, photos: Mapping[Id, Path], are_stored: bool) -> None:
    """Makes the entries of turned photos whose stored size they give refer to the photo as displayed, in place.

    Args:
        are_stored: the coordinates are those of the stored pixels. Otherwise only the size is.
    """
    groups = dataset.by_image()
    for key, photo in photos.items():
        try:
            stored, orientation = read_orientation(photo)
        except HaistaError:
            continue  # Whoever reads the photo next names it.
        if orientation not in _TURNS or dataset.size(key) != stored:
            continue
        swaps = _TURNS[orientation][2]
        for annotation in groups[key]:
            if are_stored:
                annotation.update(_turned(annotation, stored, *_TURNS[orientation]))
            elif swaps and stored[0] != stored[1] and isinstance(annotation.get("segmentation"), dict):
                raise HaistaError(
                    f"{dataset.path}: annotation {annotation['id']} has a mask of the stored size of {photo.name}, "
                    "so it is not as displayed; use --coordinates stored"
                )
        if swaps:
            dataset.images[key].update(height=stored[1], width=stored[0])


def _turned(annotation: Entry, size: Size, mirrors_x: bool, mirrors_y: bool, swaps: bool) -> Entry:
    """The fields that hold coordinates."""

    def points(flat: list[float]) -> np.ndarray:
        given = np.reshape(flat, (-1, 2))
        mirrored = np.where([mirrors_x, mirrors_y], size[::-1] - given, given).round(6)
        return mirrored[:, ::-1] if swaps else mirrored

    fields: Entry = {}
    if isinstance(shape := annotation.get("segmentation"), dict) and shape:
        mask = masks.decode(shape, size)[:: -1 if mirrors_y else 1, :: -1 if mirrors_x else 1]
        fields["segmentation"] = masks.encode(mask.T if swaps else mask)
    elif shape:
        fields["segmentation"] = [points(polygon).ravel().tolist() for polygon in shape]
    if box := annotation.get("bbox"):
        corners = points([box[0], box[1], box[0] + box[2], box[1] + box[3]])
        fields["bbox"] = [*corners.min(axis=0).tolist(), *np.ptp(corners, axis=0).round(6).tolist()]
    with suppress(TypeError, ValueError):  # No reader checks key points.
        keypoints = np.array(annotation.get("keypoints"), float).reshape(-1, 3)
        labelled = keypoints[:, 2] > 0
        keypoints[labelled, :2] = points(keypoints[labelled, :2].ravel().tolist())
        fields["keypoints"] = [value for x, y, state in keypoints.tolist() for value in (x, y, int(state))]
    if strokes := annotation.get("strokes"):
        fields["strokes"] = [stroke | {"points": points(stroke["points"]).ravel().tolist()} for stroke in strokes]
    return fields
