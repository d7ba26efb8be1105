"""Finds a data set's images among the project's, with the matcher of `formats`, and holds them against their photos."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from ..errors import HaistaError
from ..formats import match_photos, photo_digest, read_image
from ..formats.images import require_size
from ..structures.dataset import AnnotationFile, Id, image_name
from .photos import Photos
from .store import Row

_GLANCE = 64  # pixels a side
_RECOMPRESSED = 4  # the mean difference at a glance, of 255, that saving a photo again stays below


class Locator:
    """`added` has the names of photos that came with the data set, and have just been put in the folder."""

    def __init__(self, photos: Photos, dataset: AnnotationFile, added: Mapping[Id, str] | None = None) -> None:
        self.photos, self.dataset = photos, dataset
        self._ids = {row["name"]: row["id"] for row in photos.listing() if row["file"] != "missing"}
        self._certain = {key: name for key, path in dataset.photos.items() if (name := self._own_name(path))}
        self._certain |= added or {}
        taken = set(self._certain.values())
        matched = match_photos(dataset, self._ids, photos.folder)
        self.names = {key: name for key, name in matched.items() if name not in taken} | self._certain

    def image(self, key: Id) -> Row:
        """The project's image. Refuses one that is missing, has changed, or is not the data set's own photo."""
        own = None if key in self._certain else self.dataset.photos.get(key)
        digest = photo_digest(own) if own else None
        row = self.photos.present(self._ids[self.names[key]]) if self.names.get(key) in self._ids else None
        if digest and not (row and row["digest"] == digest):
            renamed = self.photos.store.images(digest=digest, file="present")
            row = self.photos.present(renamed[0]["id"]) if len(renamed) == 1 else row
        if not row:
            name = image_name(self.dataset.images[key])
            raise HaistaError(f"{name}: is not in the folder, or not just once; put it there, or give its path")
        require_size(row["name"], (row["height"], row["width"]), self.dataset.size(key))
        if own and row["digest"] != digest and not _look_alike(own, self.photos.folder / row["name"]):
            raise HaistaError(f"{row['name']}: is another photo than {own}, which was annotated; add that one")
        return row

    def _own_name(self, path: Path) -> str | None:
        path = path.parent.resolve() / path.name
        name = path.relative_to(self.photos.folder).as_posix() if path.is_relative_to(self.photos.folder) else None
        return name if name in self._ids else None


def _look_alike(*paths: Path) -> bool:
    images = (Image.fromarray(read_image(path, preview=4 * _GLANCE)) for path in paths)
    first, second = (np.asarray(image.resize((_GLANCE, _GLANCE), Image.Resampling.BOX), float) for image in images)
    return bool(np.abs(first - second).mean() < _RECOMPRESSED)
