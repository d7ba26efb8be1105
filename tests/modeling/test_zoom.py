import json

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from haista_d2 import HaistaError, Predictor
from haista_d2.cli import main
from haista_d2.data import register_psob_instances
from haista_d2.formats import masks, read_image, read_psob
from haista_d2.formats.psob import get_strokes
from haista_d2.inference import teacher
from haista_d2.inference.checkpoints import BUNDLED
from haista_d2.inference.tensors import read_checkpoint
from haista_d2.inference.zoom.semantics import Dino
from haista_d2.modeling import HaistaZoom
from haista_d2.modeling.weights.files import read_weights
from haista_d2.modeling.zoom.mapper import ZoomMapper, object_records
from haista_d2.modeling.zoom.weights import dino_tensors, load_zoom_weights
from haista_d2.strokes import correcting_stroke, mask_outline
from haista_d2.strokes.regions import depth
from haista_d2.strokes.styles import any_edge_strokes
from helpers import (
    box_object,
    data_overrides,
    fill,
    metrics,
    overlap,
    random_polygon,
    rectangle,
    ring,
    same_weights,
    save,
    sketched_file,
)

SMALL = ["model.first_side=48", "model.small_side=64", "model.train_sides=[80]", "dataloader.train.total_batch_size=4"]


def train(path, run, *overrides, config="zoom/finetune", flags=()):
    return main(
        ["train", "--config-file", config, *flags, *data_overrides(path), f"train.output_dir={run}", *overrides]
    )


def test_fine_tuning_starts_from_the_bundled_weights_and_gives_a_predictor(tmp_path):
    path, run = sketched_file(tmp_path / "data"), tmp_path / "run"
    assert train(path, run, "train.max_iter=3", "dataloader.train.total_batch_size=4") == 0
    before, after = read_checkpoint(BUNDLED).tensors, read_checkpoint(run).tensors
    assert 0 < (before["network.merge2.weight"] - after["network.merge2.weight"]).abs().max() < 0.01

    file, predictor, overlaps = read_psob(path), Predictor(run), []
    for entry in file.annotations[:-1]:
        result = predictor.segment(read_image(path.parent / f"{entry['image_id']}.png"), get_strokes(entry))
        overlaps.append(overlap(result.mask, fill([ring(entry["segmentation"][0])], (60, 80))))
    assert metrics(run)[-1]["masks/IoU"] == pytest.approx(100 * np.mean(overlaps), abs=0.5)
    assert min(overlaps) > 0.9 and (run / "inference/pictures/0001.jpg").is_file()
    assert len(json.loads((run / "inference/zoom_instances_results.json").read_text())) == 7

    assert main(["pack", str(run), "-o", str(tmp_path / "mine.safetensors")]) == 0
    assert read_checkpoint(tmp_path / "mine.safetensors").description == read_checkpoint(run).description
    assert train(path, run, flags=["--eval-only"]) == 0
    assert metrics(run)[-1]["masks/IoU"] == metrics(run)[-2]["masks/IoU"]


def test_a_resumed_run_from_scratch_ends_with_the_same_weights(coco, tmp_path):
    options = [*SMALL, "train.init_checkpoint=", "train.max_iter=4", "train.checkpointer.period=2"]
    for name in ("whole", "resumed"):
        assert train(coco, tmp_path / name, *options, config="zoom/bundled") == 0
    (tmp_path / "resumed/model_final.pth").unlink()
    assert train(coco, tmp_path / "resumed", *options, config="zoom/bundled", flags=["--resume"]) == 0
    assert same_weights(tmp_path / "whole", tmp_path / "resumed")


@pytest.mark.parametrize(
    ("override", "cause"),
    [("data.train_size=64", "only a Mask R-CNN"), ("model.large_side=100", "multiple of 16"), ("RCNN", "does not fit")],
)
def test_settings_that_do_not_fit_are_refused(coco, tmp_path, capsys, finished_run, override, cause):
    assert train(coco, tmp_path / "run", override.replace("RCNN", f"train.init_checkpoint={finished_run[1]}")) == 1
    assert cause in capsys.readouterr().err


