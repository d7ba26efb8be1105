"""A run's folder: its checkpoints, and what keeps one run from spoiling another."""

import io
import itertools
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import torch
import yaml
from omegaconf import DictConfig

from ..errors import HaistaError, some
from ..formats.atomic import atomic_write, remove_partial, write_text
from ..inference.checkpoints import FINAL, checkpoints_in
from .config import differences, plain_config

logger = logging.getLogger(__name__)

# A resumed run applies changes to these, and refuses any other.
_CHANGEABLE = (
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
_RESULTS = (
    "last_checkpoint",
    "metrics.json",
    "events.out.tfevents.*",
    *(
        f"{folder}/{name}"
        for folder in ("inference", "inference_[0-9]*")
        for name in (
            "config.yaml",
            "*instances_results.json",
            "instances_predictions.pth",
            "matches.npz",
            "pictures/[0-9]*.jpg",
        )
    ),
)


def unused_folder(path: Path) -> Path:
    """`path`, or where that holds predictions already, the first of `path`_2, `path`_3, ... that does not."""
    paths = itertools.chain([path], (Path(f"{path}_{number}") for number in itertools.count(2)))
    return next(path for path in paths if not any(path.glob("*instances_results.json")))


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Holds the folder against a second training run."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(timeout=0)
        except filelock.Timeout:
            raise HaistaError(f"{self.path}: another run is training here; choose another train.output_dir") from None
        with lock:
            remove_partial(self.path)
            yield

    def holds_results(self) -> bool:
        return bool(checkpoints_in(self.path)) or any(self.path.glob("inference*/*instances_results.json"))

    def save_checkpoint(self, name: str, content: dict[str, Any], keep: int) -> None:
        """Saves atomically, and then deletes all but the newest `keep` numbered checkpoints."""
        # PyTorch would turn a full disk into an error of its own, which does not say so.
        torch.save(content, buffer := io.BytesIO())
        with atomic_write(self.path / name) as file:
            file.write(buffer.getbuffer())
        write_text(self.path / "last_checkpoint", name)
        logger.info(f"Saved {self.path / name}")
        numbered = [path for path in checkpoints_in(self.path) if path.name != FINAL]
        for old in numbered[: -max(1, keep)]:
            old.unlink()

    def refuse_changes(self, cfg: DictConfig) -> None:
        """Refuses to resume under settings that would make it another run."""
        saved = self.path / "config.yaml"
        if not saved.is_file():
            return
        before, now = yaml.safe_load(saved.read_bytes()), plain_config(cfg)
        changed = differences(before, now)
        if refused := [changed[key] for key in changed if key.startswith(_FIXED) or not key.startswith(_CHANGEABLE)]:
            raise HaistaError(
                f"{self.path}: cannot resume with a change to {some(refused, 3)}; keep what {saved} has, "
                "or start a new run with train.init_checkpoint set to this one's checkpoint"
            )
        if changed:
            logger.info(f"Resuming with a change to {', '.join(changed.values())}")

    def forget_from(self, iteration: int) -> None:
        """Drops the metrics of steps that are about to be taken again."""
        rows = [(line, json.loads(line)) for line in self._metrics()]
        # An evaluation after N steps is filed under iteration N, like the step that follows it.
        kept = [line for line, row in rows if row["iteration"] < iteration + ("total_loss" not in row)]
        write_text(self.path / "metrics.json", "".join(kept))

    def add_metrics(self, row: dict[str, Any]) -> None:
        write_text(self.path / "metrics.json", "".join([*self._metrics(), json.dumps(row, sort_keys=True), "\n"]))

    def clear(self) -> None:
        """Deletes what an earlier run saved, and nothing else."""
        for path in [*checkpoints_in(self.path), *(path for pattern in _RESULTS for path in self.path.glob(pattern))]:
            path.unlink()

    def _metrics(self) -> list[str]:
        path = self.path / "metrics.json"
        lines = path.read_text("utf-8").splitlines(True) if path.is_file() else []
        # A kill can leave the last line unfinished.
        return [line for line in lines if line.endswith("}\n")]
