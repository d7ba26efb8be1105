"""Puts pretrained weights into a model, whatever input they were trained on."""

import logging
import re
from pathlib import Path

import torch
from detectron2.modeling import GeneralizedRCNN
from detectron2.modeling.backbone.resnet import BottleneckBlock

from ...errors import HaistaError, some
from ..backbone.resnet import HaistaStem
from .files import RESNET, Weights, read_weights

logger = logging.getLogger(__name__)

_FILTERS = RESNET + "stem.conv1.weight"
_NORM = RESNET + "stem.conv1.norm."
PER_CLASS = ("roi_heads.box_predictor.", "roi_heads.mask_head.predictor.", "head.class_predictor.")


def load_pretrained(model: GeneralizedRCNN, source: str | Path, convention: str = "") -> None:
    """Starts a model from `timm/NAME`, a URL or a file, such as a 3-channel checkpoint of the model zoo."""
    load_weights(model, read_weights(source, convention))


def load_weights(model: GeneralizedRCNN, weights: Weights, whole: bool = False, skip: tuple[str, ...] = ()) -> None:
    """Loads all of the ResNet, and what fits of the rest, except names that start with one of `skip`.

    With `whole`, the weights must be this very model's: nothing is missing, left over or initialised.
    """
    own = model.state_dict()
    given = {key: value for key, value in weights.tensors.items() if not key.startswith(skip)}
    if _FILTERS in given and _FILTERS in own:
        given |= _convert_stem(model, weights)
        stem = model.backbone.bottom_up.stem
        if isinstance(stem, HaistaStem) and given[_FILTERS].shape[1] == 3 and not whole:
            given[_FILTERS] = stem.with_fourth(given[_FILTERS])

    fitting = {key: given[key] for key in own if key in given and given[key].shape == own[key].shape}
    fresh = [key for key in own if key not in fitting and not key.endswith("num_batches_tracked")]
    spare = [key for key in given if key not in own and key.endswith(".weight")]
    if misfits := [key for key in fresh + spare if whole or key.startswith(RESNET)]:
        raise HaistaError(
            f"{weights.source}: does not fit this model at {some(misfits, 3)}; use the config that it was trained "
            "with, or weights of the same depth and number of channels"
        )
    for block in model.modules():
        if isinstance(block, BottleneckBlock) and block.stride > 1:
            wanted = weights.convention.stride_in_1x1
            if (block.conv1.stride[0] > 1) != wanted:
                raise HaistaError(f"{weights.source}: needs a ResNet with stride_in_1x1={wanted}; set that")
    model.load_state_dict(own | fitting)
    parts = sorted({re.sub(r"_(lateral|output)\d", "", ".".join(key.split(".")[:2])) for key in fresh})
    logger.info(f"Loaded {weights.source}" + (f"; these start afresh: {', '.join(parts)}" if parts else ""))


def _convert_stem(model: GeneralizedRCNN, weights: Weights) -> dict[str, torch.Tensor]:
    """The first convolution and its norm, changed to give the same output from the model's own normalisation."""
    source, filters = weights.convention, weights.tensors[_FILTERS].float().clone()
    order = [source.input_format.index(colour) for colour in model.input_format or "RGB"]
    mean, std = torch.tensor(source.pixel_mean)[order], torch.tensor(source.pixel_std)[order]
    if not torch.allclose(mean, model.pixel_mean.flatten()[:3].cpu(), atol=0.01):
        raise HaistaError(f"{weights.source}: was trained with another pixel mean; set it to {mean.tolist()}")
    gain = model.pixel_std.flatten()[:3].cpu() / std
    filters[:, :3] = filters[:, order] * gain.view(3, 1, 1)
    if torch.allclose(gain, torch.ones(3)) or _NORM + "running_var" not in weights.tensors:
        return {_FILTERS: filters}
    # The norm takes over the common factor. Filters 57 times their usual size would drown the fourth channel.
    scale, eps = gain.mean(), model.backbone.bottom_up.stem.conv1.norm.eps
    return {
        _FILTERS: filters / scale,
        _NORM + "running_mean": weights.tensors[_NORM + "running_mean"] / scale,
        _NORM + "running_var": (weights.tensors[_NORM + "running_var"] + eps) / scale**2 - eps,
    }
