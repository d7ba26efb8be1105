"""The bundled zoom model, scored by AP like a detector. Run it with --eval-only."""

from ..common.data import dataloader as _detectors
from ..zoom.finetune import data, dataloader, lr_multiplier, model, optimizer, train

dataloader.test.mapper.any_gesture = False
dataloader.evaluator = _detectors.evaluator
train.output_dir = "output/zoom"
