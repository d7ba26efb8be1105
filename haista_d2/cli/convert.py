"""Write a data set of any format that is read in any that is written, with its photos."""

import argparse
import sys
from pathlib import Path

from ..errors import HaistaError, some
from .options import WRITTEN_FORMATS, add_overwrite, require_existing, require_folders, share


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, metavar="IN", help="a file or a folder: COCO, LVIS, PSOB, YOLO, LabelMe, VOC or PNG masks")
    add("-o", "--output", type=Path, required=True, metavar="OUT_DIR", help="a new folder")
    add("--format", choices=WRITTEN_FORMATS, required=True, metavar="NAME", help=", ".join(WRITTEN_FORMATS))
    add("--images", type=Path, metavar="DIR", help="the photos, if they are not where the input's format keeps them")
    add("--from", dest="source", metavar="NAME", help="the input's format, if it is not to be recognised")
    add("--val", type=share, metavar="SHARE", help="split anew, with this share for validation, such as 0.2")
    add(
        "--coordinates",
        choices=("stored", "displayed"),
        help="what the coordinates refer to, where the input gives the size of a photo before its EXIF rotation",
    )
    add_overwrite(parser)


def run(args: argparse.Namespace) -> int:
    require_existing(args.input)
    require_folders(args.images)
    from ..formats import read_dataset, write_dataset
    from ..formats.rotation import to_displayed
    from ..formats.validation import NO_MASK
    from ..formats.writing import require_free

    require_free(args.output, args.overwrite, args.input)
    dataset = read_dataset(args.input, args.images, args.source)
    if not dataset.images:
        raise HaistaError(f"{args.input}: lists no image, so there is nothing to convert")
    if args.coordinates:
        to_displayed(dataset, dataset.photos, are_stored=args.coordinates == "stored")
    if args.val is not None:
        dataset.splits = {}
    written = write_dataset(dataset, dataset.photos, args.output, args.format, args.val, overwrite=args.overwrite)

    for problem, ids in dataset.warnings.items():
        if problem != NO_MASK:
            print(f"warning: {problem}: {some(ids)}", file=sys.stderr)
    for error in dataset.errors + written.errors:
        print(f"error: {error}", file=sys.stderr)
    print(f"{args.output}: {written}" + (f" Unreadable in the input: {len(dataset.errors)}." if dataset.errors else ""))
    return 1 if dataset.errors or written.errors else 0
