"""The outline regressor: the lengths of rays from an anchor to the object's edge."""

import torch
from detectron2.modeling import META_ARCH_REGISTRY
from torch import nn
from torch.nn import functional as F

from haista_d2.errors import HaistaError
from haista_d2.modeling.description import PARTS

from .base import Regressor, Sample
from .hourglass import STRIDE, StackedHourglass
from .rays import directions

_REACH = 0.75  # the longest ray, over the image's side
_WIDTH = 24  # channels of the head


def translate(features: torch.Tensor, anchors: torch.Tensor, side: int) -> torch.Tensor:
    """The paper's fixed layer: a convolution that moves each of N×2 anchors, from 0 to 1, to the middle.

    Its kernel is a bilinear tap at the anchor's offset. That is separable, so it is applied as one matrix for each
    axis. N×C×S×S features become N×C×side×side.
    """
    given = features.shape[-1]
    sources = torch.arange(side).to(anchors) - side / 2 + anchors[..., None] * given
    distances = (sources[..., None] - torch.arange(given).to(anchors)).abs()
    across, down = (1 - distances).clamp(min=0).unbind(1)
    return down[:, None] @ features @ across[:, None].mT


@META_ARCH_REGISTRY.register()
class OutlineRegressor(Regressor):
    """
    Args:
        rays: how many.
        width, depth, stacks: of the hourglasses.
        map_weight: of the hourglasses' intermediate supervision, by the rough mask.
        missing: the share of the rays that the loss leaves out: those whose labels fall most short of the answer.
            Rough masks lack pieces, and would teach outlines that are too small.
    """

    def __init__(
        self, *, side: int, rays: int, width: int, depth: int, stacks: int, map_weight: float, missing: float
    ) -> None:
        super().__init__(side, STRIDE * 2**depth)
        if not isinstance(rays, int) or rays < 3:
            raise HaistaError(f"model.rays is {rays}; give 3 or more")
        self.map_weight, self.missing, self.canvas = map_weight, missing, round(2 * _REACH * side / STRIDE)
        self.hourglass, self.reduce = StackedHourglass(width, depth, stacks), nn.Conv2d(width, _WIDTH - 1, 1)
        # All rays share the head, which reads along each one and says how far it goes on.
        self.head = nn.Sequential()
        for dilation in (1, 4):
            self.head.append(nn.Conv1d(_WIDTH, _WIDTH, 5, padding=2 * dilation, dilation=dilation))
            self.head.append(nn.ReLU())
        self.predictor = nn.Conv1d(_WIDTH, 1, 1)
        radii = (torch.arange(self.canvas) + 0.5) / self.canvas
        self.positions: torch.Tensor
        positions = torch.from_numpy(directions(rays)).float()[:, None] * radii[:, None]
        self.register_buffer("positions", positions, persistent=False)

    def forward(self, samples: list[Sample]) -> dict[str, torch.Tensor] | list[Sample]:
        """The losses, or in evaluation each sample's `map`, and K×rays `lengths` from its K×2 `anchors`."""
        features, maps = self.hourglass(self.images(samples))
        anchors = self.batch(samples, "anchors")
        features = torch.cat([maps[-1].detach(), self.reduce(features) / 4], 1)
        for_each_anchor = features.repeat_interleave(anchors.shape[1], 0)
        centred = translate(for_each_anchor, anchors.flatten(0, 1), self.canvas).float()
        along = F.grid_sample(centred, self.positions.expand(len(centred), -1, -1, -1), align_corners=False)
        along = along.transpose(1, 2).flatten(0, 1)
        # The head starts from the hourglass's map, and bridges its gaps.
        correction = self.predictor(along + self.head(along)).float()
        map_logits = 12 * (along[:, :1] - 0.45)
        reached = (correction + map_logits).sigmoid()
        lengths = _REACH * reached.mean(2).view(*anchors.shape[:2], -1)
        if not self.training:
            rows = zip(lengths.cpu().numpy(), maps[-1][:, 0].clamp(0, 1).cpu().numpy(), strict=True)
            return [{"lengths": rays, "map": probabilities} for rays, probabilities in rows]
        truth = F.avg_pool2d(self.batch(samples, "mask")[:, None] / 255, STRIDE)
        errors = (lengths - self.batch(samples, "lengths")).flatten().sort().values
        trusted = errors[: round(len(errors) * (1 - self.missing))]
        return {
            "loss_rays": 100 * trusted.square().mean(),
            "loss_map": self.map_weight * torch.stack([F.mse_loss(one, truth) for one in maps]).mean(),
        }


PARTS["outline_regressor"] = OutlineRegressor
