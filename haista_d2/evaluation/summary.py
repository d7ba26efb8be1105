"""Sums matches up as the figures of COCO and LVIS, in percent. A figure without objects is None."""

import numpy as np

from ..analysis.matches import EVERYTHING, FACTORS, Matches, only
from .truth import Truth

type Figures = dict[str, float | None]


def average_precisions(truth: Truth, matches: Matches) -> tuple[Figures, Figures]:
    """The benchmark's own summary, and the AP of each category by its name."""
    each = matches.category_aps(len(truth.categories))
    summary = {"AP": _mean(each), "AP50": matches.ap(EVERYTHING, slice(1)), "AP75": matches.ap(EVERYTHING, slice(5, 6))}
    summary |= {f"AP{size[0]}": matches.ap(only("size", size)) for size in FACTORS["size"]}
    # The one class of a class-agnostic model is neither rare nor frequent.
    if truth.is_lvis and not truth.class_agnostic:
        frequencies = truth.frequencies()
        summary |= {f"AP{group}": _mean(each[frequencies == group]) for group in "rcf"}

    by_name: Figures = {}
    for category, ap in zip(truth.categories, each.tolist(), strict=True):
        if np.isnan(ap):
            by_name.setdefault(category["name"], None)  # A namesake may have objects.
        else:
            by_name[category["name"]] = ap
    return summary, by_name


def _mean(aps: np.ndarray) -> float | None:
    known = aps[~np.isnan(aps)]
    return float(known.mean()) if known.size else None
