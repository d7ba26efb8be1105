"""Batch sizes, several machines, and signals."""

import json
import os
import signal
import socket
import subprocess
import sys

import numpy as np
import psutil
import pytest
import torch
from detectron2.utils.events import EventStorage

from haista_d2 import get_config
from haista_d2.engine.build import build_model
from haista_d2.engine.datasets import open_data
from haista_d2.engine.derivation import derive_config
from haista_d2.engine.nodes import instantiate_with
from haista_d2.engine.scaling import pass_size, scale_rates, scaled_schedule
from haista_d2.engine.trainer import Trainer
from helpers import (
    ROOT,
    TINY,
    as_lvis_v1,
    checkpoint,
    data_overrides,
    metrics,
    same_weights,
    save,
    small_file,
    train,
    train_arguments,
)

# One step of this takes each weight down by its gradient.
PLAIN_STEP = [
    "+optimizer.momentum=0.0",
    "optimizer._target_=torch.optim.SGD",
    "optimizer.params.resnet_factor=1.0",
    "optimizer.lr=1.0",
    "optimizer.weight_decay=0.0",
    "lr_multiplier.warmup_factor=1.0",
    "train.clip_gradients=None",
    "train.amp.enabled=False",
    "train.max_iter=1",
    "train.device=cpu",
]


def start(*arguments, launcher=(), **options):
    command = [sys.executable, *launcher, ROOT / "train_net.py", *train_arguments(*arguments, **options)[1:]]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, start_new_session=True, **pipes)


def two_machines(path, run, *overrides, flags=()):
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = ["--num-machines", "2", "--dist-url", f"tcp://127.0.0.1:{free.getsockname()[1]}", *flags]
    return [start(path, run, *overrides, flags=[*meeting, "--machine-rank", rank]) for rank in "01"]


def finish(process, status=0):
    printed = process.communicate(timeout=240)[0]
    assert process.returncode == status and "Traceback" not in printed and "Grad strides" not in printed, printed
    return printed


def wait_for(process, text):
    assert any(text in line for line in process.stdout)


def predictions(folder):
    return sorted(json.loads((folder / "coco_instances_results.json").read_text()), key=lambda one: one["image_id"])


def test_one_setting_scales_the_rate_the_warm_up_and_the_steps(coco, tmp_path):
    recipe = ["train.default_iter=8", "lr_multiplier.warmup_length=0.06", "lr_multiplier.scheduler.end_value=1.0"]
    assert train(coco, tmp_path, *recipe, "train.batch_size=8", "data.val_json=") == 0
    cfg = get_config(tmp_path / "config.yaml")
    assert (cfg.train.max_iter, cfg.dataloader.train.total_batch_size, cfg.optimizer.lr) == (2, 2, 1.5e-3)
    assert [row["lr"] for row in metrics(tmp_path)] == pytest.approx([3e-5, 3e-3])
    assert train(coco, tmp_path, *recipe, "train.batch_size=4", "data.val_json=", flags=["--resume"]) == 1


def test_the_lvis_config_has_the_usual_rate_for_16_images():
    cfg = get_config("haista/r50_fpn_lvis_8gpu")
    optimizer = instantiate_with(cfg.optimizer, params=[torch.zeros(1)])
    scale_rates(cfg, optimizer)
    assert (optimizer.param_groups[0]["lr"], pass_size(cfg)) == (0.02, 2)
    assert scaled_schedule(cfg)(0.04) == pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_accumulated_gradients_are_the_whole_batchs(size):
    class Squares(torch.nn.Linear):
        def forward(self, batch):
            assert len(batch) <= size
            return {"loss": super().forward(torch.stack(batch)).square().mean()}

    model, batch = Squares(3, 1), torch.randn(5, 3)
    (expected,) = torch.autograd.grad((batch @ model.weight.T + model.bias).square().mean(), model.weight)
    with EventStorage():
        Trainer(model, [list(batch)], torch.optim.SGD(model.parameters(), 0.0), pass_size=size).run_step()
    torch.testing.assert_close(model.weight.grad, expected)


