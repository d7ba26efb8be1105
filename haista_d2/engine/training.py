"""A training run."""

import logging
from contextlib import closing, nullcontext
from pathlib import Path

from detectron2.engine import HookBase, default_writers, hooks
from detectron2.utils import comm
from omegaconf import DictConfig
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from ..errors import HaistaError, Stopped
from ..formats.atomic import write_text
from ..inference.checkpoints import FINAL, Description, last_checkpoint
from ..inference.devices import choose_device, choose_precision
from ..modeling.description import describe
from ..modeling.weights.files import Weights
from .build import build_loader, build_model, build_optimizer, initial_weights, learns, read_checked_weights
from .config import prepare_config
from .datasets import Data, open_data, with_registered_files
from .derivation import derive_config
from .nodes import config_yaml, updated
from .ranks import waiting_for_all
from .resuming import first_step, refuse_changes
from .run_folder import RunFolder
from .running import running
from .scaling import batch_size, pass_size, scale_rates, scaled_schedule
from .scoring import Metrics, score
from .stopping import StopRequest, handled, stop_now
from .trainer import Trainer

logger = logging.getLogger(__name__)


def run_training(cfg: DictConfig, resume: bool) -> Metrics:
    cfg = prepare_config(cfg)
    if not learns(cfg):
        raise HaistaError("this model has nothing to learn; score it with --eval-only")
    folder = RunFolder(cfg.train.output_dir)
    with running(cfg), folder.locked() if comm.is_main_process() else nullcontext():
        if folder.holds_results() and not resume and not cfg.train.overwrite:
            raise HaistaError(
                f"{folder.path}: already holds a run; continue it with --resume, choose another train.output_dir, "
                "or replace it with train.overwrite=True"
            )
        metrics = _train(cfg, folder, resume)
        logger.info(f"Done. The results are in {folder.path}")
        return metrics


def _train(cfg: DictConfig, folder: RunFolder, resume: bool) -> Metrics:
    device, overwrite = choose_device(cfg.train.device), cfg.train.overwrite and not resume
    with waiting_for_all():
        resumed = _last_weights(folder.path) if resume else None
        weights = resumed or initial_weights(cfg)
    # config.yaml must not pass the permission to overwrite on to a later run.
    cfg = with_registered_files(updated(cfg, {"train.overwrite": False}))
    data = open_data(cfg, afresh=overwrite)
    cfg = derive_config(cfg, data, weights)
    start = first_step(resumed, folder.path, cfg.train.max_iter)
    if resumed:
        refuse_changes(folder.path, cfg)

    model = build_model(cfg, device, data.classes, weights, whole=bool(resumed))
    with closing(_build_trainer(cfg, model, data, start)) as trainer:
        if resumed:
            trainer.load_state_dict(resumed.training)
        del weights, resumed

        config = config_yaml(cfg)
        comm.synchronize()
        if comm.is_main_process():
            if overwrite:
                folder.clear()
            folder.forget_from(start)
            write_text(folder.path / "config.yaml", config)
        if start < cfg.train.max_iter:
            logger.info(f"Training for {cfg.train.max_iter} steps, on {device}; classes: {len(data.classes)}")
            return _take_steps(cfg, trainer, model, data, folder, start)
    logger.info(f"This run has taken all of its {start} steps")
    if not data.val:
        return {}
    metrics = score(cfg, model, data)
    folder.add_metrics(metrics, iteration=start)
    return metrics


def _last_weights(folder: Path) -> Weights | None:
    if (last := last_checkpoint(folder)) is None:
        logger.warning(f"{folder} has no checkpoint to resume from, so the run starts at step 0")
        return None
    return read_checked_weights(last)


def _build_trainer(cfg: DictConfig, model: nn.Module, data: Data, start: int) -> Trainer:
    device = next(model.parameters()).device
    precision = choose_precision(device, cfg.train.amp.enabled)
    logger.info(f"Layers compute in {str(precision).removeprefix('torch.')}")
    optimizer = build_optimizer(cfg, model)
    scale_rates(cfg, optimizer)
    peak_rate = max(group["lr"] for group in optimizer.param_groups)
    logger.info(
        f"A step has {batch_size(cfg)} images, {pass_size(cfg)} at most in a pass; "
        f"the peak learning rate is {peak_rate:.3g}"
    )
    for group in optimizer.param_groups:
        group["initial_lr"] = group["lr"]  # PyTorch's schedulers need it to start past step 0.
    loader = build_loader(cfg, data, start)
    wrapped = DistributedDataParallel(model, **cfg.train.ddp) if comm.get_world_size() > 1 else model
    return Trainer(wrapped, loader, optimizer, precision, cfg.train.clip_gradients, cfg.train.seed, pass_size(cfg))


def _take_steps(
    cfg: DictConfig, trainer: Trainer, model: nn.Module, data: Data, folder: RunFolder, start: int
) -> Metrics:
    stop, metrics = StopRequest(), {}

    def validate() -> Metrics:
        # The weights have just been saved, so a signal need not wait.
        with handled(stop_now):
            metrics.update(score(cfg, model, data))
        return metrics

    trainer.register_hooks(
        [
            hooks.IterationTimer(),
            hooks.LRScheduler(scheduler=scaled_schedule(cfg)),
            _Saver(cfg, model, describe(cfg, model, data.classes), folder, stop),
            hooks.EvalHook(cfg.train.eval_period, validate) if data.val else None,
        ]
    )
    if comm.is_main_process():
        writers = default_writers(str(folder.path), cfg.train.max_iter)
        trainer.register_hooks([hooks.PeriodicWriter(writers, cfg.train.log_period)])
    with handled(stop):
        trainer.train(start, cfg.train.max_iter)
    return metrics


class _Saver(HookBase):
    """Saves a checkpoint periodically, before each evaluation, at the end, and before it stops for a signal."""

    trainer: Trainer

    def __init__(
        self, cfg: DictConfig, model: nn.Module, description: Description, folder: RunFolder, stop: StopRequest
    ) -> None:
        self.model, self.description, self.folder, self.stop = model, description, folder, stop
        self.periods = cfg.train.max_iter, cfg.train.checkpointer.period, cfg.train.eval_period
        self.keep = cfg.train.checkpointer.max_to_keep

    def after_step(self) -> None:
        steps, signal = self.trainer.iter + 1, self.stop.agreed()
        if signal or any(period and steps % period == 0 for period in self.periods):
            self.trainer.require_finite_weights()
            if comm.is_main_process():
                self._save(FINAL if steps == self.trainer.max_iter else f"model_{self.trainer.iter:07d}.pth")
        if signal:
            comm.synchronize()
            logger.info(f"Stopped after {steps} steps; --resume continues")
            raise Stopped(signal)

    def _save(self, name: str) -> None:
        content = {"model": self.model.state_dict(), "description": self.description} | self.trainer.state_dict()
        self.folder.save_checkpoint(name, content, self.keep)
