"""What follows from `train.batch_size`. The config keeps the recipe's own values, so that it can be scaled again."""

import torch
from detectron2.config import instantiate
from omegaconf import DictConfig

from .nodes import instantiate_with

_LONGEST_WARM_UP = 0.3  # of the run


def batch_size(cfg: DictConfig) -> int:
    """Images a step, over all ranks."""
    return cfg.train.batch_size or cfg.dataloader.train.total_batch_size


def pass_size(cfg: DictConfig) -> int:
    """The most images that one rank's model takes at once."""
    return cfg.train.pass_size or cfg.dataloader.train.total_batch_size


def growth(cfg: DictConfig) -> float:
    """The batch over the recipe's own."""
    return batch_size(cfg) / cfg.dataloader.train.total_batch_size


def scale_rates(cfg: DictConfig, optimizer: torch.optim.Optimizer) -> None:
    """In proportion for SGD (Goyal et al., 2017), and by the square root for the adaptive ones."""
    exponent = 1 if isinstance(optimizer, torch.optim.SGD) else 0.5
    for group in optimizer.param_groups:
        group["lr"] *= growth(cfg) ** exponent


def scaled_schedule(cfg: DictConfig) -> object:
    """A larger batch sees the same images in fewer steps, and its warm-up keeps its number of steps."""
    if "warmup_length" not in cfg.lr_multiplier:
        return instantiate(cfg.lr_multiplier)
    share = cfg.lr_multiplier.warmup_length
    longest = max(share, _LONGEST_WARM_UP)
    return instantiate_with(cfg.lr_multiplier, warmup_length=min(share * growth(cfg), longest))
