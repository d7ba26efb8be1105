"""Detectron2's COCO and LVIS evaluators, on any file that the reader takes."""

import io
import json
import logging
from itertools import chain, compress
from pathlib import Path
from typing import Any

import torch
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.evaluation import COCOEvaluator, DatasetEvaluator, LVISEvaluator
from detectron2.evaluation.coco_evaluation import instances_to_coco_json
from detectron2.structures import Instances
from detectron2.utils import comm
from tabulate import tabulate

from ..analysis.matches import Matches, save_evaluation
from ..data.mapper import read_record_image
from ..formats import read_psob
from ..formats.atomic import atomic_write, write_text
from ..formats.classes import ANY_OBJECT, match_classes
from ..formats.traits import measure
from ..modeling.instances import to_instances
from ..structures.dataset import AnnotationFile, Entry, Id
from .circular import circular_note, require_scorable
from .controls import open_redrawer, pick_by_strokes, redrawn
from .facts import benchmark_facts, examples
from .matcher import Detection, match
from .pictures import save_picture
from .slices import trait_slices
from .summary import average_precisions
from .truth import Truth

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
        use_strokes: whether the model sees strokes. If so, masks that were made from them are not scored.
        pictures: how many of the first images to draw.
    """

    rules: str
    max_detections: int
    score_threshold: float  # what a detector should be run with

    def __init__(
        self,
        dataset_name: str,
        output_dir: str | None = None,
        *,
        max_dets_per_image: int | None = None,
        pick_by_strokes: bool = False,
        redraw: str = "",
        device: str = "auto",
        use_strokes: bool = True,
        pictures: int = 0,
        distributed: bool = True,
        file: AnnotationFile | None = None,
    ) -> None:
        self._distributed, self._output_dir = distributed, output_dir
        self._max_detections = max_dets_per_image or self.max_detections
        self._pick = pick_by_strokes
        self._redraw = open_redrawer(redraw, device) if redraw else None

        metadata = MetadataCatalog.get(dataset_name)
        if metadata.get("thing_classes") is None:
            DatasetCatalog.get(dataset_name)  # Loading fills the metadata in.
        file = file or read_psob(metadata.json_file)
        agnostic = metadata.get("class_agnostic", False)
        use_strokes = use_strokes or pick_by_strokes or bool(redraw)
        if use_strokes:
            require_scorable(file.path, file.annotations)
        self._truth = Truth(file, agnostic, use_strokes)
        self._simulated = not file.has_strokes
        self._images = metadata.get("image_root", "")
        classes = metadata.get("classes") or [{"id": None, "name": name} for name in metadata.thing_classes]
        positions = {ANY_OBJECT[0]["id"]: 0} if agnostic else match_classes(file, classes)
        self._category_ids = {position: key for key, position in positions.items()}
        self._pictured = set(list(file.images)[:pictures]) if output_dir else set()
        self._names = metadata.thing_classes
        unsketched, circular = self._truth.unsketched.sum(), self._truth.circular.sum()
        ignored = f"; its {unsketched} unsketched objects are ignored" if unsketched else ""
        logger.info(f"Scoring by {self.rules}'s rules against {file.path}{ignored}")
        if circular:
            logger.warning(circular_note(circular))
        self.reset()

    def reset(self) -> None:
        self._predictions: list[dict[str, Any]] = []

    def process(self, inputs: list[dict[str, Any]], outputs: list[dict[str, Any]]) -> None:
        for sample, output in zip(inputs, outputs, strict=True):
            instances, image_id = self._instances(sample, output), sample["image_id"]
            if self._output_dir and image_id in self._pictured:
                number = self._truth.image_numbers[image_id] + 1
                save_picture(Path(self._output_dir, "pictures", f"{number:04d}.jpg"), sample, instances, self._names)
            strokes = _simulated_strokes(sample) if self._simulated else {}
            detections = instances_to_coco_json(instances, image_id)
            self._predictions.append({"image_id": image_id, "instances": detections, "strokes": strokes})

    def evaluate(self) -> dict[str, dict[str, float]]:
        """The figures for `bbox` and `segm`. Of several ranks, only the first gets them."""
        predictions = list(chain(*comm.gather(self._predictions))) if self._distributed else self._predictions
        if not predictions:
            return {}
        detections = [
            entry | {"category_id": self._category_ids[entry["category_id"]]}
            for prediction in predictions
            for entry in prediction["instances"]
            if entry["category_id"] in self._category_ids
        ]
        if self._output_dir:
            # PyTorch would turn a full disk into an error of its own, which does not say so.
            buffer = io.BytesIO()
            torch.save(predictions, buffer)
            with atomic_write(Path(self._output_dir, "instances_predictions.pth")) as file:
                file.write(buffer.getbuffer())
            write_text(Path(self._output_dir, f"{self.rules.lower()}_instances_results.json"), json.dumps(detections))
        strokes = {key: sketch for prediction in predictions for key, sketch in prediction.get("strokes", {}).items()}
        return self._score(detections, strokes)

    def _instances(self, sample: dict[str, Any], output: dict[str, Any]) -> Instances:
        """The model's answer, after the controls."""
        if "masks" in output:
            results = [result for result in output["masks"] if result.patch.area]
            instances = to_instances(results, size=(sample["height"], sample["width"]))
        else:
            instances = output["instances"].to("cpu")
        if self._pick:
            instances = pick_by_strokes(instances, sample["strokes"])
        if self._redraw:
            instances = redrawn(instances, read_record_image(sample), sample["strokes"], self._redraw)
        return instances

    def _score(self, detections: list[Detection], simulated: dict[Id, list[Entry]]) -> dict[str, dict[str, float]]:
        truth = self._truth
        scored = [
            entry | {"strokes": simulated[entry["id"]]} if entry["id"] in simulated else entry
            for entry in compress(truth.objects, truth.scored)
        ]
        traits = trait_slices(measure(truth.file, scored))
        has_masks = all("segmentation" in entry for entry in detections)
        matches, overlaps = {}, {}
        for task in ("bbox", "segm") if has_masks else ("bbox",):
            matches[task], overlaps[task] = match(truth, detections, task, self._max_detections, traits)
        if self._output_dir:
            shown = examples(truth, scored, detections, overlaps["segm"], Path(self._images)) if has_masks else []
            facts = benchmark_facts(truth, scored, matches["bbox"]) | {"rules": self.rules, "examples": shown}
            save_evaluation(Path(self._output_dir), facts, matches)
        return {task: self._figures(task, matches[task]) for task in matches}

    def _figures(self, task: str, matches: Matches) -> dict[str, float]:
        """Logs a task's figures, and returns those that have objects."""
        summary, by_category = average_precisions(self._truth, matches)
        logger.info(f"Evaluation results for {task}:\n" + _table([summary.values()], list(summary)))
        if len(self._truth.categories) > 1:
            summary |= {f"AP-{name}": ap for name, ap in by_category.items()}
            if self.rules == "COCO":  # LVIS has over a thousand.
                logger.info(f"Per-category {task} AP:\n" + _table(list(by_category.items()), ["category", "AP"]))
        levels = {f"AP_{factor}_{level}": ap for factor, level, ap in matches.by_level() if factor != "size"}
        logger.info(f"{task} AP by curvature and assistance:\n" + _table(list(levels.items()), ["objects", "AP"]))
        return {name: ap for name, ap in (summary | levels).items() if ap is not None}


