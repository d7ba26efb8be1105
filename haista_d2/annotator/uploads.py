"""Files that come from the page: photos, and folders with annotations."""

import itertools
import shutil
import threading
import unicodedata
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..errors import HaistaError
from ..formats import FORMATS, photo_digest, read_image
from ..formats.atomic import atomic_write, partial_path
from ..formats.images import EXPORT_MARKER, is_image_name
from ..formats.png import mask_files
from ..formats.source import Source
from ..inference.inputs import checked_image
from ..structures.dataset import AnnotationFile, Id
from .database import DATABASE
from .importing import Importer, read_for
from .locating import Locator
from .photos import Photos
from .store import NotFoundError, Row

_UNPRINTABLE = ("Cc", "Cs", "Zl", "Zp")  # Unicode's categories of controls, surrogates and line breaks


@dataclass
class Dropped:
    images: list[Row] = field(default_factory=list)  # the photos that came, as they are listed
    imported: bool = False
    notes: list[str] = field(default_factory=list)


def scratch_folder(folder: Path, stack: ExitStack) -> Path:
    """A private, hidden folder in the project's. It goes with the stack or, after a kill, at the next start."""
    scratch = stack.enter_context(partial_path(folder / "haista"))
    scratch.mkdir(0o700)
    return scratch


def relative_name(name: str) -> str:
    """The path below a folder at which a file of that name belongs. Hidden parts of it, such as "..", are dropped."""
    parts = [part for part in name.replace("\\", "/").split("/") if part and not part.startswith(".")]
    if not parts or any(sign in '<>:"|?*' or unicodedata.category(sign) in _UNPRINTABLE for sign in name):
        raise HaistaError(f"{name}: is not a file name that every system takes; rename the file")
    # SQLite adds suffixes to the name, and disks may ignore case, and dots at the end.
    if any(part.casefold().startswith(DATABASE) for part in parts[:-1]):
        raise HaistaError(f"{name}: the database needs that folder's name; rename the folder")
    return "/".join(parts)


class Uploads:
    """A drop's files wait in a scratch folder until all have come, because only then is it clear what each one is."""

    def __init__(self, photos: Photos) -> None:
        self.photos, self.folder = photos, photos.folder
        self._drops: dict[str, tuple[ExitStack, Path]] = {}
        self._receiving, self._placing = threading.Lock(), threading.Lock()

    def close(self) -> None:
        for stack, _ in self._drops.values():
            stack.close()

    def add_photo(self, name: str, content: bytes) -> Row:
        """Returns the image as it is listed."""
        name = relative_name(name)
        if not is_image_name(Path(name).name):
            raise HaistaError(f"{name}: is not the name of a photo; add JPEG, PNG, TIFF, WebP or HEIC files")
        with ExitStack() as stack:
            source = scratch_folder(self.folder, stack) / f"upload{Path(name).suffix}"
            with atomic_write(source) as file:
                file.write(content)
            return self.take(source, name)

    def receive(self, drop: str, name: str, content: bytes) -> None:
        with self._receiving:
            if drop not in self._drops:
                self._drops[drop] = (stack := ExitStack()), scratch_folder(self.folder, stack)
        with atomic_write(self._drops[drop][1] / relative_name(name)) as file:
            file.write(content)

    def finish(self, drop: str) -> Dropped:
        """Adds the drop's photos to the folder, and imports its annotations."""
        if not (waiting := self._drops.pop(drop, None)):
            raise NotFoundError("no file of this drop has arrived; drop the files again")
        stack, scratch = waiting
        with stack:
            result = _Drop(self, scratch).run()
        result.notes = [note.replace(f"{scratch}/", "").replace(str(scratch), "the files") for note in result.notes]
        return result

    def take(self, source: Path, name: str) -> Row:
        """Moves a photo in, under a name that is free, unless that very file is there already."""
        try:
            checked_image(read_image(source))
        except HaistaError as error:
            raise HaistaError(str(error).replace(str(source), name)) from None
        wanted, digest = self.folder / name, photo_digest(source)
        if not wanted.parent.resolve().is_relative_to(self.folder):
            raise HaistaError(f"{name}: a link leads out of the folder there; rename the file's folder")
        if any((self.folder / parent / EXPORT_MARKER).exists() for parent in Path(name).parents[:-1]):
            raise HaistaError(f"{name}: that folder holds an export here; rename the file's folder")
        stem = wanted.stem.encode()[:200].decode(errors="ignore")
        with self._placing:
            for number in itertools.count(1):
                path = wanted.with_stem(stem if number == 1 else f"{stem} ({number})")
                name = path.relative_to(self.folder).as_posix()
                if self.photos.catalogue.digest(name) == digest:
                    break
                if not path.exists(follow_symlinks=False) and not self._is_awaited(name, digest):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(source, path)
                    break
            return self.photos.listed(self.photos.catalogue.register(name))

    def _is_awaited(self, name: str, digest: str) -> bool:
        """Whether the name is that of another photo, which has work on it and may be put back."""
        rows = [row for row in self.photos.store.images(name=name) if row["file"] != "dropped"]
        digests = {row["digest"] or digest for row in rows if row["status"] != "untouched"}
        return bool(digests) and digest not in digests


