"""From a coarse outline to a mask that follows legs and handles: the zoom model first, and then the colours."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from haista_d2 import Predictor
from haista_d2.strokes import length, mask_outline
from haista_d2.strokes.outline import closed
from haista_d2.strokes.polyline import distances, interpolate
from haista_d2.strokes.regions import depth, iou, parts, without_specks

from ..outline.rays import extent
from ..outline.trained import Outline

_MAPPED = 100  # of 255. Under a half, because the masks that taught the map lack pieces.
_STROKES, _COVERAGE = 8, 0.25
_BINS = 32  # for each colour
_RARE = 1e-5  # added to each colour's share, so that one that neither side has says nothing
_REACH = 0.015  # of the object's extent: this far from the zoom model's edge, colours need e times more evidence
_DOUBT = 1.0  # log odds that colours must pass at that edge itself


def redraw(predictor: Predictor, image: np.ndarray, outline: Outline, rough: np.ndarray) -> tuple[np.ndarray, float]:
    """The zoom model's H×W mask, and from 0 to 1 how far to trust it.

    The ray tips, the hourglass's map and the rough mask each give a sketch, and their masks vote.
    """
    size = image.shape[:2]
    tips = list(np.clip(outline.tips, 0, size[::-1])[:, None])
    traced = [_sketch(mask) for mask in (outline.probabilities > _MAPPED, rough) if mask.any()]
    results = predictor.segment_all(image, [tips, *traced])
    weights = [result.score + 1e-3 for result in results]
    votes = sum(weight * result.mask for weight, result in zip(weights, results, strict=True))
    voted = votes > sum(weights) / 2
    if not (sketch := _sketch(np.asarray(voted), 0.5)):
        return np.zeros(size, bool), 0.0
    final = predictor.segment(image, sketch)
    agreement = float(np.median([iou(final.mask, result.mask) for result in results]))
    return final.mask, final.score * agreement


def _sketch(mask: np.ndarray, phase: float = 0.0) -> Sequence[np.ndarray]:
    """Short strokes, evenly spread along the outer edge of the mask's largest part."""
    if not mask.any():
        return []
    ring = max(map(closed, mask_outline(mask)), key=length)
    along = distances(ring)
    middles = np.arange(_STROKES)[:, None] + phase
    offsets = np.linspace(-0.5, 0.5, 7) * _COVERAGE
    positions = (middles + offsets) / _STROKES % 1  # over the ring's length
    return [interpolate(stroke * along[-1], along, ring) for stroke in positions]


def disputed(mask: np.ndarray, outline: Outline, rough: np.ndarray) -> np.ndarray:
    """Where the mask has what neither the hourglass's map nor the rough mask has, or lacks what one of them has."""
    return mask != ((outline.probabilities > _MAPPED) | rough)


def recolour(image: np.ndarray, mask: np.ndarray, doubtful: np.ndarray) -> np.ndarray:
    """The mask, changed near its edge and on `doubtful` pixels, where the colour clearly belongs to the other side.

    Where object and backdrop share their colours, as white on white does, nothing changes. All that is off the mask
    counts as backdrop, so give the object's surroundings alone.
    """
    if not mask.any() or mask.all():
        return mask
    signed = depth(mask, border=False) - depth(~mask, border=False)
    signed[doubtful] = np.sign(signed[doubtful])
    reach = max(1.5, _REACH * extent(mask))
    bins = np.ravel_multi_index(tuple(np.moveaxis(image // (256 // _BINS), 2, 0)), (_BINS,) * 3)

    def shares(region: np.ndarray) -> np.ndarray:
        counts = np.bincount(bins[region], minlength=_BINS**3).reshape((_BINS,) * 3).astype(np.float32)
        return gaussian_filter(counts / max(1, int(counts.sum())), 0.8, truncate=2.5).ravel() + _RARE

    logits = np.log(shares(signed > 1) / shares(signed < -1.5))[bins]
    evidence = cv2.GaussianBlur(logits, (3, 3), 0.5)
    changed = evidence + signed / reach + _DOUBT * np.sign(signed) > 0
    labels, areas = parts(changed)
    kept = np.bincount(labels[mask], minlength=len(areas)) > 0
    return without_specks(changed & kept[labels], reach**2)
