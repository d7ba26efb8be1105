"""A checkpoint's description of its model: plain data, from which the model can be built without its config."""

from collections.abc import Callable
from typing import Any

import torch
from detectron2.config import instantiate
from detectron2.layers import ShapeSpec
from detectron2.modeling import FPN, ResNet
from detectron2.modeling.anchor_generator import DefaultAnchorGenerator
from detectron2.modeling.backbone import BasicStem
from detectron2.modeling.backbone.fpn import LastLevelMaxPool
from detectron2.modeling.box_regression import Box2BoxTransform
from detectron2.modeling.matcher import Matcher
from detectron2.modeling.poolers import ROIPooler
from detectron2.modeling.proposal_generator import RPN, StandardRPNHead
from detectron2.modeling.roi_heads import (
    FastRCNNConvFCHead,
    FastRCNNOutputLayers,
    MaskRCNNConvUpsampleHead,
    StandardROIHeads,
)
from omegaconf import DictConfig, OmegaConf
from torch import nn

from ..errors import HaistaError
from ..formats.classes import Classes
from ..inference.checkpoints import CHECKPOINT_VERSION, Description
from ..inference.tensors import Checkpoint
from .backbone.resnet import HaistaStem, resnet_stages
from .kinds import describe_input, fits_description
from .meta_arch.mask2former import BareBackbone, Mask2Former
from .meta_arch.rcnn import HaistaRCNN, MaskRCNN
from .targets import find_target
from .zoom.meta_arch import HaistaZoom

# These names, and the names of the parts' arguments, are stored in checkpoints: they must never change.
# A project adds its own.
PARTS: dict[str, Callable[..., Any]] = {
    "haista_rcnn": HaistaRCNN,
    "mask_rcnn": MaskRCNN,
    "zoom": HaistaZoom,
    "mask2former": Mask2Former,
    "bare_backbone": BareBackbone,
    "fpn": FPN,
    "max_pool_level": LastLevelMaxPool,
    "resnet": ResNet,
    "resnet_stages": resnet_stages,
    "colour_stem": BasicStem,
    "haista_stem": HaistaStem,
    "rpn": RPN,
    "rpn_head": StandardRPNHead,
    "anchors": DefaultAnchorGenerator,
    "matcher": Matcher,
    "box_coder": Box2BoxTransform,
    "roi_heads": StandardROIHeads,
    "pooler": ROIPooler,
    "box_head": FastRCNNConvFCHead,
    "box_predictor": FastRCNNOutputLayers,
    "mask_head": MaskRCNNConvUpsampleHead,
    "shape": ShapeSpec,
}


def describe(cfg: DictConfig, model: nn.Module, classes: Classes) -> Description:
    """The description of a model that was built from `cfg.model`."""
    return {
        "version": CHECKPOINT_VERSION,
        "architecture": _plain(OmegaConf.to_container(cfg.model, resolve=True)),
        "classes": classes,
        "class_agnostic": cfg.data.class_agnostic,
        **describe_input(model, cfg.data),
        "stroke_width": cfg.data.stroke_width,
        "background": cfg.data.background,
    }


def build_described(description: Description) -> Any:
    """The described model, without its weights. Nothing outside PARTS can be called."""
    return instantiate(_lazy(description["architecture"]))


def is_buildable(node: Any) -> bool:
    """Whether a description, or a node of one, has no custom part."""
    if isinstance(node, dict):
        return node.get("part") != "custom" and all(map(is_buildable, node.values()))
    return all(map(is_buildable, node)) if isinstance(node, list) else True


def open_described(checkpoint: Checkpoint, device: torch.device) -> Any:
    """A checkpoint's model with its weights, ready for inference."""
    model = checkpoint.build(build_described, device)
    if not fits_description(model, checkpoint.description):
        raise HaistaError(f"{checkpoint.path}: its classes or its input do not fit its own model; fetch it again")
    return model


def _plain(node: Any) -> Any:
    if isinstance(node, list | tuple):
        return [_plain(item) for item in node]
    if not isinstance(node, dict):
        return node if isinstance(node, str | int | float | None) else {"part": "custom"}
    plain = {key: _plain(value) for key, value in node.items() if key != "_target_"}
    if (target := node.get("_target_")) is not None:
        target = find_target(target)
        plain["part"] = next((name for name, part in PARTS.items() if part is target), "custom")
    return plain


def _lazy(node: Any) -> Any:
    if isinstance(node, list):
        return [_lazy(item) for item in node]
    if not isinstance(node, dict):
        return node
    lazy = {key: _lazy(value) for key, value in node.items() if key not in ("part", "_target_")}
    if "part" in node:
        if node["part"] not in PARTS:
            raise HaistaError(f"the checkpoint's model has a {node['part']} part; build it from its own config")
        lazy["_target_"] = PARTS[node["part"]]
    return lazy
