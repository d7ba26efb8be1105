"""The whole range of ways in which people sketch, for a model that must suit any stroke style."""

from collections.abc import Sequence

import numpy as np

from ..structures import Sketch
from .gestures import largest_error, simulate_box, simulate_click, simulate_scribble, surroundings
from .polyline import length
from .simulate import Style, simulate_strokes


def any_offset(rng: np.random.Generator, unusual: float = 1.0) -> float:
    """A Style's offset: most people are careful, and the others are off by up to 2.5% of the diagonal."""
    return rng.uniform(0.001, 0.006) if rng.random() < 1 - 0.45 * unusual else 0.005 * 5 ** rng.random()


def any_edge_strokes(
    outline: Sequence[np.ndarray], size: tuple[int, int], rng: np.random.Generator, unusual: float = 1.0
) -> list[np.ndarray]:
    """Strokes along an outline in an image of (H, W), in a style drawn at random. An empty outline gets none.

    `unusual` scales the probability of each departure from a careful sketch of 4 to 8 strokes.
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


def any_box(mask: np.ndarray, rng: np.random.Generator) -> Sketch:
    """From exact to sloppy and loose, at times with clicks."""
    error, slack = rng.uniform(0, 0.05), rng.uniform(0, 0.12) * (rng.random() < 0.2)
    sketch = Sketch(box=[simulate_box(mask, rng, error, slack)])
    return sketch + any_clicks(mask, rng) if rng.random() < 0.12 else sketch


def any_clicks(mask: np.ndarray, rng: np.random.Generator) -> Sketch:
    """Mostly one. Further ones lie nearer to the edge, on either side."""
    first = Sketch(inside=[simulate_click(mask, rng, 0.7 * 10 ** rng.random())])
    if rng.random() < 0.7:
        return first
    around = surroundings(mask, rng.uniform(0.02, 0.3))
    inside = [simulate_click(mask, rng, 0.4) for _ in range(rng.integers(0, 4))]
    outside = [simulate_click(around, rng, 0.3) for _ in range(rng.integers(0, 4) * around.any())]
    return first + Sketch(inside=inside, outside=outside)


def any_scribbles(mask: np.ndarray, rng: np.random.Generator) -> Sketch:
    """Short or long ones on the object, and mostly some off it, near or far."""
    around = surroundings(mask, 0.08 * 12 ** rng.random())
    inside = [simulate_scribble(mask, rng, 0.25 * 7 ** rng.random()) for _ in range(rng.choice([1, 1, 1, 2, 3]))]
    count = rng.choice([0, 1, 1, 2, 3]) * around.any()
    return Sketch(
        inside=inside, outside=[simulate_scribble(around, rng, 0.25 * 9 ** rng.random()) for _ in range(count)]
    )


def any_correction(truth: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> Sketch:
    """A click or a scribble on the mask's largest error. Empty if it has none."""
    kind, centre, error = largest_error(truth, mask)
    if not error.any():
        return Sketch()
    choice = rng.random()
    stroke = centre if choice < 0.5 else simulate_click(error, rng) if choice < 0.75 else simulate_scribble(error, rng)
    return Sketch.of([(kind, stroke)])


def _on_border(stroke: np.ndarray, size: tuple[int, int]) -> bool:
    gaps = np.minimum(stroke, size[::-1] - stroke).min(axis=1)
    return bool(np.median(gaps) < 1 + 0.05 * length(stroke))
