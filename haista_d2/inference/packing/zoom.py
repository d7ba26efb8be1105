"""The zoom model as one ONNX graph, from a `view` and whether it is `semantic` to `logits` and a `score`."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper
from skimage import data as sample_photos
from torch import Tensor, nn
from tqdm import tqdm

from ...strokes import mask_outline
from ...strokes.styles import any_box, any_clicks, any_edge_strokes, any_scribbles
from ...structures import Patch, Sketch
from ...synthetic.colours import paste, texture
from ...synthetic.shapes import damage, thin_shape
from ..backends.zoom_torch import run
from ..tensors import Checkpoint
from ..zoom.network import ZoomModel, ZoomNetwork
from ..zoom.passes import ZoomSegmenter
from ..zoom.view import STRIDE
from . import graphs
from .onnx_tensors import describe, name_tensors

_PHOTOS = ("astronaut", "chelsea", "coffee", "rocket")
_SIDES = (64, 280)  # of the objects that are pasted onto them


class _Semantics(nn.Module):
    def __init__(self, network: ZoomNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, view: Tensor) -> Tensor:
        assert self.network.gestures
        return self.network.gestures.semantics(self.network.normalised(view[None]))


class _Segment(nn.Module):
    def __init__(self, network: ZoomNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, view: Tensor, semantics: Tensor) -> tuple[Tensor, Tensor]:
        logits, scores = self.network.segment(self.network.normalised(view[None]), semantics)
        return logits[0], scores[0].sigmoid()


def pack_zoom(checkpoint: Checkpoint, quantised: bool) -> onnx.ModelProto:
    model = checkpoint.build(ZoomModel.described, torch.device("cpu")).to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    network, tensors = model.network, model.state_dict()
    view = torch.zeros(128, 128, len(network.mean), dtype=torch.uint8)
    silence = network.silence(1)
    side = STRIDE * torch.export.Dim("cells", min=2, max=128)

    with tqdm(desc="Packing", total=3, unit=" steps", delay=1) as progress:
        inputs = {"view": view, "semantics": silence}
        main = graphs.exported(_Segment(network), inputs, [{0: side, 1: side}, None], ["logits", "score"])
        name_tensors(main, tensors)
        progress.update()
        if quantised:
            main = graphs.with_8_bit_products(graphs.with_8_bit_convolutions(main, _examples(model)))
        progress.update()
        absent = _constant_graph("absent", silence.shape)
        present = _constant_graph("present", silence.shape)
        if network.gestures:
            branch = graphs.exported(_Semantics(network), {"view": view}, [{0: side, 1: side}], ["semantics"])
            name_tensors(branch, tensors)
            present = graphs.as_branch(graphs.with_8_bit_products(branch) if quantised else branch, "semantic/")
        progress.update()

    del main.graph.input[1]
    main.graph.input.append(helper.make_tensor_value_info("semantic", TensorProto.BOOL, []))
    choice = helper.make_node("If", ["semantic"], ["semantics"], then_branch=present, else_branch=absent)
    main.graph.node.insert(0, choice)
    describe(main, checkpoint.description, tensors)
    return main


def _constant_graph(name: str, shape: torch.Size) -> onnx.GraphProto:
    """Gives zeros."""
    size = helper.make_node("Constant", [], [f"{name}/shape"], value_ints=list(shape))
    zeros = helper.make_node("ConstantOfShape", size.output, [f"{name}/zeros"])
    output = helper.make_tensor_value_info(zeros.output[0], TensorProto.FLOAT, shape)
    return helper.make_graph([size, zeros], name, [], [output])


@torch.inference_mode()
def _examples(model: ZoomModel) -> list[dict[str, np.ndarray]]:
    """The inputs of all passes over some generated objects, which show what range each layer's values have."""
    examples: list[dict[str, np.ndarray]] = []

    def recording(views: np.ndarray, semantic: bool) -> tuple[np.ndarray, np.ndarray]:
        semantics = model.network.semantics(model.network.normalised(torch.from_numpy(views)), [semantic] * len(views))
        examples.extend(
            {"view": view, "semantics": one[None].numpy()} for view, one in zip(views, semantics, strict=True)
        )
        return run(model, views, semantic)

    segmenter, rng = ZoomSegmenter(recording, model.settings), np.random.default_rng(0)
    for image, mask in _scenes(rng):
        sketches = [Sketch(any_edge_strokes(mask_outline(mask), mask.shape, rng, unusual=0))]
        if model.settings.gestures:
            sketches += [draw(mask, rng) for draw in (any_box, any_clicks, any_scribbles)]
        segmenter.segment(image, sketches)
        segmenter.correct(image, sketches[0], Patch(damage(mask, rng)).trimmed())
    return examples


def _scenes(rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    photos = [getattr(sample_photos, name)() for name in _PHOTOS]
    for number, side in product(range(len(photos)), _SIDES):
        image = photos[number]
        mask = Patch(thin_shape(side, rng), 10, 10).full(image.shape)
        yield paste(image, texture(photos[number - 1], mask.shape, rng, 0.3), mask, rng), mask
