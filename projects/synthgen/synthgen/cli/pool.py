"""Make clean cut-outs of turntable photos or videos, with rough masks or with none."""

import argparse
import shlex
import sys
from collections import Counter
from pathlib import Path

from haista_d2.cli.options import add_device, positive, require_existing, require_folders
from haista_d2.errors import HaistaError, require_packages, some


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("raw", type=Path, metavar="RAW_DIR", help="holds OBJECT/images/* with any OBJECT/masks/*, or OBJECT/*.mp4")
    add("-o", "--output", type=Path, required=True, metavar="POOL_DIR", help="a new folder, or a pool to update")
    add("--plain", action="store_true", help="the paper's method: matting straight from the rays, with no refinement")
    add("--ignore-masks", action="store_true", help="make rough masks from the backdrop, also where there are some")
    add("--centre", type=Path, metavar="RUN_DIR", help="a trained centre regressor (default: train one)")
    add("--outline", type=Path, metavar="RUN_DIR", help="a trained outline regressor (default: train one)")
    add("--rays", type=positive, default=16, metavar="N", help="of the outline regressor to train (default: 16)")
    add("--steps", type=positive, metavar="N", help="to train it for (default: 400 to 1500, by the number of photos)")
    vgg = "the centre regressor's start: timm/NAME, its file or folder, or none (default: %(default)s)"
    add("--vgg", default="timm/vgg16.tv_in1k", metavar="WEIGHTS", help=vgg)
    add_device(parser)


def run(args: argparse.Namespace) -> int:
    if args.rays < 3:
        raise HaistaError(f"--rays: {args.rays} make no polygon; give 3 or more")
    require_folders(args.raw)
    require_existing(args.centre, args.outline)
    require_packages("train", "detectron2", "pymatting")
    from ..raw import read_shoot

    shoot = read_shoot(args.raw, not args.ignore_masks)
    from ..pool.build import build_pool
    from ..pool.index import SHEET
    from ..pool.training import Models

    models = Models(args.centre, args.outline, args.steps, args.rays, "" if args.vgg == "none" else args.vgg)
    pool, errors = build_pool(shoot, args.output, models, not args.plain, args.device, _command(args))
    for error in errors:
        print(f"error: {error}", file=sys.stderr)
    if unused := sorted(key for key, cutout in pool.cutouts.items() if not cutout.used):
        print(f"warning: left out of the pool, as hopeless or as rejected in review: {some(unused)}", file=sys.stderr)
    counts = Counter(cutout.verdict for cutout in pool.cutouts.values())
    summary = ", ".join(f"{verdict}: {counts[verdict]}" for verdict in ("good", "doubtful", "left out"))
    if corrected := sum(cutout.corrected for cutout in pool.cutouts.values()):
        summary += f"; from review: {corrected}"
    objects = {cutout.object for cutout in pool.cutouts.values()}
    print(f"{args.output}: objects: {len(objects)}, {summary}")
    print(f"{args.output / SHEET} shows the worst first, and `synthgen review` opens them in the annotator.")
    return 1 if errors else 0


def _command(args: argparse.Namespace) -> str:
    """This command again, for any working directory."""
    parser = argparse.ArgumentParser()
    add_arguments(parser)
    words = ["synthgen", "pool", str(args.raw.absolute())]
    for name, value in vars(args).items():
        if name not in ("raw", "run") and value != parser.get_default(name):
            given = [] if value is True else [str(value.absolute() if isinstance(value, Path) else value)]
            words += [f"--{name.replace('_', '-')}", *given]
    return shlex.join(words)
