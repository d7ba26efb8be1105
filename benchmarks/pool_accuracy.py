"""A pool's mean IoU against clean masks, and that of each stage on the way to it."""

import argparse
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from tabulate import tabulate
from tqdm import tqdm

from haista_d2 import Predictor
from haista_d2.formats import read_image
from haista_d2.formats.images import read_levels
from haista_d2.strokes.regions import depth, iou
from synthgen.outline.files import rough_mask
from synthgen.outline.rays import polygon_mask
from synthgen.outline.trained import Outliner
from synthgen.pool.cutting import by_colours, plain_matte
from synthgen.pool.index import MODELS, read_pool
from synthgen.pool.refine import redraw
from synthgen.raw import list_shots


def grabcut(image: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """A control. All within a tenth of the photo of the rough mask may change."""
    if not rough.any():
        return rough
    near = depth(~rough, border=False) < max(rough.shape) / 10
    labels = np.where(rough, cv2.GC_PR_FGD, np.where(near, cv2.GC_PR_BGD, cv2.GC_BGD)).astype(np.uint8)
    return cv2.grabCut(image, labels, None, None, None, 3, cv2.GC_INIT_WITH_MASK)[0] % 2 == 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("raw", type=Path)
    parser.add_argument("pool", type=Path, help="made from it, with models of its own")
    parser.add_argument("truth", type=Path, help="holds OBJECT/STEM.png")
    parser.add_argument("--ignore-masks", action="store_true", help="as for the pool")
    parser.add_argument("--every", type=int, default=10, metavar="N", help="the stages are run on every Nth photo")
    parser.add_argument("--besides", nargs="*", default=[], metavar="OBJECT", help="also report without these")
    args = parser.parse_args()
    pool = read_pool(args.pool)
    (runs,) = (args.pool / MODELS).glob("*/")
    outliner, predictor = Outliner(runs / "centre", runs / "outline"), Predictor()
    overlaps = defaultdict(list)
    for index, shot in enumerate(tqdm(list_shots(args.raw, not args.ignore_masks), unit=" photos")):
        cutout = pool.cutouts[shot.key]
        truth = read_levels(args.truth / f"{shot.key}.png") > 0
        final = read_levels(args.pool / cutout.mask_file) > 0
        stages = {}
        if index % args.every == 0:
            image = read_image(shot.photo)
            rough, outline = rough_mask(shot, image), outliner(image)
            redrawn = redraw(predictor, image, outline, rough)[0]
            stages = {
                "Rough mask": rough,
                "GrabCut from it (a control)": grabcut(image, rough),
                "Polygon of the rays": polygon_mask(outline.tips, truth.shape),
                "Matte from the polygon (--plain)": plain_matte(image, outline).mask.full(truth.shape),
                "Zoom model": redrawn,
                "After the colours": by_colours(image, redrawn, outline, rough),
                "After matting": final,
            }
        stages |= {"The pool, all photos": final, f"The pool, {cutout.verdict}": final}
        if args.besides and shot.object not in args.besides:
            stages["The pool, without the named objects"] = final
        for name, mask in stages.items():
            overlaps[name].append(iou(mask, truth))
    rows = [(name, len(values), 100 * np.mean(values)) for name, values in overlaps.items()]
    print(tabulate(rows, ["Stage", "Photos", "Mean IoU"], "pipe", floatfmt=".1f"))


if __name__ == "__main__":
    main()
