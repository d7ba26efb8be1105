"""`haista pack`, and ONNX Runtime beside PyTorch."""

import numpy as np
import onnx
import pytest
import torch

from haista_d2 import HaistaError, Predictor
from haista_d2.cli import main
from haista_d2.inference.checkpoints import BUNDLED
from haista_d2.inference.tensors import read_checkpoint
from haista_d2.strokes import PRESETS, mask_outline, simulate_strokes
from haista_d2.strokes.gestures import GESTURES
from haista_d2.structures import Sketch
from helpers import ROOT, fill, overlap, photo_of, random_polygon


def masks_of(model):
    """For every gesture, on a small and a large object."""
    predictor, rng, results = Predictor(model, "cpu", mixed_precision=False), np.random.default_rng(0), []
    for radius in (25, 140):
        mask = fill([random_polygon(rng, (200, 160), radius)], (320, 400))
        sketches = [Sketch(simulate_strokes(mask_outline(mask), mask.shape, PRESETS["test"], rng))]
        sketches += [draw(mask, rng) for draw in GESTURES.values()]
        results += predictor.segment_all(photo_of(mask), sketches)
    return results


def assert_agree(first, second, least):
    for one, other in zip(masks_of(first), masks_of(second), strict=True):
        assert overlap(one.mask, other.mask) > least and one.score == pytest.approx(other.score, abs=2 * (1 - least))


@pytest.fixture(scope="module")
def in_torch(tmp_path_factory):
    path = tmp_path_factory.mktemp("packed") / "model.safetensors"
    assert main(["pack", str(BUNDLED), "-o", str(path), "--float32"]) == 0
    return path


def test_the_bundled_file_gives_the_same_masks_in_both_runtimes(in_torch):
    assert_agree(BUNDLED, in_torch, 0.97)


def test_no_pair_of_products_overflows_16_bits_on_a_cpu_without_vnni():
    graph = onnx.load(BUNDLED).graph
    branches = [attribute.g for node in graph.node for attribute in node.attribute]
    weights = [one for part in (graph, *branches) for one in part.initializer if one.data_type == onnx.TensorProto.INT8]
    assert sum(np.prod(one.dims) for one in weights) > 20e6
    assert 2 * 255 * max(np.abs(onnx.numpy_helper.to_array(one).astype(int)).max() for one in weights) < 2**15


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "least"), [(["--float32"], 0.998), ([], 0.97)])
def test_a_packed_model_agrees_with_its_source_and_holds_its_tensors(in_torch, tmp_path, flags, least):
    packed = tmp_path / "model.onnx"
    assert main(["pack", str(in_torch), "-o", str(packed), *flags]) == 0
    onnx.checker.check_model(packed)
    assert str(ROOT).encode() not in packed.read_bytes() and b"site-packages" not in packed.read_bytes()
    assert_agree(in_torch, packed, least)
    source, recovered = read_checkpoint(in_torch), read_checkpoint(packed)
    assert source.description == recovered.description and source.tensors.keys() == recovered.tensors.keys()
    for key, value in source.tensors.items():
        torch.testing.assert_close(
            recovered.tensors[key], value, rtol=0, atol=0 if flags else value.abs().max() / 100 + 1e-3
        )


def test_files_that_are_no_model_of_ours_are_refused(tmp_path):
    (tmp_path / "cut.onnx").write_bytes(BUNDLED.read_bytes()[:100_000])
    with pytest.raises(HaistaError, match=r"cut\.onnx: is damaged"):
        Predictor(tmp_path / "cut.onnx")
    model = onnx.load(BUNDLED)
    del model.metadata_props[:]
    onnx.save(model, tmp_path / "foreign.onnx")
    with pytest.raises(HaistaError, match="does not describe its model"):
        Predictor(tmp_path / "foreign.onnx")
