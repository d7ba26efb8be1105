import pickle
import re

import pytest
import safetensors.torch
import timm
import torch
from detectron2.config import instantiate
from detectron2.modeling import build_model

from haista_d2 import HaistaError, get_config
from haista_d2.modeling import load_pretrained
from haista_d2.modeling.weights.conventions import CONVENTIONS, find_convention
from zoo import shake_norms, stock_model, zoo_file

IMAGE = torch.randint(0, 256, (3, 64, 96), generator=torch.Generator().manual_seed(0)).float()
MEAN, STD = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1), torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)


def features(model, image=IMAGE):
    """res5, with a map that is 0 once normalised."""
    if len(model.pixel_mean) == 4:
        image = torch.cat([image, torch.full_like(image[:1], 127.5)])
    with torch.no_grad():
        return model.eval().backbone.bottom_up(model.preprocess_image([{"image": image}]).tensor)["res5"]


def assert_close(ours, theirs):
    assert theirs.abs().max() > 0
    assert (ours - theirs).abs().max() < 1e-4 * theirs.abs().max()


def timm_file(tmp_path, name):
    source = shake_norms(timm.create_model(name))
    safetensors.torch.save_file(source.state_dict(), tmp_path / "model.safetensors")
    return source, tmp_path / "model.safetensors"


def haista(stride_in_1x1):
    cfg = get_config("haista/r50_fpn")
    cfg.model.backbone.bottom_up.stages.stride_in_1x1 = stride_in_1x1
    return instantiate(cfg.model)


@pytest.mark.parametrize(
    ("config", "name"),
    [
        ("haista/r18_fpn_cpu", "resnet18"),
        ("haista/r50_fpn", "resnet50"),
        ("haista/x101_fpn", "resnext101_32x8d"),
        ("baselines/mask_rcnn_r18_fpn_cpu", "resnet18"),
    ],
)
def test_features_match_timms(tmp_path, config, name):
    source, path = timm_file(tmp_path, name)
    model = instantiate(get_config(config).model)
    load_pretrained(model, path, "torchvision")
    assert_close(features(model), source.forward_features((IMAGE[None] / 255 - MEAN) / STD).detach())
    path.unlink()


@pytest.mark.slow
@pytest.mark.parametrize("config", ["haista/r18_fpn_cpu", "haista/r50_fpn"])
def test_features_match_timms_published_weights(config):
    cfg = get_config(config)
    model = instantiate(cfg.model)
    load_pretrained(model, cfg.train.init_checkpoint)
    source = timm.create_model(cfg.train.init_checkpoint.removeprefix("timm/"), pretrained=True).eval()
    assert_close(features(model), source.forward_features((IMAGE[None] / 255 - MEAN) / STD).detach())


@pytest.mark.parametrize("convention", ["msra", "fair_resnext"])
def test_features_and_heads_match_a_zoo_models(tmp_path, convention):
    _, source = stock_model(convention)
    model = haista(stride_in_1x1=convention == "msra")
    load_pretrained(model, zoo_file(tmp_path, source), convention)
    assert_close(features(model), features(source, IMAGE.flip(0)))
    assert torch.equal(model.roi_heads.mask_head.predictor.weight, source.roi_heads.mask_head.predictor.weight)
    filters = model.backbone.bottom_up.stem.conv1.weight
    # The paper's initialisation, beside colour filters of their usual size.
    assert 0 <= filters[:, 3].min() < 0.0009 < filters[:, 3].max() <= 0.001
    assert filters[:, :3].std().item() == pytest.approx(
        source.backbone.bottom_up.stem.conv1.weight.std().item(), rel=0.02
    )


def test_the_model_zoos_torchvision_file_loads_and_names_its_own_convention(tmp_path):
    source, arrays = shake_norms(timm.create_model("resnet50")), {}
    for key, value in source.state_dict().items():
        key = re.sub(r"layer(\d)", lambda match: f"res{int(match[1]) + 1}", key) if "layer" in key else f"stem.{key}"
        key = re.sub(r"bn(\d)", r"conv\1.norm", key)
        arrays[key.replace("downsample.0", "shortcut").replace("downsample.1", "shortcut.norm")] = value.numpy()
    assert "stem.fc.weight" in arrays
    content = {"model": arrays, "__author__": "torchvision", "matching_heuristics": True}
    (tmp_path / "R-50.pkl").write_bytes(pickle.dumps(content))
    model = haista(stride_in_1x1=False)
    load_pretrained(model, tmp_path / "R-50.pkl")
    assert_close(features(model), source.forward_features((IMAGE[None] / 255 - MEAN) / STD).detach())
    (tmp_path / "R-50.pkl").unlink()


