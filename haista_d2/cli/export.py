"""Write what was annotated in a folder as a data set, with its images."""

import argparse
import sys
from functools import cache
from pathlib import Path

from ..errors import HaistaError
from .options import require_folders


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help="a new folder")
    parser.add_argument("--format", choices=("psob", "coco", "yolo"), default="psob")
    parser.add_argument("--val", type=float, default=0, metavar="SHARE", help="split off this share, such as 0.2")
    parser.add_argument("--all", action="store_true", help="also take images in progress, not only those marked done")


def run(args: argparse.Namespace) -> int:
    if not 0 <= args.val < 1:
        raise HaistaError(f"--val: {args.val} is no share; give a number from 0 to below 1, such as 0.2")
    require_folders(args.folder)

    from ..annotator.export import export
    from ..annotator.photos import Photos
    from ..annotator.store import Store
    from ..inference.opening import open_model

    photos = Photos(args.folder, Store(args.folder, create=False))
    # PyTorch is imported only if a mask is still pending.
    report = export(photos, cache(lambda: open_model().segmenter), args.output, args.format, args.val, args.all)
    for error in report.errors:
        print(f"error: {error}", file=sys.stderr)
    print(f"{args.output}: {report}")
    return 1 if report.errors else 0
