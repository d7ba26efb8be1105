"""Every call that differs between Detectron2 0.6 and its main branch."""

import inspect
from collections.abc import Mapping

import torch
from detectron2.engine import SimpleTrainer

_METRICS_TAKE_THE_STEP = "cur_iter" in inspect.signature(SimpleTrainer.write_metrics).parameters


def write_metrics(losses: Mapping[str, torch.Tensor], data_time: float, step: int) -> None:
    """Stores the mean of each loss over the ranks. Raises FloatingPointError if their sum is not finite."""
    arguments = {"cur_iter": step} if _METRICS_TAKE_THE_STEP else {}
    SimpleTrainer.write_metrics(losses, data_time, **arguments)
