"""A stroke model is not scored on masks that a model made from the same strokes."""

import json

import numpy as np
import pytest
from detectron2.data import DatasetCatalog

from haista_d2 import HaistaError, evaluate, get_config
from haista_d2.data import PSOBMapper, register_psob_instances
from haista_d2.evaluation import build_evaluator
from helpers import data_overrides, dump, metrics, sketched_file, train
from scoring import perfect, score


def with_model_masks(folder, every):
    """Four cats and three of four dogs are sketched. With `every` at 2, a model made the cats' masks."""
    path = sketched_file(folder)
    content = json.loads(path.read_text())
    for entry in content["annotations"][::every]:
        entry["mask_source"] = "model"
    return dump(path, content)


def test_they_count_in_no_ap_and_their_strokes_are_not_drawn(tmp_path, caplog):
    path = with_model_masks(tmp_path, 2)
    results = score(path, lambda record: perfect(record)[:1])[1]["segm"]
    assert results["AP"] == 0 and "AP-cat" not in results
    assert "4 objects are not scored" in caplog.text
    register_psob_instances("made", {}, path, tmp_path)
    sample = PSOBMapper(False)(DatasetCatalog.get("made")[0])
    assert sample["ids"] == [2] and np.nonzero(sample["image"][3].numpy() == 255)[1].min() > 40


def test_they_count_in_no_iou(tmp_path):
    overrides = [*data_overrides(with_model_masks(tmp_path, 2)), f"train.output_dir={tmp_path}/run"]
    evaluate(get_config("zoom/finetune", overrides))
    rows = json.loads((tmp_path / "run/inference/zoom_instances_results.json").read_text())
    assert [row["id"] for row in rows] == [2, 4, 6]
    assert "4 objects are not scored" in (tmp_path / "run/log.txt").read_text()


def test_having_none_left_is_an_error_before_training(tmp_path, capsys):
    path = with_model_masks(tmp_path, 1)
    assert train(path, tmp_path / "run", "train.max_iter=1") == 1
    assert "all 7 sketched objects" in capsys.readouterr().err and not (tmp_path / "run/metrics.json").exists()
    register_psob_instances("made", {}, path, tmp_path)
    with pytest.raises(HaistaError, match="nothing is left to score"):
        build_evaluator("made")


def test_a_model_that_sees_no_strokes_is_scored_on_them_unless_a_control_uses_the_strokes(tmp_path, rgb_run, capsys):
    arguments = with_model_masks(tmp_path, 1), tmp_path / "run", f"train.init_checkpoint={rgb_run}"
    options = {"flags": ["--eval-only"], "config": "baselines/mask_rcnn_r18_fpn_cpu"}
    assert train(*arguments, **options) == 0 and "segm/AP-cat" in metrics(tmp_path / "run")[-1]
    assert train(*arguments, "dataloader.evaluator.pick_by_strokes=True", **options) == 1
    assert "nothing is left to score" in capsys.readouterr().err
