"""Muon (Jordan et al., 2024) for convolutions: each layer's momentum is made orthogonal before the step.

`torch.optim.Muon` takes matrices alone, and always computes in bfloat16, which is very slow on CPUs that lack it.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import nn

from ..inference.devices import choose_precision

# Parameters. Making a larger layer orthogonal would cost a CPU more than its gradient does.
_LARGEST = 1_000_000
_MOMENTUM = 0.9
# The root mean square of an update, over the learning rate: about AdamW's, so that one rate serves both.
_UPDATE_SIZE = 0.4


def muon_groups(model: nn.Module, base_lr: float, resnet_factor: float = 1.0) -> list[dict[str, Any]]:
    """Parameter groups for MuonAdamW. The ResNet's filters after the stem learn at `resnet_factor` times the rate."""
    groups = defaultdict(list)
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            is_weight = parameter.ndim > 1
            hidden = is_weight and not any(part in name for part in ("stem.", "predictor.", "logits.", "deltas."))
            in_resnet = hidden and "bottom_up." in name
            muon = hidden and parameter.numel() < _LARGEST
            groups[is_weight, in_resnet, muon].append(parameter)
    return [
        {"params": parameters, "lr": base_lr * (resnet_factor if in_resnet else 1), "muon": muon}
        | ({} if is_weight else {"weight_decay": 0.0})
        for (is_weight, in_resnet, muon), parameters in groups.items()
    ]


class MuonAdamW(torch.optim.AdamW):
    """Muon for the groups marked `muon`, whose gradients it uses up, and AdamW for the others."""

    def __init__(self, params: Any, lr: float, weight_decay: float) -> None:
        super().__init__(params, lr, weight_decay=weight_decay, fused=True)
        # A GradScaler leaves unscaling to a fused optimiser, and only AdamW's half would do it.
        self._step_supports_amp_scaling = False

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"] if group.get("muon") else []:
                if weight.grad is None:
                    continue
                state = self.state[weight]
                if not state:
                    # AdamW expects a step in every state that it loads.
                    state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
                state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
                nesterov = weight.grad.lerp(state["momentum"], _MOMENTUM)
                update = orthogonalise(nesterov.flatten(1))
                step_size = group["lr"] * _UPDATE_SIZE * max(update.shape) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(update.reshape(weight.shape), alpha=-step_size)
                weight.grad = None
        super().step()


def orthogonalise(matrix: torch.Tensor) -> torch.Tensor:
    """The matrix with its singular values brought near 1, by five steps of Muon's Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    x = matrix / (matrix.norm() + 1e-12)
    if choose_precision(matrix.device) == torch.bfloat16:
        x = x.bfloat16()
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
