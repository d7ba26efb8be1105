"""A run's config.yaml works from anywhere, after a move, and in later versions."""

import inspect
import shutil
from pathlib import Path

import pytest
import yaml
from omegaconf import OmegaConf

from haista_d2 import HaistaError, evaluate, get_config, train
from haista_d2.engine.config import prepare_config
from haista_d2.engine.nodes import config_yaml, updated
from haista_d2.engine.resuming import refuse_changes
from haista_d2.modeling.targets import find_target
from helpers import ROOT, checkpoint, save, small_file


@pytest.fixture
def released(tmp_path, monkeypatch):
    """The first release's run, whose paths are relative to `project`. The working directory is another."""
    run = shutil.copytree(ROOT / "tests/released/1/run", tmp_path / "project/run")
    save(tmp_path / "project/data", small_file())
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    return run


def test_a_run_saves_absolute_paths_which_follow_a_move_of_the_whole_project(tmp_path, monkeypatch):
    project = save(tmp_path / "project/data", small_file()).parents[1]
    monkeypatch.chdir(project)
    paths = ["data.train_json=data/data.json", "data.train_images=data", "train.output_dir=output/a"]
    cfg = prepare_config(get_config("haista/r18_fpn_cpu", paths))
    Path("output/a").mkdir(parents=True)
    Path("output/a/config.yaml").write_text(config_yaml(cfg))
    Path("output/a/model_final.pth").touch()

    def seen_from_outside(root):
        cfg = get_config(root / "output/a/config.yaml")
        assert cfg.train.init_checkpoint == "timm/resnet18.tv_in1k"
        return [Path(cfg.data.train_json), Path(cfg.data.train_images), Path(cfg.train.output_dir)]

    monkeypatch.chdir(tmp_path)
    assert seen_from_outside(project) == [project / name for name in ("data/data.json", "data", "output/a")]
    moved = project.rename(tmp_path / "moved")
    assert seen_from_outside(moved) == [moved / name for name in ("data/data.json", "data", "output/a")]


def test_a_released_run_is_scored_and_resumed_from_another_directory(released):
    # Not the run's own data, under the same relative name.
    save(Path("data"), small_file(2))
    assert "AP" in evaluate(get_config(released / "config.yaml"))["segm"]
    assert "AP" in train(get_config(released / "config.yaml", ["train.max_iter=2"]), resume=True)["segm"]
    assert checkpoint(released)["iteration"] == 1
    assert [path.name for path in Path.cwd().iterdir()] == ["data"]


def test_a_renamed_released_run_finds_its_data_above_it(released):
    renamed = released.rename(released.with_name("renamed"))
    assert Path(get_config(renamed / "config.yaml").data.val_json) == released.parent / "data/data.json"


def test_an_option_that_a_later_version_added_is_no_change(released):
    cfg = updated(prepare_config(get_config(released / "config.yaml")), {"version": "later"})
    later = updated(cfg, {"dataloader.train.mapper.patch_masks": True})
    refuse_changes(released, later)

    later.dataloader.train.mapper.augmentations.append({"_target_": "detectron2.data.transforms.RandomFlip"})
    with pytest.raises(HaistaError, match=r"augmentations\.3"):
        refuse_changes(released, later)
    by_the_user = get_config(released / "config.yaml", ["+model.roi_heads.train_on_pred_boxes=True"])
    with pytest.raises(HaistaError, match="train_on_pred_boxes"):
        refuse_changes(released, updated(by_the_user, {"version": "later"}))
    (released / "config.yaml").write_text(config_yaml(cfg))
    with pytest.raises(HaistaError, match="patch_masks"):
        refuse_changes(released, updated(cfg, {"dataloader.train.mapper.patch_masks": True}))


def test_all_that_released_configs_call_is_found_is_trusted_and_takes_their_arguments(tmp_path):
    released = yaml.safe_load(Path(__file__).with_name("released_targets.yaml").read_text())
    calls = [{"_target_": name} | dict.fromkeys(arguments) for name, arguments in released.items()]
    (tmp_path / "config.yaml").write_text(yaml.safe_dump({"calls": calls}))
    for call in OmegaConf.to_container(get_config(tmp_path / "config.yaml").calls):
        inspect.signature(find_target(call.pop("_target_"))).bind_partial(**call)


def test_a_moved_target_is_no_change(released):
    saved = released / "config.yaml"
    saved.write_text(saved.read_text().replace("haista_d2.data.PSOBMapper", "haista_d2.data.ZoomMapper"))
    cfg = get_config(saved)
    assert cfg.dataloader.train.mapper._target_ == "haista_d2.modeling.ZoomMapper"
    refuse_changes(released, updated(cfg, {"version": "later"}))
