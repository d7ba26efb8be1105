"""Builds a config's model, with its weights, its loader and its optimiser."""

import ctypes
import platform
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from detectron2.config import instantiate
from detectron2.utils import comm
from omegaconf import DictConfig
from torch import nn

from ..errors import HaistaError
from ..formats.classes import Classes
from ..inference.checkpoints import last_checkpoint
from ..inference.tensors import Checkpoint
from ..modeling.accelerated import accelerate
from ..modeling.description import is_buildable, open_described
from ..modeling.kinds import load_into
from ..modeling.targets import find_target
from ..modeling.weights.files import Weights, read_weights
from ..modeling.weights.loading import PER_CLASS
from .datasets import Data
from .nodes import instantiate_with, leaves, updated
from .scaling import batch_size


def learns(cfg: DictConfig) -> bool:
    return getattr(find_target(cfg.model._target_), "learns", True)


def initial_weights(cfg: DictConfig) -> Weights | None:
    source = cfg.train.init_checkpoint
    if source and Path(source).is_dir():
        source = last_checkpoint(Path(source)) or source
    return read_checked_weights(source, cfg.train.init_convention) if source else None


def read_checked_weights(source: str | Path, convention: str = "") -> Weights:
    """A checkpoint must fit its own description. Otherwise a layer that it has lost would just start afresh."""
    weights = read_weights(source, convention)
    if weights.description and is_buildable(weights.description):
        open_described(Checkpoint(Path(weights.source), weights.description, weights.tensors), torch.device("cpu"))
    return weights


def build_model(
    cfg: DictConfig, device: torch.device, classes: Classes, weights: Weights | None, whole: bool = False
) -> nn.Module:
    """The model on its device. With `whole`, the weights are a finished model's and not a starting point."""
    if device.type == "cpu" or comm.get_world_size() == 1:
        synchronised = [key for key, value in leaves(cfg.model) if key.endswith("norm") and value == "SyncBN"]
        cfg = updated(cfg, {f"model.{key}": "BN" for key in synchronised})
    torch.manual_seed(cfg.train.seed)
    model = instantiate(cfg.model)
    accelerate(model, cfg.train.accelerated.get(device.type) or ())
    if weights and whole:
        _require_same_task(cfg, classes, weights)
    if weights:
        load_into(model, _for_classes(weights, classes), whole)
    return model.to(device, memory_format=torch.channels_last)


def build_loader(cfg: DictConfig, data: Data, start: int = 0, **options: Any) -> Iterable[Any]:
    """The training loader. It packs the records, so they are taken out of `data` before any worker inherits them."""
    options = {"total_batch_size": batch_size(cfg), "start_iter": start} | options
    loader = instantiate_with(cfg.dataloader.train, dataset=data.train, **options)
    data.train = None
    if platform.libc_ver()[0] == "glibc":
        # It would keep the freed gigabytes of a large file for the whole run.
        ctypes.CDLL(None).malloc_trim(0)
    return loader


def build_optimizer(cfg: DictConfig, model: nn.Module) -> torch.optim.Optimizer:
    parameters = instantiate_with(cfg.optimizer.params, model=model)
    return instantiate_with(cfg.optimizer, params=parameters)


def _require_same_task(cfg: DictConfig, classes: Classes, weights: Weights) -> None:
    if not (described := weights.description):
        return
    if cfg.dataloader.test.mapper.get("use_strokes"):
        for key in ("stroke_width", "background"):
            if described[key] != cfg.data[key]:
                raise HaistaError(f"{weights.source}: was trained on other maps; set data.{key}={described[key]}")
    if _names(described["classes"]) != _names(classes):
        raise HaistaError(f"{weights.source}: was trained on other classes; use the training file of that run")


def _for_classes(weights: Weights, classes: Classes) -> Weights:
    """Without the layers of other classes. As many classes, but other ones, would fit by shape alone."""
    if not weights.description or _names(weights.description["classes"]) == _names(classes):
        return weights
    shared = {key: value for key, value in weights.tensors.items() if not key.startswith(PER_CLASS)}
    return replace(weights, tensors=shared)


def _names(classes: Classes) -> list[str]:
    return [entry["name"] for entry in classes]
