"""What `train_net.py` runs."""

from .launch import launch

__all__ = ["launch"]
