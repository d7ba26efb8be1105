"""An RPN head whose backward pass visits only the few hundred anchors that the loss sampled."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import torch
from detectron2.layers import Conv2d
from detectron2.modeling.proposal_generator import StandardRPNHead
from torch import nn
from torch.nn import functional


class SparseRPNHead(StandardRPNHead):
    """Shares a stock head's layers, and has its gradients. Its outputs are always float32."""

    def __init__(self, stock: StandardRPNHead) -> None:
        nn.Module.__init__(self)
        self.conv, self.objectness_logits, self.anchor_deltas = stock.conv, stock.objectness_logits, stock.anchor_deltas

    @staticmethod
    def fits(module: nn.Module) -> bool:
        return type(module) is StandardRPNHead and type(module.conv) is Conv2d

    def forward(self, features: list[torch.Tensor]) -> tuple[Sequence[torch.Tensor], Sequence[torch.Tensor]]:
        if self.training:
            outputs = _Sparse.apply(self, len(features), *features, *self.parameters())
        else:
            outputs = chain(*super().forward(features))
        outputs = [output.float() for output in outputs]
        return outputs[: len(features)], outputs[len(features) :]


class _Sparse(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, head: SparseRPNHead, levels: int, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        ctx.head = head
        ctx.save_for_backward(*inputs[:levels])
        logits, deltas = StandardRPNHead.forward(head, list(inputs[:levels]))
        return (*logits, *deltas)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        features = ctx.saved_tensors
        windows, patches, wanted = [], [], []
        for level, logits, deltas in zip(features, gradients, gradients[len(features) :], strict=False):
            gradient = torch.cat([logits, deltas], dim=1).permute(0, 2, 3, 1)
            image, y, x = gradient.any(dim=3).nonzero().T
            cells, inside = _windows(image, y, x, *level.shape[2:])
            windows.append((cells, inside))
            patches.append(_rows(level)[cells] * inside)
            wanted.append(gradient[image, y, x])

        # The head again, in float32, on the 3×3 cells around each of those positions.
        seen = torch.cat(patches).float().requires_grad_()
        weights = [one.detach().requires_grad_() for one in ctx.head.parameters()]
        with torch.enable_grad(), torch.autocast(seen.device.type, enabled=False):
            filters = weights[0].permute(0, 2, 3, 1).flatten(1)
            hidden = ctx.head.conv.activation(functional.linear(seen.flatten(1), filters, weights[1]))
            output_filters, output_biases = torch.cat(weights[2::2]), torch.cat(weights[3::2])
            outputs = functional.linear(hidden, output_filters.flatten(1), output_biases)
        by_patch, *by_weight = torch.autograd.grad(outputs, [seen, *weights], torch.cat(wanted).float())

        by_level = []
        patch_gradients = by_patch.split([len(one) for one in patches])
        for level, (cells, inside), own in zip(features, windows, patch_gradients, strict=True):
            gradient = torch.zeros_like(level, memory_format=torch.channels_last)
            _rows(gradient).index_add_(0, cells.flatten(), (own * inside).flatten(0, 1).to(level.dtype))
            by_level.append(gradient)
        # DistributedDataParallel wants a gradient laid out exactly as its weight.
        laid_out = [
            torch.empty_like(weight).copy_(gradient) for weight, gradient in zip(weights, by_weight, strict=True)
        ]
        return None, None, *by_level, *laid_out


def _rows(level: torch.Tensor) -> torch.Tensor:
    """N×C×H×W as one row a cell. A view, if channels are last."""
    return level.permute(0, 2, 3, 1).flatten(0, 2)


def _windows(
    image: torch.Tensor, y: torch.Tensor, x: torch.Tensor, height: int, width: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """The K×9 rows around K positions, and K×9×1 whether each lies on the map."""
    steps = torch.arange(9, device=y.device)
    y, x = y[:, None] + steps // 3 - 1, x[:, None] + steps % 3 - 1
    inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    return ((image[:, None] * height + y) * width + x) * inside, inside[..., None]
