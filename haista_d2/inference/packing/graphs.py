"""From PyTorch modules to ONNX graphs with 8-bit weights."""

import logging
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnxruntime import quantization

OPSET = 20
# Weights of 7 bits: without VNNI, x86 adds pairs of products in 16 bits, which 8-bit weights can overflow.
_WEIGHTS: dict[str, Any] = {"weight_type": quantization.QuantType.QInt8, "per_channel": True, "reduce_range": True}
_AFTER_CONVOLUTIONS = ("Add", "MaxPool", "Relu", "Resize")
_SMALLEST = 30_000  # weights of a matrix product: a smaller one gains nothing from 8 bits


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter and the quantiser report on their own workings."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(None):
            yield
    finally:
        logging.disable(logging.NOTSET)


def exported(
    module: torch.nn.Module, inputs: Mapping[str, torch.Tensor], sizes: Sequence[Any], outputs: Sequence[str]
) -> onnx.ModelProto:
    """`sizes` has each input's dynamic axes."""
    names: dict[str, Any] = {"input_names": list(inputs), "output_names": outputs}
    with _quiet(), torch.no_grad():
        program = torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            dynamic_shapes=tuple(sizes),
            opset_version=OPSET,
            dynamo=True,
            **names,
        )
    assert program
    model = program.model_proto
    # These hold the paths of the source files.
    for part in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output, *model.graph.value_info):
        part.ClearField("metadata_props")
    return model


def with_8_bit_products(model: onnx.ModelProto) -> onnx.ModelProto:
    """Matrix products with weights get the range of their input as they run."""
    large = {one.name for one in model.graph.initializer if np.prod(one.dims) >= _SMALLEST}
    nodes = [node.name for node in model.graph.node if node.op_type == "MatMul" and node.input[1] in large]
    with tempfile.TemporaryDirectory() as folder, _quiet():
        path = Path(folder, "model.onnx")
        quantization.quantize_dynamic(model, path, ["MatMul"], nodes_to_quantize=nodes, **_WEIGHTS)
        return onnx.load(path)


def with_8_bit_convolutions(model: onnx.ModelProto, examples: Iterable[dict[str, Any]]) -> onnx.ModelProto:
    """Convolutions, and what follows them directly, get the ranges that their values have on the examples."""
    feeds, nodes, features = iter(examples), [], set[str]()
    for node in model.graph.node:
        if node.op_type == "Conv" or (node.op_type in _AFTER_CONVOLUTIONS and features.intersection(node.input)):
            nodes.append(node.name)
            features.update(node.output)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, Any] | None:
            return next(feeds, None)

    with tempfile.TemporaryDirectory() as folder, _quiet():
        path = Path(folder, "model.onnx")
        options = {"activation_type": quantization.QuantType.QUInt8, "nodes_to_quantize": nodes} | _WEIGHTS
        quantization.quantize_static(model, path, Reader(), **options)
        return onnx.load(path)


def as_branch(model: onnx.ModelProto, prefix: str) -> onnx.GraphProto:
    """The graph as a branch of an If, in a graph that has its inputs."""
    graph = onnx.compose.add_prefix_graph(model.graph, prefix, rename_inputs=False)
    graph.ClearField("input")
    return graph
