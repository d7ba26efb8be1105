"""Train or evaluate a model, from a LazyConfig and overrides."""

import argparse
from importlib.util import find_spec

from ..config_files import find_config
from ..errors import HaistaError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config-file", required=True, metavar="CONFIG", help="a file, or a packaged config such as haista/r50_fpn"
    )
    parser.add_argument("--resume", action="store_true", help="continue from the last checkpoint in train.output_dir")
    parser.add_argument("--eval-only", action="store_true", help="score a trained model")
    parser.add_argument("--num-gpus", type=int, default=1, metavar="N", help="GPUs a machine, or processes on a CPU")
    parser.add_argument("--num-machines", type=int, default=1, metavar="N")
    parser.add_argument("--machine-rank", type=int, default=0, metavar="N", help="this machine's number, from 0")
    parser.add_argument("--dist-url", default="auto", metavar="URL", help="where machines meet: tcp://HOST:PORT")
    parser.add_argument(
        "opts", nargs=argparse.REMAINDER, metavar="KEY=VALUE", help="overrides; +KEY=VALUE adds a key to the config"
    )


def run(args: argparse.Namespace) -> int:
    if flags := [word for word in args.opts if word.startswith("-")]:
        raise HaistaError(f"{flags[0]}: comes after an override; put all flags before the first KEY=VALUE")
    find_config(args.config_file)
    if not find_spec("detectron2"):
        raise HaistaError("training needs Detectron2; use ./run in a checkout, or install conda-forge's detectron2")
    from ..engine import launch

    launch(args)
    return 0
