"""Where a run goes on, and what may have changed since it stopped."""

import logging
from pathlib import Path
from typing import Any

from detectron2.utils import comm
from omegaconf import DictConfig

from ..errors import HaistaError, some
from ..modeling.weights.files import Weights
from .config import read_stored_config
from .nodes import differences, leaves, plain_config, updated
from .origin import chosen_keys
from .paths import absolute_paths

logger = logging.getLogger(__name__)

# A resumed run applies changes to these, and refuses any other.
_CHANGEABLE = (
    "version",
    "train.",
    "optimizer.",
    "lr_multiplier.",
    "benchmark.",
    "data.train_json",  # Its checksum may not.
    "data.val_",
    "data.test_",
    "data.train_images",
    "dataloader.test.",
    "dataloader.evaluator.",
    "dataloader.train.num_workers",
)
_FIXED = ("train.seed", "train.batch_size", "optimizer._target_", "optimizer.params.")
_TRAINING_STATE = {"iteration": int, "optimizer": dict, "scaler": dict}


def first_step(resumed: Weights | None, folder: Path, max_iter: int) -> int:
    """The step after the checkpoint's last, or 0. All ranks must ask."""
    if resumed and not (resumed.description and _has_training_state(resumed)):
        raise HaistaError(f"{resumed.source}: holds no state to resume from; start from it with train.init_checkpoint")
    start = resumed.training["iteration"] + 1 if resumed else 0
    if len(set(comm.all_gather(start))) > 1:
        raise HaistaError(f"{folder}: holds other checkpoints on another machine; use a folder that all share")
    if resumed and start > max_iter:
        raise HaistaError(f"{resumed.source}: has taken {start} steps already; set train.max_iter to that or more")
    return start


def refuse_changes(folder: Path, cfg: DictConfig) -> None:
    """Refuses to resume under settings that would make it another run."""
    path = folder / "config.yaml"
    if not path.is_file():
        return
    saved = read_stored_config(path, trusted=True)  # It is only compared.
    before, now = plain_config(updated(saved, absolute_paths(saved))), plain_config(cfg)
    changed = differences(before, now)
    if before.get("version") != now["version"]:
        new_options = _added_options(before, now, chosen_keys(cfg))
        changed = {key: phrase for key, phrase in changed.items() if not f"{key}.".startswith(new_options)}
    if refused := [changed[key] for key in changed if key.startswith(_FIXED) or not key.startswith(_CHANGEABLE)]:
        raise HaistaError(
            f"{folder}: cannot resume with a change to {some(refused, 3)}; keep what {path} has, "
            "or start a new run with train.init_checkpoint set to this one's checkpoint"
        )
    if changed:
        logger.info(f"Resuming with a change to {', '.join(changed.values())}")


def _has_training_state(weights: Weights) -> bool:
    return all(isinstance(weights.training.get(key), kind) for key, kind in _TRAINING_STATE.items())


def _added_options(before: dict[str, Any], now: dict[str, Any], chosen: set[str]) -> tuple[str, ...]:
    """Keys, each with a dot after it, that the run's version did not have and the caller did not set."""
    old = {"": before} | dict(leaves(before, branches=True))
    added = [key for key, _ in leaves(now, branches=True) if key not in old and key not in chosen]
    # A further item of a list, such as an augmentation, is no option.
    return tuple(f"{key}." for key in added if isinstance(old.get(key.rpartition(".")[0]), dict))
