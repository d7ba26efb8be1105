"""The review folder's copies of photos, by which a correction finds the pixels that it was made on, and no others."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path, PurePosixPath

import numpy as np

from haista_d2.errors import HaistaError
from haista_d2.formats.images import read_image

_DIGITS = 6  # of the digest, in a copy's name


def copy_name(key: str, digest: str, photo: Path) -> str:
    return f"{key}.{digest[:_DIGITS]}{photo.suffix}"


@dataclass(frozen=True)
class Copy:
    """A photo's copy, and how to turn it to look like the photo, whose EXIF orientation may have changed."""

    name: str
    quarter_turns: int = 0
    mirrored: bool = False

    @property
    def is_upright(self) -> bool:
        return not (self.quarter_turns or self.mirrored)

    def turned(self, pixels: np.ndarray) -> np.ndarray:
        return np.rot90(np.fliplr(pixels) if self.mirrored else pixels, self.quarter_turns)


class Copies:
    """Those of the given names in a review folder."""

    def __init__(self, folder: Path, names: Iterable[str]) -> None:
        self._folder, self._names = folder, set(names)
        self._by_key: dict[str, list[str]] = defaultdict(list)
        self._by_digest: dict[tuple[str, str], list[str]] = defaultdict(list)  # within an object
        for name in sorted(self._names):
            key, _, digest = str(PurePosixPath(name).with_suffix("")).rpartition(".")
            self._by_key[key].append(name)
            self._by_digest[_object(key), digest].append(name)

    def find(self, key: str, digest: str, photo: Path) -> Copy | None:
        """The copy of a photo, which may since have got other metadata or another name."""
        if (name := copy_name(key, digest, photo)) in self._names:
            return Copy(name)
        for name in self._by_key[key] + self._by_digest[_object(key), digest[:_DIGITS]]:
            try:
                then, now = read_image(self._folder / name), read_image(photo)
            except HaistaError:
                continue
            for copy in _orientations(name):
                if np.array_equal(copy.turned(then), now):
                    return copy
        return None


def _object(key: str) -> str:
    return key.partition("/")[0]


def _orientations(name: str) -> Iterator[Copy]:
    for mirrored, quarter_turns in product((False, True), range(4)):
        yield Copy(name, quarter_turns, mirrored)
