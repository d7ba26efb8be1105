"""The zoom model as a meta-architecture: how it is trained."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from detectron2.modeling import META_ARCH_REGISTRY
from detectron2.utils.events import get_event_storage
from torch.nn import functional as F

from ...inference.backends.zoom_torch import segmenter
from ...inference.zoom.network import ZoomModel
from ...inference.zoom.settings import Settings, is_unbounded, is_vague, likely_reach
from ...inference.zoom.view import Answer, View
from ...strokes import correcting_stroke, mask_outline
from ...strokes.styles import any_correction, any_offset
from ...structures import Patch, Sketch, box_corners
from ...synthetic.shapes import damage
from ..meta_arch.standalone import Standalone
from ..weights.files import Weights
from .weights import load_zoom_weights

Sample = dict[str, Any]


@META_ARCH_REGISTRY.register()
class HaistaZoom(ZoomModel, Standalone):
    """Takes ZoomMapper's samples. Both passes train in every step, so the second learns from the first's real errors.

    Args:
        train_sides: the crop sides that the largest objects of a batch get in turn, step by step.
        large_share: the share of a batch that counts as its largest objects.
        corrections: the probability that the second pass corrects a given mask with one more stroke.
        gestures: also take boxes, and clicks and scribbles inside and outside the object.
        dino_checkpoint: the DINOv2 weights that those need, where the initial weights lack them.
    """

    def __init__(
        self,
        *,
        first_side: int,
        small_side: int,
        large_side: int,
        stroke_width: float,
        train_sides: Sequence[int] = (),
        large_share: float = 0.3,
        corrections: float = 0.25,
        gestures: bool = False,
        dino_checkpoint: str = "",
    ) -> None:
        super().__init__(Settings(first_side, small_side, large_side, stroke_width, gestures))
        self.dino_checkpoint = dino_checkpoint
        self.train_sides, self.large_share, self.corrections = train_sides or [large_side], large_share, corrections

    def input_size(self) -> dict[str, int]:
        return {key: getattr(self.settings, key) for key in ("first_side", "small_side", "large_side")}

    def load_weights(self, weights: Weights, whole: bool) -> None:
        load_zoom_weights(self, weights, whole, self.dino_checkpoint)

    def forward(self, samples: list[Sample]) -> dict[str, torch.Tensor] | list[dict[str, Any]]:
        """The losses, or in evaluation each image's `masks`: a Result for each of its sketches."""
        if not self.training:
            return [{"masks": segmenter(self).segment(sample["image"], sample["sketches"])} for sample in samples]
        rng = np.random.default_rng(torch.randint(2**31, (2,)).tolist())
        views = [self._first_view(sample, rng) for sample in samples]
        first_sides = np.array([view.frame.side for view in views])
        groups = [np.flatnonzero(first_sides == side) for side in np.unique(first_sides)]
        answers, first = self._learn_in_groups(views, samples, groups)

        views = [self._second_view(sample, answer, rng) for sample, answer in zip(samples, answers, strict=True)]
        order = np.argsort([-view.frame.extent * rng.lognormal(0, 0.2) for view in views])
        storage = get_event_storage()
        sides = (self.train_sides[storage.iter % len(self.train_sides)], self.settings.small_side)
        # Groups of fixed sizes keep all ranks equally busy.
        groups = np.split(order, [int(np.ceil(self.large_share * len(order)))])
        for side, group in zip(sides, groups, strict=True):
            for index in group:
                views[index] = replace(views[index], frame=views[index].frame.resized(side))
        second = self._learn_in_groups(views, samples, groups)[1]
        storage.put_scalars(first_iou=first[:, 2].mean().item(), second_iou=second[:, 2].mean().item())
        return {
            "loss_first": first[:, 0].mean() / 2,
            "loss_second": second[:, 0].mean(),
            "loss_score": (first[:, 1].mean() + second[:, 1].mean()) / 2,
        }

    def _first_view(self, sample: Sample, rng: np.random.Generator) -> View:
        sketch = sample["sketch"]
        frame = self.settings.first_frame(sketch, sample["mask"].shape, sample["turn"], rng.lognormal(0.1, 0.5))
        return View(sample["image"], sketch, frame, semantic=is_vague(sketch))

    def _second_view(self, sample: Sample, first: Answer, rng: np.random.Generator) -> View:
        sketch, size = sample["sketch"], sample["mask"].shape
        previous: Answer | Patch = first
        points = likely_reach(sketch, first, size)
        semantic = rng.random() < (0.65 if is_unbounded(sketch) else 0.25 if is_vague(sketch) else 0.05)
        if rng.random() < self.corrections * (1 if sketch.edges_only else 1.5):
            mask, stroke = self._correction(sample, first, rng)
            if stroke and mask.any():
                previous, semantic = Patch(mask).trimmed(), not stroke.edge and rng.random() < 0.5
                sketch = stroke if rng.random() < 0.6 else sketch + stroke
                points = box_corners(previous.box)
        # Frames vary a little, so that the network does not take their margin for the object's end.
        points = np.concatenate([sketch.points, points])
        if (
            isinstance(previous, Patch) and len(sketch.items()) == 1 and rng.random() < 0.25
        ):  # A close-up of the stroke.
            half = np.ptp(points, axis=0).max() * rng.uniform(0.12, 0.3)
            points = sketch.items()[0][1].mean(axis=0) + half * (rng.uniform(-0.5, 0.5, 2) + np.array([[-1], [1]]))
        centre = points.mean(axis=0)
        frame = self.settings.closer_frame(sketch, centre + (points - centre) * rng.uniform(0.95, 1.12), sample["turn"])
        return View(sample["image"], sketch, frame, previous, semantic)

    def _correction(self, sample: Sample, first: Answer, rng: np.random.Generator) -> tuple[np.ndarray, Sketch]:
        """A wrong mask, and a stroke that corrects it."""
        truth = sample["mask"]
        mask = first.frame.paste(first.logits, truth.shape).full(truth.shape)
        if rng.random() < (0.5 if sample["sketch"].edges_only else 0.25):
            mask = damage(mask if rng.random() < 0.5 else truth, rng)
        if self.settings.gestures and rng.random() < (0.35 if sample["sketch"].edges_only else 0.85):
            return mask, any_correction(truth, mask, rng)
        outline = sample["outline"] or mask_outline(truth)
        return mask, Sketch([correcting_stroke(outline, mask, rng, any_offset(rng) / 2)])

    def _learn_in_groups(
        self, views: Sequence[View], samples: Sequence[Sample], groups: Sequence[np.ndarray]
    ) -> tuple[list[Answer], torch.Tensor]:
        """As `_learn`, for groups of indices whose views have one size each. The answers keep the views' order."""
        answers: dict[int, Answer] = {}
        values = []
        for group in filter(len, groups):
            found, own = self._learn([views[index] for index in group], [samples[index] for index in group])
            answers.update(zip(group, found, strict=True))
            values.append(own)
        return [answers[index] for index in range(len(views))], torch.cat(values)

    def _learn(self, views: Sequence[View], samples: Sequence[Sample]) -> tuple[list[Answer], torch.Tensor]:
        """The answers, and N×3 values: each view's mask loss, its score's loss, and its IoU."""
        settings = self.settings
        rendered = torch.from_numpy(np.stack([view.render(settings.stroke_width, settings.gestures) for view in views]))
        logits, scores = self.network(rendered.to(self.device), [view.semantic for view in views])
        rows = zip(views, logits.detach().cpu().numpy(), scores.sigmoid().tolist(), strict=True)
        answers = [Answer(view.frame, values, score) for view, values, score in rows]
        crops = [view.frame.crop_mask(Patch(sample["mask"])) for view, sample in zip(views, samples, strict=True)]
        truth = torch.from_numpy(np.stack(crops)).to(logits.device).flatten(1) / 255
        logits = logits.flatten(1)
        probabilities, area = logits.sigmoid(), truth.sum(1)
        shared = (probabilities * truth).sum(1)
        soft_iou = shared / (probabilities.sum(1) + area - shared + 1)
        loss = F.binary_cross_entropy_with_logits(logits, truth, reduction="none").mean(1) * 2 + 1 - soft_iou

        # The score also answers for what lies outside the frame, unless a given mask covers that.
        zooms = [0 if isinstance(view.previous, Patch) else abs(np.linalg.det(view.frame.matrix)) for view in views]
        whole = area.new_tensor(np.multiply(zooms, [np.count_nonzero(sample["mask"]) for sample in samples]))
        inside, mask = truth > 0.5, logits.detach() > 0
        iou = (mask & inside).sum(1) / ((mask | inside).sum(1) + (whole - area).clamp(min=0) + 1e-6)
        score_loss = F.binary_cross_entropy_with_logits(scores, iou, reduction="none")
        # The root keeps sketches that fit many objects from drowning those that fit one.
        return answers, torch.stack([loss.sqrt(), score_loss, iou], 1)
