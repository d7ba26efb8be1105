"""Mask2Former (Cheng et al., 2022), as `transformers` implements it, on Detectron2's ResNet."""

from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import torch
from detectron2.layers import ROIAlign
from detectron2.modeling import META_ARCH_REGISTRY, ResNet, detector_postprocess
from detectron2.structures import BitMasks, ImageList, Instances
from torch import nn
from torch.nn import functional as F

from ...errors import HaistaError

Sample = dict[str, Any]
_STRIDE = 4  # of the masks' logits
_MASK_SIDE = 112  # at which a mask is kept within its box, until it is pasted


class BareBackbone(nn.Module):
    """A ResNet under the name that it has inside an FPN, so that the same weights load."""

    def __init__(self, bottom_up: ResNet) -> None:
        super().__init__()
        self.bottom_up = bottom_up


class _Encoder(nn.Module):
    """Calls the ResNet without owning it, so that its weights are stored once."""

    def __init__(self, resnet: ResNet) -> None:
        super().__init__()
        self.run = resnet.__call__

    def forward(self, images: torch.Tensor) -> SimpleNamespace:
        return SimpleNamespace(feature_maps=list(self.run(images).values()))


@META_ARCH_REGISTRY.register()
class Mask2Former(nn.Module):
    """Takes the samples of an RGB-only Mask R-CNN, and answers as one does.

    Args:
        head: the numeric arguments of `transformers.Mask2FormerConfig`.
    """

    def __init__(
        self,
        *,
        backbone: BareBackbone,
        num_classes: int,
        head: dict[str, Any],
        test_topk_per_image: int,
        pixel_mean: Sequence[float],
        pixel_std: Sequence[float],
        input_format: str,
    ) -> None:
        super().__init__()
        if not find_spec("transformers"):
            raise HaistaError("Mask2Former needs transformers; install this package's `mask2former` extra")
        # A checkpoint can name these, and some arguments that take text make transformers fetch and run code.
        for key, value in head.items():
            if not isinstance(value, int | float) and key != "activation_function":
                raise HaistaError(f"Mask2Former: head.{key} is {value!r}; give a number or a truth value")
        transformers = import_module("transformers")
        # This ResNet only tells the head how wide the features are, and is then replaced.
        widths = [shape.channels for shape in backbone.bottom_up.output_shape().values()]
        stand_in = transformers.ResNetConfig(hidden_sizes=widths, depths=[1] * 4, out_indices=[1, 2, 3, 4])
        config = transformers.Mask2FormerConfig(backbone_config=stand_in, num_labels=num_classes, **head)
        self.backbone, self.head = backbone, transformers.Mask2FormerForUniversalSegmentation(config)
        self.head.model.pixel_level_module.encoder = _Encoder(backbone.bottom_up)
        self.topk, self.input_format = test_topk_per_image, input_format
        self.pixel_mean: torch.Tensor
        self.pixel_std: torch.Tensor
        self.register_buffer("pixel_mean", torch.tensor(pixel_mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("pixel_std", torch.tensor(pixel_std).view(-1, 1, 1), persistent=False)

    @property
    def device(self) -> torch.device:
        return self.pixel_mean.device

    def forward(self, samples: list[Sample]) -> dict[str, torch.Tensor] | list[Any]:
        if not self.training:
            return self.inference(samples)
        images, output = self._run(samples)
        height, width = images.tensor.shape[-2:]
        targets = [sample["instances"].to(self.device) for sample in samples]
        truth = [
            F.pad(one.gt_masks.tensor, (0, width - one.image_size[1], 0, height - one.image_size[0])).float()
            for one in targets
        ]
        earlier = [{key: value.float() for key, value in layer.items()} for layer in output.auxiliary_logits]
        with torch.autocast(self.device.type, enabled=False):
            logits = output.masks_queries_logits.float(), output.class_queries_logits.float()
            losses = self.head.get_loss_dict(*logits, truth, [one.gt_classes for one in targets], earlier)
        names = self.head.weight_dict
        return {
            name: torch.stack([loss for key, loss in losses.items() if key.startswith(name)]).sum() for name in names
        }

    def inference(self, samples: list[Sample], do_postprocess: bool = True) -> list[Any]:
        """As GeneralizedRCNN's: without `do_postprocess`, boxes in the input's pixels and masks within them."""
        images, output = self._run(samples)
        rows = zip(output.class_queries_logits, output.masks_queries_logits, images.image_sizes, strict=True)
        found = [self._instances(classes.float(), logits.float(), size) for classes, logits, size in rows]
        if not do_postprocess:
            return found
        return [
            {"instances": detector_postprocess(instances, sample["height"], sample["width"])}
            for instances, sample in zip(found, samples, strict=True)
        ]

    def _run(self, samples: list[Sample]) -> tuple[ImageList, Any]:
        normalised = [(sample["image"].to(self.device) - self.pixel_mean) / self.pixel_std for sample in samples]
        images = ImageList.from_tensors(normalised, 32)
        batch = images.tensor.contiguous(memory_format=torch.channels_last)
        return images, self.head(batch, output_auxiliary_logits=True)

    def _instances(self, classes: torch.Tensor, logits: torch.Tensor, size: tuple[int, int]) -> Instances:
        """A score is the class's probability times the mask's mean probability, as in the paper."""
        probabilities = classes.softmax(1)[:, :-1]
        scores, positions = probabilities.flatten().topk(min(self.topk, probabilities.numel()))
        queries, which = (positions // probabilities.shape[1]).unique(return_inverse=True)
        padded = F.interpolate(logits[queries, None], scale_factor=_STRIDE, mode="bilinear")
        masks = padded[..., : size[0], : size[1]]
        inside = masks > 0
        boxes = BitMasks(inside[:, 0]).get_bounding_boxes().to(self.device)
        quality = (masks.sigmoid() * inside).sum((1, 2, 3)) / inside.sum((1, 2, 3)).clamp(min=1)
        rois = torch.column_stack([torch.arange(len(boxes)).to(masks), boxes.tensor])
        crops = ROIAlign(_MASK_SIDE, 1, 1)(masks.contiguous(), rois).sigmoid()
        found = Instances(size, pred_boxes=boxes[which], pred_masks=crops[which], scores=scores * quality[which])
        found.pred_classes = positions % probabilities.shape[1]
        return found[found.scores.argsort(descending=True)]
