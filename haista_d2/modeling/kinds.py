"""What the engine asks of a model. A `Standalone` answers for itself, and any other is taken for a Detectron2 R-CNN."""

import math
from functools import singledispatch
from typing import Any

from omegaconf import DictConfig

from ..inference.checkpoints import Description
from ..inference.normalisation import PIXEL_MEAN, PIXEL_STD
from .meta_arch.standalone import Standalone
from .weights.files import Weights
from .weights.loading import load_weights


@singledispatch
def load_into(model: Any, weights: Weights, whole: bool) -> None:
    """Starts the model from the weights. With `whole`, they must be a finished model's of its kind."""
    load_weights(model, weights, whole)


@load_into.register
def _(model: Standalone, weights: Weights, whole: bool) -> None:
    model.load_weights(weights, whole)


@singledispatch
def describe_input(model: Any, data: DictConfig) -> dict[str, Any]:
    """The `normalisation` and `input_size` of a checkpoint's description. `data` is that section of the config."""
    return {
        "normalisation": _normalisation(model),
        "input_size": {"short_edge": data.test_size, "max_size": data.test_max_size},
    }


@describe_input.register
def _(model: Standalone, data: DictConfig) -> dict[str, Any]:
    normalisation = {"input_format": "RGB", "pixel_mean": list(PIXEL_MEAN), "pixel_std": list(PIXEL_STD)}
    return {"normalisation": normalisation, "input_size": model.input_size()}


@singledispatch
def fits_description(model: Any, description: Description) -> bool:
    """Whether the classes and the input that a checkpoint describes suit the model that it describes."""
    architecture = description["architecture"]
    class_count = architecture.get("roi_heads", architecture).get("num_classes")
    lengths = [description["input_size"].get(key) for key in ("short_edge", "max_size")] + [description["stroke_width"]]
    return (
        class_count == len(description["classes"])
        and description["normalisation"] == _normalisation(model)
        and all(isinstance(length, int | float) and 0 < length < math.inf for length in lengths)
    )


@fits_description.register
def _(model: Standalone, description: Description) -> bool:
    return description["input_size"] == model.input_size()


def _normalisation(model: Any) -> dict[str, Any]:
    mean, std = model.pixel_mean.flatten().tolist(), model.pixel_std.flatten().tolist()
    return {"input_format": model.input_format, "pixel_mean": mean, "pixel_std": std}
