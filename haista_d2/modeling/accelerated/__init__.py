"""Faster equals of Detectron2's stock layers, with the same weights, keys and results."""

from .folded_conv import fixed_weights
from .swapping import LAYERS, accelerate

__all__ = ["LAYERS", "accelerate", "fixed_weights"]
