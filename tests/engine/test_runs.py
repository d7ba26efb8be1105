import json
import subprocess
import sys

import numpy as np
import pytest
import torch
import yaml
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.data.datasets import register_coco_instances
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from haista_d2 import get_config
from haista_d2.cli import main
from haista_d2.engine.datasets import open_data
from haista_d2.engine.derivation import derive_config
from haista_d2.engine.run_folder import RunFolder
from helpers import (
    ROOT,
    as_lvis_v1,
    checkpoint,
    data_overrides,
    dump,
    metrics,
    same_weights,
    save,
    small_file,
    train,
    train_arguments,
)

FOUR_STEPS = ("train.max_iter=4", "train.checkpointer.period=2")


def interrupt(run):
    """Leaves the folder as a kill after the third step would."""
    for name in ("model_final.pth", "last_checkpoint"):
        (run / name).unlink()
    with (run / "metrics.json").open("a") as file:
        file.write('{"iterat')


def predictions(run, folder="inference"):
    return json.loads((run / folder / "coco_instances_results.json").read_text())


def test_a_run_writes_detectron2s_usual_files(finished_run):
    _, run = finished_run
    assert {"segm/AP", "bbox/AP", "segm/AP-cat"} <= metrics(run)[-1].keys()
    assert len(EventAccumulator(str(run)).Reload().Scalars("loss_mask")) == 4
    assert Image.open(run / "inference/pictures/0001.jpg").size == (1120, 420)
    saved = yaml.safe_load((run / "config.yaml").read_text())
    assert (saved["model"]["roi_heads"]["num_classes"], saved["train"]["max_iter"]) == (2, 4)
    log = (run / "log.txt").read_text()
    assert "Training strokes: simulated afresh" in log and "Scoring by COCO's rules" in log


def test_config_yaml_reproduces_the_run(finished_run, tmp_path):
    _, run = finished_run
    assert main(["train", "--config-file", str(run / "config.yaml"), f"train.output_dir={tmp_path}"]) == 0
    assert same_weights(run, tmp_path)
    assert predictions(run) == predictions(tmp_path)


def test_a_resumed_run_continues_exactly(finished_run, run_copy):
    path, run = run_copy
    interrupt(run)
    assert train(path, run, *FOUR_STEPS, flags=["--resume"]) == 0
    assert same_weights(run, finished_run[1])
    steps = [[(row["iteration"], row.get("lr")) for row in metrics(folder)] for folder in (run, finished_run[1])]
    assert steps[0] == steps[1]


def test_resume_applies_a_new_rate_and_refuses_another_run(finished_run, run_copy, capsys):
    path, run = run_copy
    interrupt(run)
    assert train(path, run, *FOUR_STEPS, "dataloader.train.total_batch_size=4", flags=["--resume"]) == 1
    assert "total_batch_size (2 to 4)" in capsys.readouterr().err
    rate = get_config(run / "config.yaml").optimizer.lr
    assert train(path, run, *FOUR_STEPS, f"optimizer.lr={rate / 10}", flags=["--resume"]) == 0
    assert metrics(run)[2]["lr"] == pytest.approx(metrics(finished_run[1])[2]["lr"] / 10)


def test_a_finished_run_can_be_resumed_or_extended(run_copy):
    path, run = run_copy
    assert train(path, run, *FOUR_STEPS, flags=["--resume"]) == 0
    assert "segm/AP" in metrics(run)[-1]
    assert train(path, run, "train.max_iter=5", flags=["--resume"]) == 0
    assert checkpoint(run)["iteration"] == 4
    assert [row["iteration"] for row in metrics(run) if "segm/AP" in row] == [4, 4, 5]


def test_resume_refuses_a_changed_training_file(run_copy, tmp_path, capsys):
    path = save(tmp_path / "data", small_file(5))
    assert train(path, run_copy[1], "train.max_iter=5", flags=["--resume"]) == 1
    assert "change to checksums.train_json" in capsys.readouterr().err


