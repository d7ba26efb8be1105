"""What the report needs to know of an evaluation, beside its matches."""

import hashlib
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from ..analysis.matches import Matches
from ..formats import masks
from ..formats.matching import find_photos
from ..structures.dataset import Entry, stroke_entries
from .matcher import Detection, Overlaps
from .slices import AREAS
from .truth import Truth

_EXAMPLES = 8  # of the best objects, and of the worst
_IGNORED_AREA = 1e12  # stands for an ignored object's in the digests


def benchmark_facts(truth: Truth, scored: list[Entry], matches: Matches) -> dict[str, Any]:
    """What was scored. Evaluations with one `benchmark` have the same objects and strokes.

    The report compares the digests of stored evaluations, so what goes into them must never change.
    """
    sources = Counter(edge[0].get("source") or "unknown" for entry in scored if (edge := stroke_entries(entry)))
    rows = zip(truth.objects, truth.ignored, strict=True)
    area = np.array([_IGNORED_AREA if ignored else entry["area"] for entry, ignored in rows])
    objects = b"".join(column.tobytes() for column in (truth.image + 1, truth.category + 1, area))
    return {
        "file": str(truth.file.path),
        "images": len(truth.image_ids),
        "classes": len(truth.categories),
        "strokes": dict(sources),
        "stored_strokes": truth.file.has_strokes,
        "circular": int(truth.circular.sum()),
        "objects": hashlib.sha256(objects).hexdigest()[:16],
        "benchmark": hashlib.sha256(objects + matches.member.tobytes()).hexdigest()[:16],
    }


def examples(
    truth: Truth, scored: list[Entry], detections: list[Detection], overlaps: Overlaps, folder: Path
) -> list[Entry]:
    """The worst objects and the best, worst first. Small ones only if there are no others."""
    entries = dict(zip(np.flatnonzero(truth.scored).tolist(), scored, strict=True))
    answers = _answers(detections, overlaps)
    shown = [index for index in entries if truth.area[index] >= AREAS["medium"][0]] or list(entries)
    ranked = sorted(shown, key=lambda index: answers.get(index, (0.0, None))[0])
    file, photos = truth.file, find_photos(truth.file, folder)
    chosen = []
    for index in dict.fromkeys(ranked[:_EXAMPLES] + ranked[-_EXAMPLES:]):
        entry = entries[index]
        iou, detection = answers.get(index, (0.0, None))
        photo = photos.get(entry["image_id"])
        chosen.append(
            {
                "name": f"{file.categories[entry['category_id']]['name']} {entry['id']}",
                "photo": str(photo.absolute()) if photo else "",
                "size": file.size(entry["image_id"]),
                "iou": iou,
                "strokes": stroke_entries(entry),
                "truth": masks.usable(entry["segmentation"]),
                "prediction": detection["segmentation"] if detection else None,
            }
        )
    return chosen


def _answers(detections: list[Detection], overlaps: Overlaps) -> dict[int, tuple[float, Detection | None]]:
    """Each object's IoU and detection: the most confident with an IoU of 0.5, or else the one that overlaps most."""
    score = np.array([detections[index]["score"] for index in overlaps.detection])
    rising = np.argsort(np.where(overlaps.iou >= 0.5, 1 + score, overlaps.iou))
    rows = zip(*(column[rising].tolist() for column in overlaps), strict=True)
    return {index: (iou, detections[detection]) for detection, index, iou in rows}
