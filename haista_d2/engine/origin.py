"""Tells the settings that a caller chose, by an override or in Python, from those that came with the file.

The difference decides a few things: a run's own `train.init_checkpoint` is where it started, and one that the caller
sets is what to score.
"""

import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from .nodes import ORIGIN, literal

# The keys for which it matters.
_WATCHED = (
    "data.background",
    "data.class_agnostic",
    "data.test_max_size",
    "data.test_size",
    "data.train_json",
    "data.train_size",
    "dataloader.train.dataset.names",
    "dataloader.train.total_batch_size",
    "model.backbone.bottom_up.stages.stride_in_1x1",
    "model.num_classes",
    "model.roi_heads.num_classes",
    "train.batch_size",
    "train.epochs",
    "train.init_checkpoint",
    "train.max_iter",
)


def origin(cfg: DictConfig, file: str | Path, chosen: Collection[str]) -> dict[str, Any]:
    """The config's `origin` section. Its checksums reveal later edits."""
    return {"file": literal(file), "chosen": sorted(chosen), "checksums": [_checksum(cfg, key) for key in _WATCHED]}


def config_file(cfg: DictConfig) -> str:
    return cfg[ORIGIN].file if ORIGIN in cfg else "the config"


def chosen_keys(cfg: DictConfig) -> set[str]:
    if ORIGIN not in cfg:
        return set()
    loaded = zip(_WATCHED, cfg[ORIGIN].checksums, strict=True)
    edited = {key for key, checksum in loaded if checksum != _checksum(cfg, key)}
    return edited | set(cfg[ORIGIN].chosen)


def _checksum(cfg: DictConfig, key: str) -> int:
    value = OmegaConf.select(cfg, key, throw_on_resolution_failure=False)
    return zlib.crc32(ascii(value).encode())
