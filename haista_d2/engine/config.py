"""Loads a config with its overrides, and writes it out again."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from detectron2.config import instantiate
from detectron2.utils.registry import _convert_target_to_string
from omegaconf import DictConfig, OmegaConf

from ..errors import HaistaError
from ..inference.checkpoints import checkpoints_in
from ..modeling.targets import find_target
from .checks import check_config
from .config_files import CONFIGS, find_config, get_config
from .overrides import apply_overrides, leaves, literal
from .trust import require_harmless

_SECTIONS = ("data", "train", "model", "dataloader", "optimizer", "lr_multiplier")
_SIZE_KEYS = {
    "data.train_json",
    "dataloader.train.dataset.names",
    "dataloader.train.total_batch_size",
    "train.batch_size",
}


def load_config(name: str | Path, overrides: Sequence[str] = (), trusted: bool = False) -> tuple[DictConfig, set[str]]:
    """The config, and the keys that were overridden. A Python config is code, and always trusted."""
    cfg, path = get_config(name), find_config(name)
    if path.suffix != ".py" and not trusted:
        require_harmless(path, cfg)
    if missing := [section for section in _SECTIONS if section not in cfg]:
        raise HaistaError(
            f"{name}: defines no {', '.join(missing)}; start from a packaged LazyConfig (yacs configs do not work)"
        )
    options = {section: get_config(CONFIGS / "common" / f"{section}.py")[section] for section in ("data", "train")}
    for section, defaults in options.items():
        cfg[section].update({key: value for key, value in defaults.items() if key not in cfg[section]})
    overridden = apply_overrides(cfg, overrides)
    if {"train.epochs", "train.max_iter"} <= overridden and cfg.train.epochs and cfg.train.max_iter:
        raise HaistaError("train.epochs and train.max_iter both set the run's length; give one of them")
    # A run's config.yaml holds the max_iter that was worked out from its epochs, data and batch size.
    resized = path.suffix != ".py" and overridden & _SIZE_KEYS and "train.max_iter" not in overridden
    if cfg.train.epochs is not None and ("train.epochs" in overridden or resized):
        cfg.train.max_iter = None
    if path.name == "config.yaml" and "train.output_dir" not in overridden and checkpoints_in(path.parent):
        # The run may have been moved or copied since.
        cfg.train.output_dir = literal(str(path.parent))
    check_config(name, cfg, options)
    return cfg, overridden


def instantiate_with(node: DictConfig, **given: Any) -> Any:
    """Detectron2's `instantiate`, with arguments that exist already and do not belong in the config."""
    arguments = {str(key): instantiate(node[key]) for key in node if key not in given} | given
    target = find_target(arguments.pop("_target_"))
    return target(**arguments)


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
