"""How near the two models come to the validation masks."""

import itertools
import logging
from pathlib import Path

import numpy as np
from detectron2.data import DatasetCatalog
from detectron2.evaluation import DatasetEvaluator
from detectron2.utils import comm
from tabulate import tabulate

from haista_d2.formats import read_image
from haista_d2.formats.pictures import save_side_by_side
from haista_d2.strokes.regions import iou

from .base import Sample
from .mapper import record_mask
from .rays import extent, mass_centre, polygon_mask, ray_lengths, ray_tips
from .square import from_square

logger = logging.getLogger(f"haista_d2.{__name__}")

Measured = tuple[dict[str, float], list[np.ndarray], np.ndarray]  # an image's figures, and lines and a mask to draw


class _MeanEvaluator(DatasetEvaluator):
    """Reports the mean of each figure, in percent, and draws the first `pictures` images."""

    task: str

    def __init__(self, dataset_name: str, output_dir: str | None = None, pictures: int = 0) -> None:
        self._records = {record["image_id"]: record for record in DatasetCatalog.get(dataset_name)}
        # Spread over the file, whose neighbours are views of one object.
        stride = max(1, len(self._records) // max(1, pictures))
        pictured = list(self._records)[::stride][:pictures]
        self._pictures = {
            key: Path(output_dir, "pictures", f"{number:04d}.jpg")
            for number, key in enumerate(pictured, 1)
            if output_dir
        }

    def reset(self) -> None:
        self._rows: list[dict[str, float]] = []

    def process(self, inputs: list[Sample], outputs: list[Sample]) -> None:
        for sample, output in zip(inputs, outputs, strict=True):
            record = self._records[sample["image_id"]]
            figures, lines, mask = self._measure(sample, output, record_mask(record))
            self._rows.append(figures)
            if path := self._pictures.get(sample["image_id"]):
                name, value = next(iter(figures.items()))
                save_side_by_side(path, read_image(record["file_name"]), lines, [mask], [f"{name} {value:.2f}"])

    def evaluate(self) -> dict[str, dict[str, float]]:
        rows = list(itertools.chain(*comm.gather(self._rows)))
        if not rows:
            return {}
        means = {name: 100 * float(np.mean([row[name] for row in rows])) for name in rows[0]}
        logger.info(f"Results for {len(rows)} photos:\n" + tabulate([means], "keys", "pipe", floatfmt=".2f"))
        return {self.task: means}

    def _measure(self, sample: Sample, output: Sample, truth: np.ndarray) -> Measured:
        raise NotImplementedError


class CentreEvaluator(_MeanEvaluator):
    """`centre/error` is the distance from the mask's centre, over the object's extent."""

    task = "centre"

    def _measure(self, sample: Sample, output: Sample, truth: np.ndarray) -> Measured:
        centre = from_square(output["centre"], truth.shape)
        error = np.hypot(*centre - mass_centre(truth)) / extent(truth)
        cross = [centre + np.outer([-1, 1], axis) * extent(truth) / 20 for axis in np.eye(2)]
        return {"error": error}, cross, truth


class OutlineEvaluator(_MeanEvaluator):
    """`outline/IoU` is the polygon's. `IoU-shifted` is the same from the shifted anchors, and `IoU-perfect` with exact
    rays. `moved` is how far the shifted anchors' polygons lie from the first, on average, over the object's extent."""

    task = "outline"

    def _measure(self, sample: Sample, output: Sample, truth: np.ndarray) -> Measured:
        size = truth.shape[:2]
        tips = [from_square(ray_tips(*pair), size) for pair in zip(sample["anchors"], output["lengths"], strict=True)]
        first, *shifted = (polygon_mask(corners, size) for corners in tips)
        anchor = from_square(sample["anchors"][0], size)
        true_lengths = ray_lengths(truth, anchor, len(tips[0]))
        perfect = polygon_mask(ray_tips(anchor, true_lengths), size)
        perimeter = np.hypot(*(tips[0] - np.roll(tips[0], 1, axis=0)).T).sum()
        figures = {
            "IoU": iou(first, truth),
            "IoU-shifted": np.mean([iou(other, truth) for other in shifted]),
            "IoU-perfect": iou(perfect, truth),
            "moved": np.mean([np.count_nonzero(first ^ other) for other in shifted]) / perimeter / extent(truth),
        }
        return figures, [np.stack([anchor, tip]) for tip in tips[0]], first
