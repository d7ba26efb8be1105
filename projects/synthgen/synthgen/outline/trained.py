"""Runs trained models on photos, from their checkpoints alone."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from haista_d2.errors import HaistaError
from haista_d2.inference.devices import autocast, choose_device, choose_precision
from haista_d2.inference.tensors import read_checkpoint
from haista_d2.modeling.description import PARTS, build_described

from .base import Regressor, Sample
from .centre import CentreRegressor
from .rays import ray_tips
from .regressor import OutlineRegressor
from .square import from_square, square, to_square


class Trained:
    """A run's last checkpoint, which must be of that kind."""

    def __init__(self, source: str | Path, kind: type[Regressor], device: str = "auto") -> None:
        checkpoint = read_checkpoint(source)
        if PARTS.get(checkpoint.description["architecture"]["part"]) is not kind:
            raise HaistaError(f"{source}: is no {kind.__name__}; give a run of that model")
        self.device = choose_device(device, "--device")
        self.model = checkpoint.build(build_described, self.device)

    @torch.inference_mode()
    def __call__(self, image: np.ndarray, **inputs: np.ndarray) -> Sample:
        with autocast(self.device, choose_precision(self.device)):
            return self.model([{"image": square(image, self.model.side)} | inputs])[0]


@dataclass(frozen=True)
class Outline:
    """In the photo's pixels."""

    tips: np.ndarray  # rays×2
    probabilities: np.ndarray  # H×W uint8: the hourglass's own map of the object


class Outliner:
    def __init__(self, centre: str | Path, outline: str | Path, device: str = "auto") -> None:
        self.centre, self.outline = Trained(centre, CentreRegressor, device), Trained(outline, OutlineRegressor, device)

    def __call__(self, image: np.ndarray) -> Outline:
        """The outline of the object in an H×W×3 uint8 RGB photo."""
        anchor = self.centre(image)["centre"]
        found = self.outline(image, anchors=anchor[None])
        matrix = to_square(image.shape) * len(found["map"])
        matrix[:, 2] += matrix[:, :2].sum(axis=1) / 2 - 0.5
        levels = (255 * found["map"]).astype(np.uint8)
        size, flags = image.shape[1::-1], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        probabilities = cv2.warpAffine(levels, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        tips = ray_tips(anchor, found["lengths"][0])
        return Outline(from_square(tips, image.shape), probabilities)
