"""Scores a model on the validation data."""

from typing import Any

from detectron2.evaluation import inference_on_dataset
from omegaconf import DictConfig, ListConfig
from torch import nn

from ..inference.devices import autocast, choose_device, choose_precision
from ..modeling.accelerated import fixed_weights
from .datasets import Data, scores_with_strokes
from .nodes import instantiate_with, unset_arguments
from .ranks import waiting_for_all

type Metrics = dict[str, dict[str, Any]]  # by task, as Detectron2's evaluators give them: {"segm": {"AP": ...}}


def score(cfg: DictConfig, model: nn.Module, data: Data) -> Metrics:
    """All ranks must call this. The first gets the metrics."""
    device = choose_device(cfg.train.device)
    precision = choose_precision(device, cfg.train.amp.enabled)
    with waiting_for_all(), autocast(device, precision), fixed_weights(model):
        loader = instantiate_with(cfg.dataloader.test, dataset=data.val)
        return dict(inference_on_dataset(model, loader, _build_evaluator(cfg, cfg.dataloader.evaluator)))


def _build_evaluator(cfg: DictConfig, node: Any) -> Any:
    """An evaluator that takes `device` or `use_strokes` gets the run's, unless the config gives its own."""
    if isinstance(node, ListConfig):
        return [_build_evaluator(cfg, item) for item in node]
    of_the_run = {"device": cfg.train.device, "use_strokes": scores_with_strokes(cfg)}
    given = {name: of_the_run[name] for name in unset_arguments(node) & of_the_run.keys()}
    if "evaluators" in node:  # Detectron2's DatasetEvaluators
        given["evaluators"] = _build_evaluator(cfg, node.evaluators)
    return instantiate_with(node, **given)
