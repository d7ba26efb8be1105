"""Strokes as a person would draw them, traced from a known outline."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # Its parts load on first use, which keeps start-up short.

from .curvature import curvature_points, main_rings
from .outline import closed, perimeter
from .polyline import densify, distances, interpolate
from .regions import depth


@dataclass(frozen=True)
class Style:
    """A way of drawing. Each object draws its own values around these means."""

    strokes: float  # an object
    coverage: float  # the strokes' length over the perimeter
    spread: float = 0.25  # relative standard deviation of strokes, coverage and offset between objects
    offset: float = 0.004  # standard deviation of a stroke's shift along each axis, over the object's diagonal
    at_corners: float = 0.9  # the share of strokes that sit on a curvature point, while there are free ones


PRESETS = {
    # The columns of the paper's Table 3.
    "train": Style(strokes=6.5, coverage=0.199),
    "validation": Style(strokes=6.2, coverage=0.312),
    "test": Style(strokes=6.0, coverage=0.312),
    # From sparse to generous and from careful to sloppy, for models that must suit any stroke style.
    "varied": Style(strokes=6.3, coverage=0.3, spread=0.4, offset=0.005),
    # Nearly every object at one level of assistance.
    "minor": Style(strokes=6.0, coverage=0.15, spread=0.1),
    "medium": Style(strokes=6.0, coverage=0.375, spread=0.1),
    "major": Style(strokes=6.0, coverage=0.68, spread=0.1),
}

_TREMOR = 0.3  # pixels: what a person misses by on the smallest objects
_SPACING = 2.0  # pixels between a stroke's points


def simulate_strokes(
    outline: Sequence[np.ndarray], size: tuple[int, int], style: Style, rng: np.random.Generator
) -> list[np.ndarray]:
    """Strokes along an outline, inside an image of (H, W). An empty outline gets none."""
    rings = [closed(ring) for ring in main_rings(outline)]
    if not rings:
        return []
    count, share, sloppiness = rng.gamma(style.spread**-2, style.spread**2, 3)
    count, share = max(1, round(count * style.strokes)), min(0.9, share * style.coverage)
    error = sloppiness * _error(rings, style.offset)

    alongs = [distances(ring) for ring in rings]
    lengths = np.array([along[-1] for along in alongs])
    # Systematic sampling gives each ring its share of the strokes, to within one.
    picks = (np.arange(count) + rng.random()) / count * lengths.sum()
    counts = np.bincount(np.searchsorted(lengths.cumsum(), picks), minlength=len(rings))
    share = min(0.9, share * lengths.sum() / lengths[counts > 0].sum())

    strokes = []
    for index in np.flatnonzero(counts):
        ring, along, total = rings[index], alongs[index], lengths[index]
        corners = along[scipy.spatial.distance.cdist(curvature_points(ring[:-1]), ring).argmin(axis=1)]
        centres = _centres(corners, total, counts[index], style.at_corners, rng)
        strokes += [_trace(ring, along, span, error, size, rng) for span in _spans(centres, total, share * total, rng)]
    return strokes


def correcting_stroke(
    outline: Sequence[np.ndarray], mask: np.ndarray, rng: np.random.Generator, offset: float = Style.offset
) -> np.ndarray:
    """One stroke on the true outline, where the edge of an H×W mask is farthest from it. `offset` is as in Style."""
    rings = [densify(closed(ring)) for ring in outline]
    miss = depth(mask) + np.minimum(depth(~mask, border=False), max(mask.shape))
    misses = []
    for ring in rings:
        x, y = np.clip(ring, 0, np.array(mask.shape[::-1]) - 1).astype(int).T
        misses.append(scipy.ndimage.uniform_filter1d(miss[y, x], 5, mode="wrap"))
    ring, miss = max(zip(rings, misses, strict=True), key=lambda pair: pair[1].max())
    along, worst = distances(ring), miss.argmax()
    ahead = (along - along[worst]) % along[-1]
    # The stroke runs each way until the mask is nearly right, or until it is as long as a stroke usually is.
    right = ahead[miss < 0.3 * miss[worst]]
    room = np.array([along[-1] - right.max(initial=0), right.min(initial=along[-1])])
    reach = np.minimum(room, np.minimum(rng.uniform(0.015, 0.06, 2) * perimeter(outline), along[-1] / 2))
    return _trace(ring, along, along[worst] + reach * [-1, 1], _error(rings, offset), mask.shape, rng)


def _error(rings: Sequence[np.ndarray], offset: float) -> float:
    """What a person misses the outline by, in pixels."""
    diagonal = np.hypot(*np.ptp(np.concatenate(rings), axis=0))
    return np.hypot(offset * diagonal, min(_TREMOR, 0.02 * diagonal))


def _trace(
    ring: np.ndarray, along: np.ndarray, span: np.ndarray, error: float, size: Sequence[int], rng: np.random.Generator
) -> np.ndarray:
    """The stroke between two positions on a closed ring, whose own points lie at `along`."""
    start, stop = span
    at = np.linspace(start, stop, max(5, int((stop - start) / _SPACING)))
    return np.clip(interpolate(at % along[-1], along, ring) + _tremor(at - start, error, rng), 0, size[::-1])


def _centres(corners: np.ndarray, total: float, count: int, at_corners: float, rng: np.random.Generator) -> np.ndarray:
    """Sorted positions along a ring of length `total`. A person spreads strokes out, so far positions are likelier."""
    anywhere = (np.arange(32) + rng.random()) / 32 * total
    centres: list[float] = []
    for _ in range(count):
        candidates = corners if len(corners) and rng.random() < at_corners else anywhere
        gaps = np.abs((candidates[:, None] - np.array(centres) + total / 2) % total - total / 2).min(
            axis=1, initial=total
        )
        centres.append(candidates[np.argmax(gaps * rng.random(len(candidates)))])
        corners = corners[corners != centres[-1]]
    return np.sort(centres)


def _spans(centres: np.ndarray, total: float, wanted: float, rng: np.random.Generator) -> np.ndarray:
    """K×2 starts and stops around the centres that do not overlap, and add up to the length `wanted`."""
    gaps = np.diff(centres, append=centres[0] + total)
    room = np.stack([np.roll(gaps, 1), gaps], axis=1) / 2
    weights = rng.gamma(6, size=(len(centres), 1)) * rng.uniform(0.6, 1.4, room.shape)
    # The covered length is piecewise linear in the scale, and bends wherever one side runs out of room.
    bends = np.sort(np.append(room / weights, 0))
    covered = np.minimum(bends[:, None, None] * weights, room).sum(axis=(1, 2))
    return centres[:, None] + np.minimum(np.interp(wanted, covered, bends) * weights, room) * [-1, 1]


def _tremor(along: np.ndarray, error: float, rng: np.random.Generator) -> np.ndarray:
    """N×2 displacements of a stroke's points: one offset, and a slow wobble along each axis."""
    wavelengths = error * rng.uniform(20, 60, 2)
    wobble = np.sin(2 * np.pi * (along[:, None] / wavelengths + rng.random(2)))
    return error * (rng.normal(size=2) + 0.7 * wobble)
