"""A run's folder: its checkpoints, and what keeps one run from spoiling another."""

import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import torch
import yaml
from omegaconf import DictConfig

from ..errors import HaistaError, some
from ..formats.atomic import atomic_write, write_text
from .config import plain_config
from .overrides import leaves

logger = logging.getLogger(__name__)

# A resumed run applies changes to these, and refuses any other.
_CHANGEABLE = (
    "train.",
    "optimizer.",
    "lr_multiplier.",
    "benchmark.",
    "data.val_",
    "data.test_",
    "data.train_images",
    "dataloader.test.",
    "dataloader.evaluator.",
    "dataloader.train.num_workers",
)
_FIXED = ("train.seed", "optimizer._target_", "optimizer.params.")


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
            yield

    def last_checkpoint(self) -> Path | None:
        pointer = self.path / "last_checkpoint"
        if pointer.is_file() and (path := self.path / pointer.read_text("utf-8").strip()).is_file():
            return path
        # "final" sorts after every number.
        return max(self._checkpoints(), default=None)

    def save_checkpoint(self, name: str, content: dict[str, Any], keep: int) -> None:
        """Saves atomically, and then deletes all but the newest `keep` numbered checkpoints."""
        with atomic_write(self.path / name) as file:
            torch.save(content, file)
        write_text(self.path / "last_checkpoint", name)
        logger.info(f"Saved {self.path / name}")
        for old in sorted(self.path.glob("model_[0-9]*.pth"))[: -max(1, keep)]:
            old.unlink()

    def refuse_changes(self, cfg: DictConfig) -> None:
        """Refuses to resume under settings that would make it another run."""
        saved = self.path / "config.yaml"
        if not saved.is_file():
            return
        before, now = dict(leaves(yaml.safe_load(saved.read_bytes()))), dict(leaves(plain_config(cfg)))
        if (
            before.get("data.train_json")
            and Path(before["data.train_json"]).resolve() == Path(now["data.train_json"]).resolve()
        ):
            now["data.train_json"] = before["data.train_json"]
        changed = [key for key in before | now if before.get(key) != now.get(key)]
        if refused := [key for key in changed if key.startswith(_FIXED) or not key.startswith(_CHANGEABLE)]:
            shown = [f"{key} ({before.get(key)!r} to {now.get(key)!r})" for key in refused]
            raise HaistaError(
                f"{self.path}: cannot resume with a change to {some(shown, 3)}; resume with --config-file {saved}, "
                "or start a new run with train.init_checkpoint set to this one's checkpoint"
            )
        for key in changed:
            logger.info(f"Resuming with {key}={now.get(key)!r}, which was {before.get(key)!r}")

    def forget_from(self, iteration: int) -> None:
        """Drops the metrics of steps that are about to be taken again."""
        metrics = self.path / "metrics.json"
        if metrics.is_file():
            # A kill can leave the last line unfinished.
            lines = [line for line in metrics.read_text("utf-8").splitlines(True) if line.endswith("}\n")]
            write_text(metrics, "".join(line for line in lines if json.loads(line)["iteration"] < iteration))

    def clear(self) -> None:
        """Deletes what an earlier run saved."""
        for path in [*self._checkpoints(), *self.path.glob("events.out.tfevents.*"), self.path / "last_checkpoint"]:
            path.unlink(missing_ok=True)
        shutil.rmtree(self.path / "inference", ignore_errors=True)

    def _checkpoints(self) -> list[Path]:
        return [*self.path.glob("model_[0-9]*.pth"), *self.path.glob("model_final.pth")]
