"""Make a pool and scenes from generated toys. It needs no data and downloads nothing."""

import argparse
from pathlib import Path

from haista_d2.cli.dispatch import dispatch
from haista_d2.errors import HaistaError, require_packages

from . import compose, pool

_MARKER = ".synthgen-demo"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    default = Path("output/synthgen_demo")
    parser.add_argument("-o", "--output", type=Path, default=default, metavar="DIR", help=f"default: {default}")


def run(args: argparse.Namespace) -> int:
    require_packages("train", "detectron2", "pymatting")
    from ..samples import write_backgrounds, write_turntable

    raw, scenes, cutouts, images = (args.output / name for name in ("raw", "scenes", "pool", "composed"))
    if not (args.output / _MARKER).exists():
        if any(args.output.glob("*")):
            raise HaistaError(f"{args.output}: holds other files; name a new folder")
        args.output.mkdir(parents=True, exist_ok=True)
        (args.output / _MARKER).touch()
    if not cutouts.exists():
        write_turntable(raw, 18)
        write_backgrounds(scenes, 20, (640, 480), clutter=5)
    for words in (
        ["pool", raw, "-o", cutouts, "--vgg", "none", "--steps", 200],
        ["compose", cutouts, "--scenes", scenes, "-n", 200, "-o", images],
    ):
        print("$ synthgen", *words, flush=True)
        if status := dispatch("synthgen", "", (pool, compose), list(map(str, words))):
            return status
    print("To train a detector on such scenes:")
    print(f"haista train --config-file synthgen/mask_rcnn_r18_fpn_cpu data.pool_dir={cutouts} data.scenes_dir={scenes}")
    return 0
