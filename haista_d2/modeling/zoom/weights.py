"""Puts an ImageNet ResNet-18, or another zoom model's weights, into a zoom model."""

import logging

import torch
from torch.nn import functional as F

from ...errors import HaistaError, some
from ...inference.zoom.network import ZoomModel
from ...inference.zoom.semantics import GRID, TAPS
from ..weights.conventions import CONVENTIONS
from ..weights.files import RESNET, Weights, read_weights

logger = logging.getLogger(__name__)

_GESTURES = "network.gestures."
_EPSILON = 1e-5  # of the ResNet's batch norms


def load_zoom_weights(model: ZoomModel, weights: Weights, whole: bool = False, dino: str = "") -> None:
    """With `whole`, only a zoom model's weights will do. `dino` names DINOv2's, in case the others lack them."""
    own = model.state_dict()
    if model.network.gestures and dino and not any(key.startswith(_GESTURES) for key in weights.tensors):
        model.network.gestures.semantics.dino.load_state_dict(dino_tensors(read_weights(dino, "torchvision")))
    if weights.description and weights.description["architecture"]["part"] == "zoom":
        # The layers for gestures may be there to spare, and a mere start may lack them.
        misfits = [
            key
            for key in own.keys() ^ weights.tensors.keys()
            if not key.startswith(_GESTURES) or (whole and key in own)
        ]
        if misfits := sorted(misfits):
            raise HaistaError(
                f"{weights.source}: does not fit this zoom model at {some(misfits, 3)}; use its own config"
            )
        model.load_state_dict(weights.tensors, strict=False)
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


def dino_tensors(weights: Weights) -> dict[str, torch.Tensor]:
    """From timm's DINOv2 ViT-S/14."""
    given = weights.tensors
    if "blocks.0.ls1.gamma" not in given or given["pos_embed"].shape != (1, 1 + 37**2, 384):
        raise HaistaError(f"{weights.source}: is no DINOv2 ViT-S/14; give timm/vit_small_patch14_dinov2.lvd142m")
    positions = given["pos_embed"][:, 1:].mT.unflatten(2, (37, 37))
    tensors = {
        "patches.weight": given["patch_embed.proj.weight"],
        "patches.bias": given["patch_embed.proj.bias"],
        "class_token": given["cls_token"][0, 0] + given["pos_embed"][0, 0],
        "positions": F.interpolate(positions, GRID, mode="bicubic", antialias=True)[0].flatten(1).T,
    }
    layers = {
        "norm1": "norm1",
        "qkv": "attn.qkv",
        "mix": "attn.proj",
        "norm2": "norm2",
        "expand": "mlp.fc1",
        "reduce": "mlp.fc2",
    }
    for block in (f"blocks.{number}" for number in range(TAPS[-1])):
        for kind in ("weight", "bias"):
            tensors |= {f"{block}.{ours}.{kind}": given[f"{block}.{theirs}.{kind}"] for ours, theirs in layers.items()}
        for layer, scale in (("mix", given[f"{block}.ls1.gamma"]), ("reduce", given[f"{block}.ls2.gamma"])):
            tensors[f"{block}.{layer}.weight"] = tensors[f"{block}.{layer}.weight"] * scale[:, None]
            tensors[f"{block}.{layer}.bias"] = tensors[f"{block}.{layer}.bias"] * scale
    return tensors
