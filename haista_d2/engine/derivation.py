"""Works out what a config leaves to the data and the initial weights: classes, strides and the run's length."""

import math
from typing import Any

from omegaconf import DictConfig, OmegaConf

from .. import __version__
from ..errors import HaistaError
from ..evaluation.evaluators import EVALUATORS
from ..modeling.weights.files import Weights
from .datasets import Data
from .nodes import instantiate_with, updated
from .origin import chosen_keys
from .scaling import batch_size, growth

type Settings = dict[str, Any]  # values by their dotted keys

# A model that has one of these keys gets it filled in.
_CLASS_COUNTS = ("model.roi_heads.num_classes", "model.num_classes")
_STRIDE = "model.backbone.bottom_up.stages.stride_in_1x1"


def derive_config(cfg: DictConfig, data: Data, weights: Weights | None = None) -> DictConfig:
    """The config as the run uses and saves it. `cfg` stays as it is."""
    chosen = chosen_keys(cfg)
    cfg = updated(cfg, _own_settings(cfg, data))
    settings = _classes(cfg, data, chosen) | _strides(cfg, weights, chosen) | _length(cfg, data) | _benchmark(data)
    return updated(cfg, settings | {"version": __version__})


def _own_settings(cfg: DictConfig, data: Data) -> Settings:
    """What the config's `train.derive` works out, for the keys that the config leaves at None."""
    if not cfg.train.derive or data.train is None:
        return {}
    settings = instantiate_with(cfg.train.derive, records=data.train)
    return {key: value for key, value in settings.items() if OmegaConf.select(cfg, key) is None}


def _classes(cfg: DictConfig, data: Data, chosen: set[str]) -> Settings:
    count = len(data.classes)
    for key in _CLASS_COUNTS:
        if (value := OmegaConf.select(cfg, key)) is None:
            continue
        if key in chosen and value != count:
            raise HaistaError(f"{key}: the data has {count} classes; drop this override")
        return {key: count}
    return {}


def _strides(cfg: DictConfig, weights: Weights | None, chosen: set[str]) -> Settings:
    if weights is None or _STRIDE in chosen or OmegaConf.select(cfg, _STRIDE) is None:
        return {}
    return {_STRIDE: weights.convention.stride_in_1x1}


def _length(cfg: DictConfig, data: Data) -> Settings:
    """With the checksum of the file that it was worked out for."""
    if data.train is None:
        return {}
    settings: Settings = {"checksums": {"train_json": data.train_checksum}}
    if cfg.train.max_iter is not None:
        return settings | {"train.epochs": None}
    if cfg.train.epochs is None:
        steps = cfg.train.default_iter / growth(cfg)
    else:
        steps = cfg.train.epochs * len(data.train) / batch_size(cfg)
    return settings | {"train.max_iter": math.ceil(steps)}


def _benchmark(data: Data) -> Settings:
    """What a detector is run with, under COCO's or LVIS's rules."""
    if data.rules is None:
        return {}
    evaluator = EVALUATORS[data.rules]
    return {"benchmark": {"score_threshold": evaluator.score_threshold, "max_detections": evaluator.max_detections}}
