"""What the values of a PNG map stand for."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..errors import HaistaError
from ..structures.dataset import AnnotationFile
from .images import read_labels
from .source import Collector, Source

CLASS_LISTS = ("classes.txt", "class_names.txt", "labelmap.txt", "_classes.csv")  # ours, LabelMe's, CVAT's, Roboflow's
BACKGROUND = "background"
ANY_CLASS = "object"
VOID = 255  # VOC's value for borders and for what is unlabelled. In a black and white map it is white.
_NOTHING = ("bg", "unlabeled", "unlabelled", "void", "none")  # on the first line, other words for the background
_GREY = 0x010101  # times a level is that level's colour
_NOISE = 15  # levels that compression moves black and white by


@dataclass
class Legend:
    """Without a list of classes it is empty, and each value is a class."""

    names: dict[int, str] = field(default_factory=dict)  # by category id, from 1
    ids: dict[int, int] = field(default_factory=dict)  # the category of each value, and 0 for the background
    colours: dict[int, int] = field(default_factory=dict)  # the same for each colour, as 0xRRGGBB
    is_assumed: bool = False  # whether the list leaves open if its first line is the value 0 or 1

    def read(self, path: Path) -> tuple[np.ndarray, bool]:
        """A map's H×W values, and whether they are colours. Of one class, it may have soft edges."""
        values, is_colour = read_labels(path)
        if len(self.names) < 2 and not is_colour and _is_soft(values):
            return np.where(values > VOID // 2, VOID, 0), False
        return values, is_colour

    def categories(self, path: Path) -> np.ndarray:
        """H×W: each pixel's category as a positive key for `category_id`, or 0 for the background and the void."""
        values, is_colour = self.read(path)
        found = np.unique(values) if is_colour else np.flatnonzero(np.bincount(values.ravel()))
        keys = self._listed(path, found.tolist(), is_colour) if self.names else _unlisted(found.tolist())
        return np.array(keys, np.int32)[np.searchsorted(found, values)]

    def category_id(self, key: int, collector: Collector) -> int:
        if self.names:
            return key
        if key == VOID:
            return collector.add_class(ANY_CLASS)
        return collector.add_class(str(key), key) if key < 2**16 else collector.add_class(f"#{key:06x}")

    def require_certain(self, dataset: AnnotationFile) -> AnnotationFile:
        """The data set, unless its maps would also fit a list that counts from 0, with every class shifted by one."""
        used = {annotation["category_id"] for annotation in dataset.annotations}
        if self.is_assumed and used and max(self.names) not in used:
            raise HaistaError(
                f"{dataset.path}: the first of its classes, {self.names[min(self.names)]}, may be the value 0 or 1; "
                "put a line `background` before it, or number the lines from 0, as in `0: road`"
            )
        return dataset

    def _listed(self, path: Path, found: list[int], is_colour: bool) -> list[int]:
        if is_colour and not self.colours:
            raise HaistaError(f"{path}: has colours, and the list of classes has none; give them in a labelmap.txt")
        # A coloured map that shows only a grey class looks like a grey map.
        if not is_colour and self.colours and all(level * _GREY in self.colours for level in found if level):
            found, is_colour = [level * _GREY for level in found], True
        if is_colour:
            known = {0: 0} | self.colours
            if unknown := [colour for colour in found if colour not in known]:
                raise HaistaError(f"{path}: has the colour #{unknown[0]:06x}, which labelmap.txt lacks; add it there")
            return [known[colour] for colour in found]

        known = {0: 0, VOID: 0} | self.ids
        if found[-1] == VOID and set(found) <= {0, VOID} and VOID not in self.ids:
            if len(self.names) > 1:
                raise HaistaError(f"{path}: is black and white, and several classes are listed; list only its own")
            known = {0: 0, VOID: next(iter(self.names))}
        if unknown := [value for value in found if value not in known]:
            raise HaistaError(f"{path}: has the value {unknown[0]}, which the list of classes lacks; add a line for it")
        return [known[value] for value in found]


def _unlisted(found: list[int]) -> list[int]:
    is_black_and_white = set(found) <= {0, VOID}
    return [value if value != VOID or is_black_and_white else 0 for value in found]


def _is_soft(levels: np.ndarray) -> bool:
    """Whether a map is black and white with anti-aliased edges. Classes and objects form flat areas; edges do not."""
    if not VOID - _NOISE <= levels.max() <= VOID:
        return False
    is_grey = (levels > _NOISE) & (levels < VOID - _NOISE)
    if is_grey.mean() > 0.25 or len(np.unique(levels[is_grey])) < 3:
        return False
    is_flat = (levels[1:, 1:] == levels[1:, :-1]) & (levels[1:, 1:] == levels[:-1, 1:])
    return bool(5 * np.count_nonzero(is_flat & is_grey[1:, 1:]) < np.count_nonzero(is_grey))


def read_legend(source: Source, collector: Collector) -> Legend:
    """A line a value. They count from 0 if the lines are numbered or one is the background, and else from 1."""
    lines = [line for line in source.class_list(CLASS_LISTS) if not re.match(r"(?i)# ?label:|pixel value,", line)]
    numbered = [re.fullmatch(rf"{value}[\s,:]+(.+)", line) for value, line in enumerate(lines)]
    is_numbered = bool(lines) and all(numbered)
    if is_numbered:
        lines = [match[1] for match in numbered if match]
    coloured = [match for line in lines if (match := re.fullmatch(r"(.*):(\d+),\s*(\d+),\s*(\d+)(?::.*)?", line))]
    labels = [match[1] for match in coloured] or lines
    background = _background(labels)

    is_from_zero = is_numbered or background is not None
    legend = Legend(is_assumed=bool(labels) and not coloured and not is_from_zero)
    for position, label in enumerate(labels):
        is_after = background is not None and position > background
        category_id = 0 if position == background or not label else position + (not is_after)
        if category_id:
            legend.names[category_id] = label
            collector.add_class(label, category_id)
        if coloured:
            red, green, blue = map(int, coloured[position].groups()[1:])
            legend.colours[red << 16 | green << 8 | blue] = category_id
        if label:
            # In CVAT's maps the background is 0 wherever it is listed.
            legend.ids[position if is_from_zero and not coloured else category_id] = category_id
    return legend


def _background(labels: list[str]) -> int | None:
    """Its position, if it is listed."""
    words = [label.lower().strip("_") for label in labels]
    if words and words[0] in _NOTHING:
        return 0
    return words.index(BACKGROUND) if BACKGROUND in words else None
