"""What the two meta-architectures share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from haista_d2.errors import HaistaError
from haista_d2.inference.normalisation import PIXEL_MEAN, PIXEL_STD
from haista_d2.modeling.meta_arch.standalone import Standalone
from haista_d2.modeling.weights.files import Weights

Sample = dict[str, Any]


class Regressor(Standalone):
    """Takes OutlineMapper's samples, with side×side×3 uint8 RGB images. Positions and lengths are over that side."""

    def __init__(self, side: int, stride: int) -> None:
        super().__init__()
        if not isinstance(side, int) or side < stride or side % stride:
            raise HaistaError(f"model.side is {side}; give a multiple of {stride}")
        self.side = side
        self.mean: torch.Tensor
        self.std: torch.Tensor
        self.register_buffer("mean", torch.tensor(PIXEL_MEAN), persistent=False)
        self.register_buffer("std", torch.tensor(PIXEL_STD), persistent=False)

    def input_size(self) -> dict[str, int]:
        return {"side": self.side}

    def load_weights(self, weights: Weights, whole: bool) -> None:
        try:
            self.load_state_dict(weights.tensors)
        except RuntimeError:
            raise HaistaError(f"{weights.source}: does not fit this {type(self).__name__}; use its config") from None

    def batch(self, samples: Sequence[Sample], key: str) -> torch.Tensor:
        return torch.from_numpy(np.stack([sample[key] for sample in samples])).to(self.mean)

    def images(self, samples: Sequence[Sample]) -> torch.Tensor:
        """N×3×side×side, normalised."""
        return ((self.batch(samples, "image") - self.mean) / self.std).permute(0, 3, 1, 2)