def test_the_folded_resnet_has_timms_features(tmp_path):
    torch.manual_seed(0)
    source = timm.create_model("resnet18", zero_init_last=False)
    source(torch.randn(4, 3, 64, 64) * 2 + 1)  # Gives the norms statistics of their own.
    save_file(source.eval().state_dict(), tmp_path / "resnet.safetensors")
    model = HaistaZoom(first_side=64, small_side=64, large_side=64, stroke_width=2)
    load_zoom_weights(model, read_weights(tmp_path / "resnet.safetensors", "torchvision"))
    found = []
    source.layer2.register_forward_hook(lambda *call: found.append(call[2]))
    model.network.bottom_up["res3"].register_forward_hook(lambda *call: found.append(call[2]))
    torch.nn.init.zeros_(model.network.guides4.weight), torch.nn.init.zeros_(model.network.guides4.bias)
    views = torch.randint(256, (2, 64, 64, 8), dtype=torch.uint8)
    mean, std = (torch.tensor(source.default_cfg[key]) for key in ("mean", "std"))
    source(((views[..., :3] / 255 - mean) / std).permute(0, 3, 1, 2)), model.network(views)
    torch.testing.assert_close(*found, atol=1e-3, rtol=1e-3)


def test_every_samples_strokes_follow_its_mask(tmp_path):
    path = sketched_file(tmp_path)
    register_psob_instances("zoom", {}, path, tmp_path)
    records, mapper = object_records("zoom"), ZoomMapper(True, style="test")
    np.random.seed(0)
    samples = [mapper(records[n % 8], records[n % 5] if n % 2 else None) for n in range(160)]
    misses = []
    for sample in filter(None, samples):
        mask = sample["mask"]
        x, y = np.clip(np.concatenate(sample["sketch"].edge), 0, np.array(mask.shape[::-1]) - 1).astype(int).T
        misses.append((depth(mask) + depth(~mask, border=False))[y, x].mean() / np.sqrt(mask.size))
        assert sample["image"].shape == (*mask.shape, 3)
    assert len(misses) > 40 and np.median(misses) < 0.025 and max(misses) < 0.08


def test_without_a_style_only_stored_strokes_are_used(tmp_path):
    register_psob_instances("zoom", {}, sketched_file(tmp_path), tmp_path)
    records, mapper = object_records("zoom"), ZoomMapper(True, style=None)
    np.random.seed(0)
    assert all(mapper(records[-1]) is None for _ in range(30))
    samples = list(filter(None, (mapper(records[0], records[1]) for _ in range(30))))
    assert samples and all([len(stroke) for stroke in sample["sketch"].edge] == [3] * 4 for sample in samples)


def test_styles_cover_the_whole_range():
    rng = np.random.default_rng(0)
    sketches = [any_edge_strokes([random_polygon(rng)], (200, 200), rng) for _ in range(300)]
    counts = [len(sketch) for sketch in sketches]
    assert min(counts) == 1 and max(counts) >= 20
    assert any(all(len(stroke) == 1 for stroke in sketch) for sketch in sketches)


@pytest.mark.parametrize("value", [False, True])
def test_a_correcting_stroke_lies_on_the_outline_where_the_mask_is_worst(value):
    truth = fill([ring(rectangle(20, 20, 80, 80))], (100, 100))
    mask = truth.copy()
    mask[40:60, 65:95], mask[17:23, 30:50] = value, value
    stroke = correcting_stroke(mask_outline(truth), mask, np.random.default_rng(0), offset=0)
    assert np.abs(stroke[:, 0] - 80).max() < 1.5 and 39 < stroke[:, 1].min() < stroke[:, 1].max() < 61


class RoundingSam:
    """Answers a box with the ellipse inside it, and a lone point with a square in the photo's corner."""

    def encode(self, image):
        self.size = image.shape[:2]

    def decode(self, box=None, points=None, several=False):
        y, x = np.indices(self.size) + 0.5
        if box is None:
            return np.where((x < 30) & (y < 30), 9.0, -9.0)[None], np.array([0.9])
        across, down = (x - box[0]) / (box[2] - box[0]), (y - box[1]) / (box[3] - box[1])
        return (0.25 - (across - 0.5) ** 2 - (down - 0.5) ** 2)[None], np.array([0.9])


