"""Train or evaluate a model, from a LazyConfig and overrides."""

import argparse
from pathlib import Path

from ..engine.config_files import find_config, split_override
from ..errors import HaistaError, require_packages
from .options import positive, require_existing

_FILES = ("data.train_json", "data.train_images", "data.val_json", "data.val_images")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config-file", required=True, metavar="CONFIG", help="a file, or a packaged config such as haista/r50_fpn"
    )
    parser.add_argument("--resume", action="store_true", help="continue from the last checkpoint in train.output_dir")
    parser.add_argument("--eval-only", action="store_true", help="score a trained model")
    parser.add_argument("--trust-config", action="store_true", help="let a YAML config call code of its own choice")
    parser.add_argument("--num-gpus", type=int, default=1, metavar="N", help="GPUs a machine, or processes on a CPU")
    parser.add_argument("--num-machines", type=positive, default=1, metavar="N")
    parser.add_argument("--machine-rank", type=int, default=0, metavar="N", help="this machine's number, from 0")
    parser.add_argument("--dist-url", default="auto", metavar="URL", help="where machines meet: tcp://HOST:PORT")
    parser.add_argument(
        "opts", nargs=argparse.REMAINDER, metavar="KEY=VALUE", help="overrides; +KEY=VALUE adds a key to the config"
    )


def run(args: argparse.Namespace) -> int:
    if flags := [word for word in args.opts if word.startswith("-")]:
        raise HaistaError(f"{flags[0]}: comes after an override; put all flags before the first KEY=VALUE")
    if not 0 <= args.machine_rank < args.num_machines:
        raise HaistaError(f"--machine-rank: give a number from 0 to {args.num_machines - 1}, or more --num-machines")
    find_config(args.config_file)
    # Evaluation does not read the training files.
    unread = "data.train_" if args.eval_only else "none"
    for key, value in dict(map(split_override, args.opts)).items():
        if key in _FILES and not key.startswith(unread) and value not in ("", "None", "null") and value[0] not in "'\"":
            require_existing(Path(value))
    require_packages("train", "detectron2", "filelock", "huggingface_hub", "safetensors")
    from ..engine.launch import launch

    launch(args)
    return 0
