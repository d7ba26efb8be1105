"""Save a run's model as one small ONNX or safetensors file, without the optimiser's state."""

import argparse
from pathlib import Path

from ..errors import HaistaError, require_packages
from .options import add_overwrite, require_existing, require_output_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="RUN_DIR")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL.onnx|.safetensors")
    parser.add_argument("--float32", action="store_true", help="keep the weights at full precision")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> int:
    if args.output.suffix not in (".onnx", ".safetensors"):
        raise HaistaError(f"{args.output}: would not be recognised as a model; end its name with .onnx or .safetensors")
    require_existing(args.model)
    require_output_file(args.output, args.overwrite)
    require_packages("torch", "torch", "safetensors")
    from ..inference.packing.pack import pack_model

    pack_model(args.model, args.output, not args.float32)
    print(f"{args.output}: {args.output.stat().st_size / 1e6:.1f} MB")
    return 0