def test_the_teacher_sharpens_what_it_agrees_with_and_adds_what_it_finds(tmp_path):
    corner = {"segmentation": [[100, 10, 190, 10, 190, 30, 120, 30, 120, 90, 100, 90]]}
    objects = [box_object(1, 1, 3, 40, 40, 90, 90), box_object(2, 1, 3, 100, 10, 190, 90) | corner]
    image = {"id": 1, "file_name": "a.png", "width": 200, "height": 100}
    path = save(tmp_path, {"images": [image], "categories": [{"id": 3, "name": "cat"}], "annotations": objects})
    content = teacher.sharpen_file(read_psob(path), tmp_path, RoundingSam())
    made = [entry for entry in content["annotations"] if entry.get("mask_source") == "model"]
    assert [(entry["category_id"], entry["bbox"]) for entry in made] == [(3, [40, 40, 50, 50]), (4, [0, 0, 30, 30])]
    assert masks.decode(made[0]["segmentation"], (100, 200)).sum() == pytest.approx(np.pi * 25**2, rel=0.02)
    assert objects[1] in content["annotations"]


def test_the_layers_for_gestures_start_out_silent_and_an_edge_only_model_still_opens(tmp_path):
    """Such models are what 0.1.0's fine-tuning stored."""
    path, run = sketched_file(tmp_path / "data"), tmp_path / "run"
    options = ["model.gestures=False", "dataloader.train.mapper.gestures=None", "train.max_iter=1", *SMALL]
    assert train(path, run, *options) == 0
    image, strokes = read_image(path.parent / "1.png"), get_strokes(read_psob(path).annotations[0])
    assert Predictor(run).segment(image, strokes).patch.area > 100
    with pytest.raises(HaistaError, match="edge strokes alone"):
        Predictor(run).segment(image, box=(5, 5, 50, 50))

    networks, views = [], torch.randint(256, (2, 64, 64, 11), dtype=torch.uint8)
    for gestures in (False, True):
        model = HaistaZoom(first_side=64, small_side=64, large_side=64, stroke_width=2, gestures=gestures)
        load_zoom_weights(model, read_weights(run / "model_final.pth"))
        networks.append(model.network)
    torch.testing.assert_close(networks[0](views[..., :8]), networks[1](views, [True, False]))


def test_dino_has_timms_features(tmp_path):
    torch.manual_seed(0)
    source = timm.create_model("vit_small_patch14_dinov2", init_values=0.5, dynamic_img_size=True).eval()
    save_file(source.state_dict(), tmp_path / "dino.safetensors")
    dino, colours = Dino(), torch.randn(1, 3, 168, 168)
    dino.load_state_dict(dino_tensors(read_weights(tmp_path / "dino.safetensors", "torchvision")))
    wanted = [torch.layer_norm(tap, (384,)) for tap in source.get_intermediate_layers(colours, [3, 6, 9])]
    torch.testing.assert_close(dino(colours), wanted, atol=1e-3, rtol=1e-3)


def test_fine_tuning_learns_from_stored_boxes_and_is_scored_on_them(coco, tmp_path):
    path, run = coco.with_name("boxes.json"), tmp_path / "run"
    assert main(["simulate", str(coco), "-o", str(path), "--gestures", "box", "--objects-per-image", "0.5"]) == 0
    assert train(path, run, "dataloader.train.mapper.style=None", "train.max_iter=1", *SMALL) == 0
    scored = json.loads((run / "inference/zoom_instances_results.json").read_text())
    assert {row["id"] for row in scored} == {one["id"] for one in read_psob(path).annotations if one.get("strokes")}
    key = "network.gestures.semantics.predictor.weight"
    assert not torch.equal(read_checkpoint(BUNDLED).tensors[key], read_checkpoint(run).tensors[key])
