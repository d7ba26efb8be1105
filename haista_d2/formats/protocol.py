"""What a format is to the table: a few functions, and what it can hold."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..structures.dataset import AnnotationFile, Entry, Id, id_order
from .source import Source

Size = tuple[int, int]  # (H, W)


@dataclass
class Sample:
    """One photo of an export, with the objects that the format can hold."""

    photo: str  # relative to the export's folder
    size: Size
    annotations: list[Entry]
    classes: Mapping[Id, tuple[int, str]]  # each category's position, from 0, and its name
    notes: Counter[str] = field(default_factory=Counter)  # what the writer could not do exactly, and how often


def _no_index(folder: Path, splits: Mapping[str, Entry]) -> None:
    """For a format in which each photo's files say all."""


@dataclass(frozen=True)
class Format:
    """
    Args:
        summary: for people who choose a format.
        recognises, read: `read` leaves broken entries out, and lists them in the data set's `errors`.
        write_sample: writes the label files of one photo into the export's folder.
        write_index: writes what concerns all photos, given COCO's content for each split ("" if there is no split).
            Its images and annotations may be iterators.
        photo_path: where in the export a photo lies, given its split and its name.
        holds: which of "masks", "boxes" (without a mask) and "crowds" it has a place for.
        for_boxes: the format that stands in if the data set has boxes alone.
        val: the share that validates unless another is given.
        has_ids: whether its files hold the ids of images, objects and classes.
        is_exact: whether reading gives back all that was written, so that no side file is needed.
    """

    summary: str
    recognises: Callable[[Source], bool]
    read: Callable[[Source], AnnotationFile]
    write_sample: Callable[[Path, Sample], None] | None = None
    write_index: Callable[[Path, Mapping[str, Entry]], None] = _no_index
    photo_path: Callable[[str, str], str] = lambda split, name: join("images", split, name)
    holds: tuple[str, ...] = ("masks",)
    for_boxes: str | None = None
    val: float = 0.0
    has_ids: bool = False
    is_exact: bool = False

    @property
    def is_written(self) -> bool:
        return bool(self.write_sample) or self.write_index is not _no_index


def numbered_classes(categories: Iterable[Entry]) -> dict[Id, tuple[int, str]]:
    """Each category's position in the order of the ids, and its name."""
    ordered = sorted(categories, key=lambda category: id_order(category["id"]))
    return {category["id"]: (position, str(category["name"])) for position, category in enumerate(ordered)}


def join(*parts: str) -> str:
    """A path of those parts that are not empty."""
    return "/".join(filter(None, parts))
