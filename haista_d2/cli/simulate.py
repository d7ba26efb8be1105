"""Add simulated strokes, boxes, clicks or scribbles to a COCO or LVIS file."""

import argparse
from pathlib import Path

from ..errors import HaistaError
from .options import add_overwrite, require_existing, require_output_file

PRESET_NAMES = ("train", "validation", "test", "varied", "minor", "medium", "major")
GESTURE_NAMES = ("edge", "box", "click", "scribbles")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="IN.json")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.json")
    add_overwrite(parser)
    parser.add_argument(
        "--gestures", nargs="+", choices=GESTURE_NAMES, default=["edge"], help="what each object gets (default: edge)"
    )
    parser.add_argument(
        "--preset", choices=PRESET_NAMES, default="test", help="the style of edge strokes (default: test)"
    )
    parser.add_argument("--seed", type=int, default=0)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--categories", nargs="+", metavar="NAME", help="keep only these, by name or id, and the images that show them"
    )
    choice.add_argument("--top-categories", type=int, metavar="N", help="keep only the N that appear in most images")
    choice.add_argument("--categories-of", type=Path, metavar="FILE", help="keep only those that another file lists")
    parser.add_argument(
        "--objects-per-image", type=float, metavar="MEAN", help="how many to sketch, such as 1.3 (default: all)"
    )


def run(args: argparse.Namespace) -> int:
    if args.seed < 0:
        raise HaistaError(f"--seed: {args.seed} is negative; give 0 or more")
    for flag, value in (("--objects-per-image", args.objects_per_image), ("--top-categories", args.top_categories)):
        if value is not None and not 0 < value < float("inf"):
            raise HaistaError(f"{flag}: {value} would leave nothing to sketch; give a number above 0")
    require_existing(args.file, args.categories_of)
    require_output_file(args.output, args.overwrite)
    from ..formats import read_psob, sketch, write_psob
    from ..strokes import PRESETS

    file = read_psob(args.file)
    if args.categories or args.top_categories or args.categories_of:
        if args.output.exists() and args.output.samefile(args.file):
            raise HaistaError(f"{args.output}: would lose the other categories; write the subset to another file")
        if args.categories_of:
            args.categories = [str(entry["name"]) for entry in read_psob(args.categories_of).categories.values()]
        if args.categories:
            file = sketch.keep_categories(file, sketch.find_categories(file, args.categories))
        else:
            file = sketch.keep_categories(file, sketch.commonest_categories(file, args.top_categories))
    if not any(map(sketch.can_sketch, file.annotations)):
        raise HaistaError(f"{args.file}: no object has a mask to trace; export it with segmentations")
    count = sketch.sketch_file(file, PRESETS[args.preset], args.seed, args.objects_per_image, args.gestures)
    write_psob(args.output, file.content)
    print(
        f"{args.output}: simulated strokes for {count} of {len(file.annotations)} objects in {len(file.images)} images"
    )
    return 0
