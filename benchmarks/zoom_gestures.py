"""Mean IoU from a file's own gestures, how honest the score is, and with --clicks the clicks for an IoU of 90."""

import numpy as np

from haista_d2 import Predictor
from haista_d2.strokes.gestures import largest_error
from haista_d2.structures import Sketch
from zoom_accuracy import Target, parser, photos

SURE, WRONG = 0.85, 50  # a score, and an IoU in percent
GOAL, MOST = 90, 20  # an IoU in percent, and the clicks that an object counts as if it never gets there


def clicks_needed(predictor: Predictor, image: np.ndarray, target: Target) -> int:
    """NoC@90. Each click is at the centre of the largest error, and the model gets all clicks and its last mask."""
    mask, sketch = np.zeros_like(target.mask), Sketch()
    for count in range(1, MOST):
        kind, click, _ = largest_error(target.mask, mask & target.scored)
        sketch += Sketch.of([(kind, click)])
        mask = predictor.segment(image, mask=mask, inside=sketch.inside, outside=sketch.outside).mask
        if target.iou(mask) >= GOAL:
            return count
    return MOST


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--clicks", action="store_true")
    args = options.parse_args()
    predictor, rows, clicks = Predictor(args.model), [], []
    for image, targets in photos(args.file, args.images):
        results = predictor.segment_all(image, [target.sketch for target in targets])
        rows += [(target.iou(result.mask), result.score) for target, result in zip(targets, results, strict=True)]
        clicks += [clicks_needed(predictor, image, target) for target in targets if args.clicks]
    overlaps, scores = np.array(rows).T
    sure = overlaps[scores >= SURE]
    print(f"Mean IoU of {len(rows)} objects: {overlaps.mean():.1f}")
    print(f"Scored {SURE} or more: {len(sure)}, of which {(sure < WRONG).sum()} have an IoU under {WRONG}")
    if clicks:
        print(
            f"Clicks for an IoU of {GOAL}: mean {np.mean(clicks):.2f}; {clicks.count(MOST)} objects need {MOST} or more"
        )


if __name__ == "__main__":
    main()
