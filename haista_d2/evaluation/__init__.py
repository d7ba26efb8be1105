"""Mask and box AP, by the rules of the file's own benchmark, and the zoom model's mean IoU."""

from .evaluators import PSOBCOCOEvaluator, PSOBLVISEvaluator, build_evaluator
from .overlap import IoUEvaluator

__all__ = ["IoUEvaluator", "PSOBCOCOEvaluator", "PSOBLVISEvaluator", "build_evaluator"]
