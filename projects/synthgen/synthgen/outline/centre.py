"""The centre regressor: VGG-16 (Simonyan and Zisserman, 2015) and a small fully connected head."""

import torch
from detectron2.modeling import META_ARCH_REGISTRY
from torch import nn
from torch.nn import functional as F
from torchvision.models import vgg

from haista_d2.errors import HaistaError
from haista_d2.modeling.description import PARTS
from haista_d2.modeling.weights.files import Weights

from .base import Regressor, Sample

_ENDS = (3, 6, 10, 14, 18)  # of the five blocks, in torchvision's list of VGG-16's layers


@META_ARCH_REGISTRY.register()
class CentreRegressor(Regressor):
    """Gives the offset of the object's centre from the image's.

    Args:
        blocks: how many of VGG-16's five blocks to use.
        frozen: how many of those do not learn.
        hidden: the width of the head.
    """

    def __init__(self, *, side: int, blocks: int = 5, frozen: int = 0, hidden: int = 256) -> None:
        if not 0 <= frozen <= blocks or not 1 <= blocks <= len(_ENDS):
            raise HaistaError(f"model.blocks is {blocks} and model.frozen {frozen}; give 1 to 5, and no more than that")
        super().__init__(side, 2**blocks)
        self.bottom_up = vgg.make_layers(vgg.cfgs["D"][: _ENDS[blocks - 1]])
        pools = 0
        for layer in self.bottom_up:
            layer.requires_grad_(pools >= frozen)
            pools += isinstance(layer, nn.MaxPool2d)
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)
                features = layer.out_channels * (side >> blocks) ** 2
        self.head = nn.Sequential(nn.LayerNorm(features, elementwise_affine=False), nn.Linear(features, hidden))
        self.predictor = nn.Linear(hidden, 2)
        nn.init.zeros_(self.predictor.weight)
        nn.init.zeros_(self.predictor.bias)

    def load_weights(self, weights: Weights, whole: bool) -> None:
        if whole or weights.description:
            return super().load_weights(weights, whole)
        try:
            self.bottom_up.load_state_dict(
                {key: weights.tensors[f"features.{key}"] for key in self.bottom_up.state_dict()}
            )
        except (KeyError, RuntimeError):
            raise HaistaError(f"{weights.source}: is no VGG-16; give timm/vgg16.tv_in1k") from None

    def forward(self, samples: list[Sample]) -> dict[str, torch.Tensor] | list[Sample]:
        """The loss, or in evaluation each sample's `centre`, as (x, y)."""
        hidden = self.head(self.bottom_up(self.images(samples)).flatten(1)).relu()
        # Scaled down, because offsets are small beside the steps that suit the other layers.
        centres = 0.5 + self.predictor(hidden).float() / 16
        if self.training:
            return {"loss_centre": 100 * F.mse_loss(centres, self.batch(samples, "centre"))}
        return [{"centre": centre} for centre in centres.cpu().numpy()]


PARTS["centre_regressor"] = CentreRegressor
