"""Write what was annotated in a folder as a data set, with its images."""

import argparse
import sys
from contextlib import closing
from functools import cache
from pathlib import Path

from .options import WRITTEN_FORMATS, add_overwrite, require_existing, require_folders, share


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR")
    add("-o", "--output", type=Path, required=True, metavar="OUT", help="a new folder")
    add("--format", choices=WRITTEN_FORMATS, default="psob", metavar="NAME", help=", ".join(WRITTEN_FORMATS))
    add("--val", type=share, metavar="SHARE", help="split off this share, such as 0.2")
    add("--all", action="store_true", help="also take images in progress, not only those marked done")
    add("--model", type=Path, metavar="RUN_DIR", help="for pending masks (default: the one they were drawn with)")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> int:
    require_folders(args.folder)
    require_existing(args.model)

    from ..annotator.export import export
    from ..annotator.photos import Photos
    from ..annotator.store import Store
    from ..formats.atomic import remove_partial
    from ..inference.records import model_record, open_recorded

    # A model is opened only if a mask is still pending.
    chosen, opened = args.model and model_record(args.model), cache(open_recorded)
    with closing(Store(args.folder, create=False)) as store:
        remove_partial(args.folder)
        options = args.format, args.val, args.all, args.overwrite
        written = export(Photos(args.folder, store), lambda record: opened(chosen or record), args.output, *options)
    for error in written.errors:
        print(f"error: {error}", file=sys.stderr)
    print(f"{args.output}: Exported {written}")
    return 1 if written.errors else 0