class _Drop:
    def __init__(self, uploads: Uploads, scratch: Path) -> None:
        self.uploads, self.photos, self.scratch, self.result = uploads, uploads.photos, scratch, Dropped()
        self.names: dict[Path, str] = {}  # each photo's name in the project

    def run(self) -> Dropped:
        source = Source(self.scratch)
        labels = mask_files(source)
        images = [self.scratch / name for name in source.files if is_image_name(Path(name).name) and name not in labels]
        datasets = self._datasets() if len(images) < len(source.files) else []
        for dataset in datasets:
            self._recognise_photos(dataset, set(images))
        for path in images:
            if path not in self.names:
                self._add(path)
        for dataset in datasets:
            self._import(dataset)
        return self.result

    def _datasets(self) -> list[AnnotationFile]:
        """The drop as one data set or, failing that, each of its JSON files as one."""
        folders = [self.scratch]
        while len(inner := list(folders[-1].iterdir())) == 1 and inner[0].is_dir():
            folders += inner
        sources = [Source(folder) for folder in reversed(folders)]
        known = (source for source in sources if any(format.recognises(source) for format in FORMATS.values()))
        try:
            source = next(known, sources[0])
            files = [source.folder / name for name in source.ending(".json")]
            # A file says more of where it is from than the drop's folder does.
            is_loose = source.path == self.scratch and len(files) == 1 and not source.ending(".txt", ".xml")
            return [read_for(self.photos, files[0] if is_loose else source.path)]
        except HaistaError as error:
            files = [self.scratch / name for name in Source(self.scratch).ending(".json")]
            if len(files) < 2:
                self.result.notes.append(str(error))
                return []
        datasets = []
        for file in files:
            try:
                datasets.append(read_for(self.photos, file))
            except HaistaError as error:
                self.result.notes.append(str(error))
        return datasets

    def _recognise_photos(self, dataset: AnnotationFile, dropped: set[Path]) -> None:
        """An export's photos lack their metadata, so those that the project has are known by their pixels."""
        dataset.photos = {key: path.resolve() for key, path in dataset.photos.items()}
        dataset.path = self.photos.folder / dataset.path.relative_to(self.scratch)
        for key, name in Locator(self.photos, dataset).names.items():
            if (own := dataset.photos.get(key)) in dropped and _same_pixels(own, self.photos.folder / name):
                self.names[own] = name

    def _add(self, path: Path) -> None:
        name = path.relative_to(self.scratch).as_posix()
        try:
            row = self.uploads.take(path, name)
        except HaistaError as error:
            self.result.notes.append(str(error))
            return
        self.names[path] = row["name"]
        self.result.images.append(row)
        if row["name"] != name:
            self.result.notes.append(f"{name}: that name is taken, so it is now {row['name']}.")

    def _import(self, dataset: AnnotationFile) -> None:
        added: dict[Id, str] = {key: self.names[path] for key, path in dataset.photos.items() if path in self.names}
        # A photo that was refused still speaks against its namesake. Files elsewhere are none of a page's business.
        usable = {key: path for key, path in dataset.photos.items() if path.is_relative_to(self.photos.folder)}
        dataset.photos = {key: path for key, path in usable.items() if key not in added}
        importer = Importer(self.photos)
        importer.add(dataset, added)
        self.result.imported = True
        self.result.notes += [f"{dataset.path.name}: {importer.report}", *importer.report.problems]


def _same_pixels(first: Path, second: Path) -> bool:
    try:
        return photo_digest(first) == photo_digest(second) or np.array_equal(read_image(first), read_image(second))
    except (HaistaError, OSError):
        return False
