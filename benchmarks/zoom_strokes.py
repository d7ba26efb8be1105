"""Mean IoU against the number of simulated strokes, each added where the mask is worst, and the number for 90%."""

import numpy as np

from haista_d2 import Predictor
from haista_d2.formats.sketch import seeded
from haista_d2.strokes import Style, correcting_stroke, simulate_strokes
from zoom_accuracy import Target, parser, photos

SHOWN, MOST = 10, 20
FIRST = Style(strokes=1, coverage=0.08, spread=0.1)


def sketching(predictor: Predictor, image: np.ndarray, target: Target) -> list[float]:
    """The IoU after each stroke, up to SHOWN, and on to MOST until it reaches 90."""
    rng = seeded(0, target.id)
    strokes, overlaps = simulate_strokes(target.outline, image.shape[:2], FIRST, rng), []
    while len(overlaps) < (SHOWN if max(overlaps, default=0) >= 90 else MOST):
        mask = predictor.segment(image, strokes).mask
        overlaps.append(target.iou(mask))
        strokes.append(correcting_stroke(target.outline, mask, rng))
    return overlaps


def corrected(predictor: Predictor, image: np.ndarray, target: Target) -> tuple[float, float]:
    """The IoU from the file's strokes, and after one more stroke corrects that mask."""
    mask = predictor.segment(image, target.strokes).mask
    stroke = correcting_stroke(target.outline, mask, seeded(0, target.id))
    return target.iou(mask), target.iou(predictor.segment(image, [stroke], mask).mask)


if __name__ == "__main__":
    args = parser(__doc__).parse_args()
    predictor = Predictor(args.model)
    curves, corrections = [], []
    for image, targets in photos(args.file, args.images):
        curves += [sketching(predictor, image, target) for target in targets]
        corrections += [corrected(predictor, image, target) for target in targets]
    needed = [next((count for count, value in enumerate(one, 1) if value >= 90), MOST) for one in curves]
    print(f"IoU with 1 to {SHOWN} strokes:", *np.mean([one[:SHOWN] for one in curves], axis=0).round(1))
    print(f"Strokes for 90% IoU, {MOST} at most: mean {np.mean(needed):.1f}, median {np.median(needed):.0f}")
    print(f"Never 90%: {np.mean([max(one) < 90 for one in curves]):.0%} of the objects")
    print("One correction of the mask from the file's strokes: {:.1f} to {:.1f}".format(*np.mean(corrections, axis=0)))
