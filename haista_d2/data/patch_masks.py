"""Training masks that stay crops of their objects."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from detectron2.structures import BitMasks, Boxes

from ..structures import Patch
from .roi_weights import axis_weights


class PatchMasks(BitMasks):
    """BitMasks that make their N×H×W `tensor` only on request. Stock heads copy that once for every proposal.

    Whoever gets the tensor may write to it, so from then on it is the masks, and they act as stock ones. They also
    become stock ones when they leave the CPU, the only device on which crops were measured to help.

    Args:
        pixels: the patches' pixels, one after another.
        layout: N×5, each mask's box (x0, y0, x1, y1) and where its pixels start. Masks may share them.
    """

    def __init__(self, pixels: torch.Tensor, layout: np.ndarray, image_size: tuple[int, int]) -> None:
        self._pixels, self._layout, self.image_size = pixels, layout, image_size
        self._whole: torch.Tensor | None = None

    @classmethod
    def of(cls, patches: Sequence[Patch], size: tuple[int, int]) -> Self:
        patches = [patch.trimmed() for patch in patches]
        starts = np.cumsum([0, *(patch.pixels.size for patch in patches)])
        layout = np.array([(*patch.box, start) for patch, start in zip(patches, starts, strict=False)], int)
        pixels = np.concatenate([np.zeros(0, bool), *(patch.pixels.ravel() for patch in patches)])
        return cls(torch.from_numpy(pixels), layout.reshape(-1, 5), size)

    @property
    def tensor(self) -> torch.Tensor:
        if self._whole is None:
            self._whole = self._pasted(self._pixels)
        return self._whole

    @tensor.setter
    def tensor(self, masks: torch.Tensor) -> None:
        self._whole = masks

    @property
    def device(self) -> torch.device:
        return (self._pixels if self._whole is None else self._whole).device

    def to(self, *args: Any, **kwargs: Any) -> BitMasks:
        if self._whole is not None:
            return super().to(*args, **kwargs)
        pixels = self._pixels.to(*args, **kwargs)
        return self if pixels is self._pixels else BitMasks(self._pasted(pixels))

    def __len__(self) -> int:
        return len(self._layout if self._whole is None else self._whole)

    def __getitem__(self, item: Any) -> BitMasks:
        # A number or a slice gives a view, through which these masks can be changed.
        if self._whole is not None or isinstance(item, int | slice):
            return super().__getitem__(item)
        layout = self._layout[item.cpu().numpy() if isinstance(item, torch.Tensor) else item]
        return PatchMasks(self._pixels, layout.reshape(-1, 5), self.image_size)

    @staticmethod
    def cat(masks: list[BitMasks]) -> BitMasks:
        return BitMasks(torch.cat([one.tensor for one in masks]))

    def nonempty(self) -> torch.Tensor:
        return self.get_bounding_boxes().nonempty() if self._whole is None else super().nonempty()

    def get_bounding_boxes(self) -> Boxes:
        if self._whole is not None:
            return super().get_bounding_boxes()
        return Boxes(torch.from_numpy(self._layout[:, :4]).float())

    def crop_and_resize(self, boxes: torch.Tensor, mask_size: int) -> torch.Tensor:
        if self._whole is not None:
            return super().crop_and_resize(boxes, mask_size)
        crops = boxes.new_zeros(len(self), mask_size, mask_size)
        distinct, owners = np.unique(self._layout, axis=0, return_inverse=True)
        with torch.autocast("cpu", enabled=False):
            for number, row in enumerate(distinct.tolist()):
                own = torch.from_numpy(np.flatnonzero(owners == number))
                across, down = (self._weights(boxes[own], axis, row, mask_size) for axis in (0, 1))
                crops[own] = down @ _patch(self._pixels, *row).to(boxes) @ across.transpose(1, 2)
        return crops >= 0.5

    def _pasted(self, pixels: torch.Tensor) -> torch.Tensor:
        whole = pixels.new_zeros(len(self._layout), *self.image_size)
        for mask, (x0, y0, x1, y1, start) in zip(whole, self._layout.tolist(), strict=True):
            mask[y0:y1, x0:x1] = _patch(pixels, x0, y0, x1, y1, start)
        return whole

    def _weights(self, boxes: torch.Tensor, axis: int, patch_box: list[int], bins: int) -> torch.Tensor:
        """R×bins×L weights of a patch's columns or rows."""
        length = boxes.new_full((len(boxes),), self.image_size[1 - axis])
        first, weights = axis_weights(boxes[:, axis], boxes[:, axis + 2], length, bins)
        start, span = patch_box[axis], patch_box[axis + 2] - patch_box[axis]
        cells = first[..., None] + torch.arange(weights.shape[2]) - start
        # Cells outside the patch fall into one spare position at each end.
        padded = weights.new_zeros(len(boxes), bins, span + 2)
        padded.scatter_add_(2, cells.clamp(-1, span) + 1, weights)
        return padded[..., 1:-1]


def _patch(pixels: torch.Tensor, x0: int, y0: int, x1: int, y1: int, start: int) -> torch.Tensor:
    height, width = y1 - y0, x1 - x0
    return pixels[start : start + height * width].view(height, width)
