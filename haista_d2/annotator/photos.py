"""The folder's photos. The page and the model get the same pixels, because both get them from here."""

import io
import math
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ..errors import HaistaError
from ..formats import read_image
from ..inference.inputs import checked_image
from .catalogue import PROBLEMS, Catalogue, same_size
from .store import GoneError, NotFoundError, Row, Store

TILE = 1024  # pixels
_THUMBNAIL = 96
# In the public domain or under CC0, as scikit-image documents.
_SAMPLES = ("astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg", "coins.png")


class Photos:
    def __init__(self, folder: Path, store: Store) -> None:
        self.folder, self.store = folder.resolve(), store
        self.catalogue = Catalogue(self.folder, store)
        self._broken: dict[int, str] = {}
        self._decoded = lru_cache(2)(self._decode)
        self._decoding = threading.Lock()

    def listing(self) -> list[Row]:
        """Looks through the folder. An image that is missing stays listed if any work was done on it."""
        rows = [row for row in self.catalogue.scan() if row["file"] != "dropped"]
        rows = [row for row in rows if row["file"] != "missing" or row["status"] != "untouched"]
        return sorted(map(self.listed, rows), key=lambda row: row["name"])

    def listed(self, row: Row) -> Row:
        """Turns a row of `Store.images`, in place, into what the list says of that image."""
        missing = f"{row['name']}: {PROBLEMS['missing']}" if row["file"] == "missing" else None
        error = missing or self._broken.get(row["id"])
        del row["digest"], row["bytes"], row["stamp"]
        row.update(imported=bool(row["imported"]), error=error)
        return row

    def present(self, image_id: int) -> Row:
        """The columns of an image whose file is the one that its work was done on. Refuses any other."""
        row = self.catalogue.current(image_id)
        if row["file"] != "present":
            raise _refusal(row)
        return row

    def size(self, image_id: int) -> tuple[int, int]:
        """The (H, W) that the image's objects refer to, wherever its file is by now."""
        row = self.store.image(image_id)
        if not row["height"] or (not row["digest"] and row["file"] == "present"):
            row = self.present(image_id)
        return row["height"], row["width"]

    def describe(self, image_id: int) -> Row:
        """What a page needs to show the image's file. If that has changed, also whether the old work could fit."""
        with self._noting(image_id):
            row = self.catalogue.current(image_id)
            changed = row["file"] == "changed"
            shown = self.catalogue.identity(row["name"]) if changed else self.present(image_id)
        self.pixels(image_id, shown["digest"])
        copies = [other for other in self.store.images(digest=shown["digest"]) if other["id"] != image_id]
        worked_on = [other["name"] for other in copies if other["file"] == "present" and other["status"] != "untouched"]
        return {key: shown[key] for key in ("height", "width", "digest")} | {
            "id": image_id,
            "name": row["name"],
            "changed": {"fits": same_size(row, shown)} if changed else None,
            "copy_of": next(iter(worked_on), None),
        }

    def pixels(self, image_id: int, digest: str | None = None) -> np.ndarray:
        """H×W×3 uint8 RGB, of the content that the image's work belongs to, or else of the one with this digest."""
        row = self.catalogue.current(image_id) if digest else self.present(image_id)
        if digest and self.catalogue.digest(row["name"], row) != digest:
            raise HaistaError(f"{row['name']}: has changed since it was opened; open it again")
        with self._noting(image_id), self._decoding:
            return self._decoded(row["name"], digest or row["digest"])

    def tile(self, image_id: int, level: int, column: int, row: int, digest: str | None = None) -> bytes:
        """A square of TILE × 2^level pixels of the image, shrunk to TILE, as a PNG, which loses nothing."""
        side = TILE << level
        top, left = row * side, column * side
        part = self.pixels(image_id, digest)[top : top + side, left : left + side]
        if not part.size:
            raise NotFoundError(f"image {image_id} has no tile {column}, {row} at level {level}")
        shrunk = [math.ceil(length / 2**level) for length in (part.shape[1], part.shape[0])]
        part = cv2.resize(part, shrunk, interpolation=cv2.INTER_AREA)
        return cv2.imencode(".png", cv2.cvtColor(part, cv2.COLOR_RGB2BGR))[1].tobytes()

    def path(self, image_id: int) -> Path:
        """The file that has the image's name, whatever it holds."""
        row = self.store.image(image_id)
        if row["file"] not in ("present", "changed"):
            raise _refusal(row)
        return self.catalogue.path(row["name"])

    def thumbnail(self, image_id: int) -> bytes:
        path = self.path(image_id)
        with self._noting(image_id, clears=False):
            image = Image.fromarray(read_image(path, preview=_THUMBNAIL))
        image.thumbnail((_THUMBNAIL, _THUMBNAIL))
        image.save(buffer := io.BytesIO(), "JPEG", quality=85)
        return buffer.getvalue()

    @contextmanager
    def _noting(self, image_id: int, clears: bool = True) -> Iterator[None]:
        """An image that cannot be read is listed as broken until it can."""
        try:
            yield
        except NotFoundError:
            raise
        except HaistaError as error:
            if self.store.image(image_id)["file"] in ("present", "changed"):
                self._broken[image_id] = str(error)
            raise
        if clears:
            self._broken.pop(image_id, None)

    def _decode(self, name: str, digest: str) -> np.ndarray:
        return checked_image(read_image(self.catalogue.path(name)))


def _refusal(row: Row) -> HaistaError:
    kind = HaistaError if row["file"] == "changed" else GoneError
    return kind(f"{row['name']}: {PROBLEMS[row['file']]}")


def decode_photo(content: bytes) -> np.ndarray:
    """The pixels that a file with this content would have as one of the folder's photos."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "photo")
        path.write_bytes(content)
        try:
            return checked_image(read_image(path))
        except HaistaError as error:
            raise HaistaError(str(error).replace(str(path), path.name)) from None


def sample_folder(folder: Path) -> Path:
    """Fills a folder with photos that scikit-image ships, unless it is there already."""
    spec = find_spec("skimage")
    if not spec or not spec.origin:
        raise HaistaError("the sample photos come with scikit-image; install it, or name a folder of your own")
    if not folder.exists():
        folder.mkdir()
        for name in _SAMPLES:
            shutil.copy(Path(spec.origin).with_name("data") / name, folder)
    return folder
