"""Instance masks from a few strokes on an object's edge. Importing this package does not import Detectron2."""

from .config_files import get_config
from .errors import HaistaError

__all__ = ["HaistaError", "get_config"]
