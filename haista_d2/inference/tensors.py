"""Reads PyTorch's files of weights without running any code in them, and loads them into a model."""

import json
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from ..errors import HaistaError, require_packages, some
from .checkpoints import Description, check_description, find_checkpoint


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    description: Description
    tensors: dict[str, torch.Tensor]

    def build[M: nn.Module](self, builder: Callable[[Description], M], device: torch.device) -> M:
        """The described model with these weights, ready for inference."""
        try:
            model = builder(self.description)
        except HaistaError:
            raise
        except Exception as error:  # A layer can raise any for arguments that make no sense.
            cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
            raise HaistaError(f"{self.path}: describes no valid model ({cause}); fetch it again") from None
        wanted = {key: value.shape for key, value in model.state_dict().items()}
        stored = {key: value.shape for key, value in self.tensors.items()}
        if misfits := [key for key in wanted | stored if wanted.get(key) != stored.get(key)]:
            raise HaistaError(f"{self.path}: does not fit its own description at {some(misfits, 3)}; fetch it again")
        model.load_state_dict(self.tensors)
        return model.eval().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def read_checkpoint(source: str | Path) -> Checkpoint:
    """A model of this project, from a run's folder or a file."""
    path = find_checkpoint(source)
    content = read_file(path)
    if not content.get("description"):
        raise HaistaError(f"{path}: does not describe its model; give a checkpoint that train_net.py wrote")
    return Checkpoint(path, content["description"], content["model"])


def read_file(path: Path) -> dict[str, Any]:
    """A .pth, .pkl, .safetensors or .onnx file's content. This project's own have `model` and `description`."""
    if path.suffix == ".onnx":
        require_packages("torch", "onnx")
    try:
        content = _load(path)
    except Exception as error:  # Each format has its own errors, and a damaged pickle can raise any.
        raise HaistaError(
            f"{path}: is damaged, or holds more than tensors and plain data ({type(error).__name__}); "
            "fetch it again, or save its state dict alone"
        ) from None
    if description := content.get("description"):
        check_description(path, description)
        _check_tensors(path, content.get("model"))
    return content


def _check_tensors(path: Path, tensors: Any) -> None:
    if not isinstance(tensors, dict) or not all(isinstance(value, torch.Tensor) for value in tensors.values()):
        raise HaistaError(f"{path}: lacks its weights; fetch it again")
    require_finite(path, tensors)


def require_finite(path: str | Path, tensors: dict[str, torch.Tensor]) -> None:
    if broken := [key for key, value in tensors.items() if not value.isfinite().all()]:
        raise HaistaError(f"{path}: has NaN or infinite weights in {some(broken, 3)}; use an earlier checkpoint")


def _load(path: Path) -> dict[str, Any]:
    if path.suffix == ".safetensors":
        with safetensors.safe_open(path, "pt") as stored:
            tensors = {key: stored.get_tensor(key) for key in stored.keys()}  # noqa: SIM118
            description = (stored.metadata() or {}).get("description")
        return {"model": tensors, "description": json.loads(description)} if description else tensors
    if path.suffix == ".onnx":
        from .packing.onnx_tensors import read_onnx

        return read_onnx(path)
    if path.suffix == ".pkl":
        with path.open("rb") as file:
            return dict(_ArrayUnpickler(file, encoding="latin1").load())
    return dict(torch.load(path, map_location="cpu", weights_only=True))


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        is_array = module.split(".")[0] == "numpy" and name in ("ndarray", "dtype", "_reconstruct", "_frombuffer")
        if is_array or (module, name) in (("collections", "OrderedDict"), ("_codecs", "encode")):
            return super().find_class(module.replace("numpy.core", "numpy._core"), name)
        raise pickle.UnpicklingError(f"{module}.{name}")
