"""One process's part in a training run or an evaluation."""

import logging
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any

from detectron2.config import instantiate
from detectron2.engine import default_writers, hooks
from detectron2.evaluation import inference_on_dataset
from detectron2.evaluation.testing import flatten_results_dict
from detectron2.utils import comm
from omegaconf import DictConfig
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from ..errors import HaistaError, Stopped, some
from ..formats.atomic import write_text
from ..inference.checkpoints import FINAL, last_checkpoint
from ..inference.devices import autocast, choose_device, choose_precision
from ..modeling.description import describe
from ..modeling.targets import find_target
from ..modeling.weights.files import Weights, read_weights
from .build import build_loader, build_model, build_optimizer, fit_config
from .config import config_yaml, differences, instantiate_with
from .datasets import Data, open_data
from .overrides import literal
from .run_folder import RunFolder, unused_folder
from .scaling import batch_size, pass_size, scale_rates, scaled_schedule
from .stopping import StopRequest, handled, stop_now
from .trainer import Trainer

logger = logging.getLogger(__name__)


def train(cfg: DictConfig, overridden: set[str], resume: bool) -> None:
    if not _learns(cfg):
        raise HaistaError("this model has nothing to learn; score it with --eval-only")
    folder, device, main = RunFolder(cfg.train.output_dir), choose_device(cfg.train.device), comm.is_main_process()
    with folder.locked() if main else nullcontext(), ExitStack() as cleanup:
        last = last_checkpoint(folder.path)
        if folder.holds_results() and not resume and not cfg.train.overwrite:
            raise HaistaError(
                f"{folder.path}: already holds a run; continue it with --resume, choose another train.output_dir, "
                "or replace it with train.overwrite=True"
            )
        # config.yaml must not pass the permission on to a later run.
        overwrite, cfg.train.overwrite = cfg.train.overwrite and not resume, False
        resumed = read_weights(last) if last and resume else None
        if resume and not last:
            logger.warning(f"{folder.path} has no checkpoint to resume from, so the run starts at step 0")
        if resumed and not resumed.description:
            raise HaistaError(f"{last}: was not saved by this program; start from it with train.init_checkpoint")
        weights = resumed or _initial_weights(cfg)
        data = open_data(cfg, afresh=overwrite)
        fit_config(cfg, data.classes, weights, overridden)
        start = resumed.training["iteration"] + 1 if resumed else 0
        if len(set(comm.all_gather(start))) > 1:
            raise HaistaError(f"{folder.path}: holds other checkpoints on another machine; use a folder that all share")
        if resumed:
            folder.refuse_changes(cfg)
            if start > cfg.train.max_iter:
                raise HaistaError(f"{last}: has taken {start} steps already; set train.max_iter to that or more")
        model = build_model(cfg, device, data.classes, weights, whole=bool(resumed))
        trainer = _build_trainer(cfg, model, data, folder, start, stop := StopRequest())
        cleanup.callback(trainer.close)
        if resumed:
            trainer.load_state_dict(resumed.training)
        del weights, resumed

        config = config_yaml(cfg)
        comm.synchronize()
        if main:
            if overwrite:
                folder.clear()
            folder.forget_from(start)
            write_text(folder.path / "config.yaml", config)
        if start == cfg.train.max_iter:
            logger.info(f"This run has taken all of its {start} steps")
            if data.val:
                _record(folder, _score(cfg, model, data), iteration=start)
            return
        if main:
            writers = default_writers(str(folder.path), cfg.train.max_iter)
            trainer.register_hooks([hooks.PeriodicWriter(writers, cfg.train.log_period)])
        logger.info(f"Training for {cfg.train.max_iter} steps, on {device}; classes: {len(data.classes)}")
        with handled(stop):
            trainer.train(start, cfg.train.max_iter)


