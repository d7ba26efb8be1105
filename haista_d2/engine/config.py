"""Loads a config with its overrides, checks it, and writes it out again."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from detectron2.config import instantiate
from detectron2.utils.registry import _convert_target_to_string, locate
from omegaconf import DictConfig, OmegaConf

from ..config_files import CONFIGS, get_config
from ..errors import HaistaError
from .overrides import apply_overrides, leaves

_SECTIONS = ("data", "train", "model", "dataloader", "optimizer", "lr_multiplier")
_LEAST = {"seed": 0, "max_iter": 1, "log_period": 1, "eval_period": 0, "checkpointer.period": 1}


def load_config(name: str | Path, overrides: Sequence[str] = ()) -> tuple[DictConfig, set[str]]:
    """The config, and the keys that were overridden."""
    cfg = get_config(name)
    if missing := [section for section in _SECTIONS if section not in cfg]:
        raise HaistaError(f"{name}: defines no {', '.join(missing)}; import it from a parent config")
    options = {section: get_config(CONFIGS / "common" / f"{section}.py")[section] for section in ("data", "train")}
    for section, defaults in options.items():
        cfg[section].update({key: value for key, value in defaults.items() if key not in cfg[section]})
    overridden = apply_overrides(cfg, overrides)
    if {"train.epochs", "train.max_iter"} <= overridden and cfg.train.epochs and cfg.train.max_iter:
        raise HaistaError("train.epochs and train.max_iter both set the run's length; give one of them")
    if "train.epochs" in overridden and cfg.train.epochs is not None:
        cfg.train.max_iter = None

    for section, defaults in options.items():
        _refuse_misspellings(name, section, cfg[section], defaults)
    for key, least in _LEAST.items():
        value = OmegaConf.select(cfg.train, key)
        if not (isinstance(value, int) and value >= least) and (key, value) != ("max_iter", None):
            raise HaistaError(f"train.{key} is {value!r}; give a whole number, {least} or more")
    if cfg.train.max_iter is None and not (isinstance(cfg.train.epochs, int | float) and cfg.train.epochs > 0):
        raise HaistaError(f"train.epochs is {cfg.train.epochs!r}; give a number above 0, or set train.max_iter")
    if not cfg.train.output_dir:
        raise HaistaError("train.output_dir is empty; name a folder for the run")
    return cfg, overridden


def _refuse_misspellings(name: str | Path, section: str, given: DictConfig, defaults: DictConfig) -> None:
    """A config may add keys of its own, but one that nearly matches an option would be ignored silently."""
    known = dict(leaves(defaults, branches=True))
    for key, _ in leaves(given):
        if key not in known and (near := difflib.get_close_matches(key, known, n=1, cutoff=0.85)):
            if key.startswith(f"{near[0]}."):
                continue
            raise HaistaError(f"{name}: {section}.{key} is not an option; did you mean {section}.{near[0]}?")


def instantiate_with(node: DictConfig, **given: Any) -> Any:
    """Detectron2's `instantiate`, with arguments that exist already and do not belong in the config."""
    arguments = {str(key): instantiate(node[key]) for key in node if key not in given} | given
    target = arguments.pop("_target_")
    return (locate(target) if isinstance(target, str) else target)(**arguments)


def differences(before: dict[str, Any], now: dict[str, Any]) -> dict[str, str]:
    """The dotted keys whose values differ, each with a phrase that says how."""
    old, new = dict(leaves(before)), dict(leaves(now))
    return {key: f"{key} ({old.get(key)!r} to {new.get(key)!r})" for key in old | new if old.get(key) != new.get(key)}


def set_everywhere(node: DictConfig, name: str, old: Any, new: Any) -> None:
    """Replaces a value wherever a key of that name holds it."""
    for key, value in list(leaves(node)):
        if key.rpartition(".")[2] == name and value == old:
            OmegaConf.update(node, key, new)


def plain_config(cfg: DictConfig) -> dict[str, Any]:
    """The config as plain data. References between keys stay, so that an override still reaches all of them."""

    def plain(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: plain(f"{key}.{name}", item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(f"{key}.{index}", item) for index, item in enumerate(value)]
        if isinstance(value, str | int | float | None):
            return value
        if isinstance(value, Path):
            return str(value)
        if key.endswith("_target_") and "<" not in value.__qualname__ and value.__module__ not in (None, "builtins"):
            return _convert_target_to_string(value)
        raise HaistaError(
            f"{key[1:]}: {value!r} cannot be saved in config.yaml; use LazyCall on something that can be imported"
        )

    return plain("", OmegaConf.to_container(cfg))


def config_yaml(cfg: DictConfig) -> str:
    # Unsorted, because the order in which parts are built decides their random weights.
    return yaml.safe_dump(plain_config(cfg), sort_keys=False, default_flow_style=None, width=120)
