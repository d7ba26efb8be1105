"""Instance masks from a few strokes on an object's edge. Importing this package does not import Detectron2."""

from typing import TYPE_CHECKING, Any

from .engine.api import evaluate, get_config, train
from .errors import HaistaError

if TYPE_CHECKING:
    from .inference.predictor import Predictor

__version__ = "0.2.0"
__all__ = ["HaistaError", "Predictor", "evaluate", "get_config", "train"]


def __getattr__(name: str) -> Any:
    """Imports the predictor on first use, so that the command line starts at once."""
    if name != "Predictor":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .inference.predictor import Predictor

    return Predictor
