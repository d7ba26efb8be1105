"""The one matcher, from the name that an annotation gives to a photo.

A name and a photo's path are compared from their ends. One may have leading folders that the other lacks, because
data sets are moved. Folders that disagree are never crossed, and a name that fits several photos gets none.
"""

import itertools
import operator
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import unquote

from ..errors import HaistaError, some
from ..structures.dataset import AnnotationFile, Entry, Id, image_name
from .images import list_images
from .names import file_key, split_named, split_of_file

ORIGINAL_NAME = "original_file_name"  # a key of an image whose photo got another name in an export
Parts = tuple[str, ...]  # a path's folders and its file, each as `file_key` spells it
_GENERIC = ("images", "jpegimages")  # folders that belong to a layout, and tell no photos apart


def match_photos(dataset: AnnotationFile, names: Iterable[str], folder: Path | None = None) -> dict[Id, str]:
    """Which of these photos each image is, where that is certain. It reads nothing from the disk.

    Args:
        names: the photos' paths, with slashes, relative to `folder`.
        folder: with it, a name is also tried from the data set's own folder, and held against the folder's name.
    """
    photos = PhotoIndex(names, folder, dataset.path)
    names_now = {key: image_name(image) for key, image in dataset.images.items()}
    originals = {key: name for key, image in dataset.images.items() if (name := _original_name(image))}
    # Among an export's own photos, a former name must not find a namesake in another folder.
    exact = photos.exact(set(originals.values()))
    matched = {key: exact[name] for key, name in originals.items() if name in exact}
    for wanted in (names_now, names_now | originals) if originals else (names_now,):
        taken = set(matched.values())
        found = photos.match(wanted, dataset.splits)
        matched = {key: name for key, name in found.items() if name not in taken} | matched
    return _in_own_split(dataset, matched, folder or Path())


def _in_own_split[Photo: (str, Path)](dataset: AnnotationFile, photos: dict[Id, Photo], root: Path) -> dict[Id, Photo]:
    """Splits often repeat each other's names. A photo that several claim belongs to the one whose folder it is in."""
    claims = defaultdict(set)
    for key in dataset.splits.keys() & photos.keys():
        claims[photos[key]].add(dataset.splits[key])

    def is_foreign(key: Id, photo: Photo) -> bool:
        if len(claims.get(photo, ())) < 2:
            return False
        own = next(filter(None, map(split_named, reversed((root / photo).parent.parts))), None)
        return own in claims[photo] and own != dataset.splits.get(key)

    return {key: photo for key, photo in photos.items() if not is_foreign(key, photo)}


def find_photos(dataset: AnnotationFile, folder: str | Path) -> dict[Id, Path]:
    """The file of each image that is in the folder or below it, or that its name leads to from there."""
    folder = Path(folder)
    names = {key: _original_name(image) or image_name(image) for key, image in dataset.images.items()}
    exact = {key: path for key, name in names.items() if os.path.isfile(path := folder / name)}  # noqa: PTH113
    if len(exact) == len(names):
        return _in_own_split(dataset, exact, Path())
    # A listing follows no links, and knows only the usual suffixes.
    tails = {tail for image in dataset.images.values() for tail in _tails(image_name(image))}
    present = {tail for tail in tails if os.path.isfile(folder / tail)}  # noqa: PTH113 (It takes any name.)
    if folder.resolve() != folder.resolve().parent:
        present.update(list_images(folder))
    found = {key: folder / name for key, name in match_photos(dataset, present, folder).items()} | exact
    return _in_own_split(dataset, {key: found[key] for key in names if key in found}, Path())


def require_photos(dataset: AnnotationFile, folder: str | Path) -> dict[Id, Path]:
    """Each image's file. Refuses if any is missing."""
    paths = find_photos(dataset, folder)
    if missing := [image_name(image) for key, image in dataset.images.items() if key not in paths]:
        raise HaistaError(
            f"{dataset.path}: {len(missing)} of {len(dataset.images)} images are not in {folder}: {some(missing)}; "
            "name the folder that holds them, or take them out of the file"
        )
    return paths


