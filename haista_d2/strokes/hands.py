"""The whole range of ways in which people sketch, for a model that must suit any hand."""

from collections.abc import Sequence

import numpy as np

from .polyline import length
from .simulate import Style, simulate_strokes


def any_offset(rng: np.random.Generator, unusual: float = 1.0) -> float:
    """A Style's offset: most hands are careful, and the others are off by up to 2.5% of the diagonal."""
    return rng.uniform(0.001, 0.006) if rng.random() < 1 - 0.45 * unusual else 0.005 * 5 ** rng.random()


def any_sketch(
    outline: Sequence[np.ndarray], size: tuple[int, int], rng: np.random.Generator, unusual: float = 1.0
) -> list[np.ndarray]:
    """Strokes along an outline in an image of (H, W), by a hand drawn at random. An empty outline gets none.

    `unusual` scales the chance of each departure from a careful sketch of 4 to 8 strokes.
    """
    count = int(
        rng.integers(*[(1, 4), (4, 9), (9, 21)][rng.choice(3, p=[0.13 * unusual, 1 - 0.31 * unusual, 0.18 * unusual])])
    )
    coverage = min(0.8, count * 0.05 * rng.lognormal(-0.1, 0.5))
    if rng.random() < 0.04:  # Traced all round.
        count, coverage = int(rng.integers(1, 4)), 1.0
    style = Style(count, coverage, spread=0.1, offset=any_offset(rng, unusual), at_corners=rng.random() ** 0.5)
    strokes = simulate_strokes(outline, size, style, rng)
    if not strokes:
        return []

    centre = np.concatenate(outline).mean(axis=0)
    if rng.random() < 0.3 * unusual:  # Always a little outside the edge, or inside.
        swell = 1 + rng.normal(1, 2) * style.offset
        strokes = [np.clip(centre + (stroke - centre) * swell, 0, size[::-1]) for stroke in strokes]
    if rng.random() < 0.07 * unusual:  # Quick, straight dashes.
        strokes = [stroke[np.linspace(0, len(stroke) - 1, 2 + len(stroke) // 16).astype(int)] for stroke in strokes]
    if rng.random() < 0.1 * unusual and coverage < 1:  # Dots, for some strokes or for all.
        share = rng.uniform(0.3, 1.7)
        strokes = [stroke[[len(stroke) // 2]] if rng.random() < share else stroke for stroke in strokes]
    if rng.random() < 0.1 * unusual:  # The far end is missed.
        direction = rng.normal(size=2)
        strokes.sort(key=lambda stroke: stroke.mean(axis=0) @ direction)
        strokes = strokes[: max(1, round(len(strokes) * rng.uniform(0.55, 0.85)))]
    if rng.random() < 0.4:  # Nothing is drawn where the photo's border cuts the object.
        strokes = [stroke for stroke in strokes if not _on_border(stroke, size)] or strokes
    return strokes


def _on_border(stroke: np.ndarray, size: tuple[int, int]) -> bool:
    gaps = np.minimum(stroke, size[::-1] - stroke).min(axis=1)
    return bool(np.median(gaps) < 1 + 0.05 * length(stroke))
