"""Puts an ImageNet ResNet-18, or another zoom model's weights, into a zoom model."""

import logging

import torch

from ...errors import HaistaError
from ...inference.zoom.network import ZoomModel
from ..weights.conventions import CONVENTIONS
from ..weights.files import RESNET, Weights

logger = logging.getLogger(__name__)

_EPSILON = 1e-5  # of the ResNet's batch norms


def load_zoom_weights(model: ZoomModel, weights: Weights, whole: bool = False) -> None:
    """With `whole`, only a zoom model's weights will do."""
    if weights.description and weights.description["architecture"]["part"] == "zoom":
        model.load_state_dict(weights.tensors)
        logger.info(f"Loaded {weights.source}")
        return
    resnet = model.network.bottom_up
    try:
        if (
            whole
            or weights.convention != CONVENTIONS["torchvision"]
            or RESNET + "res2.2.conv1.weight" in weights.tensors
        ):
            raise KeyError
        layers = {key.rpartition(".")[0] for key in resnet.state_dict()}
        resnet.load_state_dict({key: value for layer in layers for key, value in _folded(weights, layer).items()})
    except (KeyError, RuntimeError):
        wanted = "a zoom model's" if whole else "a zoom model's, or an ImageNet ResNet-18 such as timm/resnet18.tv_in1k"
        raise HaistaError(f"{weights.source}: does not fit the zoom model; give {wanted}") from None
    logger.info(f"Loaded {weights.source} into the ResNet; the other layers start afresh")


def _folded(weights: Weights, layer: str) -> dict[str, torch.Tensor]:
    """A convolution and its batch norm as one convolution."""
    names = ("weight", "norm.running_mean", "norm.running_var", "norm.weight", "norm.bias")
    filters, mean, variance, scale, shift = (weights.tensors[f"{RESNET}{layer}.{name}"] for name in names)
    filters, bias = torch.nn.utils.fuse_conv_bn_weights(filters, None, mean, variance, _EPSILON, scale, shift)
    return {f"{layer}.weight": filters, f"{layer}.bias": bias}