def test_a_diverging_run_stops_with_advice(coco, tmp_path, capsys):
    assert train(coco, tmp_path, "train.max_iter=9", "optimizer.lr=1e30") == 1
    assert "lower optimizer.lr" in capsys.readouterr().err


def test_weights_that_are_not_finite_replace_no_checkpoint(finished_run, run_copy, capsys):
    path, run = run_copy
    # The loss of this last step is still finite.
    assert train(path, run, "train.max_iter=5", "optimizer.lr=1e999", flags=["--resume"]) == 1
    assert "diverged at step 4" in capsys.readouterr().err and same_weights(run, finished_run[1])


def test_no_run_is_overwritten_unasked(finished_run, run_copy, capsys):
    path, run = run_copy
    assert train(path, run, "train.max_iter=1") == 1
    assert "already holds a run" in capsys.readouterr().err
    assert train(path, run, "train.overwrite=True", "data.train_json=absent.json") == 1
    with RunFolder(run).locked():
        assert train(path, run, "train.max_iter=1", "train.overwrite=True") == 1
    assert same_weights(run, finished_run[1]) and metrics(run) == metrics(finished_run[1])
    (run / "inference/notes.txt").write_text("mine")
    (run / "inference_server").mkdir()
    (run / "inference_server/config.yaml").write_text("mine")
    assert train(path, run, "train.max_iter=1", "train.overwrite=True") == 0
    assert (run / "inference/notes.txt").exists() and (run / "inference_server/config.yaml").exists()
    assert [path.name for path in run.glob("*.pth")] == ["model_final.pth"]
    assert len(metrics(run)) == 2
    assert not get_config(run / "config.yaml").train.overwrite


def test_a_kill_while_saving_leaves_the_last_checkpoint(finished_run, run_copy, monkeypatch):
    def dies(content, file):
        file.write(b"half")
        raise KeyboardInterrupt

    path, run = run_copy
    monkeypatch.setattr(torch, "save", dies)
    assert train(path, run, "train.max_iter=5", flags=["--resume"]) == 130
    assert same_weights(run, finished_run[1])


@pytest.mark.parametrize("flags", [["--eval-only"], ["--eval-only", "--resume"]])
def test_eval_only_scores_the_last_checkpoint_or_refuses(finished_run, run_copy, tmp_path, capsys, flags):
    path, run = run_copy
    assert main(["train", "--config-file", str(run / "config.yaml"), *flags]) == 0
    assert predictions(run, "inference_2") == predictions(finished_run[1]) != []
    assert train(path, tmp_path / "new", flags=flags) == 1
    assert "no checkpoint to score" in capsys.readouterr().err


def test_a_control_leaves_the_runs_own_results(finished_run, run_copy):
    path, run = run_copy
    assert train(path, run, "dataloader.test.mapper.blank=True", "data.test_size=48", flags=["--eval-only"]) == 0
    assert predictions(run) == predictions(finished_run[1]) != predictions(run, "inference_2")
    assert (metrics(run)[:-1], metrics(run)[-1]["inference"]) == (metrics(finished_run[1]), 2)
    assert main(["train", "--config-file", str(run / "inference_2/config.yaml"), "--eval-only"]) == 0
    assert predictions(run / "inference_2") == predictions(run, "inference_2")
    blank = [get_config(run / name / "config.yaml").dataloader.test.mapper.blank for name in (".", "inference_2")]
    assert blank == [False, True]
    assert "input_size.short_edge (64 to 48)" in (run / "log.txt").read_text()


def test_eval_only_takes_its_classes_from_the_checkpoint_and_its_truth_from_the_named_file(finished_run, tmp_path):
    content = small_file()
    content["categories"] = [{"id": 1, "name": "dog"}, {"id": 2, "name": "cat"}]
    for entry in content["annotations"]:
        entry["category_id"] = {3: 2, 17: 1}[entry["category_id"]]
    path, run = save(tmp_path / "data", content), tmp_path / "run"
    (run / "inference").mkdir(parents=True)
    dump(run / "inference/haista_val_coco_format.json", {"stale": True})
    start = f"train.init_checkpoint={finished_run[1]}"
    assert train(path, run, start, "data.train_json=", flags=["--eval-only"]) == 0
    renamed = [entry | {"category_id": {3: 2, 17: 1}[entry["category_id"]]} for entry in predictions(finished_run[1])]
    assert predictions(run) == renamed
    assert metrics(run)[-1]["segm/AP"] == metrics(finished_run[1])[-1]["segm/AP"]


