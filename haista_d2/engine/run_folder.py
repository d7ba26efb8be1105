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
from detectron2.evaluation.testing import flatten_results_dict
from detectron2.utils import comm

from ..errors import HaistaError
from ..formats.atomic import atomic_write, remove_partial, write_text
from ..inference.checkpoints import FINAL, checkpoints_in

logger = logging.getLogger(__name__)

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
        buffer = io.BytesIO()
        torch.save(content, buffer)
        with atomic_write(self.path / name) as file:
            file.write(buffer.getbuffer())
        write_text(self.path / "last_checkpoint", name)
        logger.info(f"Saved {self.path / name}")
        numbered = [path for path in checkpoints_in(self.path) if path.name != FINAL]
        for old in numbered[: -max(1, keep)]:
            old.unlink()

    def forget_from(self, iteration: int) -> None:
        """Drops the metrics of steps that are about to be taken again."""
        rows = [(line, json.loads(line)) for line in self._metrics()]
        # An evaluation after N steps is filed under iteration N, like the step that follows it.
        kept = [line for line, row in rows if row["iteration"] < iteration + ("total_loss" not in row)]
        write_text(self.path / "metrics.json", "".join(kept))

    def add_metrics(self, results: dict[str, Any], **labels: int) -> None:
        """On the first rank, adds a line with an evaluator's results."""
        if comm.is_main_process():
            line = json.dumps(flatten_results_dict(results) | labels, sort_keys=True)
            write_text(self.path / "metrics.json", "".join([*self._metrics(), line, "\n"]))

    def clear(self) -> None:
        """Deletes what an earlier run saved, and nothing else."""
        results = [path for pattern in _RESULTS for path in self.path.glob(pattern)]
        for path in checkpoints_in(self.path) + results:
            path.unlink()

    def _metrics(self) -> list[str]:
        path = self.path / "metrics.json"
        lines = path.read_text("utf-8").splitlines(True) if path.is_file() else []
        # A kill can leave the last line unfinished.
        return [line for line in lines if line.endswith("}\n")]
