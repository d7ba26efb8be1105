"""COCO's and LVIS's matching in all slices at once, with one bit for each.

Objects outside a slice are ignored, and so are their matches. A detection that matches nothing has a size, but no
curvature or assistance, so it is false in every slice of its size.
"""

import hashlib
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from ..analysis.matches import FACTORS, SLICES, THRESHOLDS, Matches
from ..formats import AnnotationFile, masks
from ..formats.matching import find_photos
from ..formats.traits import measure
from ..structures.dataset import LVIS_KEYS, Entry, Id, stroke_entries
from .matcher import IGNORED_AREA, Detection, Truth

_AREAS = {None: (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}
_ALL = ~np.uint64(0)
# The slices that take each level, by factor. None is the level of those that take all.
_BITS = [
    {
        level: np.uint64(sum(1 << bit for bit, part in enumerate(SLICES) if part[place] == level))
        for level in (None, *levels)
    }
    for place, levels in enumerate(FACTORS.values())
]
_EXAMPLES = 8  # of the best objects, and of the worst


class Slicer:
    """`simulated` has the strokes of objects that have none in the file."""

    def __init__(self, file: AnnotationFile, truth: Truth, simulated: dict[Id, list[Entry]]) -> None:
        self.file, self.truth = file, truth
        objects = [entry for entry in truth.annotations if entry["area"] or not truth.is_lvis]
        self.objects = sorted(objects, key=lambda entry: entry["image_id"])
        self.image, self.category, crowd, self.area = (
            np.array([entry[key] for entry in self.objects]) for key in ("image_id", "category_id", "iscrowd", "area")
        )
        self.crowd = crowd.astype(bool) & (not truth.is_lvis)
        self.scored = np.flatnonzero(~self.crowd & (self.area != IGNORED_AREA))
        own = (file.annotations[self.objects[index]["id"] - 1] for index in self.scored)
        self.entries = [
            entry | {"strokes": simulated[entry["id"]]} if entry["id"] in simulated else entry for entry in own
        ]
        self.levels = np.full(len(self.objects), _ALL)
        levels = zip(*(traits.levels for traits in measure(file, self.entries)), strict=True)
        for bits, column in zip(_BITS[1:], levels, strict=False):
            self.levels[self.scored] &= np.array([bits[level] for level in column], np.uint64) | bits[None]
        self.member = self.levels * ~self.crowd & _size_bits(self.area)
        self._pairs: tuple[np.ndarray, np.ndarray, np.ndarray]  # of the last match

    def match(self, detections: list[Detection], task: str, max_detections: int) -> Matches:
        truth = self.truth
        image = np.array([truth.image_numbers[entry["image_id"]] for entry in detections], int)
        category = np.array([truth.category_numbers[entry["category_id"]] for entry in detections], int)
        score = np.array([entry["score"] for entry in detections], float)
        key = "segmentation" if task == "segm" else "bbox"
        width = len(truth.categories) + 1

        # Best first within each image. LVIS caps an image's detections, and COCO those of each class in an image.
        capped = image if truth.is_lvis else image * width + category
        kept = np.lexsort((-score, capped))
        kept = kept[_ranks(capped[kept]) < max_detections]
        group, partial = image * width + category, []
        if truth.is_lvis:
            absent, partial = (
                [entry["id"] * width + label for entry in truth.images for label in entry[name]] for name in LVIS_KEYS
            )
            kept = kept[np.isin(group[kept], [*absent, *(self.image * width + self.category)])]
        kept = kept[np.argsort(group[kept], kind="stable")]
        area, found, near, overlap = self._overlaps(
            [detections[index][key] for index in kept], image[kept], category[kept]
        )
        self._pairs = kept[found], near, overlap

        right, matched = _greedy(found, near, overlap, group[kept], self.member, self.crowd)
        counted = _size_bits(area) * (~np.isin(group[kept], partial) & ((area > 0) | (not truth.is_lvis)))
        aimed, rising = np.full(len(kept), _ALL), np.argsort(overlap)
        aimed[found[rising]] = self.levels[near[rising]]

        order = np.lexsort((image[kept], -score[kept], category[kept]))
        right, wrong = (np.ascontiguousarray(bits[order].T) for bits in (right, counted[:, None] & ~matched))
        places = image[kept[order]] - 1, category[kept[order]] - 1
        return Matches(self.image - 1, self.category - 1, self.member, *places, right, wrong, aimed[order])

    def _overlaps(self, shapes: list[Any], image: np.ndarray, category: np.ndarray) -> tuple[np.ndarray, ...]:
        """The detections' areas, and for each pair of one class that overlaps, its detection, object and IoU."""
        are_masks = bool(shapes) and isinstance(shapes[0], dict)
        boxes = np.array([] if are_masks else shapes, float).reshape(-1, 4)
        area, pairs = np.zeros(len(shapes)) if are_masks else boxes[:, 2] * boxes[:, 3], [(np.zeros(0, int),) * 3]
        numbers = np.arange(1, len(self.truth.images) + 2)
        starts, firsts = (np.searchsorted(column, numbers).tolist() for column in (image, self.image))
        for entry, start, stop, first, last in zip(
            self.truth.images, starts, starts[1:], firsts, firsts[1:], strict=False
        ):
            if are_masks and stop > start:
                area[start:stop] = coco_mask.area(shapes[start:stop])
            rows, columns = np.nonzero(category[start:stop, None] == self.category[first:last])
            if not len(rows):
                continue
            if are_masks:
                size, (wanted, places) = (entry["height"], entry["width"]), np.unique(rows, return_inverse=True)
                ours = [shapes[start + row] for row in wanted.tolist()]
                theirs = [masks.to_rle(one["segmentation"], size) for one in self.objects[first:last]]
            else:
                ours, theirs, places = boxes[start:stop], [one["bbox"] for one in self.objects[first:last]], rows  # type: ignore[assignment]
            overlaps = coco_mask.iou(ours, theirs, self.crowd[first:last].view(np.uint8))[places, columns]
            pairs.append((rows + start, columns + first, overlaps))
        found, near, overlap = map(np.concatenate, zip(*pairs, strict=True))
        return area, found[overlap > 0], near[overlap > 0], overlap[overlap > 0]

    def facts(self) -> dict[str, Any]:
        """What was scored. Evaluations with one `benchmark` have the same objects and strokes."""
        sources = Counter(
            edge[0].get("source") or "unknown" for entry in self.entries if (edge := stroke_entries(entry))
        )
        objects = b"".join(column.tobytes() for column in (self.image, self.category, self.area))
        return {
            "file": str(self.file.path),
            "images": len(self.truth.images),
            "classes": len(self.truth.categories),
            "strokes": dict(sources),
            "stored_strokes": self.file.has_strokes,
            "objects": hashlib.sha256(objects).hexdigest()[:16],
            "benchmark": hashlib.sha256(objects + self.member.tobytes()).hexdigest()[:16],
        }

    def examples(self, detections: list[Detection], folder: Path) -> list[Entry]:
        """After a match of masks: the worst objects and the best, worst first. Small ones only if there are no others.

        An object's detection is the most confident one with an IoU of 0.5, or else the one that overlaps it most.
        """
        found, near, overlap = self._pairs
        score = np.array([detections[index]["score"] for index in found])
        order = np.argsort(np.where(overlap >= 0.5, 1 + score, overlap))
        best = dict(
            zip(near[order].tolist(), zip(overlap[order].tolist(), found[order].tolist(), strict=True), strict=True)
        )
        entries = dict(zip(self.scored.tolist(), self.entries, strict=True))
        shown = [index for index in entries if self.area[index] >= _AREAS["medium"][0]] or list(entries)
        ranked = sorted(shown, key=lambda index: best.get(index, (0,))[0])
        examples, photos = [], find_photos(self.file, folder)
        for index in dict.fromkeys(ranked[:_EXAMPLES] + ranked[-_EXAMPLES:]):
            entry, (value, answer) = entries[index], best.get(index, (0.0, None))
            photo = photos.get(entry["image_id"])
            examples.append(
                {
                    "name": f"{self.file.categories[entry['category_id']]['name']} {entry['id']}",
                    "photo": str(photo.absolute()) if photo else "",
                    "size": self.file.size(entry["image_id"]),
                    "iou": value,
                    "strokes": stroke_entries(entry),
                    "truth": masks.usable(entry["segmentation"]),
                    "prediction": None if answer is None else detections[answer]["segmentation"],
                }
            )
        return examples


def _size_bits(area: np.ndarray) -> np.ndarray:
    """As in COCO, an area on a limit belongs to both sizes."""
    bits = np.zeros(len(area), np.uint64)
    for level, (least, most) in _AREAS.items():
        bits[(area >= least) & (area <= most)] |= _BITS[0][level]
    return bits


def _ranks(groups: np.ndarray) -> np.ndarray:
    """Each item's position within its group, for sorted groups."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def _greedy(
    found: np.ndarray, near: np.ndarray, overlap: np.ndarray, group: np.ndarray, member: np.ndarray, crowd: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Detections×thresholds: the slices in which each finds an object that counts, and those in which it finds any.

    In each `group`, detections choose in turn. Each takes the free object that it overlaps most, and an ignored one
    only if there is no other. Groups do not meet, so each step serves all of them.
    """
    order = np.lexsort((-near, -overlap, found))
    order = order[overlap[order] >= THRESHOLDS[0]]
    found, near, enough = found[order], near[order], (overlap[order, None] >= THRESHOLDS) * _ALL
    choosers, places = np.unique(found, return_inverse=True)
    turn, choice = _ranks(group[choosers])[places], _ranks(found)
    right, matched = np.zeros((2, len(group), len(THRESHOLDS)), np.uint64)
    taken = np.zeros((len(member), len(THRESHOLDS)), np.uint64)
    for now in range(turn.max(initial=-1) + 1):
        pairs = np.flatnonzero(turn == now)
        steps = [pairs[choice[pairs] == rank] for rank in range(choice[pairs].max() + 1)]
        for counts, step in ((counts, step) for counts in (True, False) for step in steps):
            ours, theirs = found[step], near[step]
            won = (
                enough[step]
                & (member[theirs] if counts else ~member[theirs])[:, None]
                & ~taken[theirs]
                & ~matched[ours]
            )
            taken[theirs] |= won * ~crowd[theirs, None]
            matched[ours] |= won
            if counts:
                right[ours] |= won
    return right, matched
