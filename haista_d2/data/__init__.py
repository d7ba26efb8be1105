"""From annotation files to batches."""

from .loader import build_train_loader
from .mapper import PSOBMapper
from .register import register_psob_instances

__all__ = ["PSOBMapper", "build_train_loader", "register_psob_instances"]
