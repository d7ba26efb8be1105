import json

import pytest
import torch
from detectron2.config import instantiate
from detectron2.modeling import GeneralizedRCNN

from haista_d2 import HaistaError, get_config
from haista_d2.modeling import HaistaStem
from haista_d2.modeling.description import build_described
from haista_d2.modeling.weights.files import read_weights
from helpers import checkpoint


def small_model(*overrides):
    torch.manual_seed(0)
    return instantiate(get_config("haista/r18_fpn_cpu", overrides).model).eval()


@pytest.mark.parametrize(("background", "value"), [("constant", 10), ("zeros", 0)])
def test_batches_are_padded_with_the_maps_background(background, value):
    images = [torch.full((4, 40, 70), value, dtype=torch.uint8), torch.full((4, 90, 30), value, dtype=torch.uint8)]
    batch = small_model(f"data.background={background}").preprocess_image([{"image": image} for image in images])
    assert batch.tensor.shape == (2, 4, 96, 96)
    assert batch.tensor[:, 3].unique().tolist() == pytest.approx([(value / 255 - 0.5) / 0.2])


def test_three_channels_are_refused():
    with pytest.raises(HaistaError, match="takes 4 channels and got 3"):
        small_model()([{"image": torch.zeros(3, 64, 64)}])


def test_ink_filters_see_strokes_and_not_the_background():
    stem = HaistaStem(fourth_filter="ink")
    image = torch.zeros(1, 4, 32, 32)
    image[:, 3] = -2.3
    assert stem.conv1(image)[..., 2:-2, 2:-2].abs().max() < 1e-5
    image[:, 3, 16] = 2.5
    assert stem.conv1(image)[..., 2:-2, 2:-2].abs().max() > 0.5


def test_boxes_and_scores_stay_float32_under_autocast():
    model, seen = small_model(), []
    for pooler in (*model.roi_heads.box_pooler.level_poolers, *model.roi_heads.mask_pooler.level_poolers):
        # ROIAlign gives its boxes the features' type.
        pooler.register_forward_pre_hook(lambda module, inputs: seen.extend(tensor.dtype for tensor in inputs))
    model.backbone.bottom_up.stem.register_forward_hook(lambda module, inputs, output: layers.append(output.dtype))
    layers = []
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        found = model.inference([{"image": torch.rand(4, 64, 64) * 255}], do_postprocess=False)[0]
    assert layers == [torch.bfloat16]
    assert {*seen, found.scores.dtype, found.pred_boxes.tensor.dtype, found.pred_masks.dtype} == {torch.float32}


def test_a_checkpoint_alone_rebuilds_its_model(finished_run):
    _, run = finished_run
    content = checkpoint(run)
    description = content["description"]
    assert not any(word in json.dumps(description) for word in ("haista_d2", "detectron2", "_target_", "custom"))
    assert description["classes"] == [{"id": 3, "name": "cat"}, {"id": 17, "name": "dog"}]
    assert description["normalisation"]["pixel_std"] == pytest.approx([58.395, 57.12, 57.375, 51])
    assert description["input_size"] == {"short_edge": 64, "max_size": 96}
    cfg = get_config(run / "config.yaml")
    assert (description["stroke_width"], description["background"]) == (cfg.data.stroke_width, "constant")

    outputs, image = [], torch.rand(4, 64, 64) * 255
    for model in (build_described(description), instantiate(cfg.model)):
        assert isinstance(model, GeneralizedRCNN)
        model.load_state_dict(content["model"])
        outputs.append(model.eval()([{"image": image}])[0]["instances"])
    assert len(outputs[0]) > 0
    assert torch.equal(outputs[0].scores, outputs[1].scores)
    assert torch.equal(outputs[0].pred_masks, outputs[1].pred_masks)


def test_a_description_cannot_call_anything_else(tmp_path):
    with pytest.raises(HaistaError, match=r"os\.mkdir"):
        build_described({"architecture": {"part": "os.mkdir", "path": str(tmp_path / "made")}})
    build_described({"architecture": {"_target_": "os.mkdir", "path": str(tmp_path / "made")}})
    assert not (tmp_path / "made").exists()


def test_a_newer_checkpoint_is_refused(tmp_path):
    torch.save({"model": {}, "description": {"version": 2}}, tmp_path / "a.pth")
    with pytest.raises(HaistaError, match="has version 2"):
        read_weights(tmp_path / "a.pth")
