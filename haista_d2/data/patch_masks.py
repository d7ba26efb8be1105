"""Training masks that stay crops of their objects."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from detectron2.structures import BitMasks, Boxes

from ..structures import Patch
from .roi_weights import axis_weights


class PatchMasks(BitMasks):
    """BitMasks whose N×H×W `tensor` is made only on request. Stock heads copy that once for every proposal.

    Args:
        pixels: the patches' pixels, one after another.
        places: N×5, each mask's box (x0, y0, x1, y1) and where its pixels start. Masks may share them.
    """

    def __init__(self, pixels: torch.Tensor, places: np.ndarray, image_size: tuple[int, int]) -> None:
        self.pixels, self.places, self.image_size = pixels, places, image_size

    @classmethod
    def of(cls, patches: Sequence[Patch], size: tuple[int, int]) -> "PatchMasks":
        patches = [patch.trimmed() for patch in patches]
        starts = np.cumsum([0, *(patch.pixels.size for patch in patches)])
        places = np.array([(*patch.box, start) for patch, start in zip(patches, starts, strict=False)], int)
        pixels = np.concatenate([np.zeros(0, bool), *(patch.pixels.ravel() for patch in patches)])
        return cls(torch.from_numpy(pixels), places.reshape(-1, 5), size)

    @property
    def tensor(self) -> torch.Tensor:
        whole = self.pixels.new_zeros(len(self), *self.image_size)
        for mask, place in zip(whole, self.places.tolist(), strict=True):
            mask[place[1] : place[3], place[0] : place[2]] = self._patch(*place)
        return whole

    @property
    def device(self) -> torch.device:
        return self.pixels.device

    def to(self, *args: Any, **kwargs: Any) -> "PatchMasks":
        return PatchMasks(self.pixels.to(*args, **kwargs), self.places, self.image_size)

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, item: Any) -> "PatchMasks":
        places = self.places[item.cpu().numpy() if isinstance(item, torch.Tensor) else item]
        return PatchMasks(self.pixels, places.reshape(-1, 5), self.image_size)

    @staticmethod
    def cat(masks: list[BitMasks]) -> BitMasks:
        return BitMasks(torch.cat([one.tensor for one in masks]))

    def get_bounding_boxes(self) -> Boxes:
        return Boxes(torch.from_numpy(self.places[:, :4]).float())

    def crop_and_resize(self, boxes: torch.Tensor, mask_size: int) -> torch.Tensor:
        crops = boxes.new_zeros(len(self), mask_size, mask_size)
        places, owners = np.unique(self.places, axis=0, return_inverse=True)
        with torch.autocast(boxes.device.type, enabled=False):
            for number, place in enumerate(places.tolist()):
                mine = torch.from_numpy(np.flatnonzero(owners == number)).to(boxes.device)
                across, down = (self._weights(boxes[mine], axis, place, mask_size) for axis in (0, 1))
                crops[mine] = down @ self._patch(*place).to(boxes) @ across.transpose(1, 2)
        return crops >= 0.5

    def _patch(self, x0: int, y0: int, x1: int, y1: int, start: int) -> torch.Tensor:
        return self.pixels[start : start + (y1 - y0) * (x1 - x0)].view(y1 - y0, x1 - x0)

    def _weights(self, boxes: torch.Tensor, axis: int, place: list[int], bins: int) -> torch.Tensor:
        """R×bins×L weights of a patch's columns or rows."""
        length = boxes.new_full((len(boxes),), self.image_size[1 - axis])
        first, weights = axis_weights(boxes[:, axis], boxes[:, axis + 2], length, bins)
        # Cells outside the patch fall into one spare place at each end.
        span = place[axis + 2] - place[axis]
        cells = (first[..., None] + torch.arange(weights.shape[2], device=first.device) - place[axis]).clamp(-1, span)
        return weights.new_zeros(len(boxes), bins, span + 2).scatter_add_(2, cells + 1, weights)[..., 1:-1]
