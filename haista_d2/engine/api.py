"""Training from Python. Each function imports Detectron2 only when it is called."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from omegaconf import DictConfig

    from .scoring import Metrics


def get_config(name: str | Path, overrides: Sequence[str] = (), trusted: bool = False) -> DictConfig:
    """Loads a LazyConfig.

    Args:
        name: a .py or .yaml file, or a packaged config such as `haista/r50_fpn`.
        overrides: as on the command line, such as `["train.max_iter=100"]`.
        trusted: let a YAML config call code of its own choice. A Python config is code, and always trusted.
    """
    from .config import load_config

    return load_config(name, overrides, trusted)


def train(cfg: DictConfig, resume: bool = False) -> Metrics:
    """Trains as `train_net.py` does, into `train.output_dir`. `cfg` stays as it is.

    Args:
        resume: continue from the folder's last checkpoint, if it has one.

    Returns:
        The final model's metrics, such as `{"segm": {"AP": ...}}`. Empty without validation data, and on all ranks
        but the first.
    """
    from .training import run_training

    return run_training(cfg, resume)


def evaluate(cfg: DictConfig, resume: bool = False) -> Metrics:
    """Scores a model as `train_net.py --eval-only` does, and returns its metrics. `cfg` stays as it is.

    The model is the `train.init_checkpoint` that the caller set, or else the last checkpoint in `train.output_dir`,
    or else the config's own `train.init_checkpoint`.

    Args:
        resume: take the folder's last checkpoint, whatever `train.init_checkpoint` is.
    """
    from .evaluating import run_evaluation

    return run_evaluation(cfg, resume)
