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
from ...inference.zoom.frame import Frame
from ...inference.zoom.network import ZoomModel
from ...inference.zoom.passes import Settings
from ...inference.zoom.view import Answer, View
from ...strokes import correcting_stroke
from ...strokes.hands import any_offset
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
        corrections: the chance that the second pass corrects a given mask with one more stroke.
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
    ) -> None:
        super().__init__(Settings(first_side, small_side, large_side, stroke_width))
        self.train_sides, self.large_share, self.corrections = train_sides or [large_side], large_share, corrections

    def input_size(self) -> dict[str, int]:
        return {key: getattr(self.settings, key) for key in ("first_side", "small_side", "large_side")}

    def load_weights(self, weights: Weights, whole: bool) -> None:
        load_zoom_weights(self, weights, whole)

    def forward(self, samples: list[Sample]) -> dict[str, torch.Tensor] | list[dict[str, Any]]:
        """The losses, or in evaluation each image's `masks`: a Result for each of its sketches."""
        if not self.training:
            return [
                {"masks": segmenter(self).segment(sample["image"], list(map(Sketch, sample["strokes"])))}
                for sample in samples
            ]
        rng = np.random.default_rng(torch.randint(2**31, (2,)).tolist())
        views = []
        for sample in samples:
            frame = Frame.on_strokes(sample["strokes"], sample["mask"].shape, self.settings.first_side, sample["turn"])
            views.append(View(sample["image"], sample["strokes"], frame))
        answers, first = self._learn(views, samples)

        views = [self._second_view(sample, answer, rng) for sample, answer in zip(samples, answers, strict=True)]
        order = np.argsort([-view.frame.extent * rng.lognormal(0, 0.2) for view in views])
        storage = get_event_storage()
        sides = (self.train_sides[storage.iter % len(self.train_sides)], self.settings.small_side)
        groups = []
        # Groups of fixed sizes keep all ranks equally busy.
        for side, group in zip(sides, np.split(order, [int(np.ceil(self.large_share * len(order)))]), strict=True):
            if len(group):
                resized = [replace(views[index], frame=views[index].frame.resized(side)) for index in group]
                groups.append(self._learn(resized, [samples[index] for index in group])[1])
        second = torch.cat(groups)
        storage.put_scalars(first_iou=first[:, 2].mean().item(), second_iou=second[:, 2].mean().item())
        return {
            "loss_first": first[:, 0].mean() / 2,
            "loss_second": second[:, 0].mean(),
            "loss_score": (first[:, 1].mean() + second[:, 1].mean()) / 2,
        }

    def _second_view(self, sample: Sample, first: Answer, rng: np.random.Generator) -> View:
        image, strokes, truth = sample["image"], sample["strokes"], sample["mask"]
        previous: Answer | Patch = first
        points = first.reach()
        if rng.random() < self.corrections:
            mask = first.frame.paste(first.logits, truth.shape).full(truth.shape)
            if rng.random() < 0.5:
                mask = damage(mask if rng.random() < 0.5 else truth, rng)
            stroke = correcting_stroke(sample["outline"], mask, rng, any_offset(rng) / 2)
            strokes = [stroke] if rng.random() < 0.7 else [*strokes, stroke]
            previous = Patch(mask).trimmed()
            points = box_corners(previous.box) if previous.pixels.size else points
        # Frames vary a little, so that the network does not take their margin for the object's end.
        points = np.concatenate([*strokes, points])
        if isinstance(previous, Patch) and len(strokes) == 1 and rng.random() < 0.25:  # A close-up of the stroke.
            half = np.ptp(points, axis=0).max() * rng.uniform(0.12, 0.3)
            points = strokes[0].mean(axis=0) + half * (rng.uniform(-0.5, 0.5, 2) + np.array([[-1], [1]]))
        centre = points.mean(axis=0)
        frame = self.settings.closer_frame(
            strokes, centre + (points - centre) * rng.uniform(0.95, 1.12), sample["turn"]
        )
        return View(image, strokes, frame, previous)

    def _learn(self, views: Sequence[View], samples: Sequence[Sample]) -> tuple[list[Answer], torch.Tensor]:
        """The answers, and N×3 values: each view's mask loss, its score's loss, and its IoU."""
        rendered = torch.from_numpy(np.stack([view.render(self.settings.stroke_width) for view in views]))
        logits, scores = self.network(rendered.to(self.device))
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
