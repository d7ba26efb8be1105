"""Detectron2's COCO and LVIS evaluators, on any file that the reader takes."""

import json
import logging
from pathlib import Path
from typing import Any

import torch
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.evaluation import COCOEvaluator, DatasetEvaluator, LVISEvaluator
from tabulate import tabulate

from ..analysis.matches import save_evaluation
from ..data.mapper import read_record_image
from ..formats import AnnotationFile, read_psob
from ..formats.atomic import write_text
from ..formats.classes import ANY_OBJECT, match_classes
from .controls import as_instances, open_redrawer, pick_by_strokes, redrawn
from .matcher import Truth
from .pictures import save_picture
from .slices import Slicer

logger = logging.getLogger(__name__)


class _PSOBEvaluator(DatasetEvaluator):
    """What both evaluators change: where the truth comes from, and the matcher.

    Detectron2's constructors are not called, because they open the file with pycocotools and `lvis`.

    Args:
        dataset_name: a data set with a `json_file`, such as one of `register_psob_instances`.
        output_dir: where predictions and pictures go.
        max_dets_per_image: by default the benchmark's own limit.
        pick_by_strokes: keep only the detection that fits each sketch best, as a control for an RGB-only model.
        redraw: a zoom model, or `bundled`, that redraws each detection from the strokes that lie on it.
        device: where that model runs.
        pictures: how many of the first images to draw.
    """

    rules: str
    max_detections: int
    score_threshold: float  # what a detector should be run with
    _predictions: list[dict[str, Any]]
    _results: dict[str, dict[str, float]]

    def __init__(
        self,
        dataset_name: str,
        output_dir: str | None = None,
        *,
        max_dets_per_image: int | None = None,
        pick_by_strokes: bool = False,
        redraw: str = "",
        device: str = "auto",
        pictures: int = 0,
        distributed: bool = True,
        file: AnnotationFile | None = None,
    ) -> None:
        self._logger, self._cpu_device = logger, torch.device("cpu")
        self._distributed, self._output_dir = distributed, output_dir
        self._max_detections = max_dets_per_image or self.max_detections
        self._pick = pick_by_strokes
        self._redraw = open_redrawer(redraw, device) if redraw else None

        metadata = MetadataCatalog.get(dataset_name)
        if metadata.get("thing_classes") is None:
            DatasetCatalog.get(dataset_name)  # Loading fills the metadata in.
        file = file or read_psob(metadata.json_file)
        agnostic = metadata.get("class_agnostic", False)
        self._file, self._truth, self._simulated = file, Truth(file, agnostic), not file.has_strokes
        self._images = metadata.get("image_root", "")
        classes = metadata.get("classes") or [{"id": None, "name": name} for name in metadata.thing_classes]
        positions = {ANY_OBJECT[0]["id"]: 0} if agnostic else match_classes(file, classes)
        self._category_ids = {position: key for key, position in positions.items()}
        self._pictured = set(list(file.images)[:pictures]) if output_dir else set()
        self._names = metadata.thing_classes
        ignored = f"; its {self._truth.ignored} unsketched objects are ignored" if self._truth.ignored else ""
        logger.info(f"Scoring by {self.rules}'s rules against {file.path}{ignored}")

    def process(self, inputs: list[dict[str, Any]], outputs: list[dict[str, Any]]) -> None:
        for sample, output in zip(inputs, outputs, strict=True):
            if "masks" in output:
                instances = as_instances(output["masks"], (sample["height"], sample["width"]))
            else:
                instances = output["instances"].to("cpu")
            if self._pick:
                instances = pick_by_strokes(instances, sample["strokes"])
            if self._redraw:
                instances = redrawn(instances, read_record_image(sample), sample["strokes"], self._redraw)
            if self._output_dir and sample["image_id"] in self._pictured:
                number = self._truth.image_numbers[sample["image_id"]]
                save_picture(Path(self._output_dir, "pictures", f"{number:04d}.jpg"), sample, instances, self._names)
            super().process([sample], [{"instances": instances}])
            # Strokes that the mapper simulated are in no file.
            self._predictions[-1]["strokes"] = {
                key: [{"points": stroke.round(2).ravel().tolist(), "source": "simulated"} for stroke in sketch]
                for key, sketch in zip(sample.get("ids", ()), sample.get("strokes", ()), strict=False)
                if self._simulated
            }

    def _eval_predictions(self, predictions: list[dict[str, Any]], img_ids: None = None) -> None:
        if img_ids is not None:
            raise NotImplementedError("to score some of the images, name a file that holds only those")
        detections = [
            entry | {"category_id": self._category_ids[entry["category_id"]]}
            for prediction in predictions
            for entry in prediction["instances"]
            if entry["category_id"] in self._category_ids
        ]
        if self._output_dir:
            write_text(Path(self._output_dir, f"{self.rules.lower()}_instances_results.json"), json.dumps(detections))
        strokes = {key: sketch for prediction in predictions for key, sketch in prediction.get("strokes", {}).items()}
        slicer, sliced = Slicer(self._file, self._truth, strokes), {}
        for task in ("bbox", "segm") if all("segmentation" in entry for entry in detections) else ("bbox",):
            matches = self._truth.match(detections, task, self._max_detections)
            summary, each = self._truth.average_precisions(matches)
            logger.info(f"Evaluation results for {task}:\n" + _table([summary.values()], list(summary)))
            if len(each) > 1:
                rows = [(entry["name"], ap) for entry, ap in zip(self._truth.categories, each, strict=True)]
                summary |= {f"AP-{name}": ap for name, ap in rows if ap is not None}
                rows = [(name, ap) for name, ap in rows if ap is not None or f"AP-{name}" not in summary]
                if self.rules == "COCO":  # LVIS has over a thousand.
                    logger.info(f"Per-category {task} AP:\n" + _table(rows, ["category", "AP"]))
            sliced[task] = slicer.match(detections, task, self._max_detections)
            levels = {f"AP_{name}_{level}": ap for name, level, ap in sliced[task].by_level() if name != "size"}
            logger.info(f"{task} AP by curvature and assistance:\n" + _table(list(levels.items()), ["objects", "AP"]))
            self._results[task] = {name: ap for name, ap in (summary | levels).items() if ap is not None}
        if self._output_dir:
            examples = slicer.examples(detections, Path(self._images)) if "segm" in sliced else []
            facts = slicer.facts() | {"rules": self.rules, "examples": examples}
            save_evaluation(Path(self._output_dir), facts, sliced)


class PSOBCOCOEvaluator(_PSOBEvaluator, COCOEvaluator):
    rules, max_detections, score_threshold = "COCO", 100, 0.05


class PSOBLVISEvaluator(_PSOBEvaluator, LVISEvaluator):
    rules, max_detections, score_threshold = "LVIS", 300, 0.0001


EVALUATORS: dict[str, type[_PSOBEvaluator]] = {"coco": PSOBCOCOEvaluator, "lvis": PSOBLVISEvaluator}


def build_evaluator(dataset_name: str, output_dir: str | None = None, **options: Any) -> DatasetEvaluator:
    """The COCO or the LVIS evaluator, whichever the data set's file is, with those options."""
    file = read_psob(MetadataCatalog.get(dataset_name).json_file)
    return EVALUATORS["lvis" if file.is_lvis else "coco"](dataset_name, output_dir, file=file, **options)


def _table(rows: list[Any], headers: list[str]) -> str:
    cells = [[f"{cell:.2f}" if isinstance(cell, float) else cell for cell in row] for row in rows]
    return tabulate(cells, headers, "pipe", missingval="no objects", disable_numparse=True)
