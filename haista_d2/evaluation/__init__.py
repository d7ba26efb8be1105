"""Mask and box AP, by the rules of the file's own benchmark."""

from .evaluators import PSOBCOCOEvaluator, PSOBLVISEvaluator, build_evaluator

__all__ = ["PSOBCOCOEvaluator", "PSOBLVISEvaluator", "build_evaluator"]