def evaluate(cfg: DictConfig, overridden: set[str], resume: bool) -> None:
    """Scores the checkpoint named on the command line, or else the run's last one, or else the config's."""
    folder = RunFolder(cfg.train.output_dir)
    last = last_checkpoint(folder.path)
    named = cfg.train.init_checkpoint and not cfg.train.init_checkpoint.startswith("timm/") and not resume
    if last and not (named and "train.init_checkpoint" in overridden):
        weights: Weights | None = read_weights(last, cfg.train.init_convention)
    else:
        weights = _initial_weights(cfg) if named else None
    if weights is None and _learns(cfg):
        raise HaistaError(
            f"{folder.path}: has no checkpoint to score; set train.output_dir to a run, or drop --resume and "
            "set train.init_checkpoint to a trained model"
        )
    described = weights.description if weights else None
    if weights and described:
        if "data.class_agnostic" in overridden and cfg.data.class_agnostic != described["class_agnostic"]:
            raise HaistaError(f"{weights.source}: was trained with data.class_agnostic={described['class_agnostic']}")
        cfg.data.class_agnostic = described["class_agnostic"]
    data = open_data(cfg, described["classes"] if described else None, train=False)
    fit_config(cfg, data.classes, weights, overridden)
    model = build_model(cfg, choose_device(cfg.train.device), data.classes, weights, whole=True)
    changed = differences(described, describe(cfg, model, data.classes)) if described else {}
    # The box predictor's test settings follow the validation file.
    if shown := [phrase for key, phrase in changed.items() if "box_predictor.test_" not in key]:
        logger.warning(f"The config differs from the checkpoint's description in {some(shown)}")
    cfg.train.init_checkpoint = literal(weights.source) if weights else ""
    if comm.is_main_process() and not (folder.path / "config.yaml").exists():
        write_text(folder.path / "config.yaml", config_yaml(cfg))
    # Another file's or a control's predictions must not replace the run's own.
    output = unused_folder(folder.path / "inference")
    cfg.train.output_dir = literal(str(output))
    if comm.is_main_process():
        write_text(output / "config.yaml", config_yaml(cfg))
        logger.info(f"Predictions go to {output}")
    if cfg.dataloader.evaluator.get("output_dir") == f"{output}/inference":
        cfg.dataloader.evaluator.output_dir = cfg.train.output_dir
    steps = weights.training.get("iteration", -1) + 1 if weights else 0
    _record(folder, _score(cfg, model, data), iteration=steps, inference=int(output.name.partition("_")[2] or 1))


def _learns(cfg: DictConfig) -> bool:
    return getattr(find_target(cfg.model._target_), "learns", True)


def _initial_weights(cfg: DictConfig) -> Weights | None:
    source = cfg.train.init_checkpoint
    if source and Path(source).is_dir():
        source = last_checkpoint(Path(source)) or source
    return read_weights(source, cfg.train.init_convention) if source else None


def _build_trainer(
    cfg: DictConfig, model: nn.Module, data: Data, folder: RunFolder, start: int, stop: StopRequest
) -> Trainer:
    device = next(model.parameters()).device
    precision = choose_precision(device, cfg.train.amp.enabled)
    logger.info(f"Layers compute in {str(precision).removeprefix('torch.')}")
    optimizer = build_optimizer(cfg, model)
    scale_rates(cfg, optimizer)
    rate, passes = max(group["lr"] for group in optimizer.param_groups), pass_size(cfg)
    logger.info(
        f"A step has {batch_size(cfg)} images, {passes} at most in a pass; the peak learning rate is {rate:.3g}"
    )
    for group in optimizer.param_groups:
        group["initial_lr"] = group["lr"]  # PyTorch's schedulers need it to start past step 0.
    loader = build_loader(cfg, data, start)
    wrapped = DistributedDataParallel(model, **cfg.train.ddp) if comm.get_world_size() > 1 else model
    description = describe(cfg, model, data.classes)
    schedule = hooks.LRScheduler(scheduler=scaled_schedule(cfg))

    def save(trainer: Trainer) -> None:
        steps, signal = trainer.iter + 1, stop.agreed()
        periods = trainer.max_iter, cfg.train.checkpointer.period, cfg.train.eval_period
        if signal or any(period and steps % period == 0 for period in periods):
            trainer.require_finite_weights()
            if comm.is_main_process():
                content = {"model": model.state_dict(), "description": description} | trainer.state_dict()
                name = FINAL if steps == trainer.max_iter else f"model_{trainer.iter:07d}.pth"
                folder.save_checkpoint(name, content, cfg.train.checkpointer.max_to_keep)
        if signal:
            comm.synchronize()
            logger.info(f"Stopped after {steps} steps; --resume continues")
            raise Stopped(signal)

    def score() -> dict[str, Any]:
        # The weights have just been saved, so nothing needs to wait.
        with handled(stop_now):
            return _score(cfg, model, data)

    trainer = Trainer(wrapped, loader, optimizer, precision, cfg.train.clip_gradients, cfg.train.seed, pass_size(cfg))
    trainer.register_hooks(
        [
            hooks.IterationTimer(),
            schedule,
            hooks.CallbackHook(after_step=save),
            hooks.EvalHook(cfg.train.eval_period, score) if data.val else None,
        ]
    )
    return trainer


def _score(cfg: DictConfig, model: nn.Module, data: Data) -> dict[str, Any]:
    device = choose_device(cfg.train.device)
    loader = instantiate_with(cfg.dataloader.test, dataset=data.val)
    with autocast(device, choose_precision(device, cfg.train.amp.enabled)):
        return inference_on_dataset(model, loader, instantiate(cfg.dataloader.evaluator))


def _record(folder: RunFolder, results: dict[str, Any], **labels: Any) -> None:
    if comm.is_main_process():
        folder.add_metrics(flatten_results_dict(results) | labels)
