"""Mean IoU, for a model that answers each sketch with one mask."""

import itertools
import json
import logging
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.evaluation import DatasetEvaluator
from detectron2.utils import comm
from tabulate import tabulate

from ..formats import masks
from ..formats.atomic import write_text
from ..formats.pictures import save_side_by_side
from ..formats.provenance import is_circular
from ..strokes.regions import iou, size_name
from ..structures import Sketch
from .circular import circular_note, require_scorable

logger = logging.getLogger(__name__)


class IoUEvaluator(DatasetEvaluator):
    """Reports `masks/IoU`, the same by COCO's sizes, and `masks/score_error`: how far the model's estimate is off.

    Args:
        output_dir: where each object's mask and IoU go, and the pictures.
        pictures: how many of the first images to draw.
    """

    def __init__(self, dataset_name: str, output_dir: str | None = None, pictures: int = 0) -> None:
        self._output_dir = output_dir
        records = DatasetCatalog.get(dataset_name)
        objects = [entry for record in records for entry in record["annotations"]]
        require_scorable(MetadataCatalog.get(dataset_name).get("json_file", dataset_name), objects, any_gesture=True)
        self._truth = {entry["id"]: entry["segmentation"] for entry in objects}
        self._circular = {entry["id"] for entry in objects if is_circular(entry)}
        if self._circular:
            logger.warning(circular_note(len(self._circular)))
        self._pictures = {
            record["image_id"]: Path(output_dir, "pictures", f"{number:04d}.jpg")
            for number, record in enumerate(records[:pictures], 1)
            if output_dir
        }

    def reset(self) -> None:
        self._rows: list[dict[str, Any]] = []

    def process(self, inputs: list[dict[str, Any]], outputs: list[dict[str, Any]]) -> None:
        for sample, output in zip(inputs, outputs, strict=True):
            size = sample["height"], sample["width"]
            overlaps = []
            for key, result in zip(sample["ids"], output["masks"], strict=True):
                truth = masks.decode(self._truth[key], size)
                overlaps.append(iou(truth, result.patch.full(size)))
                figures = {"score": result.score, "iou": overlaps[-1], "true_area": int(np.count_nonzero(truth))}
                mask = masks.encode_patch(result.patch, size)
                if key not in self._circular:
                    self._rows.append({"id": key, "image_id": sample["image_id"], "segmentation": mask} | figures)
            if path := self._pictures.get(sample["image_id"]):
                strokes = sum(sample["sketches"], Sketch())
                shown = (result.patch.full(size) for result in output["masks"])
                save_side_by_side(path, sample["image"], strokes, shown, [f"IoU {value:.2f}" for value in overlaps])

    def evaluate(self) -> dict[str, dict[str, float]]:
        rows = list(itertools.chain(*comm.gather(self._rows)))
        if not rows:
            return {}
        if self._output_dir:
            write_text(Path(self._output_dir, "zoom_instances_results.json"), json.dumps(rows))
        overlap, score, area = (np.array([row[key] for row in rows]) for key in ("iou", "score", "true_area"))
        sizes = np.array([size_name(pixels) for pixels in area])
        values = {"IoU": overlap} | {f"IoU-{name}": overlap[sizes == name] for name in np.unique(sizes)[::-1]}
        values["score_error"] = np.abs(score - overlap)
        results = {name: 100 * float(value.mean()) for name, value in values.items()}
        logger.info(f"Results for {len(rows)} objects:\n" + tabulate([results], "keys", "pipe", floatfmt=".2f"))
        return {"masks": results}
