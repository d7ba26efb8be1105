"""Matches detections to objects by COCO's or LVIS's rules, in all slices at once.

Objects outside a slice are ignored, and so are their matches. A detection that matches nothing has a size, but no
curvature or assistance, so it is false in every slice of its size.
"""

from itertools import batched, product
from typing import Any, NamedTuple

import numpy as np
from pycocotools import mask as coco_mask

from ..analysis.matches import THRESHOLDS, Matches
from ..formats import masks
from .slices import ALL_SLICES, size_slices
from .truth import Truth

type Detection = dict[str, Any]  # an entry of a COCO results file

_SHAPES = {"bbox": "bbox", "segm": "segmentation"}


class Overlaps(NamedTuple):
    """The pairs of a detection and an object that share an image, a category and some area."""

    detection: np.ndarray
    object: np.ndarray
    iou: np.ndarray


def match(
    truth: Truth, detections: list[Detection], task: str, max_detections: int, traits: np.ndarray | None = None
) -> tuple[Matches, Overlaps]:
    """Matches for `bbox` or `segm`. As in Detectron2, a mask's size is its own area and not its box's.

    Args:
        traits: for each scored object, the slices that take its curvature and assistance. By default all do.
    """
    image = np.array([truth.image_numbers[entry["image_id"]] for entry in detections], int)
    category = np.array([truth.category_numbers[entry["category_id"]] for entry in detections], int)
    score = np.array([entry["score"] for entry in detections], float)
    kept = _judged(truth, image, category, score, max_detections)
    image, category, score = image[kept], category[kept], score[kept]
    group = truth.group(image, category)
    shapes = [detections[index][_SHAPES[task]] for index in kept]
    area = _areas(shapes, task)
    overlaps = _overlaps(truth, shapes, image, category, task)

    object_traits = np.full(len(truth.objects), ALL_SLICES)
    if traits is not None:
        object_traits[truth.scored] = traits
    member = (object_traits & size_slices(truth.area)) * truth.scored
    right, matched = _greedy(overlaps, group, member, truth.crowd)

    # The slices in which a detection is false if it matches nothing.
    liable = size_slices(area)
    if truth.is_lvis:
        is_exhaustive = ~np.isin(group, truth.listed_groups("not_exhaustive_category_ids"))
        liable *= is_exhaustive & (area > 0)
    wrong = liable[:, None] & ~matched

    aimed = np.full(len(kept), ALL_SLICES)
    rising = np.argsort(overlaps.iou)  # Of several assignments to one detection, the last stays.
    aimed[overlaps.detection[rising]] = object_traits[overlaps.object[rising]]

    order = np.lexsort((image, -score, category))
    right, wrong = (np.ascontiguousarray(bits[order].T) for bits in (right, wrong))
    matches = Matches(truth.image, truth.category, member, image[order], category[order], right, wrong, aimed[order])
    return matches, overlaps._replace(detection=kept[overlaps.detection])


def _judged(truth: Truth, image: np.ndarray, category: np.ndarray, score: np.ndarray, limit: int) -> np.ndarray:
    """The indices of the detections that count, in order of image and category, and then best first."""
    group = truth.group(image, category)
    # LVIS caps an image's detections, and COCO those of each class in an image.
    capped = image if truth.is_lvis else group
    kept = np.lexsort((-score, capped))
    kept = kept[_ranks(capped[kept]) < limit]
    if truth.is_lvis:
        present, absent = truth.group(truth.image, truth.category), truth.listed_groups("neg_category_ids")
        kept = kept[np.isin(group[kept], np.concatenate([present, absent]))]
    return kept[np.argsort(group[kept], kind="stable")]


def _areas(shapes: list[Any], task: str) -> np.ndarray:
    if task == "bbox":
        return np.array([box[2] * box[3] for box in shapes], float)
    # On NumPy 2, pycocotools measures at most 255 masks at a time.
    parts = [coco_mask.area(list(batch)) for batch in batched(shapes, 255, strict=False)]
    return np.concatenate([np.zeros(0), *parts])


def _overlaps(truth: Truth, shapes: list[Any], image: np.ndarray, category: np.ndarray, task: str) -> Overlaps:
    """Of detections that are in order of image."""
    nothing = np.zeros(0, int)
    parts = [(nothing, nothing, nothing)]
    numbers = np.arange(len(truth.image_ids) + 1)
    detection_starts, object_starts = (np.searchsorted(column, numbers).tolist() for column in (image, truth.image))
    for number in np.unique(image).tolist():
        ours, theirs = (slice(*starts[number : number + 2]) for starts in (detection_starts, object_starts))
        found = shapes[ours]
        rows, columns = np.nonzero(category[ours, None] == truth.category[theirs])
        if not len(rows):
            continue
        if task == "segm":
            size = truth.file.size(truth.image_ids[number])
            objects = [masks.to_rle(masks.usable(entry["segmentation"]), size) for entry in truth.objects[theirs]]
        else:
            objects = [entry["bbox"] for entry in truth.objects[theirs]]
        needed, positions = np.unique(rows, return_inverse=True)
        ious = coco_mask.iou([found[row] for row in needed.tolist()], objects, truth.crowd[theirs].view(np.uint8))
        parts.append((rows + ours.start, columns + theirs.start, ious[positions, columns]))
    detection, objects_found, iou = map(np.concatenate, zip(*parts, strict=True))
    return Overlaps(detection[iou > 0], objects_found[iou > 0], iou[iou > 0])


def _greedy(overlaps: Overlaps, group: np.ndarray, member: np.ndarray, crowd: np.ndarray) -> tuple[np.ndarray, ...]:
    """Detections×thresholds: the slices in which each finds an object that counts, and those in which it finds any.

    In each `group`, detections choose in turn. Each takes the free object that it overlaps most, and an ignored one
    only if there is no other. Groups do not meet, so each step serves all of them.
    """
    order = np.lexsort((-overlaps.object, -overlaps.iou, overlaps.detection))
    order = order[overlaps.iou[order] >= THRESHOLDS[0]]
    detection, candidate = overlaps.detection[order], overlaps.object[order]
    close_enough = (overlaps.iou[order, None] >= THRESHOLDS) * ALL_SLICES
    choosers, chooser_of_pair = np.unique(detection, return_inverse=True)
    turn = _ranks(group[choosers])[chooser_of_pair]
    preference = _ranks(detection)

    right, matched = np.zeros((2, len(group), len(THRESHOLDS)), np.uint64)
    taken = np.zeros((len(member), len(THRESHOLDS)), np.uint64)
    for now in range(turn.max(initial=-1) + 1):
        pairs = np.flatnonzero(turn == now)
        steps = [pairs[preference[pairs] == rank] for rank in range(preference[pairs].max() + 1)]
        for counts, step in product((True, False), steps):
            ours, theirs = detection[step], candidate[step]
            eligible = member[theirs] if counts else ~member[theirs]
            won = close_enough[step] & eligible[:, None] & ~taken[theirs] & ~matched[ours]
            taken[theirs] |= won * ~crowd[theirs, None]
            matched[ours] |= won
            if counts:
                right[ours] |= won
    return right, matched


def _ranks(groups: np.ndarray) -> np.ndarray:
    """Each item's position within its group, for sorted groups."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)
