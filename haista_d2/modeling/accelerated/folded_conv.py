"""A convolution that takes in its norm wherever that is a fixed scale and shift."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from detectron2.layers import Conv2d, FrozenBatchNorm2d
from torch import nn
from torch.nn import functional


class FoldedConv(Conv2d):
    """Shares a stock layer's parameters and keys. Scaling the filters is cheaper than scaling their output."""

    def __init__(self, stock: Conv2d) -> None:
        shape = stock.in_channels, stock.out_channels, stock.kernel_size, stock.stride, stock.padding, stock.dilation
        super().__init__(*shape, stock.groups, device="meta", norm=stock.norm, activation=stock.activation)
        self.weight, self.bias = stock.weight, stock.bias
        # While the weights are fixed, the folded ones by their type. Nothing reveals every write to a tensor.
        self.kept: dict[torch.dtype, tuple[torch.Tensor, ...]] | None = None

    @staticmethod
    def fits(module: nn.Module) -> bool:
        return type(module) is Conv2d and _is_batch_norm(module.norm)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not _is_batch_norm(self.norm) or (self.norm.training and isinstance(self.norm, nn.BatchNorm2d)):
            return super().forward(x)
        weight, bias = self._kept_or_folded(x)
        x = functional.conv2d(x, weight, bias, self.stride, self.padding, self.dilation, self.groups)
        return self.activation(x) if self.activation else x

    def _folded(self) -> tuple[torch.Tensor, ...]:
        scale = self.norm.weight * (self.norm.running_var + self.norm.eps).rsqrt()
        centre = self.norm.running_mean if self.bias is None else self.norm.running_mean - self.bias
        return self.weight * scale.view(-1, 1, 1, 1), self.norm.bias - centre * scale

    def _kept_or_folded(self, x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        if self.kept is None or torch.is_grad_enabled() or torch.jit.is_tracing():
            return self._folded()
        device = x.device.type
        precision = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else x.dtype
        if precision not in self.kept:
            self.kept[precision] = tuple(one.to(precision) for one in self._folded())
        return self.kept[precision]


@contextmanager
def fixed_weights(model: nn.Module) -> Iterator[None]:
    """A promise not to change or move the model within the block, so that inference folds each layer only once."""
    layers = [layer for layer in model.modules() if isinstance(layer, FoldedConv)]
    for layer in layers:
        layer.kept = {}
    try:
        yield
    finally:
        for layer in layers:
            layer.kept = None


def _is_batch_norm(norm: object) -> bool:
    keeps_statistics = type(norm) is nn.BatchNorm2d and norm.affine and norm.track_running_stats
    return keeps_statistics or type(norm) is FrozenBatchNorm2d
