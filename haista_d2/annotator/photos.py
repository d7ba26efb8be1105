"""The folder's photos. The page and the model get the same pixels, because both get them from here."""

import io
import itertools
import shutil
import tempfile
import threading
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ..errors import HaistaError
from ..formats import read_image
from ..formats.atomic import atomic_write
from ..formats.images import is_image_name, list_images, read_header, require_size
from ..inference.inputs import checked_image
from .store import NotFoundError, Row, Store

TILE = 1024  # pixels
_THUMBNAIL = 96
# In the public domain or under CC0, as scikit-image documents.
_SAMPLES = ("astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg", "coins.png")


class Photos:
    def __init__(self, folder: Path, store: Store) -> None:
        self.folder, self.store = folder.resolve(), store
        self._broken: dict[int, str] = {}
        self._decoded = lru_cache(2)(self._decode)
        self._decoding, self._adding = threading.Lock(), threading.Lock()

    def listing(self) -> list[Row]:
        """Looks through the folder. Images that are gone stay listed, as broken, if any work was done on them."""
        # A name that is not valid in the system's encoding can be neither stored nor sent.
        names = [name for name in list_images(self.folder) if name.encode(errors="replace").decode() == name]
        self.store.add_images(names)
        present = set(names)
        rows = [row for row in self.store.images() if row["name"] in present or row["status"] != "untouched"]
        for row in rows:
            row["error"] = self._broken.get(row["id"]) if row["name"] in present else "the file is not in the folder"
        return sorted(rows, key=lambda row: row["name"])

    def path(self, image_id: int) -> Path:
        name = self.store.image(image_id)["name"]
        path = (self.folder / name).resolve()
        if not path.is_relative_to(self.folder):
            raise HaistaError(f"{name}: is a link to a file outside the folder; copy the file in")
        if not path.is_file():
            raise HaistaError(f"{name}: is not in the folder; put it back")
        return path

    def size(self, image_id: int) -> tuple[int, int]:
        """The (H, W) that the image's objects refer to."""
        row = self.store.image(image_id)
        if row["height"] is None:
            return self.checked_size(image_id)
        return row["height"], row["width"]

    def checked_size(self, image_id: int) -> tuple[int, int]:
        """The file's own (H, W). Refuses a file that was resized or turned after it was annotated."""
        row, path = self.store.image(image_id), self.path(image_id)
        size = read_header(path)[0]
        if size != (row["height"], row["width"]):
            if row["height"] and self.store.objects(image_id):
                require_size(row["name"], size, (row["height"], row["width"]))
            self.store.set_size(image_id, size)
        return size

    def pixels(self, image_id: int) -> np.ndarray:
        """H×W×3 uint8 RGB. An image that cannot be read is marked as broken until it can."""
        try:
            with self._decoding:
                pixels = self._decoded(image_id, self.stamp(image_id))
        except HaistaError as error:
            self._broken[image_id] = str(error)
            raise
        self._broken.pop(image_id, None)
        return pixels

    def stamp(self, image_id: int) -> str:
        """Changes when the file does."""
        stat = self.path(image_id).stat()
        return f"{stat.st_mtime_ns:x}-{stat.st_size:x}"

    def tile(self, image_id: int, level: int, column: int, row: int) -> bytes:
        """A square of TILE × 2^level pixels of the image, shrunk to TILE, as a PNG, which loses nothing."""
        side = TILE << level
        part = self.pixels(image_id)[row * side : (row + 1) * side, column * side : (column + 1) * side]
        if not part.size:
            raise NotFoundError(f"image {image_id} has no tile {column}, {row} at level {level}")
        part = cv2.resize(part, [-(-length >> level) for length in part.shape[1::-1]], interpolation=cv2.INTER_AREA)
        return cv2.imencode(".png", cv2.cvtColor(part, cv2.COLOR_RGB2BGR))[1].tobytes()

    def thumbnail(self, image_id: int) -> bytes:
        try:
            image = Image.fromarray(read_image(self.path(image_id), preview=_THUMBNAIL))
        except HaistaError as error:
            self._broken[image_id] = str(error)
            raise
        image.thumbnail((_THUMBNAIL, _THUMBNAIL))
        image.save(buffer := io.BytesIO(), "JPEG", quality=85)
        return buffer.getvalue()

    def add(self, name: str, content: bytes) -> str:
        """Saves an upload under a name that is free, unless that very file is there already. Returns the name."""
        given = self.place(name)
        if not is_image_name(given.name):
            raise HaistaError(f"{name}: is not the name of a photo; add JPEG, PNG, TIFF, WebP or HEIC files")
        with tempfile.TemporaryDirectory() as scratch:
            (trial := Path(scratch, f"upload{given.suffix}")).write_bytes(content)
            try:
                checked_image(read_image(trial))
            except HaistaError as error:
                raise HaistaError(str(error).replace(str(trial), given.name)) from None
        stem = given.stem.encode()[:200].decode(errors="ignore")
        with self._adding:
            taken = {self.folder / row["name"] for row in self.store.images() if row["status"] != "untouched"}
            for number in itertools.count(1):
                path = given.with_name(f"{stem}{given.suffix}" if number == 1 else f"{stem} ({number}){given.suffix}")
                if path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content:
                    break
                if not path.exists() and not path.is_symlink() and path not in taken:
                    with atomic_write(path) as file:
                        file.write(content)
                    break
        return path.relative_to(self.folder).as_posix()

    def place(self, name: str) -> Path:
        """Where in the folder a file of that relative path belongs. Hidden parts of it, such as "..", are dropped."""
        parts = [part for part in name.replace("\\", "/").split("/") if part and not part.startswith(".")]
        path = self.folder.joinpath(*parts)
        if not parts or not name.isprintable() or set(name) & set('<>:"|?*'):
            raise HaistaError(f"{name}: is not a file name that every system takes; rename the file")
        if not path.parent.resolve().is_relative_to(self.folder):
            raise HaistaError(f"{name}: a link leads out of the folder there; rename the file's folder")
        return path

    def _decode(self, image_id: int, stamp: str) -> np.ndarray:
        return checked_image(read_image(self.path(image_id), self.checked_size(image_id)))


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
