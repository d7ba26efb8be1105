"""Finds mistakes in a config before they are ignored, or surface hours into a run."""

import inspect
import re
from typing import Any

from omegaconf import DictConfig, OmegaConf

from ..errors import HaistaError, nearest
from ..modeling.targets import find_target
from .nodes import leaves
from .origin import chosen_keys, config_file

# Whole numbers, and the least that each may be.
_LEAST = {
    "train.seed": 0,
    "train.max_iter": 1,
    "train.batch_size": 1,
    "train.pass_size": 1,
    "train.default_iter": 1,
    "train.log_period": 1,
    "train.eval_period": 0,
    "train.checkpointer.period": 1,
    "data.train_size": 1,
    "data.test_size": 1,
    "data.test_max_size": 1,
    "dataloader.train.total_batch_size": 1,
    "dataloader.train.num_workers": 0,
}
_BACKBONE_INPUT = {"data.train_size", "data.test_size", "data.test_max_size", "data.background"}
_OPTIONAL = ("train.max_iter", "train.batch_size", "train.pass_size")
_PROBABILITIES = (
    "dataloader.train.repeat_threshold",
    "dataloader.train.copy_paste",
    *(f"dataloader.train.mapper.{key}" for key in ("sketch_all", "stored", "unusual")),
    "model.large_share",
    "model.corrections",
)


def check_config(cfg: DictConfig, options: dict[str, dict[str, Any]]) -> None:
    """`options` holds the defaults of the sections that the engine reads."""
    name = config_file(cfg)
    _check_options(name, cfg, options)
    _check_arguments(name, cfg)
    for key, least in _LEAST.items():
        value = OmegaConf.select(cfg, key, default=least)
        is_unset = value is None and (key in _OPTIONAL or cfg.train.derive)
        if not is_unset and not (isinstance(value, int) and value >= least):
            raise HaistaError(f"{key} is {value!r}; give a whole number, {least} or more")
    for key in _PROBABILITIES:
        if not 0 <= (value := OmegaConf.select(cfg, key) or 0) <= 1:
            raise HaistaError(f"{key} is {value!r}; give a probability from 0 to 1")
    if cfg.train.epochs is not None and not (isinstance(cfg.train.epochs, int | float) and cfg.train.epochs > 0):
        raise HaistaError(f"train.epochs is {cfg.train.epochs!r}; give a number above 0")
    if not cfg.train.output_dir:
        raise HaistaError("train.output_dir is empty; name a folder for the run")
    if "backbone" not in cfg.model and (unread := sorted(chosen_keys(cfg) & _BACKBONE_INPUT)):
        raise HaistaError(f"{unread[0]}: only a Mask R-CNN reads this; this model has its input size under model.*")


def _check_options(name: str, cfg: DictConfig, options: dict[str, dict[str, Any]]) -> None:
    """A config may add a key of its own to these sections, if another key refers to it."""
    references = "".join(value for _, value in leaves(cfg) if isinstance(value, str) and "${" in value)
    nested = {f"train.{name}": options["train"][name] for name in ("accelerated", "amp", "checkpointer")}
    for section, defaults in (options | nested).items():
        for key in map(str, OmegaConf.select(cfg, section) or ()):
            if key not in defaults and not re.search(rf"[{{:]{section}\.{re.escape(key)}\b", references):
                meant = nearest(key, map(str, defaults))
                raise HaistaError(f"{name}: nothing reads {section}.{key}; did you mean {section}.{meant}?")


def _check_arguments(name: str, cfg: DictConfig) -> None:
    for path, node in leaves(cfg, branches=True):
        if not isinstance(node, dict) or not (target := node.get("_target_")):
            continue
        parameters = inspect.signature(find_target(target)).parameters
        if any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values()):
            continue
        for key in node.keys() - parameters.keys() - {"_target_"}:
            raise HaistaError(f"{name}: {path} takes no {key}; the nearest argument is {nearest(key, parameters)}")
