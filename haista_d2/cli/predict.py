"""Find objects in new images, with a model that needs no strokes."""

import argparse
from pathlib import Path

from ..errors import HaistaError
from .batch_options import add_batch_options, finish, require_outputs
from .options import require_existing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="RUN_DIR", help="a run or a checkpoint of an RGB-only model")
    parser.add_argument("images", type=Path, metavar="IMAGES", help="an image, or a folder with its sub-folders")
    parser.add_argument("--threshold", type=float, default=0.5, help="the least confidence to keep (default: 0.5)")
    add_batch_options(parser)


def run(args: argparse.Namespace) -> int:
    require_existing(args.model, args.images)
    require_outputs(args)
    if not 0 <= args.threshold <= 1:
        raise HaistaError(f"--threshold: {args.threshold} is no confidence; give a number from 0 to 1")
    from ..formats.images import list_images

    folder, paths = args.images.parent, [args.images]
    if not args.images.is_file():
        folder, paths = args.images, [args.images / name for name in list_images(args.images)]
    if not paths:
        raise HaistaError(f"{args.images}: holds no images; name an image, or a folder of them")

    from ..inference.batch import predict_images
    from ..inference.opening import require_detector
    from ..inference.predictor import Predictor

    predictor = Predictor(args.model, args.device, not args.float32)
    require_detector(predictor.model, args.model)
    return finish(predict_images(predictor, paths, folder, args.threshold, args.visualize), args.output)
