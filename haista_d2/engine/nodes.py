"""Reads, copies and saves the nodes of a config."""

import copy
import inspect
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml
from detectron2.config import instantiate
from omegaconf import DictConfig, ListConfig, OmegaConf

from ..errors import HaistaError
from ..modeling.targets import find_target, target_name

ORIGIN = "origin"  # the section that tells how a config was loaded. It is never saved.


def leaves(node: Any, branches: bool = False, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every dotted key with its unresolved value."""
    if isinstance(node, DictConfig | ListConfig):
        node = OmegaConf.to_container(node)
    for name, value in node.items() if isinstance(node, dict) else enumerate(node):
        nested = isinstance(value, dict | list)
        if branches or not nested:
            yield f"{prefix}{name}", value
        if nested:
            yield from leaves(value, branches, f"{prefix}{name}.")


def literal(text: str | Path) -> str:
    """Text that OmegaConf will not take for an interpolation."""
    return str(text).replace("${", r"\${")


def updated(cfg: DictConfig, values: Mapping[str, Any]) -> DictConfig:
    """A copy of the config, with these values under their dotted keys."""
    result = copy.deepcopy(cfg)
    OmegaConf.set_readonly(result, False)
    OmegaConf.set_struct(result, False)
    for key, value in values.items():
        OmegaConf.update(result, key, value, merge=False)
    return result


def instantiate_with(node: DictConfig, **given: Any) -> Any:
    """Detectron2's `instantiate`, with arguments that exist already and do not belong in the config."""
    arguments = {str(key): instantiate(node[key]) for key in node if key not in given} | given
    target = find_target(arguments.pop("_target_"))
    return target(**arguments)


def unset_arguments(node: DictConfig) -> set[str]:
    """The arguments that a LazyCall's target has, and that the config does not give."""
    parameters = inspect.signature(find_target(node._target_)).parameters
    return {name for name in parameters if name not in node}


def differences(before: dict[str, Any], now: dict[str, Any]) -> dict[str, str]:
    """The dotted keys whose values differ, each with a phrase that says how."""
    old, new = dict(leaves(before)), dict(leaves(now))
    return {key: f"{key} ({old.get(key)!r} to {new.get(key)!r})" for key in old | new if old.get(key) != new.get(key)}


def plain_config(cfg: DictConfig) -> dict[str, Any]:
    """The config as plain data. References between keys stay, so that an override still reaches all of them."""
    sections: Any = OmegaConf.to_container(cfg)
    return {name: _plain(name, section) for name, section in sections.items() if name != ORIGIN}


def config_yaml(cfg: DictConfig) -> str:
    # Unsorted, because the order in which parts are built decides their random weights.
    return yaml.safe_dump(plain_config(cfg), sort_keys=False, default_flow_style=None, width=120)


def _plain(key: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(f"{key}.{name}", item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(f"{key}.{index}", item) for index, item in enumerate(value)]
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Path):
        return str(value)
    if key.endswith("_target_") and "<" not in value.__qualname__ and value.__module__ not in (None, "builtins"):
        return target_name(value)
    raise HaistaError(f"{key}: {value!r} cannot be saved in config.yaml; use LazyCall on something importable")
