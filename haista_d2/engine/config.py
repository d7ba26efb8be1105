"""Loads a config with its overrides, and makes it ready for a run."""

from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from ..errors import HaistaError
from .checks import check_config
from .config_files import CONFIGS, find_config, read_config
from .nodes import ORIGIN, leaves, plain_config, updated
from .origin import chosen_keys, config_file, origin
from .overrides import apply_overrides
from .paths import absolute_paths, relocated_paths
from .trust import require_harmless

_SECTIONS = ("data", "train", "model", "dataloader", "optimizer", "lr_multiplier")
# What stored runs call by a name that it no longer has.
MOVED_TARGETS = {
    "haista_d2.data.ZoomMapper": "haista_d2.modeling.ZoomMapper",
    "haista_d2.data.object_records": "haista_d2.modeling.object_records",
}
# What the number of steps in an epoch depends on.
_EPOCH_KEYS = {
    "data.train_json",
    "dataloader.train.dataset.names",
    "dataloader.train.total_batch_size",
    "train.batch_size",
}


def load_config(name: str | Path, overrides: Sequence[str] = (), trusted: bool = False) -> DictConfig:
    path = find_config(name)
    cfg = read_config(path) if path.suffix == ".py" else read_stored_config(path, trusted)
    if not _missing_sections(cfg):
        cfg = _with_defaults(cfg)
    elif overrides:
        _require_sections(cfg, name)
    else:
        return cfg  # a piece of a config, such as common/model
    chosen = apply_overrides(cfg, [overrides] if isinstance(overrides, str) else overrides)
    cfg = _settled(cfg, name, chosen)
    if overrides:
        check_config(cfg, _defaults())
    return cfg


def read_stored_config(path: Path, trusted: bool = False) -> DictConfig:
    """A YAML config of this or an earlier version, with today's names and paths."""
    cfg = read_config(path)
    targets = {key: value for key, value in leaves(cfg) if key.endswith("_target_")}
    cfg = updated(cfg, {key: MOVED_TARGETS[name] for key, name in targets.items() if name in MOVED_TARGETS})
    if not trusted:
        require_harmless(path, cfg)
    return updated(cfg, relocated_paths(cfg, path.parent)) if path.name == "config.yaml" else cfg


def prepare_config(cfg: DictConfig) -> DictConfig:
    """A checked copy with every option and absolute paths, whether or not it was edited since `get_config`."""
    if not isinstance(cfg, DictConfig):
        raise HaistaError(f"the config is a {type(cfg).__name__}; give a LazyConfig, such as get_config(NAME) returns")
    file, chosen = config_file(cfg), chosen_keys(cfg)
    _require_sections(cfg, file)
    cfg = _with_defaults(cfg)
    cfg = _settled(updated(cfg, absolute_paths(cfg)), file, chosen)
    check_config(cfg, _defaults())
    return cfg


def _settled(cfg: DictConfig, file: str | Path, chosen: Collection[str]) -> DictConfig:
    """With the run's length as the caller chose it, and a record of what they chose."""
    if "train.max_iter" in chosen and cfg.train.max_iter:
        if "train.epochs" in chosen and cfg.train.epochs:
            raise HaistaError("train.epochs and train.max_iter both set the run's length; give one of them")
    elif cfg.train.epochs is not None:
        # A run's config.yaml holds the max_iter that was worked out from its epochs, data and batch size.
        outdated = Path(file).suffix.lower() in (".yaml", ".yml") and _EPOCH_KEYS.intersection(chosen)
        if outdated or "train.epochs" in chosen:
            cfg = updated(cfg, {"train.max_iter": None})
    return updated(cfg, {ORIGIN: origin(cfg, file, chosen)})


def _missing_sections(cfg: DictConfig) -> list[str]:
    return [section for section in _SECTIONS if section not in cfg]


def _require_sections(cfg: DictConfig, name: str | Path) -> None:
    if missing := _missing_sections(cfg):
        raise HaistaError(
            f"{name}: defines no {', '.join(missing)}; start from a packaged LazyConfig (yacs configs do not work)"
        )


@cache
def _defaults() -> dict[str, dict[str, Any]]:
    """The options of the sections that the engine reads."""
    return {name: plain_config(read_config(CONFIGS / "common" / f"{name}.py"))[name] for name in ("data", "train")}


def _with_defaults(cfg: DictConfig) -> DictConfig:
    missing = {
        f"{section}.{key}": value
        for section, options in _defaults().items()
        for key, value in options.items()
        if key not in cfg[section].keys()  # noqa: SIM118 (`in` alone would resolve references.)
    }
    return updated(cfg, missing)
