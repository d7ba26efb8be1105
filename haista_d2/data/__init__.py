"""From annotation files to batches."""

from .loader import build_train_loader
from .mapper import PSOBMapper
from .register import register_psob_instances
from .zoom_mapper import ZoomMapper, object_records

__all__ = ["PSOBMapper", "ZoomMapper", "build_train_loader", "object_records", "register_psob_instances"]
