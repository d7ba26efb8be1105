"""Writes a checkpoint's model as an ONNX or a safetensors file."""

import json
from pathlib import Path

import safetensors.torch

from ...errors import HaistaError, require_packages
from ...formats.atomic import atomic_write
from ..tensors import Checkpoint, read_checkpoint


def pack_model(source: str | Path, output: Path, reduced: bool = True) -> None:
    """With `reduced`, weights get 8 bits in ONNX and 16 in safetensors, and else they keep their 32."""
    checkpoint = read_checkpoint(source)
    content = (_as_onnx if output.suffix == ".onnx" else _as_safetensors)(checkpoint, reduced)
    with atomic_write(output) as file:
        file.write(content)


def _as_safetensors(checkpoint: Checkpoint, reduced: bool) -> bytes:
    # A norm's variance can lie outside float16's range, and such tensors are small.
    tensors = {key: one.half() if reduced and one.ndim > 1 else one for key, one in checkpoint.tensors.items()}
    contiguous = {key: one.contiguous() for key, one in tensors.items()}
    return safetensors.torch.save(contiguous, {"description": json.dumps(checkpoint.description)})


def _as_onnx(checkpoint: Checkpoint, reduced: bool) -> bytes:
    if (part := checkpoint.description["architecture"]["part"]) != "zoom":
        raise HaistaError(f"{checkpoint.path}: is a {part}, and only a zoom model packs as ONNX; write a .safetensors")
    require_packages("torch", "onnx", "onnxscript")
    from .zoom import pack_zoom

    return pack_zoom(checkpoint, reduced).SerializeToString()
