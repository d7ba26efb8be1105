from pathlib import Path

import pytest
import torch
from detectron2.config import instantiate
from detectron2.utils.events import EventStorage

from haista_d2 import HaistaError, get_config
from haista_d2.engine.build import build_model, build_optimizer
from haista_d2.engine.config_files import config_names
from haista_d2.engine.datasets import open_data
from haista_d2.engine.derivation import derive_config
from haista_d2.engine.nodes import config_yaml
from haista_d2.engine.trainer import Trainer
from helpers import TINY, data_overrides

TABLE_1 = [f"haista/{net}_fpn" for net in ("r50", "r101", "r152", "x101")] + ["baselines/mask_rcnn_r50_fpn"]


def load(*overrides):
    return get_config("haista/r50_fpn", overrides)


@pytest.mark.parametrize(
    "name",
    [
        name
        for name in config_names()
        if not name.startswith(("zoom/", "synthgen/", "baselines/zoom", "baselines/joined", "baselines/mask2"))
    ],
)
def test_every_mask_rcnn_takes_a_step_on_a_cpu_and_its_first_filters_learn(coco, name):
    cfg = get_config(name, TINY + data_overrides(coco))
    data = open_data(cfg)
    cfg = derive_config(cfg, data)
    model = build_model(cfg, torch.device("cpu"), data.classes, None)
    # Without pretrained weights, frozen norms let a deep network's activations explode.
    for key, value in model.state_dict().items():
        if key.endswith("conv3.norm.weight"):
            value.fill_(0.1)
    filters = model.backbone.bottom_up.stem.conv1.weight
    before = filters.detach().clone()
    cfg.optimizer.weight_decay = 0  # Only the gradient may move them.
    with EventStorage():
        Trainer(model, instantiate(cfg.dataloader.train), build_optimizer(cfg, model)).run_step()
    assert filters.shape[1] == (3 if "mask_rcnn" in name else 4)
    assert not torch.equal(filters[:, -1], before[:, -1])


@pytest.mark.parametrize("copy_paste", [False, True])
@pytest.mark.parametrize("name", TABLE_1)
def test_table_1_has_the_papers_recipe(name, copy_paste):
    cfg = get_config(name + "_scp" * copy_paste)
    assert (cfg.train.epochs, cfg.dataloader.train.copy_paste) == ((50, 1) if copy_paste else (26, 0))
    assert (cfg.optimizer.lr, cfg.optimizer.momentum, cfg.optimizer.weight_decay) == (0.0025, 0.9, 0.0001)
    assert (cfg.dataloader.train.total_batch_size, cfg.dataloader.train.num_workers) == (2, 2)
    _, scale, crop = cfg.dataloader.train.mapper.augmentations
    assert (scale.min_scale, scale.max_scale, list(crop.crop_size)) == (0.1, 2, [1024, 1024])
    schedule = instantiate(cfg.lr_multiplier)
    assert [schedule(epoch / 26) for epoch in (15.9, 16.1, 21.9, 22.1)] == pytest.approx([1, 0.1, 0.1, 0.01])
    depth = str(cfg.model.backbone.bottom_up.stages.depth)
    assert depth in name and depth in cfg.train.init_checkpoint


@pytest.mark.parametrize("parent", ["haista/r50_fpn", "haista/r18_fpn_cpu"])
@pytest.mark.parametrize(("line", "steps"), [("train.epochs = 3", 6), ("train.max_iter = 7", 7)])
def test_a_config_of_ones_own_sets_the_length_either_way(coco, tmp_path, parent, line, steps):
    source = f"from haista_d2 import get_config\nglobals().update(get_config({parent!r}))\n{line}"
    (tmp_path / "mine.py").write_text(source)
    cfg = get_config(tmp_path / "mine.py", TINY + data_overrides(coco))
    assert derive_config(cfg, open_data(cfg)).train.max_iter == steps


