"""The one place where a model is opened. A new kind of model is a module with `open_backend`, and a line here."""

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import HaistaError, require_packages
from .checkpoints import find_checkpoint
from .protocols import Detector, Model

if TYPE_CHECKING:
    from .onnx_session import Session
    from .tensors import Checkpoint

CONFIDENT = 0.5  # the least confidence of a detection that is kept by default


@dataclass(frozen=True)
class Backend:
    module: str  # has open_backend(stored, device, mixed_precision) -> Model
    needs_detectron2: bool = False


_RCNN = Backend("haista_d2.modeling.backend", needs_detectron2=True)
# By the runtime, and the `part` at the top of a description's architecture.
BACKENDS = {
    ("onnx", "zoom"): Backend("haista_d2.inference.backends.zoom_onnx"),
    ("torch", "zoom"): Backend("haista_d2.inference.backends.zoom_torch"),
    ("torch", "haista_rcnn"): _RCNN,
    ("torch", "mask_rcnn"): _RCNN,
    ("torch", "mask2former"): _RCNN,
}


def open_model(source: str | Path | None = None, device: str = "auto", mixed_precision: bool = True) -> Model:
    """The model in a run's folder or a file, or else the bundled one."""
    path = find_checkpoint("bundled" if source is None else source)
    # An ONNX file also holds its tensors, which PyTorch can take to a GPU.
    runtime = "onnx" if path.suffix == ".onnx" and device in ("auto", "cpu") else "torch"
    stored = _read(path, runtime)
    part = stored.description["architecture"]["part"]
    if part == "custom":
        raise HaistaError(f"{source}: the checkpoint's model has a custom part; build it from its own config")
    if (backend := BACKENDS.get((runtime, part))) is None:
        raise HaistaError(f"{source}: is a {part}, which makes no masks; give a zoom model or a Mask R-CNN")
    if backend.needs_detectron2 and not find_spec("detectron2"):
        raise HaistaError(f"{source}: is a Mask R-CNN, which needs Detectron2; install it, or use a zoom model")
    return import_module(backend.module).open_backend(stored, device, mixed_precision)


def _read(path: Path, runtime: str) -> "Session | Checkpoint":
    if runtime == "onnx":
        from .onnx_session import open_session

        return open_session(path)
    require_packages("torch", "torch", "safetensors")
    from .tensors import read_checkpoint

    return read_checkpoint(path)


def require_detector(model: Model, source: str | Path | None) -> Detector:
    if model.detector is None:
        name = "the bundled model" if source is None else source
        raise HaistaError(f"{name}: this model needs strokes; use segment, or give an RGB-only model's run")
    return model.detector
