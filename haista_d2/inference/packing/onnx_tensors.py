"""A model's PyTorch tensors within its ONNX file, so that the one file can also be trained further."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import numpy_helper

from ..checkpoints import Description

_TRANSPOSED = ".T"
_QUANTISED = "_quantized"  # what ONNX Runtime's quantiser adds to a name


def name_tensors(model: onnx.ModelProto, tensors: Mapping[str, torch.Tensor]) -> None:
    """Gives the graph's constants the names that the same values have among the tensors."""
    names = {value.numpy().T.tobytes(): key + _TRANSPOSED for key, value in tensors.items() if value.ndim == 2}
    names |= {value.numpy().tobytes(): key for key, value in tensors.items()}
    renamed = {}
    for constant in model.graph.initializer:
        if name := names.pop(numpy_helper.to_array(constant).tobytes(), None):
            renamed[constant.name], constant.name = name, name
    for node in model.graph.node:
        node.input[:] = [renamed.get(name, name) for name in node.input]
    for value in model.graph.value_info:
        value.name = renamed.get(value.name, value.name)


def describe(model: onnx.ModelProto, description: Description, tensors: Mapping[str, torch.Tensor]) -> None:
    """Adds the description, and those tensors that the exporter dropped or merged, such as biases of zero."""
    constants = _constants(model.graph)
    for key, value in tensors.items():
        if _tensor(constants, key) is None:
            model.graph.initializer.append(numpy_helper.from_array(value.numpy(), key))
    shapes = {key: value.shape for key, value in tensors.items()}
    onnx.helper.set_model_props(model, {"description": json.dumps(description), "tensors": json.dumps(shapes)})


def read_onnx(path: Path) -> dict[str, Any]:
    """The `model` and the `description`, as a checkpoint has them. 8-bit weights keep their rounding."""
    model = onnx.load_model_from_string(path.read_bytes())
    stored = {entry.key: entry.value for entry in model.metadata_props}
    constants = _constants(model.graph)
    shapes = json.loads(stored["tensors"])
    tensors = {key: torch.tensor(_tensor(constants, key)).reshape(shape) for key, shape in shapes.items()}
    return {"model": tensors, "description": json.loads(stored["description"])}


def _constants(graph: onnx.GraphProto) -> dict[str, np.ndarray]:
    """By their names, without the prefix of a branch."""
    inner = [one for one in _initializers(graph) if not onnx.external_data_helper.uses_external_data(one)]
    return {one.name.rpartition("/")[2]: numpy_helper.to_array(one) for one in inner}


def _initializers(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    yield from graph.initializer
    for node in graph.node:
        for attribute in node.attribute:
            yield from _initializers(attribute.g) if attribute.HasField("g") else ()


def _tensor(constants: Mapping[str, np.ndarray], key: str) -> np.ndarray | None:
    for name in (key, key + _TRANSPOSED):
        values = constants.get(name, constants.get(name + _QUANTISED))
        if values is None:
            continue
        values = values if name == key else values.T
        if name in constants:
            return values
        # One scale for each output channel, and no offset.
        scales = constants.get(f"{name}_scale", constants.get(f"{name}{_QUANTISED}_scale"))
        return (values.T * scales).T.astype(np.float32)
    return None
