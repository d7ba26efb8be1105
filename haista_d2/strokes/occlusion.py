"""What stays in view of objects when something is pasted over them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..structures import Patch
from .polyline import cut_strokes


@dataclass(frozen=True)
class Target:
    mask: Patch
    label: int
    strokes: Sequence[np.ndarray] = ()


def occlude(targets: Sequence[Target], cover: Patch, size: tuple[int, ...]) -> list[Target]:
    """What shows of each target, and of its strokes, beside the cover in an image of (H, W). That may be nothing."""
    visible = ~cover.full(size) if any(target.strokes for target in targets) else np.zeros((0, 0), bool)
    return [
        replace(target, mask=target.mask.without(cover), strokes=cut_strokes(target.strokes, visible))
        for target in targets
    ]