@pytest.mark.parametrize(
    ("config", "override", "cause"),
    [
        ("haista/r18_fpn_cpu", "data.stroke_width=9", "set data.stroke_width="),
        ("haista/r18_fpn_cpu", "data.class_agnostic=True", "data.class_agnostic=False"),
        ("baselines/mask_rcnn_r18_fpn_cpu", "train.seed=0", "does not fit this model"),
    ],
)
def test_eval_only_refuses_another_models_settings(finished_run, tmp_path, capsys, config, override, cause):
    path, run = finished_run
    assert train(path, tmp_path, f"train.init_checkpoint={run}", override, flags=["--eval-only"], config=config) == 1
    assert cause in capsys.readouterr().err


def test_fine_tuning_on_other_classes_starts_their_layers_afresh(finished_run, tmp_path):
    content = small_file()
    content["categories"][0]["name"] = "eel"
    start = [f"train.init_checkpoint={finished_run[1]}/model_final.pth", "optimizer.lr=0.0", "train.max_iter=1"]
    assert train(save(tmp_path / "data", content), tmp_path, *start, "train.seed=1") == 0
    old, new = checkpoint(finished_run[1])["model"], checkpoint(tmp_path)["model"]
    kept = {key: torch.equal(old[key], new[key]) for key in old}
    assert kept["backbone.bottom_up.stem.conv1.weight"] and not kept["roi_heads.box_predictor.cls_score.weight"]


def test_the_schedule_follows_the_epochs(coco, tmp_path):
    schedule = "lr_multiplier.scheduler={'_target_': 'fvcore.common.param_scheduler.CosineParamScheduler'}"
    assert train(coco, tmp_path, "train.epochs=2", schedule, "lr_multiplier.scheduler.end_value=0.0") == 0
    peak = get_config(tmp_path / "config.yaml").optimizer.lr
    # 4 images in batches of 2: 4 steps, the first of them warming up.
    assert [row["lr"] / peak for row in metrics(tmp_path)[1:4]] == pytest.approx([0.85355, 0.5, 0.14645], abs=1e-4)
    doubled = save(tmp_path / "more", small_file(8))
    cfg = get_config(tmp_path / "config.yaml", data_overrides(doubled))
    assert derive_config(cfg, open_data(cfg)).train.max_iter == 8


def test_lvis_v1(tmp_path):
    assert train(save(tmp_path / "data", as_lvis_v1(small_file())), tmp_path, "train.max_iter=1") == 0
    assert {"segm/APr", "segm/APf"} <= metrics(tmp_path)[-1].keys()
    predictor = get_config(tmp_path / "config.yaml").model.roi_heads.box_predictor
    assert (predictor.test_score_thresh, predictor.test_topk_per_image) == (0.0001, 300)
    log = (tmp_path / "log.txt").read_text()
    assert "LVIS's rules" in log and "APc" in log and "no objects" in log
    assert not {"float", "int"} & vars(np).keys()


def test_training_goes_on_without_objects(tmp_path):
    content = small_file()
    content["annotations"] = content["annotations"][:1]
    content["annotations"][0]["segmentation"] = [[90, 70, 99, 70, 99, 79]]  # off the image
    more = ["dataloader.train.dataset.filter_empty=False", "dataloader.train.copy_paste=1.0", "train.max_iter=2"]
    assert train(save(tmp_path / "data", content), tmp_path, *more) == 0
    assert all(value.isfinite().all() for value in checkpoint(tmp_path)["model"].values())


def test_a_wrong_image_size_stops_the_run_before_it_starts(coco, tmp_path, capsys):
    Image.new("RGB", (60, 80)).save(coco.parent / "4.png")
    assert train(coco, tmp_path / "run", "train.max_iter=1") == 1
    assert "4.png: is 60×80 but annotated as 80×60" in capsys.readouterr().err
    assert not (tmp_path / "run/metrics.json").exists()