class PSOBCOCOEvaluator(_PSOBEvaluator, COCOEvaluator):
    rules, max_detections, score_threshold = "COCO", 100, 0.05


class PSOBLVISEvaluator(_PSOBEvaluator, LVISEvaluator):
    rules, max_detections, score_threshold = "LVIS", 300, 0.0001


EVALUATORS: dict[str, type[_PSOBEvaluator]] = {"coco": PSOBCOCOEvaluator, "lvis": PSOBLVISEvaluator}


def build_evaluator(
    dataset_name: str, output_dir: str | None = None, *, device: str = "auto", use_strokes: bool = True, **options: Any
) -> DatasetEvaluator:
    """The COCO or the LVIS evaluator, whichever the data set's file is, with those options."""
    file = read_psob(MetadataCatalog.get(dataset_name).json_file)
    evaluator = EVALUATORS["lvis" if file.is_lvis else "coco"]
    return evaluator(dataset_name, output_dir, device=device, use_strokes=use_strokes, file=file, **options)


def _simulated_strokes(sample: dict[str, Any]) -> dict[Id, list[Entry]]:
    """Those that the mapper simulated, which are in no file, by their objects' ids."""
    return {
        key: [{"points": stroke.round(2).ravel().tolist(), "source": "simulated"} for stroke in sketch]
        for key, sketch in zip(sample.get("ids", ()), sample.get("strokes", ()), strict=False)
    }


def _table(rows: list[Any], headers: list[str]) -> str:
    cells = [[f"{cell:.2f}" if isinstance(cell, float) else cell for cell in row] for row in rows]
    return tabulate(cells, headers, "pipe", missingval="no objects", disable_numparse=True)
