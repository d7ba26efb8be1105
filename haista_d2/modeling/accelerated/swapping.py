"""Puts the accelerated layers into a model."""

from collections.abc import Iterable
from typing import Any

from detectron2.modeling import GeneralizedRCNN
from torch import nn

from ...errors import HaistaError
from .folded_conv import FoldedConv
from .mask_head import OwnClassMaskHead
from .pooler import GatherPooler
from .rpn_head import SparseRPNHead

# Each has `fits(stock)`, and is built from such a stock layer.
LAYERS: dict[str, Any] = {
    layer.__name__: layer for layer in (FoldedConv, GatherPooler, SparseRPNHead, OwnClassMaskHead)
}
# Where they were measured to help, by the device's type.
_MEASURED = {"cpu": list(LAYERS)}


def accelerate(model: nn.Module, names: Iterable[str] | None = None) -> None:
    """Swaps an R-CNN's stock layers for these. By default, for those that were measured to help on its device."""
    if not isinstance(model, GeneralizedRCNN):
        return
    names = _MEASURED.get(model.device.type, []) if names is None else list(names)
    for name in set(names) - LAYERS.keys():
        raise HaistaError(f"{name}: is no accelerated layer; give a list from {', '.join(LAYERS)}")
    for path, stock in list(model.named_modules()):
        for layer in (LAYERS[name] for name in names):
            if layer.fits(stock):
                faster = layer(stock)
                faster.training = stock.training
                model.set_submodule(path, faster)