def test_an_image_that_fails_in_a_worker_is_named_in_one_line(coco, tmp_path, capsys):
    Image.open(coco.parent / "4.png").save(coco.parent / "4.png", "JPEG")
    (coco.parent / "4.png").write_bytes((coco.parent / "4.png").read_bytes()[:1500])
    assert train(coco, tmp_path / "run", "train.max_iter=3", "dataloader.train.num_workers=1") == 1
    printed = capsys.readouterr()
    assert printed.err.startswith(f"error: {coco.parent}/4.png: cannot read") and printed.err.count("\n") == 1
    assert "Traceback" not in printed.out


def test_registered_data_sets_work_by_name_and_config_yaml_needs_them_no_more(coco, tmp_path):
    content = small_file()
    content["annotations"][0]["strokes"] = [{"points": [5, 6], "source": "human"}]
    register_coco_instances("stock", {}, str(dump(coco, content)), str(coco.parent))
    shape = {"segmentation": [np.array([5.0, 6, 34, 6, 34, 31])], "category_id": np.int64(1)}
    DatasetCatalog.register("own", lambda: [{"file_name": str(coco.parent / "1.png"), "annotations": [shape]}])
    MetadataCatalog.get("own").thing_classes = ["dog", "cat"]
    names = ["dataloader.train.dataset.names=stock", "dataloader.test.dataset.names=own"]
    assert train(None, tmp_path / "a", *names, "train.max_iter=1") == 0
    assert "Training strokes: human on 1 objects; simulated afresh" in (tmp_path / "a/log.txt").read_text()
    assert "segm/AP-cat" in metrics(tmp_path / "a")[-1]
    other = ["dataloader.test.dataset.names=[own,own]"]
    assert train(None, tmp_path / "a", *other, flags=["--eval-only"]) == 0
    assert len(list((tmp_path / "a").glob("registered_*.json"))) == 2
    DatasetCatalog.remove("stock"), DatasetCatalog.remove("own")
    assert main(["train", "--config-file", str(tmp_path / "a/config.yaml"), f"train.output_dir={tmp_path}/b"]) == 0
    assert same_weights(tmp_path / "a", tmp_path / "b")


def test_a_flag_after_an_override_is_an_error(coco, tmp_path, capsys):
    assert train(coco, tmp_path, "train.max_iter=1", "--eval-only") == 1
    assert "--eval-only: comes after an override" in capsys.readouterr().err


def test_two_ranks_on_a_cpu_with_a_clean_log(coco, tmp_path):
    more = [
        "train.max_iter=2",
        "train.device=cpu",
        "model.backbone.norm=SyncBN",
        "model.roi_heads.mask_head.conv_norm=SyncBN",
    ]
    arguments = train_arguments(coco, tmp_path, *more, flags=["--num-gpus", "2"])[1:]
    done = subprocess.run([sys.executable, ROOT / "train_net.py", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "2 rank(s)" in done.stdout
    assert not any(word in done.stdout + done.stderr for word in ("Traceback", "Warning"))
    assert {entry["image_id"] for entry in predictions(tmp_path)} == {1, 2, 3, 4}
    assert [row["iteration"] for row in metrics(tmp_path)] == [0, 1, 2]


@pytest.mark.slow
def test_the_quickstart_learns_and_needs_its_strokes_and_no_more_precision(tmp_path):
    def mask_ap(name, *arguments):
        assert main(["train", "--config-file", "quickstart", *arguments, f"train.output_dir={tmp_path / name}"]) == 0
        return metrics(tmp_path / name)[-1]["segm/AP"]

    trained = mask_ap("run")
    again = ["--eval-only", f"train.init_checkpoint={tmp_path / 'run'}"]
    assert trained >= 50
    assert mask_ap("float32", *again, "train.amp.enabled=False") == pytest.approx(trained, abs=0.3)
    assert mask_ap("blank", *again, "dataloader.test.mapper.blank=True") < trained / 2
