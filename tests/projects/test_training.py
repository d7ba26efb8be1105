import json
import shutil

import pytest
from detectron2.config import instantiate

from haista_d2 import Predictor, get_config
from haista_d2.engine.datasets import open_data
from haista_d2.structures import Result
from helpers import TINY, data_overrides, metrics, same_weights, train
from synthgen.cli import main
from synthgen.compose.compositor import Compositor
from synthgen.compose.recipe import Recipe
from synthgen.stress import mask_ap


def scene_overrides(sources):
    small = ["data.generate.count=10", "data.recipe.width=96", "data.recipe.height=64"]
    return [f"data.pool_dir={sources[0]}", f"data.scenes_dir={sources[1]}", *small]


def samples(name, sources, tmp_path, *overrides):
    cfg = get_config(name, [*TINY, *scene_overrides(sources), f"train.output_dir={tmp_path}", *overrides])
    names = [entry["name"] for entry in open_data(cfg).classes]
    loader = iter(instantiate(cfg.dataloader.train))
    return names, [sample for _ in range(20) for sample in next(loader)]


@pytest.mark.parametrize(("name", "channels"), [("mask_rcnn_r50_fpn", 3), ("haista_r18_fpn_cpu", 4)])
def test_every_sample_is_a_fresh_scene(sources, tmp_path, name, channels):
    _, drawn = samples(f"synthgen/{name}", sources, tmp_path)
    assert len({sample["image"].numpy().tobytes() for sample in drawn}) == 40
    assert all(sample["image"].shape == (channels, 64, 64) and "file_name" not in sample for sample in drawn)
    if channels == 4:
        assert all(sample["image"][3].max() == 255 for sample in drawn if len(sample["instances"]))


def test_scenes_mix_with_real_photos_and_their_classes_join_by_name(sources, coco, tmp_path):
    coco.write_text(coco.read_text().replace('"dog"', '"red"'))
    overrides = [*data_overrides(coco), "data.recipe.blend=none"]
    names, drawn = samples("synthgen/mask_rcnn_r18_fpn_cpu", sources, tmp_path, *overrides)
    assert names == ["cat", "red", "blue", "green"]
    scenes = [sample for sample in drawn if "file_name" not in sample]
    assert 10 < len(scenes) < 30
    for sample in scenes:
        for mask, label in zip(sample["instances"].gt_masks, sample["instances"].gt_classes, strict=True):
            assert ["red", "green", "blue"][sample["image"][:, mask].float().mean(1).argmax()] == names[label]


def test_a_run_on_scenes_resumes_exactly_and_can_be_stressed(sources, tmp_path, capsys):
    sources = shutil.copytree(sources[0], tmp_path / "pool"), sources[1]

    def run(folder, *flags):
        overrides = [*scene_overrides(sources), "train.max_iter=2", "train.checkpointer.period=1"]
        return train(None, tmp_path / folder, *overrides, flags=flags, config="synthgen/mask_rcnn_r18_fpn_cpu")

    assert run("a") == 0 and run("b") == 0
    (tmp_path / "b/model_final.pth").unlink()
    assert run("b", "--resume") == 0
    assert same_weights(tmp_path / "a", tmp_path / "b")
    assert "segm/AP" in metrics(tmp_path / "a")[-1]

    assert main(["stress", str(tmp_path / "a"), "-n", "1"]) == 0
    curves = json.loads((tmp_path / "a/stress.json").read_text())["mask_ap"]
    assert len(curves) == 7 and len(curves["noise + low light + occlusion"]) == 5
    assert (tmp_path / "a/stress.png").is_file()

    # What the run held back stays held back when the pool changes.
    held_back = (tmp_path / "a/generated_data/val.json").read_bytes()
    (sources[0] / "red/cam1_0.png").unlink()
    assert run("a", "--eval-only") == 0
    assert (tmp_path / "a/generated_data/val.json").read_bytes() == held_back
    assert main(["stress", str(tmp_path / "a")]) == 1 and "is there already" in capsys.readouterr().err
    assert main(["stress", str(tmp_path / "a"), "--overwrite"]) == 1
    assert "cut-outs have changed" in capsys.readouterr().err


def test_stress_scores_the_truth_100_and_follows_the_conditions(sources):
    def compositor(**levels):
        return Compositor(Recipe(*map(str, sources), width=128, height=96, **levels))

    class Oracle:
        classes, needs_strokes = ({"id": 9, "name": "red"},), False

        def __init__(self):
            self.composites = (compositor()("val", position) for position in range(4))

        def detect(self, image, threshold):
            targets = next(self.composites).targets
            return [Result(one.mask, (96, 128), 0.9, ["blue", "green", "red"][one.label]) for one in targets]

    assert mask_ap(Oracle(), compositor(), 4) == pytest.approx(100)
    assert mask_ap(Predictor(), compositor(), 4) > mask_ap(Predictor(), compositor(noise=4, low_light=4), 4) + 10
