"""A ResNet whose first convolution also reads the attention map (HAISTA-NET, section 3.4)."""

import torch
from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, FPN, ResNet
from detectron2.modeling.backbone import BasicStem
from detectron2.modeling.backbone.fpn import build_resnet_fpn_backbone
from detectron2.modeling.backbone.resnet import BottleneckBlock
from torch import nn

from ...errors import HaistaError


class HaistaStem(BasicStem):
    """Takes N×4×H×W.

    Args:
        fourth_filter: how the map's filters start. `paper` draws them uniformly from (0, 0.001). `ink` derives them
            from the colour filters, so that a stroke excites the network like a magenta line on the photo. That
            learns faster in short runs.
    """

    def __init__(self, out_channels: int = 64, norm: str = "FrozenBN", fourth_filter: str = "paper") -> None:
        super().__init__(4, out_channels, norm)
        if fourth_filter not in ("paper", "ink"):
            raise HaistaError(f"HaistaStem: fourth_filter is {fourth_filter!r}; choose paper or ink")
        self.fourth_filter = fourth_filter
        self.conv1.weight.data = self.with_fourth(self.conv1.weight.data[:, :3])

    def with_fourth(self, colour: torch.Tensor) -> torch.Tensor:
        """C×3×7×7 colour filters, and the map's first filters after them: C×4×7×7."""
        if self.fourth_filter == "paper":
            fourth = torch.empty_like(colour[:, :1]).uniform_(0, 0.001)
        else:
            fourth = colour[:, :1] - colour[:, 1:2] + colour[:, 2:]
            # With a mean of zero, the map's flat background leaves the pretrained features as they are.
            fourth -= fourth.mean(dim=(2, 3), keepdim=True)
        return torch.cat([colour, fourth], dim=1)

    def freeze(self) -> "HaistaStem":
        """Freezes the norm alone: with frozen filters, the model could never learn to see strokes."""
        super().freeze()
        self.conv1.weight.requires_grad = True
        return self


def resnet_stages(
    depth: int, norm: str, stride_in_1x1: bool = False, num_groups: int = 1, width_per_group: int = 64
) -> list[list[nn.Module]]:
    """`ResNet.make_default_stages`, which cannot widen a bottleneck, for ResNeXt too."""
    if depth < 50:
        return ResNet.make_default_stages(depth, norm=norm)
    return [
        ResNet.make_stage(
            BottleneckBlock,
            blocks,
            in_channels=128 << stage if stage else 64,
            out_channels=256 << stage,
            bottleneck_channels=num_groups * width_per_group << stage,
            stride_per_block=[2 if stage else 1] + [1] * (blocks - 1),
            num_groups=num_groups,
            stride_in_1x1=stride_in_1x1,
            norm=norm,
        )
        for stage, blocks in enumerate({50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3)}[depth])
    ]


@BACKBONE_REGISTRY.register()
def build_haista_resnet_fpn_backbone(cfg: CfgNode, input_shape: ShapeSpec | None = None) -> FPN:
    """Detectron2's ResNet-FPN with the 4-channel stem, from a yacs config."""
    backbone = build_resnet_fpn_backbone(cfg, ShapeSpec(channels=4))
    backbone.bottom_up.stem = HaistaStem(cfg.MODEL.RESNETS.STEM_OUT_CHANNELS, cfg.MODEL.RESNETS.NORM)
    backbone.bottom_up.freeze(cfg.MODEL.BACKBONE.FREEZE_AT)
    return backbone
