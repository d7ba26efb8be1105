import json

import numpy as np
import pytest
import torch
from detectron2.config import instantiate
from detectron2.modeling import GeneralizedRCNN
from detectron2.structures import Boxes
from torchvision.ops import roi_align

from haista_d2 import HaistaError, get_config
from haista_d2.modeling import HaistaPredictor, HaistaStem, accelerate
from haista_d2.modeling.accelerated import LAYERS
from haista_d2.modeling.description import build_described
from haista_d2.modeling.weights.files import read_weights
from helpers import checkpoint
from zoo import stock_model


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


@pytest.mark.parametrize("layers", [[], list(LAYERS)])
def test_boxes_and_scores_stay_float32_under_autocast(layers):
    model, outputs = small_model(), {}
    accelerate(model, layers)
    heads = model.roi_heads
    parts = {
        "stem": model.backbone.bottom_up.stem,
        "rpn": model.proposal_generator.rpn_head,
        "box": heads.box_predictor,
    }
    for name, part in parts.items():
        part.register_forward_hook(lambda module, inputs, output, name=name: outputs.update({name: output}))
    # In bfloat16, this box's edges would move by a whole cell of its features.
    box = [Boxes(torch.tensor([[1027.0, 3, 1042.5, 50]]))]
    features = [torch.randn(1, 64, 64 // stride, 1088 // stride).bfloat16() for stride in (4, 8, 16, 32)]
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        found = model.inference([{"image": torch.rand(4, 64, 64) * 255}], do_postprocess=False)[0]
        pooled = [pooler(features, box).float() for pooler in (heads.box_pooler, heads.mask_pooler)]
    assert outputs["stem"].dtype == torch.bfloat16 and len(found)
    predictions = [*outputs["rpn"][0], *outputs["rpn"][1], *outputs["box"], found.scores, found.pred_masks]
    assert {tensor.dtype for tensor in predictions} == {torch.float32}
    for result, size, samples in zip(pooled, (7, 14), (2, 1), strict=True):
        exact = roi_align(features[0].float(), [box[0].tensor], size, 1 / 4, samples, aligned=True)
        torch.testing.assert_close(result, exact, atol=0.03, rtol=0)


def test_a_model_from_a_yacs_config_has_a_predictor():
    cfg = stock_model()[0]
    cfg.MODEL.META_ARCHITECTURE, cfg.MODEL.BACKBONE.NAME = "HaistaRCNN", "build_haista_resnet_fpn_backbone"
    cfg.MODEL.RPN.POST_NMS_TOPK_TEST, cfg.INPUT.MIN_SIZE_TEST = 5, 120
    predictor, seen = HaistaPredictor(cfg, stroke_width=4), []
    predictor.model.register_forward_pre_hook(lambda module, inputs: seen.append(inputs[0][0]["image"]))
    output = predictor(np.full((60, 80, 3), (1, 2, 3), np.uint8), [[(10, 20), (50, 20)]])
    assert output["instances"].image_size == (60, 80) and seen[0].shape == (4, 120, 160)
    assert seen[0][:3, 0, 0].tolist() == [1, 2, 3] and seen[0][3, :, 60].eq(255).nonzero().ravel().tolist() == [
        38,
        39,
        40,
        41,
    ]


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
