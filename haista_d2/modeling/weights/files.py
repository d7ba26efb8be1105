"""Fetches weights, and gives them the names that Detectron2 uses."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import torch
from detectron2.checkpoint.c2_model_loading import convert_c2_detectron_names
from detectron2.utils.file_io import PathManager

from ...errors import HaistaError
from ...inference.checkpoints import BUNDLED
from ...inference.tensors import read_file, require_finite
from .conventions import Convention, described_convention, find_convention

RESNET = "backbone.bottom_up."


@dataclass
class Weights:
    source: str
    tensors: dict[str, torch.Tensor]  # under the names of Detectron2's Mask R-CNN
    convention: Convention
    description: dict[str, Any] | None  # only this project's checkpoints have one
    training: dict[str, Any]  # what else a checkpoint holds, to resume from


def read_weights(source: str | Path, convention: str = "") -> Weights:
    """Reads `bundled`, `timm/NAME`, a URL or a file. Files from elsewhere need the name of their convention."""
    source = str(source)
    content = read_file(_fetch(source))
    if description := content.get("description"):
        tensors = content.pop("model")
        return Weights(source, tensors, described_convention(source, description), description, content)

    caffe2 = content.get("__author__") == "Caffe2" or "blobs" in content or "conv1_w" in content
    stored = content.get("model") or content.get("blobs") or content.get("state_dict") or content
    tensors = {
        key.removeprefix("module."): torch.as_tensor(value)
        for key, value in stored.items()
        if isinstance(value, torch.Tensor | np.ndarray) and not key.endswith("_momentum")
    }
    if caffe2:
        tensors = convert_c2_detectron_names(tensors)[0]
        # Caffe2 folds a norm's statistics into its scale and shift.
        for key in [key for key in tensors if key.endswith(".norm.weight")]:
            norm = key.removesuffix("weight")
            tensors.setdefault(norm + "running_mean", torch.zeros_like(tensors[key]))
            tensors.setdefault(norm + "running_var", torch.ones_like(tensors[key]) - 1e-5)
    require_finite(source, tensors)
    renamed = {_detectron2_name(key): value for key, value in tensors.items()}
    if not convention and content.get("__author__") == "torchvision":
        convention = "torchvision"
    return Weights(source, renamed, find_convention(source, convention), None, {})


def _fetch(source: str) -> Path:
    if source == "bundled":
        return BUNDLED
    for path in (Path(source), Path(source, "model.safetensors")):
        if path.is_file():
            return path
    try:
        if re.fullmatch(r"timm/[^/]+", source):
            return Path(huggingface_hub.hf_hub_download(source, "model.safetensors"))
        if "://" in source:
            return Path(PathManager.get_local_path(source))
    except Exception as error:  # Each HTTP library has its own.
        raise HaistaError(
            f"{source}: could not download these weights ({type(error).__name__}); check the name and the network, "
            "or copy them into a folder and give it instead of this name, as in "
            f"train.init_checkpoint={'FOLDER train.init_convention=torchvision' if '://' not in source else 'FILE'}"
        ) from None
    raise HaistaError(f"{source}: no such file of weights; give a .pth, .pkl or .safetensors file, a URL or timm/NAME")


def _detectron2_name(key: str) -> str:
    """From timm's or torchvision's name for a ResNet's weight, or Detectron2's for a bare ResNet's."""
    # Detectron2's converter for torchvision's files puts the classifier into the stem.
    key = re.sub(r"^stem\.fc\.", "fc.", key)
    key = re.sub(r"^(conv1|bn1)\.", r"stem.\1.", key)
    key = re.sub(r"^layer(\d)\.", lambda match: f"res{int(match[1]) + 1}.", key)
    if not re.match(r"(stem|res\d)\.", key):
        return key
    key = re.sub(r"\.bn(\d)\.", r".conv\1.norm.", key)
    return RESNET + key.replace("downsample.0", "shortcut").replace("downsample.1", "shortcut.norm")
