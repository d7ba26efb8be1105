"""The one training loop."""

import math
import time
import traceback
from collections import defaultdict
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from detectron2.engine import TrainerBase
from detectron2.utils import comm
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader

from ..errors import HaistaError
from ..inference.devices import autocast
from .detectron2_versions import write_metrics
from .stopping import ignore_signals


class Trainer(TrainerBase):
    """Steps as SimpleTrainer takes them, with mixed precision on any device, clipping and accumulation.

    Each is exactly repeatable.
    """

    def __init__(
        self,
        model: nn.Module,
        data_loader: Iterable[Any],
        optimizer: torch.optim.Optimizer,
        precision: torch.dtype = torch.float32,
        clip_gradients: float | None = None,
        seed: int = 0,
        pass_size: int | None = None,
    ) -> None:
        if isinstance(data_loader, DataLoader) and not data_loader.worker_init_fn:
            data_loader.worker_init_fn = ignore_signals
        super().__init__()
        self.model, self.optimizer, self.batches = model.train(), optimizer, iter(data_loader)
        self.device = next(model.parameters()).device
        self.precision, self.clip_gradients, self.seed, self.pass_size = precision, clip_gradients, seed, pass_size
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=precision == torch.float16)

    def run_step(self) -> None:
        try:
            self._step()
        except FloatingPointError:
            raise self._diverged() from None

    def require_finite_weights(self) -> None:
        """A finite loss can still have had a gradient that was not."""
        if not all(value.isfinite().all() for value in self.model.state_dict().values()):
            raise self._diverged()

    def close(self) -> None:
        """Ends the loader's workers, which do not heed the SIGTERM that Python sends them when it exits."""
        del self.batches  # PyTorch ends them when their iterator goes.

    def _diverged(self) -> HaistaError:
        return HaistaError(
            f"training diverged at step {self.iter}; lower optimizer.lr or set train.clip_gradients, and --resume"
        )

    def _keeping_gradients_local(self) -> AbstractContextManager[None]:
        return self.model.no_sync() if isinstance(self.model, DistributedDataParallel) else nullcontext()

    def _step(self) -> None:
        start = time.perf_counter()
        try:
            batch = next(self.batches)
        except BaseException as error:
            # The traceback's frames would keep the iterator, and so its workers, alive after `close`.
            traceback.clear_frames(error.__traceback__)
            raise
        data_time = time.perf_counter() - start

        # Anchors and ROIs are sampled from PyTorch's global generator.
        entropy = np.random.SeedSequence([self.seed, self.iter, comm.get_rank()])
        torch.manual_seed(entropy.generate_state(1)[0])
        self.optimizer.zero_grad()
        losses: dict[str, Any] = defaultdict(float)
        pass_count = math.ceil(len(batch) / (self.pass_size or len(batch)))
        passes = np.array_split(np.arange(len(batch)), pass_count)
        for indices in passes:
            # Ranks exchange their gradients after the last pass alone.
            with nullcontext() if indices is passes[-1] else self._keeping_gradients_local():
                with autocast(self.device, self.precision):
                    pass_losses = self.model([batch[index] for index in indices])
                pass_losses = {name: loss * (len(indices) / len(batch)) for name, loss in pass_losses.items()}
                total = torch.stack(list(pass_losses.values())).sum()
                self.scaler.scale(total).backward()
            for name, loss in pass_losses.items():
                losses[name] += loss.detach()
        # Raises on a loss that is not finite, before the step can spoil the weights.
        write_metrics(losses, data_time, self.iter)
        if self.clip_gradients:
            self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(self.model.parameters(), self.clip_gradients, foreach=True)
        self.scaler.step(self.optimizer)
        self.scaler.update()

    def state_dict(self) -> dict[str, Any]:
        """What the steps so far have left behind. Settings such as the learning rate come from the config."""
        moments = self.optimizer.state_dict()["state"]
        return {"iteration": self.iter, "optimizer": moments, "scaler": self.scaler.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state["optimizer"]})
        # A fused optimiser takes each moment's memory to be laid out as its weight's, whatever the file had.
        for weight, moments in self.optimizer.state.items():
            for name, moment in moments.items():
                if isinstance(moment, torch.Tensor) and moment.shape == weight.shape:
                    moments[name] = torch.empty_like(weight, dtype=moment.dtype).copy_(moment)
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
