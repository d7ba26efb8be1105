"""A checkpoint's description of its model: plain data, from which the model can be built without its config."""

from collections.abc import Callable
from typing import Any

from detectron2.config import instantiate
from detectron2.layers import ShapeSpec
from detectron2.modeling import FPN, GeneralizedRCNN, ResNet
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

from ..errors import HaistaError
from ..formats.classes import Classes
from ..inference.checkpoints import CHECKPOINT_VERSION
from ..inference.normalisation import PIXEL_MEAN, PIXEL_STD
from .backbone.resnet import HaistaStem, resnet_stages
from .meta_arch.mask2former import BareBackbone, Mask2Former
from .meta_arch.rcnn import HaistaRCNN, MaskRCNN
from .meta_arch.standalone import Standalone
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


def describe(cfg: DictConfig, model: GeneralizedRCNN | Standalone, classes: Classes) -> dict[str, Any]:
    """The description of a model that was built from `cfg.model`."""
    if isinstance(model, Standalone):
        normalisation = {"input_format": "RGB", "pixel_mean": list(PIXEL_MEAN), "pixel_std": list(PIXEL_STD)}
        input_size = model.input_size()
    else:
        mean, std = model.pixel_mean.flatten().tolist(), model.pixel_std.flatten().tolist()
        normalisation = {"input_format": model.input_format, "pixel_mean": mean, "pixel_std": std}
        input_size = {"short_edge": cfg.data.test_size, "max_size": cfg.data.test_max_size}
    return {
        "version": CHECKPOINT_VERSION,
        "architecture": _plain(OmegaConf.to_container(cfg.model, resolve=True)),
        "classes": classes,
        "class_agnostic": cfg.data.class_agnostic,
        "normalisation": normalisation,
        "input_size": input_size,
        "stroke_width": cfg.data.stroke_width,
        "background": cfg.data.background,
    }


def build_described(description: dict[str, Any]) -> Any:
    """The described model, without its weights. Nothing outside PARTS can be called."""
    return instantiate(_lazy(description["architecture"]))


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
