"""The one training loop."""

import time
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from detectron2.engine import SimpleTrainer
from detectron2.utils import comm
from torch import nn

from ..devices import autocast
from ..errors import HaistaError


class Trainer(SimpleTrainer):
    """SimpleTrainer with mixed precision on any device, gradient clipping, and steps that can be repeated exactly."""

    def __init__(
        self,
        model: nn.Module,
        data_loader: Iterable[Any],
        optimizer: torch.optim.Optimizer,
        precision: torch.dtype = torch.float32,
        clip_gradients: float | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(model, data_loader, optimizer)
        self.device = next(model.parameters()).device
        self.precision, self.clip_gradients, self.seed = precision, clip_gradients, seed
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=precision == torch.float16)

    def run_step(self) -> None:
        try:
            self._step()
        except FloatingPointError:
            raise HaistaError(
                f"training diverged at step {self.iter}; lower optimizer.lr or set train.clip_gradients, and --resume"
            ) from None

    def _step(self) -> None:
        start = time.perf_counter()
        batch = next(self._data_loader_iter)
        data_time = time.perf_counter() - start

        # Anchors and ROIs are sampled from PyTorch's global generator.
        torch.manual_seed(np.random.SeedSequence([self.seed, self.iter, comm.get_rank()]).generate_state(1)[0])
        with autocast(self.device, self.precision):
            losses = self.model(batch)
        self.optimizer.zero_grad()
        self.scaler.scale(torch.stack(list(losses.values())).sum()).backward()
        # Raises on a loss that is not finite, before the step can spoil the weights.
        self._write_metrics(losses, data_time)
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
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
