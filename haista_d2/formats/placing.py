"""The photos of an export: copied, and put where their format wants them under names of their own."""

import os
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tqdm import tqdm

from ..errors import HaistaError
from ..structures.dataset import AnnotationFile, Id, image_name
from .images import is_image_name, is_plain, read_header, require_size
from .matching import ORIGINAL_NAME
from .names import file_key, without_suffix
from .photos import copy_photo, photo_digest
from .protocol import Format

_THREADS = 4  # Each holds a decoded photo.


@dataclass
class Copy:
    """A photo in the export, before it has its name."""

    path: Path
    digest: str  # of the source


def copy_photos(dataset: AnnotationFile, paths: Mapping[Id, Path], folder: Path) -> tuple[dict[Id, Copy], list[str]]:
    """And why the other images have none."""

    def copy(number: int, key: Id) -> Copy | str:
        if key not in paths:
            return f"{image_name(dataset.images[key])}: is not among the photos; name their folder with --images"
        try:
            require_size(paths[key], read_header(paths[key])[0], dataset.size(key))
            is_converted = not is_plain(paths[key])
            target = folder / f".{number}{'.png' if is_converted else paths[key].suffix}"
            copy_photo(paths[key], target)
        except HaistaError as error:
            return str(error)
        return Copy(target, photo_digest(paths[key]))

    pool = ThreadPoolExecutor(_THREADS)
    try:
        outcomes = pool.map(copy, range(len(dataset.images)), dataset.images)
        progress = tqdm(outcomes, "Copying photos", len(dataset.images), unit=" images", delay=2)
        by_id = dict(zip(dataset.images, progress, strict=True))
    finally:
        pool.shutdown(cancel_futures=True)
    copies = {key: outcome for key, outcome in by_id.items() if isinstance(outcome, Copy)}
    return copies, [outcome for outcome in by_id.values() if isinstance(outcome, str)]


def placed(
    dataset: AnnotationFile,
    paths: Mapping[Id, Path],
    copies: dict[Id, Copy],
    splits: dict[Id, str],
    writer: Format,
    folder: Path,
) -> AnnotationFile:
    """Moves the copies to their places. Returns the data set of those photos, under the names that they have there."""
    names = _free_names(dataset, paths, copies, writer)
    images, photos = [], {}
    for key, copy in copies.items():
        photos[key] = folder / writer.photo_path(splits.get(key, ""), names[key])
        photos[key].parent.mkdir(parents=True, exist_ok=True)
        copy.path.rename(photos[key])
        given = image_name(dataset.images[key])
        renamed = {ORIGINAL_NAME: given} if names[key] != given and _is_relative(given) else {}
        images.append(renamed | dataset.images[key] | {"file_name": names[key]})
    annotations = [entry for entry in dataset.annotations if entry["image_id"] in copies]
    return AnnotationFile(folder, dataset.content | {"images": images, "annotations": annotations}, photos=photos)


def _free_names(
    dataset: AnnotationFile, paths: Mapping[Id, Path], copies: dict[Id, Copy], writer: Format
) -> dict[Id, str]:
    """A photo keeps its name where it can. Label files and Datumaro go by the stem, and some disks ignore case."""
    given = {key: image_name(dataset.images[key]) for key in copies}
    unnamed = {
        key: paths[key].parent.resolve() / paths[key].name for key, name in given.items() if not _is_relative(name)
    }
    common = os.path.commonpath([path.parent for path in unnamed.values()] or [Path()])
    wanted = {}
    for key, copy in copies.items():
        name = unnamed[key].relative_to(common).as_posix() if key in unnamed else given[key]
        wanted[key] = _portable(name, copy.path.suffix)

    def claim(name: str) -> str:
        path = writer.photo_path("", name)
        return file_key(path if writer.is_exact else without_suffix(path))

    # A new name is never the former name of another photo, which an import would take it for.
    former = {file_key(str(dataset.images[key].get(ORIGINAL_NAME) or name)): key for key, name in given.items()}
    names, taken = {}, set()
    for key in sorted(copies, key=lambda key: wanted[key] != given[key]):
        name = wanted[key]
        while claim(name) in taken or (name != given[key] and former.get(file_key(name), key) != key):
            name = f"{without_suffix(name)}_{PurePosixPath(name).suffix}"
        taken.add(claim(name))
        names[key] = name
    return names


def _is_relative(name: str) -> bool:
    """Whether the name is a path below some folder, and no URL, drive or way up."""
    return not re.match(r"/|\w+:/", name) and ".." not in name.split("/") and bool(name.strip("./"))


def _portable(name: str, suffix: str) -> str:
    """The name with that suffix, as every system takes it, and as no listing passes it over."""
    parts = [
        re.sub(r'^\.|^__(?=MACOSX)|[\x00-\x1f<>:"|?*]', "_", part) for part in name.split("/") if part not in ("", ".")
    ]
    name = "/".join(parts)
    if not name.lower().endswith(suffix.lower()):
        name = (without_suffix(name) if is_image_name(parts[-1]) else name) + suffix
    return name if is_image_name(name) else f"{without_suffix(name)}_{suffix}"
