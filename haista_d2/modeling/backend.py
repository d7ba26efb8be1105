"""Runs a trained Mask R-CNN, with or without the fourth channel, from its checkpoint alone."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache, partial

import numpy as np
import torch
from detectron2.data import transforms as T
from detectron2.layers import paste_masks_in_image
from detectron2.structures import Boxes, Instances, pairwise_iou

from ..data import PSOBMapper
from ..errors import HaistaError
from ..inference.devices import autocast, choose_device, choose_precision
from ..inference.opening import open_model
from ..inference.protocols import Model
from ..inference.tensors import Checkpoint
from ..structures import Patch, Result, Sketch, Strokes
from .accelerated import accelerate, fixed_weights
from .description import open_described
from .meta_arch.rcnn import HaistaRCNN


def box_fits(sketches: Sequence[Strokes], boxes: Boxes) -> torch.Tensor:
    """The IoU of the box around each object's strokes with each of the boxes."""
    clouds = [np.concatenate(sketch) for sketch in sketches]
    # A pixel wide at least, so that a dot or a straight stroke has an area.
    around = np.array([[*points.min(axis=0) - 0.5, *points.max(axis=0) + 0.5] for points in clouds])
    return pairwise_iou(Boxes(torch.from_numpy(around)), boxes)


def open_backend(checkpoint: Checkpoint, device: str, mixed_precision: bool) -> Model:
    backend = RCNNBackend(checkpoint, device, mixed_precision)
    return Model(backend.classes, backend, None if backend.mapper.use_strokes else backend)


class RCNNBackend:
    """A Segmenter and, without the fourth channel, a Detector."""

    def __init__(self, checkpoint: Checkpoint, device: str, mixed_precision: bool) -> None:
        description, chosen = checkpoint.description, choose_device(device, "device")
        self.model = open_described(checkpoint, chosen)
        accelerate(self.model)
        self._lifetime = ExitStack()
        self._lifetime.enter_context(fixed_weights(self.model))
        self.classes, self.precision = description["classes"], choose_precision(chosen, mixed_precision)
        self._bundled = cache(partial(open_model, None, device, mixed_precision))
        size = description["input_size"]
        self.mapper = PSOBMapper(
            False,
            augmentations=[T.ResizeShortestEdge(size["short_edge"], size["max_size"])],
            image_format=description["normalisation"]["input_format"],
            use_strokes=isinstance(self.model, HaistaRCNN),
            stroke_width=description["stroke_width"],
            background=description["background"],
        )

    def detect(self, image: np.ndarray, threshold: float) -> list[Result]:
        found = self._instances(image, [])
        return [self._result(found, index) for index in range(len(found)) if found.scores[index] >= threshold]

    def segment(self, image: np.ndarray, sketches: Sequence[Sketch]) -> list[Result]:
        """For each sketch, the detection that fits it best. Its mask is empty where none overlaps the strokes."""
        if not all(sketch.edges_only for sketch in sketches):
            raise HaistaError("a Mask R-CNN takes edge strokes; for boxes, clicks and scribbles use a zoom model")
        strokes = [sketch.edge for sketch in sketches]
        found = self._instances(image, strokes)
        nothing = Result(Patch.empty(), image.shape[:2], 0.0)
        if not len(found):
            return [nothing] * len(sketches)
        suitability = box_fits(strokes, found.pred_boxes) * found.scores**0.25
        fits, best = suitability.max(dim=1)
        return [self._result(found, int(index)) if fit > 0 else nothing for fit, index in zip(fits, best, strict=True)]

    def correct(self, image: np.ndarray, sketch: Sketch, mask: Patch) -> Result:
        """A Mask R-CNN takes no previous mask, so the bundled model makes its corrections."""
        return self._bundled().segmenter.correct(image, sketch, mask)

    @torch.inference_mode()
    def _instances(self, image: np.ndarray, sketches: Sequence[Strokes]) -> Instances:
        """Boxes in the image's own pixels, and masks that are not pasted yet: on a large photo each takes megabytes."""
        with autocast(self.model.device, self.precision):
            found = self.model.inference([self.mapper.evaluation_input(image, sketches)], do_postprocess=False)[0]
        found.pred_boxes.scale(image.shape[1] / found.image_size[1], image.shape[0] / found.image_size[0])
        found.pred_boxes.clip(image.shape[:2])
        found = found[found.pred_boxes.nonempty()]
        return Instances(image.shape[:2], **found.get_fields()).to("cpu")

    def _result(self, found: Instances, index: int) -> Result:
        box = found.pred_boxes.tensor[index]
        x, y = box[:2].int().tolist()
        width, height = (box[2:].ceil().int() - box[:2].int()).tolist()
        box_in_window = box - torch.tensor([x, y, x, y])
        mask = paste_masks_in_image(found.pred_masks[index], box_in_window[None], (height, width))
        name = self.classes[found.pred_classes[index]]["name"]
        patch = Patch(mask[0].numpy(), x, y).trimmed()
        return Result(patch, found.image_size, float(found.scores[index]), name, tuple(box.tolist()))
