"""What `segment` and `predict` share: their options, and how they finish."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import HaistaError, some
from .options import add_device, add_overwrite, require_new, require_output_file

if TYPE_CHECKING:
    from ..inference.batch import Outcome


def add_batch_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.json")
    parser.add_argument("--visualize", type=Path, metavar="DIR", help="also draw each image with its masks")
    add_overwrite(parser)
    add_device(parser)
    parser.add_argument("--float32", action="store_true", help="do not compute in 16 bits")


def require_outputs(args: argparse.Namespace) -> None:
    require_output_file(args.output, args.overwrite)
    if args.visualize:
        from ..formats.images import PICTURE_SUFFIX

        if args.visualize.is_file():
            raise HaistaError(f"{args.visualize}: is a file; name a folder for the pictures")
        for picture in args.visualize.glob(f"*{PICTURE_SUFFIX}"):
            require_new(picture, args.overwrite)


def finish(outcome: "Outcome", output: Path) -> int:
    """Writes the file, reports, and returns the exit status."""
    from ..formats import write_psob

    write_psob(output, outcome.content)
    for error in outcome.errors:
        print(f"error: {error}", file=sys.stderr)
    if outcome.empty:
        print(f"warning: the model found nothing for annotation {some(outcome.empty)}", file=sys.stderr)
    print(f"{output}: masks: {outcome.masks}" + (f", errors: {len(outcome.errors)}" if outcome.errors else ""))
    return 1 if outcome.errors else 0
