"""Optimisers and schedules. Schedules are in fractions of the run, so they follow its length."""

import torch
from detectron2.config import LazyCall as L
from detectron2.solver import WarmupParamScheduler, get_default_optimizer_params
from fvcore.common.param_scheduler import CosineParamScheduler, MultiStepParamScheduler

from haista_d2.engine.muon import MuonAdamW, muon_groups

# Section 3.6.
sgd = L(torch.optim.SGD)(
    params=L(get_default_optimizer_params)(weight_decay_norm=0.0), lr=0.0025, momentum=0.9, weight_decay=1e-4
)
# A tenth after 16 of 26 epochs, and again after 22. The paper names no warm-up; this is Detectron2's usual one.
steps = L(WarmupParamScheduler)(
    scheduler=L(MultiStepParamScheduler)(values=[1.0, 0.1, 0.01], milestones=[16, 22], num_updates=26),
    warmup_length=0.01,
    warmup_factor=0.001,
)

# For short runs, in which it learns much faster than AdamW alone.
muon = L(MuonAdamW)(params=L(muon_groups)(base_lr="${..lr}", resnet_factor=0.2), lr=1.5e-3, weight_decay=0.05)
cosine = L(WarmupParamScheduler)(
    scheduler=L(CosineParamScheduler)(start_value=1.0, end_value=0.01), warmup_length=0.04, warmup_factor=0.01
)