class PhotoIndex:
    """Photos' relative paths, which names are looked up in. `source` is the file or folder that gives the names."""

    def __init__(self, names: Iterable[str], folder: Path | None = None, source: Path | None = None) -> None:
        self._names = set(names)
        self._by_path: dict[Parts, list[tuple[str, Parts]]] = defaultdict(list)
        self._by_tail: dict[Parts, list[tuple[str, Parts]]] = defaultdict(list)  # less one leading folder or more
        self._folders: set[Parts] = set()
        for name in self._names:
            parts = _parts(name)
            telling = _telling(parts)
            self._by_path[telling].append((name, parts))
            for start in range(1, len(telling)):
                self._by_tail[telling[start:]].append((name, parts))
            self._folders.add(parts[:-1])
        self._root = Path(os.path.abspath(folder)) if folder else None  # noqa: PTH100 (It folds "..", and no link.)
        self._root_parts = _parts(self._root.as_posix()) if self._root else ()
        self._base: Path | None = None
        self._split: str | None = None  # that the source is named for
        if source:
            is_file = source.suffix.lower() in (".json", ".xml", ".yaml", ".yml")
            self._base = Path(os.path.abspath(source.parent if is_file else source))  # noqa: PTH100
            self._split = split_of_file(source.name) if is_file else None

    def match[Key](self, wanted: Mapping[Key, str], splits: Mapping[Key, str] | None = None) -> dict[Key, str]:
        """The photo of each name that has one for certain. Different names never share a photo.

        A name of one of the `splits` is not looked for in the folder of another.
        """
        requests = {key: (name, (splits or {}).get(key) or self._split or "") for key, name in wanted.items()}
        names = set(wanted.values())
        exact = self.exact(names)
        named_folders = {_telling(_parts(name))[-2:-1] for name in names} - {()}
        # If some names lead through a folder that is called like the root, those through another mean another.
        root_is_named = _telling(self._root_parts)[-1:] in named_folders
        settled = {_parts(name)[:-1] for name in exact}
        claims = defaultdict(list)
        for name, split in {request for request in requests.values() if request[0] not in exact}:
            deeper = _parts(name)[:-1] not in settled
            for spelling in _spellings(name):
                if best := self._best(spelling, split, root_is_named, deeper):
                    claims[best[1]].append((best[0], (name, split)))
                    break
        taken = set(exact.values())
        winners = {photo: _clear_best(rivals) for photo, rivals in claims.items() if photo not in taken}
        found = {winner[1]: photo for photo, winner in winners.items() if winner}
        photos = {key: exact.get(request[0]) or found.get(request) for key, request in requests.items()}
        return {key: photo for key, photo in photos.items() if photo}

    def exact(self, names: set[str]) -> dict[str, str]:
        """The names that are a photo's path as they stand: from the root, or from their source if more are."""
        from_root = {name: name for name in names & self._names}
        if not (self._root and self._base) or not self._base.is_relative_to(self._root):
            return from_root
        start = self._base.relative_to(self._root)
        paths = {name: Path(os.path.normpath(start / name)).as_posix() for name in names}
        from_source = {name: path for name, path in paths.items() if path in self._names}
        return from_source if len(from_source) >= len(from_root) else from_root

    def _best(self, name: str, split: str, root_is_named: bool, deeper: bool) -> tuple[tuple[int, bool], str] | None:
        """The one photo that fits best, after how well it does. With `deeper`, it may have more folders."""
        wanted = _parts(name)
        named = _telling(wanted)
        candidates = []
        for start in range(len(named)):
            dropped, tail = named[:start], named[start:]
            if tail in self._by_path and not (dropped and self._root_disagrees(name, dropped, root_is_named)):
                candidates += self._by_path[tail]
        for photo, parts in self._by_tail.get(named, []) if deeper else []:
            if not self._source_disagrees(_telling(parts)[: -len(named)], split):
                candidates.append((photo, parts))

        # Where the name's folder exists, the photo is there or nowhere.
        folders = (wanted[start:-1] for start in range(len(wanted) - 1))
        own = next((folder for folder in folders if folder in self._folders), None)
        fitting = []
        for photo, parts in candidates:
            if not own or parts[:-1] == own:
                agreement = _shared_end(named, _telling(self._root_parts + parts))
                is_whole = len(_telling(parts)) <= len(named)
                fitting.append(((agreement, is_whole, name.endswith(photo)), photo))
        best = _clear_best(fitting)
        return (best[0][:2], best[1]) if best else None

    def _root_disagrees(self, name: str, dropped: Parts, root_is_named: bool) -> bool:
        """Whether the leading folders of a name, which the photo's path lacks, speak against the root's own."""
        root = _telling(self._root_parts)
        if not root:
            return False
        if dropped[-1] == root[-1]:
            # Further up, a relative name still tells folders apart, and an absolute one only machines.
            pairs = zip(dropped[::-1], root[::-1], strict=False)
            return not re.match(r"/|\w+:", name) and any(_siblings(*pair) for pair in pairs)
        return root_is_named or _siblings(dropped[-1], root[-1])

    def _source_disagrees(self, extra: Parts, split: str) -> bool:
        """Whether the leading folders of a photo's path, which the name lacks, speak against the source's own."""
        source = _telling(_parts(self._base.as_posix()))[-1:] if self._base else ()
        if split and (splits := set(map(split_named, extra)) - {None}) and split not in splits:
            return True
        return any(_siblings(own, folder) for own in source if own not in extra for folder in extra)


def _shared_end(first: Parts, second: Parts) -> int:
    """How many of their last parts are the same."""
    return sum(itertools.takewhile(bool, map(operator.eq, first[::-1], second[::-1])))


def _siblings(first: str, second: str) -> bool:
    """Whether two folders are different ones of a series, as cam1 and cam2 are, or train and val."""
    splits = split_named(first), split_named(second)
    if all(splits) and splits[0] != splits[1]:
        return True
    return first != second and re.sub(r"\d+", "0", first) == re.sub(r"\d+", "0", second)


def _clear_best[Score: tuple, Item](scored: list[tuple[Score, Item]]) -> tuple[Score, Item] | None:
    ranked = sorted(scored, reverse=True)
    return ranked[0] if ranked and (len(ranked) == 1 or ranked[0][0] > ranked[1][0]) else None


def _spellings(name: str) -> Iterable[str]:
    """Label Studio gives URLs, and LVIS v0.5 keeps the prefix of COCO 2014 on photos of COCO 2017."""
    return dict.fromkeys([name, unquote(name).replace("?d=", ""), re.sub(r"COCO_[a-z]+2014_(?=[^/]*$)", "", name)])


def _tails(name: str) -> list[str]:
    parts = [part for part in name.split("/") if part]
    return ["/".join(parts[start:]) for start in range(len(parts)) if ".." not in parts[start:]]


def _parts(name: str) -> Parts:
    return tuple(file_key(part) for part in name.split("/") if part not in ("", ".", "..")) or ("",)


def _telling(parts: Parts) -> Parts:
    return tuple(part for part in parts if part not in _GENERIC) or parts


def _original_name(image: Entry) -> str | None:
    name = image.get(ORIGINAL_NAME)
    return name if isinstance(name, str) else None
