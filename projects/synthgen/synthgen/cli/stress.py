"""Plot a trained model's AP under noise, low light and occlusion."""

import argparse
import json
from pathlib import Path

from haista_d2.cli.options import add_device, add_overwrite, positive, require_folders, require_new
from haista_d2.errors import require_packages


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="RUN_DIR")
    add("--like", type=Path, metavar="OUT_DIR", help="a composed data set, whose recipe to use (default: the run's)")
    add("-n", "--count", type=positive, default=100, help="images for each condition and level (default: 100)")
    add("-o", "--output", type=Path, metavar="DIR", help="for stress.png and stress.json (default: the run's folder)")
    add_overwrite(parser)
    add_device(parser)


def run(args: argparse.Namespace) -> int:
    require_folders(args.model, args.like)
    output = args.output or args.model
    for name in ("stress.json", "stress.png"):
        require_new(output / name, args.overwrite)
    require_packages("train", "detectron2", "matplotlib")
    from tabulate import tabulate

    from haista_d2 import Predictor
    from haista_d2.formats.atomic import write_text

    from ..compose.dataset import read_recipe
    from ..compose.recipe import LEVELS
    from ..stress import data_folder, save_plot, stress_curves

    recipe = read_recipe(args.like or data_folder(args.model))
    output.mkdir(parents=True, exist_ok=True)
    curves = stress_curves(Predictor(args.model, args.device), recipe, args.count)
    write_text(output / "stress.json", json.dumps({"images": args.count, "mask_ap": curves}, indent=1))
    save_plot(output / "stress.png", curves, args.count)
    rows = [[name, *values] for name, values in curves.items()]
    print(tabulate(rows, ["Mask AP at level", *map(str, range(LEVELS + 1))], "pipe", floatfmt=".1f"))
    print(f"The plot is {output / 'stress.png'}")
    return 0