@pytest.mark.parametrize("name", ["mine.yaml", "mine.YAML", "mine.Yml"])
def test_a_yaml_config_is_one_in_any_case(tmp_path, name):
    (tmp_path / name).write_text(
        config_yaml(load("train.seed=7", "train.epochs=3")).replace("max_iter: null", "max_iter: 9")
    )
    assert get_config(tmp_path / name).train.max_iter == 9
    cfg = get_config(tmp_path / name, ["train.batch_size=4"])
    assert (cfg.train.seed, cfg.train.epochs, cfg.train.max_iter) == (7, 3, None)


def test_configs_write_to_folders_of_their_own():
    assert len({get_config(name).train.output_dir for name in config_names()}) == len(config_names())


def test_a_mistyped_key_names_the_nearest():
    with pytest.raises(HaistaError, match=r"train\.max_itr: not in the config; the nearest key is train\.max_iter"):
        load("train.max_itr=5")
    with pytest.raises(HaistaError, match=r"nearest key is model\.roi_heads"):
        load("+model.roi_head.extra=5")
    with pytest.raises(HaistaError, match=r"did you mean train\.max_iter"):
        load("+train.max_itr=5")
    with pytest.raises(HaistaError, match=r"nearest packaged one is haista/r50_fpn$"):
        get_config("haista/r50fpn")


@pytest.mark.parametrize("path", ["données/x.json", "set (1)/x.json", "runs/lr=0.1", "2024_01", "a,b", "[1]", "${x}"])
def test_paths_are_taken_as_typed(path):
    cfg = load(f"data.train_json={path}", f"train.output_dir={path}")
    assert (cfg.data.train_json, cfg.dataloader.evaluator.output_dir) == (path, f"{path}/inference")


def test_values():
    cfg = load(
        "data.val_json=~/x.json",
        "optimizer.lr=1e-3",
        "data.class_agnostic=true",
        "train.output_dir='a b'",
        "dataloader.train.mapper.style=None",
        "dataloader.train.mapper.augmentations[1].min_scale=0.5",
        "model.roi_heads.box_head.fc_dims=[64,64]",
        "dataloader.train.dataset.names=[a,b]",
        "+optimizer.nesterov=True",
        "+train.decay=0.5",
        "optimizer.weight_decay=${train.decay}",
    )
    assert (cfg.data.val_json, cfg.train.output_dir) == (str(Path.home() / "x.json"), "a b")
    assert cfg.optimizer.weight_decay == 0.5
    assert (cfg.optimizer.lr, cfg.optimizer.nesterov, cfg.data.class_agnostic) == (0.001, True, True)
    assert (cfg.dataloader.train.mapper.style, cfg.dataloader.train.mapper.augmentations[1].min_scale) == (None, 0.5)
    assert (cfg.model.roi_heads.box_predictor.input_shape.channels, cfg.dataloader.train.dataset.names) == (
        64,
        ["a", "b"],
    )


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["train.max_iter", "5"], "write KEY=VALUE"),
        (["train.max_iter=0"], "1 or more"),
        (["train.max_iter=ten"], "whole number"),
        (["optimizer.lr=fast"], "not a number"),
        (["model.roi_heads.box_predictor.test_score_thresh=high"], "not a number"),
        (["+dataloader.train.batch_size=2"], "nearest argument is total_batch_size"),
        (["+train.num_epochs=2"], "did you mean train.epochs"),
        (["+train.num_workers=2"], "nothing reads train.num_workers"),
        (["+train.amp.enabld=False"], "did you mean train.amp.enabled"),
        (["data.test_size=-1"], "1 or more"),
        (["dataloader.train.copy_paste=50"], "from 0 to 1"),
        (["SOLVER.MAX_ITER", "5"], "yacs"),
        (["data.class_agnostic=Flase"], "True or False"),
        (["train.max_iter=5", "train.epochs=2"], "give one of them"),
    ],
)
def test_bad_values(overrides, cause):
    with pytest.raises(HaistaError, match=cause):
        load(*overrides)
