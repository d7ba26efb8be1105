"""A control that never sees the image."""

from typing import Any

from detectron2.modeling import META_ARCH_REGISTRY
from torch import nn

from ...formats import masks
from ...strokes.joining import join
from ...structures import Patch, Result, Strokes


@META_ARCH_REGISTRY.register()
class JoinedStrokes(nn.Module):
    """Answers each sketch with its strokes, joined into one polygon. It takes either mapper's evaluation samples."""

    learns = False

    def forward(self, samples: list[dict[str, Any]]) -> list[dict[str, list[Result]]]:
        return [
            {"masks": [joined(sketch, (sample["height"], sample["width"])) for sketch in sample["strokes"]]}
            for sample in samples
        ]


def joined(sketch: Strokes, size: tuple[int, int]) -> Result:
    shape = masks.usable([join(sketch).ravel().tolist()])
    return Result(masks.decode_patch(shape, size) if shape else Patch.empty(), size, 1.0)
