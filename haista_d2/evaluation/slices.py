"""The slices of size, curvature and assistance that an object belongs to, with one bit for each."""

from collections.abc import Sequence

import numpy as np

from ..analysis.matches import FACTORS, SLICES
from ..formats.traits import Traits

ALL_SLICES = ~np.uint64(0)
AREAS = {None: (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}


def _bits_by_level(factor: str) -> dict[str | None, np.uint64]:
    """The slices that take each level of the factor. None is the level of those that take all."""
    position = list(FACTORS).index(factor)
    return {
        level: np.uint64(sum(1 << bit for bit, part in enumerate(SLICES) if part[position] == level))
        for level in (None, *FACTORS[factor])
    }


_SIZE, _CURVATURE, _ASSISTANCE = map(_bits_by_level, ("size", "curvature", "assistance"))


def size_slices(area: np.ndarray) -> np.ndarray:
    """The slices that take each area. As in COCO, one on a limit belongs to both sizes."""
    bits = np.zeros(len(area), np.uint64)
    for level, (least, most) in AREAS.items():
        bits[(area >= least) & (area <= most)] |= _SIZE[level]
    return bits


def trait_slices(traits: Sequence[Traits]) -> np.ndarray:
    """The slices that take each object's curvature and assistance."""
    levels = [one.levels for one in traits]
    by_curvature = np.array([_CURVATURE[curvature] for curvature, _ in levels], np.uint64) | _CURVATURE[None]
    by_assistance = np.array([_ASSISTANCE[assistance] for _, assistance in levels], np.uint64) | _ASSISTANCE[None]
    return by_curvature & by_assistance
