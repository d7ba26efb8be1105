"""Builds a config's model, with its weights, its loader and its optimiser."""

import ctypes
import platform
from collections.abc import Iterable
from typing import Any

import torch
from detectron2.config import instantiate
from detectron2.modeling import GeneralizedRCNN
from detectron2.utils import comm
from omegaconf import DictConfig, OmegaConf

from ..errors import HaistaError
from ..formats.classes import Classes
from ..modeling import HaistaRCNN
from ..modeling.meta_arch.standalone import Standalone
from ..modeling.weights.files import Weights
from ..modeling.weights.loading import PER_CLASS, load_weights
from .config import instantiate_with, set_everywhere
from .datasets import Data
from .scaling import batch_size

_STRIDE = "model.backbone.bottom_up.stages.stride_in_1x1"
_RCNN_ONLY = {"data.train_size", "data.test_size", "data.test_max_size", "data.background"}


def fit_config(cfg: DictConfig, classes: Classes, weights: Weights | None, overridden: set[str]) -> None:
    """Sets what the data and the weights decide about the model."""
    if "backbone" not in cfg.model:
        if unused := sorted(overridden & _RCNN_ONLY):
            raise HaistaError(f"{unused[0]}: only a Mask R-CNN reads this; this model has its input size under model.*")
        return
    key = "model.roi_heads.num_classes" if "roi_heads" in cfg.model else "model.num_classes"
    if key in overridden and OmegaConf.select(cfg, key) != len(classes):
        raise HaistaError(f"{key}: the data has {len(classes)} classes; drop this override")
    OmegaConf.update(cfg, key, len(classes))
    if weights and _STRIDE not in overridden and OmegaConf.select(cfg, _STRIDE) is not None:
        OmegaConf.update(cfg, _STRIDE, weights.convention.stride_in_1x1)


def build_model(
    cfg: DictConfig, device: torch.device, classes: Classes, weights: Weights | None, whole: bool = False
) -> GeneralizedRCNN | Standalone:
    """The model on its device. With `whole`, the weights are a finished model's and not a starting point."""
    cfg = cfg.copy()
    if device.type == "cpu" or comm.get_world_size() == 1:
        set_everywhere(cfg.model, "norm", "SyncBN", "BN")
        set_everywhere(cfg.model, "conv_norm", "SyncBN", "BN")
    torch.manual_seed(cfg.train.seed)
    model = instantiate(cfg.model)
    if weights and isinstance(model, Standalone):
        model.load_weights(weights, whole)
    elif weights:
        described = weights.description
        if described and whole and isinstance(model, HaistaRCNN):
            for key in ("stroke_width", "background"):
                if described[key] != cfg.data[key]:
                    raise HaistaError(f"{weights.source}: was trained on other maps; set data.{key}={described[key]}")
        # As many classes, but other ones, would fit by shape alone.
        same_classes = not described or _names(described["classes"]) == _names(classes)
        if whole and not same_classes:
            raise HaistaError(f"{weights.source}: was trained on other classes; use the training file of that run")
        load_weights(model, weights, whole, skip=() if same_classes else PER_CLASS)
    return model.to(device, memory_format=torch.channels_last)


def build_loader(cfg: DictConfig, data: Data, start: int = 0, **options: Any) -> Iterable[Any]:
    """The training loader. It packs the records, so they are taken out of `data` before any worker inherits them."""
    options = {"total_batch_size": batch_size(cfg), "start_iter": start} | options
    loader, data.train = instantiate_with(cfg.dataloader.train, dataset=data.train, **options), None
    if platform.libc_ver()[0] == "glibc":
        # It would keep the freed gigabytes of a large file for the whole run.
        ctypes.CDLL(None).malloc_trim(0)
    return loader


def build_optimizer(cfg: DictConfig, model: torch.nn.Module) -> torch.optim.Optimizer:
    return instantiate_with(cfg.optimizer, params=instantiate_with(cfg.optimizer.params, model=model))


def _names(classes: Classes) -> list[str]:
    return [entry["name"] for entry in classes]
