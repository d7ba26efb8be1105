"""The zoom model in PyTorch."""

from functools import partial

import numpy as np
import torch

from ..devices import choose_device, choose_precision
from ..protocols import Model
from ..tensors import Checkpoint
from ..zoom.network import ZoomModel
from ..zoom.passes import ZoomSegmenter


def open_backend(checkpoint: Checkpoint, device: str, mixed_precision: bool) -> Model:
    chosen = choose_device(device, "device")
    model = checkpoint.build(ZoomModel.described, chosen).to(choose_precision(chosen, mixed_precision))
    return Model(checkpoint.description["classes"], segmenter(model))


def segmenter(model: ZoomModel) -> ZoomSegmenter:
    return ZoomSegmenter(partial(run, model), model.settings)


@torch.inference_mode()
def run(model: ZoomModel, views: np.ndarray, semantic: bool) -> tuple[np.ndarray, np.ndarray]:
    logits, scores = model.network(torch.from_numpy(views).to(model.device), [semantic] * len(views))
    return logits.cpu().numpy(), scores.sigmoid().cpu().numpy()
