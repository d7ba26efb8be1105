"""Matches detections to objects, with hotcoco, and sums the matches up as AP."""

from collections import defaultdict
from typing import Any

import hotcoco
import numpy as np

from ..formats import AnnotationFile, masks
from ..formats.classes import ANY_OBJECT
from ..structures.dataset import LVIS_KEYS, id_order, stroke_entries

Detection = dict[str, Any]  # an entry of a COCO results file

# Outside every area range, so that finding the object is no error, and neither is missing it.
IGNORED_AREA = 1e12


class Truth:
    """A validation file as the matcher needs it.

    Everything is numbered from 1, in the order of the file's ids: the matcher takes only whole numbers, and COCO's
    rules take 0 for "unmatched". Object k is `file.annotations[k - 1]`.
    """

    def __init__(self, file: AnnotationFile, class_agnostic: bool = False) -> None:
        self.is_lvis = file.is_lvis
        own = [file.categories[key] for key in sorted(file.categories, key=id_order)]
        self.categories = ANY_OBJECT if class_agnostic else own
        self.image_numbers = {key: number for number, key in enumerate(sorted(file.images, key=id_order), 1)}
        self.category_numbers = {entry["id"]: number for number, entry in enumerate(self.categories, 1)}
        numbers = dict.fromkeys(file.categories, 1) if class_agnostic else self.category_numbers

        has_strokes = file.has_strokes
        shown = defaultdict(set)
        annotations = []
        for number, entry in enumerate(file.annotations, 1):
            if segmentation := masks.usable(entry.get("segmentation")):
                shown[numbers[entry["category_id"]]].add(entry["image_id"])
                annotations.append(
                    {
                        "id": number,
                        "image_id": self.image_numbers[entry["image_id"]],
                        "category_id": numbers[entry["category_id"]],
                        "area": IGNORED_AREA if has_strokes and not stroke_entries(entry) else entry["area"],
                        "iscrowd": entry["iscrowd"],
                        "bbox": entry["bbox"],
                        "segmentation": segmentation,
                    }
                )
        self.ignored = sum(entry["area"] == IGNORED_AREA for entry in annotations)
        self.frequencies = [
            entry.get("frequency") or _frequency(entry.get("image_count") or len(shown[number]))
            for number, entry in enumerate(self.categories, 1)
        ]
        images = [
            {"id": number, "height": file.size(key)[0], "width": file.size(key)[1]}
            | {
                name: sorted({numbers[item] for item in file.images[key].get(name, []) if item in numbers})
                for name in LVIS_KEYS
            }
            for key, number in self.image_numbers.items()
        ]
        categories = [{"id": number, "name": str(number)} for number in self.category_numbers.values()]
        self.images: list[dict[str, Any]] = images
        self.annotations = annotations
        self._api = hotcoco.COCO({"images": images, "annotations": annotations, "categories": categories})

    def match(self, detections: list[Detection], task: str, max_detections: int) -> hotcoco.COCOeval:
        """Matches for `bbox` or `segm`. The result's `eval_imgs` holds them object by object."""
        # As in Detectron2, a mask's size is its own area: given a box too, the matcher would take the box's.
        shape = {"bbox": "bbox", "segm": "segmentation"}[task]
        numbered = [
            {
                "image_id": self.image_numbers[entry["image_id"]],
                "category_id": self.category_numbers[entry["category_id"]],
                "score": entry["score"],
                shape: entry[shape],
            }
            for entry in detections
        ]
        # LVIS caps an image's detections, and COCO those of each class in an image.
        found = hotcoco.LVISResults(self._api, numbered, max_detections if self.is_lvis else None)
        matches = hotcoco.COCOeval(self._api, found, task, lvis_style=self.is_lvis)
        matches.params.max_dets = [max_detections]
        matches.evaluate()
        matches.accumulate()
        return matches

    def average_precisions(self, matches: hotcoco.COCOeval) -> tuple[dict[str, float | None], list[float | None]]:
        """The summary and each category's AP, in percent. None where there are no objects."""
        assert matches.eval is not None
        # IoU threshold × recall × category × size (all, small, medium, large); -1 without objects.
        precision = np.asarray(matches.eval["precision"])[..., -1]
        overall = precision[..., 0]
        slices = {"AP": overall, "AP50": overall[0], "AP75": overall[5]}
        slices |= {f"AP{size}": precision[..., index] for index, size in enumerate("sml", 1)}
        if self.is_lvis:
            slices |= {f"AP{group}": overall[..., np.array(self.frequencies) == group] for group in "rcf"}
        summary = {name: _mean(values) for name, values in slices.items()}
        return summary, [_mean(overall[..., index]) for index in range(len(self.categories))]


def _frequency(images: int) -> str:
    """LVIS's groups: rare, common and frequent."""
    return "r" if images <= 10 else "c" if images <= 100 else "f"


def _mean(precision: np.ndarray) -> float | None:
    known = precision[precision > -1]
    return 100 * float(known.mean()) if known.size else None
