"""ROIAlign along one axis. Its bins are a product of two such averages, which is much cheaper than sampling them."""

import torch


def axis_weights(
    start: torch.Tensor, stop: torch.Tensor, length: torch.Tensor, bins: int, samples: int = 0
) -> tuple[torch.Tensor, torch.Tensor]:
    """How much each cell counts in each bin of R > 0 boxes.

    Args:
        start, stop: R edges, in continuous coordinates.
        length: R numbers of cells along the axis.
        samples: a bin, as ROIAlign's `sampling_ratio`. 0 takes about one a cell.

    Returns:
        Each bin's first cell, R×bins, and the R×bins×K weights of the cells from there on. Those past the end are 0.
    """
    bin_width = ((stop - start) / bins)[:, None, None]
    length = length[:, None, None]
    count = torch.full_like(bin_width, samples) if samples else bin_width.ceil()
    steps = torch.arange(max(1, int(count.max())), device=start.device)
    within_bin = (steps.minimum(count - 1) + 0.5) * bin_width / count.clamp(min=1)
    bin_starts = start[:, None, None] - 0.5 + torch.arange(bins, device=start.device)[:, None] * bin_width
    position = bin_starts + within_bin
    is_sampled = (steps < count) & (position >= -1) & (position <= length)
    share = is_sampled / count.clamp(min=1)

    # Each sample is split between the two cells around it.
    position = position.clamp(min=0).minimum(length - 1)
    cell = position.long()
    upper_share = share * (position - cell)
    offset = cell - cell[..., :1]
    weights = position.new_zeros(len(position), bins, int(offset.max()) + 2)
    weights.scatter_add_(2, offset, share - upper_share)
    weights.scatter_add_(2, offset + 1, upper_share)
    return cell[..., 0], weights
