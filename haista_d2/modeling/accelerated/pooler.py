"""ROIAlign for CPUs, as weighted sums of whole feature vectors."""

from typing import Any

import torch
from detectron2.layers import ROIAlign
from detectron2.modeling.poolers import ROIPooler, assign_boxes_to_levels, convert_boxes_to_pooler_format
from detectron2.structures import Boxes
from torch.nn import functional

from ...data.roi_weights import axis_weights


class GatherPooler(ROIPooler):
    """A ROIAlignV2 pooler's results. torchvision's CPU kernel walks one channel at a time, and backwards on one core.

    Coordinates stay float32, whatever the features are.
    """

    def __init__(self, stock: ROIPooler) -> None:
        self.scales = [pooler.spatial_scale for pooler in stock.level_poolers]
        self.samples = stock.level_poolers[0].sampling_ratio
        canonical = stock.canonical_box_size, stock.canonical_level
        super().__init__(stock.output_size, self.scales, self.samples, "ROIAlignV2", *canonical)

    @staticmethod
    def fits(module: Any) -> bool:
        return type(module) is ROIPooler and all(type(one) is ROIAlign and one.aligned for one in module.level_poolers)

    def forward(self, x: list[torch.Tensor], box_lists: list[Boxes]) -> torch.Tensor:
        if x[0].device.type != "cpu" or torch.jit.is_tracing() or not sum(map(len, box_lists)):
            return super().forward([level.float() for level in x], box_lists)
        limits = self.min_level, self.max_level, self.canonical_box_size, self.canonical_level
        levels = assign_boxes_to_levels(box_lists, *limits)
        rois = convert_boxes_to_pooler_format(box_lists)
        # One row for each cell of each image on each level.
        table = torch.cat([level.permute(0, 2, 3, 1).flatten(0, 2) for level in x])
        sizes = torch.tensor([level.shape[2:] for level in x])
        cells = sizes.prod(dim=1) * len(box_lists)
        height, width = sizes[levels].T
        level_starts = cells.cumsum(0) - cells
        origin = level_starts[levels] + rois[:, 0].long() * height * width
        x0, y0, x1, y1 = rois[:, 1:].detach().T * torch.tensor(self.scales)[levels]
        rows, down, tall = _taps(y0, y1, height, self.output_size[0], self.samples)
        columns, across, wide = _taps(x0, x1, width, self.output_size[1], self.samples)
        rows = (origin[:, None, None] + rows * width[:, None, None]).int()

        # Boxes whose bins span as many cells are laid out together.
        spans, order = (tall * (wide.max() + 1) + wide).sort(stable=True)
        _, group_sizes = spans.unique_consecutive(return_counts=True)
        indices, weights = [], []
        for group in order.split(group_sizes.tolist()):
            ky, kx = int(tall[group[0]]), int(wide[group[0]])
            indices.append((rows[group, :, None, :ky, None] + columns[group, None, :, None, :kx]).flatten())
            weights.append((down[group, :, None, :ky, None] * across[group, None, :, None, :kx]).flatten())
        counts = (tall * wide)[order].int().repeat_interleave(self.output_size[0] * self.output_size[1])
        pooled = _WeightedSums.apply(table, torch.cat(indices), torch.cat(weights).to(table.dtype), counts)
        by_box = pooled.view(len(rois), *self.output_size, -1)
        return _Reordered.apply(by_box, order).permute(0, 3, 1, 2)


def _taps(
    start: torch.Tensor, stop: torch.Tensor, length: torch.Tensor, bins: int, samples: int
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Along one axis: R×bins×K cells, their weights, and how many of the K each box needs."""
    first, weights = axis_weights(start, stop, length, bins, samples)
    steps = torch.arange(weights.shape[2])
    cells = (first[..., None] + steps).minimum(length[:, None, None] - 1)
    last_used = (weights.any(dim=1) * steps).amax(dim=1)
    return cells.int(), weights, last_used + 1


def _sums(table: torch.Tensor, indices: torch.Tensor, weights: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
    starts = (counts.cumsum(0) - counts).int()
    return functional.embedding_bag(indices, table.detach(), starts, mode="sum", per_sample_weights=weights)


class _WeightedSums(torch.autograd.Function):
    """Sums of the table's rows, `counts` at a time. `embedding_bag`'s own gradient adds up in low precision."""

    @staticmethod
    def forward(ctx: Any, table: torch.Tensor, *terms: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(*terms)
        ctx.rows = len(table)
        return _sums(table, *terms)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None, None]:
        indices, weights, counts = ctx.saved_tensors
        order = indices.sort(stable=True).indices
        owners, uses = torch.repeat_interleave(counts), indices.bincount(minlength=ctx.rows)
        return _sums(gradient.contiguous(), owners[order], weights[order], uses), None, None, None


class _Reordered(torch.autograd.Function):
    """Undoes a permutation of the rows. Plain indexing would accumulate its gradient element by element."""

    @staticmethod
    def forward(ctx: Any, rows: torch.Tensor, order: torch.Tensor) -> torch.Tensor:
        ctx.order = order
        return rows.index_select(0, order.argsort())

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return gradient.contiguous().index_select(0, ctx.order), None