def test_caffe2_backbones_load(tmp_path):
    _, source = stock_model()
    blobs = {}
    for key, value in source.backbone.bottom_up.state_dict().items():
        if "running" in key:
            value.fill_(1 - 1e-5 if key.endswith("var") else 0)
            continue
        key = key.replace("stem.conv1.norm", "res_conv1.norm").replace("stem.", "").replace("shortcut", "branch1")
        key = re.sub(r"(\d)\.conv(\d)", lambda match: f"{match[1]}.branch2{'_abc'[int(match[2])]}", key)
        key = key.replace("norm.weight", "bn_s").replace("norm.bias", "bn_b").replace("weight", "w")
        blobs[key.replace(".", "_")] = value.numpy()
    (tmp_path / "R-50.pkl").write_bytes(pickle.dumps(blobs, protocol=2))
    model = haista(stride_in_1x1=True)
    load_pretrained(model, tmp_path / "R-50.pkl", "msra")
    assert_close(features(model), features(source, IMAGE.flip(0)))


def test_registries_build_haista_from_a_yacs_config(tmp_path):
    cfg, source = stock_model()
    cfg.MODEL.META_ARCHITECTURE, cfg.MODEL.BACKBONE.NAME = "HaistaRCNN", "build_haista_resnet_fpn_backbone"
    model = build_model(cfg)
    load_pretrained(model, zoo_file(tmp_path, source), "msra")
    assert_close(features(model), features(source))
    assert (model.pixel_mean[3].item(), model.pixel_std[3].item()) == (127.5, 51)
    resnet = model.backbone.bottom_up
    assert cfg.MODEL.BACKBONE.FREEZE_AT == 2
    assert resnet.stem.conv1.weight.requires_grad and not resnet.res2[0].conv1.weight.requires_grad
    assert "instances" in model([{"image": torch.zeros(4, 64, 64)}])[0]


def test_a_file_needs_its_convention_and_the_right_network(tmp_path):
    path = zoo_file(tmp_path, stock_model()[1])
    with pytest.raises(HaistaError, match=r"set train\.init_convention"):
        load_pretrained(haista(True), path)
    with pytest.raises(HaistaError, match="stride_in_1x1=True"):
        load_pretrained(haista(False), path, "msra")


@pytest.mark.parametrize(
    ("source", "convention"),
    [
        ("timm/resnet50.a1_in1k", "torchvision"),
        ("detectron2://ImageNetPretrained/MSRA/R-50.pkl", "msra"),
        ("detectron2://COCO-InstanceSegmentation/mask_rcnn_R_101_FPN_3x/138205316/model_final_a3ec72.pkl", "msra"),
        ("detectron2://COCO-InstanceSegmentation/mask_rcnn_X_101_32x8d_FPN_3x/1/model_final.pkl", "fair_resnext"),
    ],
)
def test_well_known_sources_need_no_name(source, convention):
    assert find_convention(source) is CONVENTIONS[convention]


def test_a_backbone_weight_missing_or_left_over_is_an_error(tmp_path):
    model = instantiate(get_config("haista/r18_fpn_cpu").model)
    with pytest.raises(HaistaError, match=r"does not fit this model at .*res2\.2"):
        load_pretrained(model, timm_file(tmp_path, "resnet34")[1], "torchvision")
    state = timm.create_model("resnet18").state_dict()
    del state["layer3.1.bn2.running_var"]
    torch.save(state, tmp_path / "a.pth")
    with pytest.raises(HaistaError, match=r"res4\.1\.conv2\.norm\.running_var"):
        load_pretrained(model, tmp_path / "a.pth", "torchvision")


@pytest.mark.parametrize("name", ["a.pkl", "a.pth"])
def test_reading_weights_runs_no_code(tmp_path, name):
    class Visitor:
        def __reduce__(self):
            return open, (str(tmp_path / "was here"), "w")

    with (tmp_path / name).open("wb") as file:
        (pickle.dump if name.endswith("pkl") else torch.save)({"model": Visitor()}, file)
    with pytest.raises(HaistaError, match="more than tensors"):
        load_pretrained(None, tmp_path / name, "msra")
    assert not (tmp_path / "was here").exists()
