"""Finds an annotation file's images among the folder's photos."""

from collections.abc import Callable

from ..errors import HaistaError
from ..formats import AnnotationFile, match_photos
from ..formats.images import require_size
from ..structures.dataset import Id, image_name
from .photos import Photos


class PhotoFinder:
    def __init__(self, photos: Photos) -> None:
        self.photos = photos
        self._images = {row["name"]: row["id"] for row in photos.listing()}

    def matcher(self, file: AnnotationFile) -> Callable[[Id], int]:
        """From an image's id in the file to its id in the folder. Refuses one that is missing or of another size."""
        paths = match_photos(file, self._images, self.photos.folder)

        def match(key: Id) -> int:
            if key not in paths:
                raise HaistaError(
                    f"{image_name(file.images[key])}: is not in the folder, or not just once; give its path"
                )
            name = paths[key]
            require_size(name, self.photos.checked_size(self._images[name]), file.size(key))
            return self._images[name]

        return match
