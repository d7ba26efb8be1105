"""train(cfg), evaluate(cfg) and get_config(name, overrides)."""

import copy
import subprocess
import sys

import pytest
from detectron2.config import LazyCall as L
from detectron2.config import LazyConfig
from omegaconf import OmegaConf

from haista_d2 import HaistaError, evaluate, get_config, train
from haista_d2.engine.config import prepare_config
from haista_d2.engine.datasets import open_data
from haista_d2.engine.derivation import derive_config
from haista_d2.engine.nodes import plain_config
from helpers import ROOT, TINY, data_overrides, metrics


def tiny(coco, run, *overrides):
    return get_config("haista/r18_fpn_cpu", [*TINY, *data_overrides(coco), f"train.output_dir={run}", *overrides])


def derived(cfg):
    cfg = prepare_config(cfg)
    return derive_config(cfg, open_data(cfg))


def test_the_names_import_without_pytorch_or_detectron2():
    code = (
        "import sys; from haista_d2 import evaluate, get_config, train; print({'torch', 'detectron2'} & {*sys.modules})"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_both_return_the_metrics_and_leave_the_config_alone(coco, tmp_path):
    cfg = tiny(coco, tmp_path)
    cfg.train.epochs = 0.5
    before = copy.deepcopy(cfg)
    OmegaConf.set_readonly(cfg, True)
    results = train(cfg)
    assert results["segm"]["AP"] == metrics(tmp_path)[-1]["segm/AP"] and metrics(tmp_path)[-1]["iteration"] == 1
    assert evaluate(cfg) == results
    assert plain_config(cfg) == plain_config(before) and cfg.model.roi_heads.num_classes == 80
    with pytest.raises(HaistaError, match="already holds a run"):
        train(cfg)


def test_an_edit_in_python_counts_as_an_override(run_copy, tmp_path):
    cfg = get_config(run_copy[1] / "config.yaml")
    cfg.train.epochs = 3
    assert (cfg.train.max_iter, derived(cfg).train.max_iter) == (4, 6)
    cfg.model.roi_heads.num_classes = 7
    with pytest.raises(HaistaError, match="the data has 2 classes"):
        derived(cfg)
    cfg = get_config(run_copy[1] / "config.yaml")
    cfg.train.init_checkpoint = str(tmp_path / "other.pth")
    with pytest.raises(HaistaError, match=r"other\.pth: no such file"):
        evaluate(cfg)
    cfg.train.max_itr = 5
    with pytest.raises(HaistaError, match=r"did you mean train\.max_iter"):
        train(cfg)


def test_a_config_that_detectron2_loaded_works_too(coco):
    cfg = LazyConfig.load(str(ROOT / "configs/haista/r50_fpn.py"))
    cfg.data.update(train_json=coco, train_images=coco.parent)
    assert (derived(cfg).train.max_iter, derived(cfg).model.roi_heads.num_classes) == (52, 2)


def by_the_data(records, steps):
    return {"train.max_iter": steps * len(records), "data.train_size": records[0]["width"]}


def test_a_config_derives_what_it_leaves_open(coco, tmp_path):
    cfg = tiny(coco, tmp_path)
    cfg.train.derive = L(by_the_data)(steps=5)
    assert (derived(cfg).train.max_iter, derived(cfg).data.train_size) == (20, 64)
    cfg.data.train_size = None
    assert list(derived(cfg).dataloader.train.mapper.augmentations[2].crop_size) == [80, 80]
