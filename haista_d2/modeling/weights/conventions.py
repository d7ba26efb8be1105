"""What a file of weights assumes of its input and its network, which the file itself does not say."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...errors import HaistaError
from ...inference.normalisation import PIXEL_MEAN, PIXEL_STD


@dataclass(frozen=True)
class Convention:
    input_format: str
    pixel_mean: Sequence[float]  # in the order of input_format
    pixel_std: Sequence[float]
    stride_in_1x1: bool


CONVENTIONS = {
    # timm's and torchvision's ResNets and ResNeXts.
    "torchvision": Convention("RGB", PIXEL_MEAN, PIXEL_STD, False),
    # MSRA's ResNets, and the model zoo's R50 and R101 detectors that started from them.
    "msra": Convention("BGR", PIXEL_MEAN[::-1], (1.0, 1.0, 1.0), True),
    # FAIR's X-101-32x8d, and the model zoo's detectors that started from it.
    "fair_resnext": Convention("BGR", PIXEL_MEAN[::-1], PIXEL_STD[::-1], False),
}

_ZOO = r"(detectron2://|https://dl\.fbaipublicfiles\.com/detectron2/)"
_DETECTOR = r"(COCO-InstanceSegmentation|COCO-Detection|LVISv0\.5-InstanceSegmentation)/\w+_rcnn"
_KNOWN_SOURCES = {
    "torchvision": rf"timm/[^/]+$|{_ZOO}ImageNetPretrained/torchvision/",
    "msra": rf"{_ZOO}(ImageNetPretrained/MSRA/R-|{_DETECTOR}_R_\d+_FPN)",
    "fair_resnext": rf"{_ZOO}(ImageNetPretrained/FAIR/X-101-32x8d|{_DETECTOR}_X_101_32x8d_FPN)",
}


def find_convention(source: str, name: str = "") -> Convention:
    """The convention of that name, or else the one that a well-known source has."""
    name = name or next((key for key, pattern in _KNOWN_SOURCES.items() if re.match(pattern, source)), "")
    if name not in CONVENTIONS:
        raise HaistaError(
            f"{source}: these weights do not say what input they were trained on; set train.init_convention to one "
            f"of {', '.join(CONVENTIONS)} (the model zoo's R50 and R101 are msra)"
        )
    return CONVENTIONS[name]


def described_convention(source: str, description: dict[str, Any]) -> Convention:
    """The convention of one of this project's checkpoints."""
    try:
        stages = description["architecture"].get("backbone", {}).get("bottom_up", {}).get("stages", {})
        return Convention(**description["normalisation"], stride_in_1x1=stages.get("stride_in_1x1", False))
    except (AttributeError, TypeError):
        raise HaistaError(f"{source}: lacks part of its description; fetch it again") from None
