"""Turntable photos, videos and rough masks, in the layouts that rigs write."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from haista_d2.errors import HaistaError, some
from haista_d2.formats.images import is_image_name, list_images, read_levels
from haista_d2.formats.photos import photo_digest
from haista_d2.formats.video import is_video_name

POOL_INDEX = "pool.json"
_BITMAPS = (".pbm", ".pgm")
_LABELS = 8  # A picture with no more values than this is exact. One with more has soft edges or JPEG's noise.
_MARKED = re.compile(r"[_.-]mask$", re.IGNORECASE)


@dataclass(frozen=True)
class Shot:
    """One view of one object."""

    object: str
    photo: Path
    mask: Path | None

    @property
    def key(self) -> str:
        return f"{self.object}/{self.photo.stem}"

    @cached_property
    def digest(self) -> str:
        return file_digest(self.photo)


def file_digest(path: Path) -> str:
    return photo_digest(path)[:16]


def object_folders(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise HaistaError(f"{folder}: is not a folder; name one that holds a folder for each object")
    found = (path for path in folder.iterdir() if path.is_dir() and not path.name.startswith((".", "__MACOSX")))
    return sorted(path for path in found if not (path / POOL_INDEX).exists())


@dataclass(frozen=True)
class Shoot:
    """What a folder with a folder for each object holds."""

    folder: Path
    shots: list[Shot]
    videos: list[Path]


def read_shoot(raw: Path, with_masks: bool = True) -> Shoot:
    """The photos of `<object>/images/` or `<object>/`, each with its mask, and the videos of `<object>/`."""
    folders = object_folders(raw)
    if any(folder.name.lower() == "images" for folder in folders):
        raise HaistaError(f"{raw}: holds one object's images; name the folder above, with a folder for each object")
    shots, videos = [], []
    for folder in folders:
        own = _object_shots(folder)
        shots += own if with_masks else [Shot(shot.object, shot.photo, None) for shot in own]
        videos += _object_videos(folder, own)
    if not shots and not videos:
        raise HaistaError(f"{raw}: holds no photos or videos; put them in {raw / 'OBJECT'}")
    return Shoot(raw, shots, videos)


def list_shots(raw: Path, with_masks: bool = True) -> list[Shot]:
    """A shoot's photos, where its videos are of no use."""
    if not (shots := read_shoot(raw, with_masks).shots):
        raise HaistaError(f"{raw}: holds only videos, which only `synthgen pool` reads; give a folder of photos")
    return shots


def _object_videos(folder: Path, shots: Sequence[Shot]) -> list[Path]:
    # A video with a photo's name is the moment around it, as in Apple's Live Photos.
    stems = {shot.photo.stem for shot in shots}
    videos = (path for path in folder.iterdir() if is_video_name(path.name) and path.is_file())
    return sorted(path for path in videos if path.stem not in stems)


def _object_shots(folder: Path) -> list[Shot]:
    inner = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}
    masks = {stem: paths[0] for stem, paths in _by_stem(inner.get("masks") or inner.get("mask")).items()}
    groups, photos = _by_stem(inner.get("images", folder)), {}
    # Where masks are PNG files beside photos of another kind, a lone PNG is the mask of a photo that was deleted.
    pairs = [[path.suffix.lower() == ".png" for path in paths] for paths in groups.values() if len(paths) > 1]
    png_masks = [True, False] in pairs
    for stem, paths in groups.items():
        if _is_mask(paths[0]) or (png_masks and paths[0].suffix.lower() == ".png"):
            masks.setdefault(stem, paths.pop(0))
        if len(paths) > 1:
            raise HaistaError(f"{folder}: {some([path.name for path in paths])} share a name; rename all but one")
        if paths:
            photos[stem] = paths[0]
    if not photos and (elsewhere := list_images(folder)):
        raise HaistaError(f"{folder}: has no photo of its own, only such as {elsewhere[0]}; move them to images/")
    if masks and not masks.keys() & photos.keys():
        raise HaistaError(f"{folder}: no mask is named after a photo; name the mask of x.jpg x.png or x_mask.png")
    return [Shot(folder.name, path, masks.get(stem)) for stem, path in sorted(photos.items())]


def _is_mask(path: Path) -> bool:
    return path.suffix.lower() in _BITMAPS or bool(_MARKED.search(path.stem))


def _by_stem(folder: Path | None) -> dict[str, list[Path]]:
    """A folder's pictures, the likeliest mask first in each group."""
    groups = defaultdict(list)
    for path in sorted(folder.iterdir()) if folder else []:
        is_bitmap = path.suffix.lower() in _BITMAPS and not path.name.startswith(".")
        if path.is_file() and (is_bitmap or is_image_name(path.name)):
            groups[_MARKED.sub("", path.stem).lower()].append(path)
    for paths in groups.values():
        paths.sort(key=lambda path: (not _is_mask(path), path.suffix.lower() != ".png"))
    return groups


def read_mask(path: Path, size: tuple[int, int]) -> np.ndarray:
    """The bool mask of a photo of (H, W). The backdrop is the value that holds most of the picture's border."""
    levels = read_levels(path).astype(np.float32)
    stretch = levels.shape[0] * size[1] / (levels.shape[1] * size[0])
    if abs(stretch - 1) > 0.02:
        raise HaistaError(
            f"{path}: is {levels.shape[1]}×{levels.shape[0]} and its photo {size[1]}×{size[0]}; "
            "give a mask of the photo's shape, turned as the photo is displayed"
        )
    sides = np.concatenate([levels[0], levels[-1], levels[:, 0], levels[:, -1]])
    # In a tight crop the object can hold most of the sides, but seldom the corners.
    corners = np.repeat(levels[[0, -1]][:, [0, -1]], len(sides) // 4)
    backdrop = np.quantile(np.append(sides, corners), 0.5, method="lower")
    contrast = np.abs(levels - backdrop)
    mask = contrast > 0
    if len(np.unique(levels[mask])) > _LABELS:
        mask = contrast > contrast.max() / 2
        if (contrast[mask] < 0.9 * contrast.max()).mean() > 0.8:
            raise HaistaError(f"{path}: has so many shades that it is no mask; rename it or take it out")
    return mask if mask.shape == size else cv2.resize(mask * np.uint8(255), size[::-1]) > 127
