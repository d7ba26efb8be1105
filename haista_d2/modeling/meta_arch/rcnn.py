"""Mask R-CNN that is safe in mixed precision, and HAISTA on top of it."""

from collections.abc import Sequence
from typing import Any

import torch
from detectron2.config import configurable
from detectron2.modeling import META_ARCH_REGISTRY, GeneralizedRCNN
from detectron2.modeling.poolers import ROIPooler
from detectron2.modeling.proposal_generator import StandardRPNHead
from detectron2.modeling.roi_heads import FastRCNNOutputLayers, MaskRCNNConvUpsampleHead
from detectron2.structures import ImageList
from torch import nn

from ...errors import HaistaError
from ...strokes import BACKGROUNDS

# The paper's 0.5 and 0.2, on Detectron2's scale of 0 to 255.
MAP_MEAN, MAP_STD = 127.5, 51.0


def _to_float32(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_to_float32, value))
    return value.float()


def _float32_output(module: nn.Module, inputs: Any, output: Any) -> Any:
    return _to_float32(output)


def _float32_features(module: nn.Module, inputs: Any) -> Any:
    return _to_float32(inputs[0]), *inputs[1:]


@META_ARCH_REGISTRY.register()
class MaskRCNN(GeneralizedRCNN):
    """GeneralizedRCNN in which only the layers run at low precision.

    Stock ROIAlign rounds its boxes to the features' type, which in bfloat16 moves a box at x = 1000 by up to 2 pixels,
    and scores in bfloat16 tie. So it gets float32 features, and predictions leave their layers as float32.
    """

    @configurable
    def __init__(self, **parts: Any) -> None:
        super().__init__(**parts)
        for module in self.modules():
            if isinstance(module, ROIPooler):
                module.register_forward_pre_hook(_float32_features)
            elif isinstance(module, StandardRPNHead | FastRCNNOutputLayers):
                module.register_forward_hook(_float32_output)
            elif isinstance(module, MaskRCNNConvUpsampleHead):
                module.predictor.register_forward_hook(_float32_output)

    def preprocess_image(self, batched_inputs: list[dict[str, Any]]) -> ImageList:
        channels = len(batched_inputs[0]["image"])
        if channels != len(self.pixel_mean):
            raise HaistaError(
                f"{type(self).__name__} takes {len(self.pixel_mean)} channels and got {channels}; "
                f"feed it from PSOBMapper(use_strokes={len(self.pixel_mean) == 4})"
                + (", or use HaistaPredictor in place of DefaultPredictor" if channels == 3 else "")
            )
        images = super().preprocess_image(batched_inputs)
        images.tensor = images.tensor.contiguous(memory_format=torch.channels_last)
        return images


@META_ARCH_REGISTRY.register()
class HaistaRCNN(MaskRCNN):
    """Mask R-CNN on 4×H×W images whose last channel is the attention map, all from 0 to 255.

    Args:
        pixel_mean, pixel_std: for 4 channels, or for the 3 colours, to which the paper's values are added.
        background: the map's background, which batches are padded with.
    """

    @configurable
    def __init__(
        self, *, pixel_mean: Sequence[float], pixel_std: Sequence[float], background: str = "constant", **parts: Any
    ) -> None:
        super().__init__(pixel_mean=[*pixel_mean, MAP_MEAN][:4], pixel_std=[*pixel_std, MAP_STD][:4], **parts)
        self.background = background

    def preprocess_image(self, batched_inputs: list[dict[str, Any]]) -> ImageList:
        images = super().preprocess_image(batched_inputs)
        # Detectron2 pads with the mean, which on the map would be half a stroke.
        empty = (BACKGROUNDS[self.background] - self.pixel_mean[3]) / self.pixel_std[3]
        for image, (height, width) in zip(images.tensor, images.image_sizes, strict=True):
            image[3, height:] = image[3, :, width:] = empty
        return images
