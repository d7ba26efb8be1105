"""An evaluation of a trained model, apart from its training."""

import logging
from pathlib import Path

from detectron2.utils import comm
from omegaconf import DictConfig
from torch import nn

from ..errors import HaistaError, some
from ..formats.atomic import write_text
from ..formats.classes import Classes
from ..inference.checkpoints import Description, last_checkpoint
from ..inference.devices import choose_device
from ..modeling.description import describe
from ..modeling.weights.files import Weights
from .build import build_model, initial_weights, learns, read_checked_weights
from .config import prepare_config
from .datasets import open_data, with_registered_files
from .derivation import derive_config
from .nodes import config_yaml, differences, literal, updated
from .origin import chosen_keys
from .ranks import waiting_for_all
from .run_folder import RunFolder, unused_folder
from .running import running
from .scoring import Metrics, score

logger = logging.getLogger(__name__)


def run_evaluation(cfg: DictConfig, resume: bool) -> Metrics:
    cfg = prepare_config(cfg)
    folder = RunFolder(cfg.train.output_dir)
    with running(cfg):
        with waiting_for_all():
            weights = _weights_to_score(cfg, resume)
        described = weights.description if weights else None
        cfg = with_registered_files(_following(cfg, weights), train=False)
        data = open_data(cfg, described["classes"] if described else None, train=False)
        cfg = derive_config(cfg, data, weights)
        model = build_model(cfg, choose_device(cfg.train.device), data.classes, weights, whole=True)
        if described:
            _warn_of_differences(described, cfg, model, data.classes)

        cfg = updated(cfg, {"train.init_checkpoint": literal(weights.source) if weights else ""})
        if comm.is_main_process() and not (folder.path / "config.yaml").exists():
            write_text(folder.path / "config.yaml", config_yaml(cfg))
        # Another file's or a control's predictions must not replace the run's own.
        output = unused_folder(folder.path / "inference")
        metrics = score(_writing_to(output, cfg), model, data)
        steps = weights.training.get("iteration", -1) + 1 if weights else 0
        folder.add_metrics(metrics, iteration=steps, inference=int(output.name.partition("_")[2] or 1))
        logger.info(f"Done. The results are in {output}")
        return metrics


def _weights_to_score(cfg: DictConfig, resume: bool) -> Weights | None:
    folder, source = Path(cfg.train.output_dir), cfg.train.init_checkpoint
    is_named = source and not source.startswith("timm/") and not resume
    last = last_checkpoint(folder)
    if is_named and (last is None or "train.init_checkpoint" in chosen_keys(cfg)):
        return initial_weights(cfg)
    if last:
        return read_checked_weights(last, cfg.train.init_convention)
    if learns(cfg):
        raise HaistaError(
            f"{folder}: has no checkpoint to score; set train.output_dir to a run, or drop --resume and "
            "set train.init_checkpoint to a trained model"
        )
    return None


def _following(cfg: DictConfig, weights: Weights | None) -> DictConfig:
    """The config, class-agnostic if the checkpoint is."""
    if not weights or not weights.description:
        return cfg
    agnostic = weights.description["class_agnostic"]
    if "data.class_agnostic" in chosen_keys(cfg) and cfg.data.class_agnostic != agnostic:
        raise HaistaError(f"{weights.source}: was trained with data.class_agnostic={agnostic}")
    return updated(cfg, {"data.class_agnostic": agnostic})


def _warn_of_differences(described: Description, cfg: DictConfig, model: nn.Module, classes: Classes) -> None:
    changed = differences(described, describe(cfg, model, classes))
    # The box predictor's test settings follow the validation file.
    if shown := [phrase for key, phrase in changed.items() if "box_predictor.test_" not in key]:
        logger.warning(f"The config differs from the checkpoint's description in {some(shown)}")


def _writing_to(output: Path, cfg: DictConfig) -> DictConfig:
    """Saves the evaluation's config in `output`, and returns one whose evaluator writes there."""
    cfg = updated(cfg, {"train.output_dir": literal(output)})
    if comm.is_main_process():
        write_text(output / "config.yaml", config_yaml(cfg))
        logger.info(f"Predictions go to {output}")
    if cfg.dataloader.evaluator.get("output_dir") != f"{output}/inference":
        return cfg
    return updated(cfg, {"dataloader.evaluator.output_dir": literal(output)})
