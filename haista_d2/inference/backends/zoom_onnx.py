"""The zoom model in ONNX Runtime."""

from functools import partial

import numpy as np

from ...errors import HaistaError
from ..onnx_session import Session
from ..protocols import Model
from ..zoom.passes import ZoomSegmenter
from ..zoom.settings import Settings


def open_backend(session: Session, device: str, mixed_precision: bool) -> Model:
    """It runs on the CPU, at the precision that it was packed with."""
    try:
        settings = Settings.described(session.description)
    except TypeError as error:
        raise HaistaError(f"{session.path}: describes no valid model ({error}); fetch it again") from None
    return Model(session.description["classes"], ZoomSegmenter(partial(_run, session), settings))


def _run(session: Session, views: np.ndarray, semantic: bool) -> tuple[np.ndarray, np.ndarray]:
    outputs = [session.runtime.run(None, {"view": view, "semantic": np.array(semantic)}) for view in views]
    logits, scores = zip(*outputs, strict=True)
    if not np.isfinite(scores).all():
        raise HaistaError(f"{session.path}: answers with NaN, so its weights are damaged; fetch it again")
    return np.stack(logits), np.stack(scores)
