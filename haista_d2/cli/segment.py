"""Make a mask for every object of a file that has strokes, or only a box."""

import argparse
from pathlib import Path

from ..errors import HaistaError
from .batch_options import add_batch_options, finish, require_outputs
from .options import require_existing, require_folders


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="IN.json")
    parser.add_argument("--images", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--model", type=Path, metavar="RUN_DIR", help="a run or a checkpoint (default: the bundled one)"
    )
    add_batch_options(parser)


def run(args: argparse.Namespace) -> int:
    require_existing(args.file, args.model)
    require_folders(args.images)
    require_outputs(args)
    from ..formats import read_psob
    from ..inference.batch import prompt, segment_file
    from ..inference.predictor import Predictor

    file = read_psob(args.file, strict=False)
    if not any(map(prompt, file.annotations)):
        cause = (
            file.errors[0]
            if file.errors
            else "no annotation has strokes, or a box without a mask; add some, or run `haista simulate`"
        )
        raise HaistaError(f"{args.file}: {cause}")
    if file.errors and args.output.exists() and args.output.samefile(args.file):
        raise HaistaError(f"{args.file}: {file.errors[0]}. Writing over the file would lose that; name another output")

    predictor = Predictor(args.model, args.device, not args.float32)
    return finish(segment_file(predictor, file, args.images, args.visualize), args.output)