def test_two_machines_take_the_mean_gradient_and_score_as_one(coco, tmp_path):
    run = tmp_path / "run"
    first, second = map(finish, two_machines(coco, run, *PLAIN_STEP))
    assert "2 rank(s)" in first and "INFO" not in second
    assert [row["iteration"] for row in metrics(run)] == [0, 1] and len(list(run.glob("events.*"))) == 1

    cfg = get_config("haista/r18_fpn_cpu", [*TINY, *data_overrides(coco), *PLAIN_STEP])
    data = open_data(cfg)
    cfg = derive_config(cfg, data)
    model = build_model(cfg, torch.device("cpu"), data.classes, None)
    with EventStorage():
        for rank, shard in enumerate(next(iter(instantiate_with(cfg.dataloader.train, dataset=data.train)))):
            torch.manual_seed(np.random.SeedSequence([0, 0, rank]).generate_state(1)[0])
            (sum(model([shard]).values()) / 2).backward()
    stepped = checkpoint(run)["model"]
    for name, weight in model.named_parameters():
        assert (weight - stepped[name] - weight.grad).norm() <= 0.01 * weight.grad.norm() + 1e-5, name

    finish(start(coco, run, *PLAIN_STEP, flags=["--eval-only"]))
    assert predictions(run / "inference") == predictions(run / "inference_2")
    assert metrics(run)[-1]["segm/AP"] == metrics(run)[-2]["segm/AP"]


@pytest.mark.parametrize(("number", "workers"), [(signal.SIGINT, 0), (signal.SIGTERM, 2)])
def test_a_signal_saves_and_leaves_no_workers(coco, tmp_path, number, workers):
    process = start(coco, tmp_path, "train.max_iter=9999", f"dataloader.train.num_workers={workers}")
    wait_for(process, "iter: 1 ")
    children = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, number)
    assert "--resume continues" in finish(process, 128 + number)
    assert len(children) >= workers and not psutil.wait_procs(children, timeout=5)[1]
    (saved,) = tmp_path.glob("*.pth")
    assert checkpoint(tmp_path, saved.name)["iteration"] >= metrics(tmp_path)[-1]["iteration"] >= 1


@pytest.mark.slow
def test_a_killed_rank_stops_the_other_and_the_run_resumes_as_under_torchrun(coco, tmp_path):
    recipe = ["train.max_iter=24", "train.checkpointer.period=4", "train.batch_size=4", "train.pass_size=1"]
    first, second = two_machines(coco, tmp_path / "killed", *recipe)
    wait_for(first, "Saved")
    for child in psutil.Process(second.pid).children(recursive=True):
        child.kill()
    assert "--resume" in finish(second, 1) and "--resume" in first.communicate(timeout=240)[0] and first.returncode == 1

    # A scheduler signals the launcher alone.
    launcher = start(coco, tmp_path / "killed", *recipe, flags=["--resume", "--num-gpus", "2"])
    wait_for(launcher, "iter: ")
    launcher.terminate()
    assert "Stopped after" in finish(launcher, 143)
    list(map(finish, two_machines(coco, tmp_path / "killed", *recipe, flags=["--resume"])))

    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d", "--local-addr=127.0.0.1"]
    finish(start(coco, tmp_path / "whole", *recipe, launcher=[*torchrun, "--rdzv-endpoint=127.0.0.1:0"]))
    assert same_weights(tmp_path / "killed", tmp_path / "whole")


@pytest.mark.slow
def test_the_lvis_config_takes_a_step_on_two_ranks(tmp_path):
    path = save(tmp_path / "data", as_lvis_v1(small_file()))
    more = "train.max_iter=2", "train.batch_size=4", "train.pass_size=1", "optimizer.lr=1e-6"
    smaller = "model.backbone.bottom_up.stages.depth=18"
    finish(start(path, tmp_path, *more, smaller, flags=["--num-gpus", "2"], config="haista/r50_fpn_lvis_8gpu"))
    assert "segm/APr" in metrics(tmp_path)[-1]


def test_gradients_are_clipped_to_one_norm():
    class Steep(torch.nn.Linear):
        def forward(self, batch):
            return {"loss": 1000 * super().forward(torch.stack(batch)).sum()}

    model = Steep(3, 1)
    before = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
    with EventStorage():
        Trainer(model, [[torch.ones(3)]], torch.optim.SGD(model.parameters(), 1.0), clip_gradients=2.0).run_step()
    step = before - torch.nn.utils.parameters_to_vector(model.parameters())
    assert step.tolist() == pytest.approx([1, 1, 1, 1], abs=1e-4)
