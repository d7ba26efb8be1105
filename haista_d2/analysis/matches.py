"""An evaluation's matches in every slice of the objects, from which any slice's AP follows without the masks.

A slice is a level of size, of curvature and of assistance, where None takes all three. There are 64, so a set of
slices is the bits of one number.
"""

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from ..errors import HaistaError
from ..formats.atomic import atomic_write

FACTORS = {
    "size": ("small", "medium", "large"),
    "curvature": ("low", "medium", "high"),
    "assistance": ("minor", "medium", "major"),
}
Slice = tuple[str | None, ...]
SLICES: list[Slice] = list(itertools.product(*((None, *levels) for levels in FACTORS.values())))
EVERYTHING = SLICES[0]
CELLS = [one for one in SLICES if all(one)]
THRESHOLDS = np.linspace(0.5, 0.95, 10)
MATCHES = "matches.npz"

_VERSION = 1
_RECALLS = np.linspace(0, 1, 101)


def only(factor: str, level: str) -> Slice:
    return tuple(level if name == factor else None for name in FACTORS)


@dataclass(frozen=True)
class Matches:
    """Detections are sorted by category, and then best first. Images and categories are numbered from 0."""

    object_image: np.ndarray
    object_category: np.ndarray
    member: np.ndarray  # the slices in which each object counts
    image: np.ndarray
    category: np.ndarray
    right: np.ndarray  # thresholds×detections: the slices in which a detection finds an object
    wrong: np.ndarray  # the same for false ones. In the other slices it is ignored.
    aimed: np.ndarray  # the slices with the curvature and assistance of the object that a detection overlaps most

    def attributed(self) -> "Matches":
        """With each false detection counted only at the levels of the object that it overlaps most, if there is one.

        Otherwise a rare level answers for the misses of all the others, and looks worse for being rare.
        """
        return replace(self, wrong=self.wrong & self.aimed)

    def count(self, part: Slice) -> int:
        return int(np.count_nonzero(self.member & _bit(part)))

    def by_level(self) -> Iterator[tuple[str, str, float | None]]:
        for factor, levels in FACTORS.items():
            yield from ((factor, level, self.ap(only(factor, level))) for level in levels)

    def ap(self, part: Slice = EVERYTHING, thresholds: slice = slice(None)) -> float | None:
        """COCO's AP in percent, or None if the slice has no objects."""
        return next(self.weighted_aps(part, [None], thresholds))

    def weighted_aps(self, part: Slice, samples: Any, thresholds: slice = slice(None)) -> Iterator[float | None]:
        """The AP for each array of `samples`, which says how often each image counts."""
        for aps in self._category_aps(part, samples, thresholds):
            known = aps[~np.isnan(aps)]
            yield float(known.mean()) if known.size else None

    def category_aps(self, count: int) -> np.ndarray:
        """The AP of each of `count` categories, or NaN where it has no objects."""
        aps = next(self._category_aps(EVERYTHING, [None], slice(None)))
        return np.pad(aps, (0, count - len(aps)), constant_values=np.nan)

    def _category_aps(self, part: Slice, samples: Any, thresholds: slice) -> Iterator[np.ndarray]:
        bit = _bit(part)
        members = np.flatnonzero(self.member & bit)
        if not len(members):
            yield from (np.zeros(0) for _ in samples)
            return
        categories = 1 + max(self.object_category.max(), self.category.max(initial=0))
        wrong = self.wrong[thresholds] & bit != 0
        row, hit = np.nonzero(self.right[thresholds] & bit != 0)
        # A curve is the hits of one category at one threshold. Precision peaks at hits, so they alone matter.
        category = self.category[hit]
        curve = row * categories + category
        first_hit, first = np.searchsorted(curve, curve), np.searchsorted(self.category, category)
        for weights in samples:
            objects = np.bincount(
                self.object_category[members],
                None if weights is None else weights[self.object_image[members]],
                categories,
            )
            times = np.ones(len(self.image), np.int32) if weights is None else weights[self.image].astype(np.int32)
            misses = np.zeros((len(wrong), len(times) + 1), np.int32)
            np.cumsum(wrong if weights is None else wrong * times, 1, out=misses[:, 1:])
            found = np.cumsum(times[hit])
            found -= (found - times[hit])[first_hit]
            precision = found / np.maximum(1, found + misses[row, hit] - misses[row, first])
            envelope = _envelope(precision, curve)
            reached = np.searchsorted(_RECALLS, found / np.maximum(1, objects[category]), "right")
            steps = reached - np.where(first_hit == np.arange(len(hit)), 0, np.roll(reached, 1))
            sums = np.bincount(category, envelope * steps, categories)
            yield np.where(objects > 0, 100 * sums / (len(_RECALLS) * len(wrong)), np.nan)


def _envelope(precision: np.ndarray, curve: np.ndarray) -> np.ndarray:
    """The highest precision from each point to the end of its curve."""
    # Each curve is put below the one before it, so that one running maximum serves them all.
    stacked = precision - 2 * curve
    peaks = np.flatnonzero(stacked == np.maximum.accumulate(stacked[::-1])[::-1])
    return np.repeat(precision[peaks], np.diff(peaks, prepend=-1))


def _bit(part: Slice) -> np.uint64:
    return np.uint64(1 << SLICES.index(part))


def save_evaluation(folder: Path, facts: dict[str, Any], tasks: dict[str, Matches]) -> None:
    arrays = {f"{task}.{key}": value for task, matches in tasks.items() for key, value in vars(matches).items()}
    text = np.frombuffer(json.dumps(facts | {"version": _VERSION, "tasks": list(tasks)}).encode(), np.uint8)
    with atomic_write(folder / MATCHES) as file:
        np.savez_compressed(file, facts=text, **arrays)


def read_evaluation(folder: Path) -> tuple[dict[str, Any], dict[str, Matches]]:
    try:
        with np.load(folder / MATCHES) as stored:
            facts = json.loads(stored["facts"].tobytes())
            if facts["version"] == _VERSION:
                keys = [field.name for field in fields(Matches)]
                return facts, {task: Matches(*(stored[f"{task}.{key}"] for key in keys)) for task in facts["tasks"]}
    except (ValueError, KeyError, EOFError, BadZipFile):
        raise HaistaError(f"{folder / MATCHES}: is damaged; delete it, and evaluate again") from None
    raise HaistaError(f"{folder / MATCHES}: has version {facts['version']}, and this release reads {_VERSION}; upgrade")
